"""From a file or a data frame to a `Sheet`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from tabrl import checks
from tabrl.errors import FileError, LogError, suggestion
from tabrl.tables.delimited import HEADER_SEARCH, read_delimited
from tabrl.tables.table import Sheet, Wanted, has_content, locate, matches

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheet(
    source: Any,
    wanted: Wanted,
    optional: Sequence[str] = (),
    *,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
) -> Sheet:
    """The `wanted` columns of `source`. Those that are `optional` may be absent."""
    decimal = None if decimal is None else checks.choice("decimal", decimal, (".", ","))
    if not isinstance(source, str | os.PathLike):
        return _from_frame("the data frame", source, wanted, optional, decimal)
    name, path = os.fspath(source), Path(source).expanduser().absolute()
    try:
        if path.suffix.lower() in (".parquet", ".pq", *_WORKBOOKS):
            path.open("rb").close()  # for the system's own words on a missing file or a folder
        if path.suffix.lower() in (".parquet", ".pq"):
            return _from_frame(name, pl.scan_parquet(path, glob=False), wanted, optional, decimal)
        if path.suffix.lower() in _WORKBOOKS:
            return _from_workbook(path, name, wanted, optional, decimal, sheet)
        return read_delimited(path, name, wanted, optional, encoding, decimal)
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror or error}.") from error
    except pl.exceptions.PolarsError as error:
        raise FileError(f"Cannot read {name}: {str(error).splitlines()[0]}") from error


def _from_frame(name: str, frame: Any, wanted: Wanted, optional: Sequence[str], decimal: str | None) -> Sheet:
    if isinstance(frame, Mapping):
        try:
            frame = pl.DataFrame(dict(frame), strict=False)
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise LogError(f"These columns do not make a table: {error}") from error
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        header = frame.collect_schema().names()
        places = locate(name, header, wanted, optional)
        table = frame.lazy().select(pl.nth(sorted(set(places.values())))).collect()
        columns = {column: table[header[place]] for column, place in places.items()}
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        header = list(map(str, frame.columns))
        places = locate(name, header, wanted, optional)
        columns = {column: _from_pandas(frame.iloc[:, place]) for column, place in places.items()}
    else:
        raise LogError(f"Give a file's path, a data frame or a dict of columns, not {type(frame).__name__}.")
    return Sheet(name, columns, {column: header[place] for column, place in places.items()}, 1, None, decimal)


def _from_pandas(column: Any) -> pl.Series:
    """By way of NumPy or lists, since Polars' own conversion needs PyArrow."""
    values = column.to_numpy()
    if values.dtype != object:
        return pl.Series(values)
    return pl.Series(column.astype(object).where(column.notna(), None).tolist(), strict=False)


def _from_workbook(
    path: Path, name: str, wanted: Wanted, optional: Sequence[str], decimal: str | None, sheet: str | None
) -> Sheet:
    """The one sheet that has the columns."""
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        if sheet is not None and sheet not in book.sheet_names:
            raise LogError(f"{name} has no sheet {sheet!r}.{suggestion(sheet, book.sheet_names)}")
        found = []
        for title in book.sheet_names if sheet is None else [sheet]:
            cells = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            top = [[cell or "" for cell in row] for row in cells.head(HEADER_SEARCH).rows()] or [[]]
            header = max(top, key=lambda row: (matches(row, wanted), sum(map(bool, row))))
            found.append((matches(header, wanted), title, header, top.index(header) + 1, cells))
        found.sort(key=lambda entry: -entry[0])
        most, title, header, skipped, cells = found[0]
        places = locate(name, header, wanted, optional)
        if len(found) > 1 and found[1][0] == most:
            raise LogError(f"{name}: sheets {title!r} and {found[1][1]!r} both have the columns. Give sheet.")
        typed = book.load_sheet(
            title, header_row=None, skip_rows=skipped, schema_sample_rows=None
        ).to_polars()
    except fastexcel.FastExcelError as error:
        raise FileError(f"Cannot read {name}: {str(error).splitlines()[0]}") from error
    cells = cells.slice(skipped)
    filled = cells.select(has_content()).to_series()
    columns = {}
    for column, place in places.items():
        # Text rounds a number to nine decimals, while a typed column can lose cells of another type.
        text, numbers = cells.to_series(place), typed.to_series(place)
        whole = numbers.dtype.is_numeric() and numbers.null_count() == text.null_count()
        columns[column] = (numbers if whole else text).filter(filled)
    titles = {column: header[place].strip() for column, place in places.items()}
    return Sheet(name, columns, titles, skipped + 1, filled.arg_true().to_numpy(), decimal)
