"""From a file or a data frame to a `Table`."""

import os
from collections.abc import Collection
from pathlib import Path

import polars as pl

from tabrl.errors import FileError
from tabrl.tables.delimited import read_delimited
from tabrl.tables.frames import read_frame
from tabrl.tables.table import Conventions, Table
from tabrl.tables.workbooks import read_workbook

_PARQUET = (".parquet", ".pq")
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
        if suffix not in _PARQUET + _WORKBOOKS:
            return read_delimited(name, path, *request)
        path.open("rb").close()  # for the system's own words on a missing file or a folder
        if suffix in _PARQUET:
            return read_frame(name, pl.scan_parquet(path, glob=False), *request)
        return read_workbook(name, path, *request)
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror or error}.") from error
    except pl.exceptions.PolarsError as error:
        raise FileError(f"Cannot read {name}: {str(error).splitlines()[0]}") from error
