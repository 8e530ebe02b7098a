"""Spreadsheets: the one sheet that has the wanted columns."""

from collections.abc import Collection
from pathlib import Path

from tabrl.errors import FileError, LogError, suggestion
from tabrl.tables.table import HEADER_SEARCH, Conventions, Table, has_content, headed, locate, merit


def read_workbook(
    name: str,
    path: Path,
    wanted: Collection[str],
    optional: Collection[str],
    conventions: Conventions,
    whole: bool,
) -> Table:
    import fastexcel

    sheet = conventions.sheet
    try:
        book = fastexcel.read_excel(path)
        if sheet is not None and sheet not in book.sheet_names:
            raise LogError(f"{name} has no sheet {sheet!r}.{suggestion(sheet, book.sheet_names)}")
        found = []
        for title in book.sheet_names if sheet is None else [sheet]:
            cells = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            top = [[cell or "" for cell in row] for row in cells.head(HEADER_SEARCH).rows()] or [[]]
            header = max(top, key=lambda row: merit(row, wanted))
            found.append((merit(header, wanted)[0], title, header, top.index(header) + 1, cells))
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
    series = []
    for text, numbers, heading in zip(cells, typed, header, strict=True):
        # Text rounds a number to nine decimals, while a typed column can lose cells of another type.
        complete = numbers.dtype.is_numeric() and numbers.null_count() == text.null_count()
        series.append((numbers if complete else text).filter(filled).alias(heading.strip()))
    columns = {column: series[place] for column, place in places.items()}
    kept = filled.arg_true().to_numpy()
    return Table(
        name, columns, conventions, skipped + 1, kept, whole=headed(series, header) if whole else None
    )
