"""Numeric columns, cut into bins."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

import numpy as np
import polars as pl

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.problems.spaces.columns import Column
from tabrl.tables import cells, numerals
from tabrl.tables.codes import Coded
from tabrl.tables.table import Table

Binning = int | Sequence[float] | np.ndarray  # a number of bins, or their edges


def binned(table: Table, name: str, later: str | None, bins: Binning) -> Coded:
    """The bin of each row. Those of the column `later`, if there is one, follow, and may be missing."""
    values = numerals.numbers_or_nan(table, name, cells.widened(table[name]))
    table.lacks(name, np.isnan(values))
    if isinstance(bins, Real):
        edges = equally_filled(values, checks.count(f"bins for {name!r}", bins, 2, 100_000))
    elif isinstance(bins, Iterable) and not isinstance(bins, str | Mapping) and len(given := list(bins)):
        finite = [edge for edge in given if not (isinstance(edge, Real) and math.isinf(edge))]
        edges = sorted({checks.number(f"A bin edge for {name!r}", edge) for edge in finite})
    else:
        raise SettingError(f"bins for {name!r} must be a number of bins or a list of edges, not {bins!r}.")
    if later is not None:
        values = np.concatenate([values, numerals.numbers_or_nan(table, later, cells.widened(table[later]))])
    title = table[name].name
    return Coded(bin_of(values, edges), pl.Series(title, Column.binned(title, edges).values), edges, values)


def bin_of(values: np.ndarray, edges: Sequence[float]) -> np.ndarray:
    """-1 for NaN."""
    codes = np.searchsorted(edges, values, side="right").astype(np.int32)
    codes[np.isnan(values)] = -1
    return codes


def equally_filled(values: np.ndarray, count: int) -> list[float]:
    """The edges of `count` bins, or of one for each value if there are fewer.

    Quantiles coincide where one value fills more than a bin, as 0 often does. So such a value counts as
    one binful, and the others share the remaining bins.
    """
    found, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(found) > count:
        largest = np.sort(sizes)[::-1][:count]
        binfuls = (sizes.sum() - np.cumsum(largest) + largest) / np.arange(count, 0, -1)
        binful = binfuls[np.argmax(largest <= binfuls)]
        weights = np.minimum(sizes, binful)
        middles = (np.cumsum(weights) - weights / 2) / binful
        found = found[np.unique(np.searchsorted(middles, np.arange(count) - 1e-9))]
    return [float(edge) for edge in found[1:]]
