"""Tables in memory: Polars, pandas and Arrow frames, dicts of columns, and lists of rows."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from tabrl.errors import LogError
from tabrl.tables.table import Conventions, Table, headed, locate

_ALIKE = {str, bool, float, date, datetime, time, timedelta}


def read_frame(
    name: str,
    frame: Any,
    wanted: Collection[str],
    optional: Collection[str],
    conventions: Conventions,
    whole: bool,
) -> Table:
    lazy, columns = None, []
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        columns = [*((level, frame.index.get_level_values(level)) for level in levels), *frame.items()]
    elif isinstance(frame, Mapping):
        columns = list(frame.items())
    elif isinstance(frame, list) and frame and all(isinstance(row, Mapping) for row in frame):
        keys = dict.fromkeys(key for row in frame for key in row)
        columns = [(key, [row.get(key) for row in frame]) for key in keys]
    elif isinstance(frame, pl.DataFrame | pl.LazyFrame):
        lazy = frame.lazy()
    elif hasattr(frame, "__arrow_c_stream__"):
        lazy = pl.DataFrame(frame).lazy()
    else:
        raise LogError(f"Give a file's path, a data frame or a dict of columns, not {type(frame).__name__}.")

    header = [str(title) for title, _ in columns] if lazy is None else lazy.collect_schema().names()
    places = locate(name, header, wanted, optional)
    needed = list(range(len(header))) if whole else sorted(set(places.values()))
    if lazy is None:
        series = [_series(header[place], columns[place][1]).alias(header[place]) for place in needed]
        if len(set(map(len, series))) > 1:
            lengths = ", ".join(f"{column.name!r} has {len(column):,}" for column in series)
            raise LogError(f"These columns do not make a table, since their lengths differ: {lengths:.300}.")
    else:
        series = lazy.select(pl.nth(needed)).collect().get_columns()
    by_place = dict(zip(needed, series, strict=True))
    found = {column: by_place[place] for column, place in places.items()}
    return Table(name, found, conventions, whole=headed(series, header) if whole else None)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "notna"):
        return _from_pandas(values)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise LogError(f"Column {name!r} must be a list or an array of values, not {values!r:.60}.")
    if isinstance(values, np.ma.MaskedArray) and values.ndim == 1:
        return _from_array(values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    return _from_array(values) if isinstance(values, np.ndarray) else _from_list(list(values))


def _from_pandas(column: Any) -> pl.Series:
    """By way of NumPy or lists, since Polars' own conversion needs PyArrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return _from_array(column.to_numpy())
    array = column.array
    if getattr(column.dtype, "tz", None) is not None:
        return _from_array(array.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    if hasattr(column.dtype, "categories"):
        codes, distinct, ordered = array.codes, array.categories, array.ordered
    elif hasattr(column.dtype, "freq"):  # periods
        (codes, distinct), ordered = array.factorize(), True
        order = distinct.argsort()
        codes, distinct = np.where(codes < 0, -1, np.argsort(order)[codes]), distinct[order]
    else:
        return _from_list(array.to_numpy(dtype=object, na_value=None).tolist())
    labels = _from_list(list(distinct))
    if ordered and labels.dtype == pl.String:
        labels = labels.cast(pl.Enum(labels.unique(maintain_order=True)))
    return labels.gather(pl.Series(codes, dtype=pl.Int64).replace(-1, None))


def _from_array(values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "mM":  # Polars takes only days, and units from milliseconds to nanoseconds
        unit = np.datetime_data(values.dtype)[0]
        days = values.dtype.kind == "M" and unit in "YMWD"
        return pl.Series(
            values.astype(f"{values.dtype.kind}8[{'D' if days else 'ns' if unit == 'ns' else 'us'}]")
        )
    if values.dtype.kind in "biuf" and values.dtype.itemsize <= 8:
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))  # a copy, so later edits do not show
    return _from_list(values.tolist())


def _from_list(values: list[Any]) -> pl.Series:
    """In a type that holds every value. Polars would take that of the first, and round the others to it."""
    kinds = set(map(type, values)) - {type(None)}
    if not (len(kinds) == 1 and kinds <= _ALIKE):
        values = list(map(_plain, values))
        kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 and kinds <= _ALIKE:
        if kinds == {datetime} and len({value.tzinfo is None for value in values if value}) > 1:
            raise LogError("A column mixes times that have a time zone with times that have none.")
        return pl.Series(values)
    if kinds <= {bool, int, float, Decimal}:
        largest = max((abs(float(value)) for value in values if isinstance(value, int | Decimal)), default=0)
        if kinds <= {bool, int} and largest < 2**63:
            return pl.Series([None if value is None else int(value) for value in values], dtype=pl.Int64)
        if largest < 2**53:
            return pl.Series([None if value is None else float(value) for value in values], dtype=pl.Float64)
    if kinds & {list, tuple, dict, set, np.ndarray, bytes}:
        return pl.Series(values, dtype=pl.Object)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _plain(value: Any) -> Any:
    """As one of Python's own types where there is one, and None for NaN and its relatives."""
    if isinstance(value, np.float32 | np.float16):
        value = float(str(value))
    elif isinstance(value, np.generic):
        value = (value.astype("M8[us]") if isinstance(value, np.datetime64) else value).item()
    if isinstance(value, Real | Decimal | datetime) and value != value:
        return None
    if hasattr(value, "to_pydatetime"):
        return value.to_pydatetime(warn=False)
    return float(value) if isinstance(value, Real) and not isinstance(value, int) else value
