"""From a file or a data frame to a `Table`."""

import os
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

import polars as pl

from tabrl.errors import FileError
from tabrl.tables.delimited import read_delimited
from tabrl.tables.frames import read_frame
from tabrl.tables.table import Conventions, Table
from tabrl.tables.workbooks import read_workbook

_TYPED: dict[str, Callable[[Path], pl.LazyFrame]] = {
    **dict.fromkeys((".parquet", ".pq"), partial(pl.scan_parquet, glob=False)),
    **dict.fromkeys((".feather", ".arrow"), partial(pl.scan_ipc, glob=False)),
    **dict.fromkeys(
        (".jsonl", ".ndjson"), lambda path: pl.scan_ndjson(path.read_bytes(), infer_schema_length=None)
    ),
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    source: object,
    wanted: Collection[str],
    optional: Collection[str] = (),
    conventions: Conventions | None = None,
    *,
    whole: bool = False,
) -> Table:
    """The `wanted` columns of `source`, of which the `optional` may be absent; with `whole`, all the rest."""
    request = wanted, optional, conventions or Conventions(), whole
    if not isinstance(source, str | os.PathLike):
        return read_frame("the data frame", source, *request)
    name, path = os.fspath(source), Path(source).expanduser().absolute()
    suffix = path.suffix.lower()
    try:
        if suffix not in (*_TYPED, *_WORKBOOKS):
            return read_delimited(name, path, *request)
        path.open("rb").close()  # for the system's own words on a missing file or a folder
        if suffix in _TYPED:
            return read_frame(name, _TYPED[suffix](path), *request)
        return read_workbook(name, path, *request)
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror or error}.") from error
    except pl.exceptions.PolarsError as error:
        raise FileError(f"Cannot read {name}: {str(error).splitlines()[0]}") from error
