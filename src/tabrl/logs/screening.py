"""Tables that can be read, but that cannot be what they were taken for."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from tabrl.errors import LogError
from tabrl.logs.roles import BinsByColumn
from tabrl.tables import cells
from tabrl.tables.codes import Combined
from tabrl.tables.table import Table

_TOTAL = r"(?i)^((grand |sub-?)?totals?|sum)\s*:?$"
_MOST_COPIES = 10
_LEAST_PERIOD = 200  # rows: a shorter pattern may have been made on purpose
_LEAST_DISTINCT = 16  # rows: if counts are even by chance half the time, all are in one log of 65,536


def refuse_continuous(table: Table, names: Sequence[str], coded: Combined, bins: BinsByColumn) -> None:
    """Measurements hardly ever repeat, so nothing could be learned about any one of them."""
    for name, column in zip(names, coded.columns, strict=True):
        if name in bins or not column.values.dtype.is_numeric():
            continue
        distinct, rows = len(column.values), len(table)
        if column.values.dtype.is_float():
            continuous = distinct > max(20, rows / 2) or distinct > max(1000, rows / 10)
        else:  # whole numbers that fill their range are a numbering
            continuous = (
                distinct > max(200, 0.8 * rows) and column.values[-1] - column.values[0] > 10 * distinct
            )
        if continuous:
            raise table.fault(
                0,
                name,
                f"{distinct:,} different numbers in {rows:,} rows look continuous. Give bins for "
                f"{name!r}: a number of bins, their edges, or None to keep every value.",
            )


def refuse_totals(table: Table, reward: np.ndarray) -> None:
    """A row called "Total" is one if it comes last and alone, or holds the sum of the others."""
    for name, column in table.columns.items():
        if not isinstance(column.dtype, pl.String | pl.Categorical):
            continue
        for row in (len(table) - 1, 0):
            called = cells.text_of(column[row : row + 1]).str.contains(_TOTAL).any()
            alone = (
                called and column[row] not in table.conventions.keep and (column == column[row]).sum() == 1
            )
            if alone and (row > 0 or math.isclose(2 * reward[row], np.nansum(reward), rel_tol=1e-6)):
                raise table.fault(row, name, "this looks like a row of totals. Remove it.")


def refuse_appended_copies(table: Table, reward: np.ndarray, others: Sequence[np.ndarray]) -> None:
    """A file that was joined to itself would look twice as sure as it is."""
    for copies in range(_MOST_COPIES, 1, -1):
        period, rest = divmod(len(reward), copies)
        if rest or period < _LEAST_PERIOD or (reward[:20] != reward[period : period + 20]).any():
            continue
        if all(np.array_equal(column[period:], column[:-period]) for column in (reward, *others)):
            pattern = reward[:period].tobytes()
            if (pattern + pattern).find(pattern, 1) == len(pattern):  # no shorter one
                raise LogError(
                    f"{table.name}, row {table.row(period)}: the file repeats from here, and holds the same "
                    f"{period:,} rows {copies} times. Keep one copy."
                )


def refuse_timed_copies(table: Table, time: np.ndarray, others: Sequence[np.ndarray]) -> None:
    """Equal rows are ordinary under a coarse time, but not that every row comes 2, or 3, times over."""
    if _divisor(pl.Series([(time == moment).sum() for moment in time[:: len(time) // 8 + 1]])) == 1:
        return  # as in nearly every log, and seen without counting all its rows
    rows = pl.DataFrame([time, *others], orient="col")
    counts = rows.group_by(rows.columns).len()["len"]
    if len(counts) >= _LEAST_DISTINCT and (copies := _divisor(counts)) > 1:
        raise LogError(
            f"{table.name} repeats as a whole: each of its {len(counts):,} different rows comes "
            f"{copies} times or a multiple of that, at the same time. Keep one copy; or if they are "
            "different decisions, name the column that tells them apart as episode."
        )


def _divisor(counts: pl.Series) -> int:
    return int(np.gcd.reduce(counts.to_numpy()))


def refuse_unnamed_cut_offs(
    table: Table, titles: set[str], origin: np.ndarray | None, last: np.ndarray
) -> None:
    """Without its column of time-outs, an episode that was cut off would run on into the next."""
    for title in sorted(titles):
        marked = cells.as_text(table[title]).str.to_lowercase().is_in(cells.TRUE).fill_null(False)
        rows = np.flatnonzero(~last) if origin is None else origin[~last]
        if (joined := marked.to_numpy()[rows]).any():
            raise table.fault(
                int(rows[joined.argmax()]),
                title,
                "an episode seems to be cut off here, but it would be joined to the next. Give this column "
                "as truncated, or name the episode column.",
            )
