"""Columns as integer codes, so that text is interpreted once for each distinct value, not for each row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabrl.problems.spaces.columns import Column, Combinations


@dataclass
class Coded:
    """Each row's place among a column's distinct `values`, which are in order; -1 where it has none."""

    codes: np.ndarray
    values: pl.Series  # under the column's title
    edges: list[float] | None = None  # if the values are bins,
    numbers: np.ndarray | None = None  # and then each row's own number


@dataclass
class Combined:
    """Each row's place among the distinct rows of some columns; -1 where one of them has no value."""

    codes: np.ndarray
    members: np.ndarray  # for each distinct row, its code in each column
    columns: Sequence[Coded]

    def labels(self, used: np.ndarray | None = None) -> Combinations:
        """The distinct rows, or those that are `used`. Columns keep all bins, but no unused value."""
        members, parts = self.members.copy() if used is None else self.members[used], []
        for place, column in enumerate(self.columns):
            if column.edges is None:
                present, members[:, place] = factorize(members[:, place])
                parts.append(Column(column.values.name, column.values.gather(present).to_list()))
            else:
                parts.append(Column.binned(column.values.name, column.edges))
        return Combinations(parts, members)


def factorize(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct integers in order, and each one's place among them."""
    low, high = (int(keys.min()), int(keys.max())) if len(keys) else (0, 0)
    if high - low > 2 * len(keys) + 100_000 or high > 2**62:
        shift = len(keys).bit_length()
        if high > 2**62 or (high - low) << shift > 2**62:
            values, codes = np.unique(keys, return_inverse=True)
            return values, codes.astype(np.int32)
        # Sorting keys with their rows packed in is several times faster than an argsort.
        packed = (keys.astype(np.int64, copy=False) - low) << shift | np.arange(len(keys))
        packed.sort()
        ordered, codes = packed >> shift, np.empty(len(keys), np.int32)
        new = np.append(True, ordered[1:] != ordered[:-1])
        codes[packed & (1 << shift) - 1] = np.cumsum(new, dtype=np.int32) - 1
        return ordered[new] + low, codes
    narrow = keys.dtype == np.int32 and high - low < 2**31
    offsets = keys if low == 0 else (keys if narrow else keys.astype(np.int64, copy=False)) - low
    present = occurring(offsets, high - low + 1)
    if present.all():
        return np.arange(low, high + 1), offsets.astype(np.int32, copy=False)
    return np.flatnonzero(present) + low, (np.cumsum(present, dtype=np.int32) - 1)[offsets]


def occurring(codes: np.ndarray, size: int) -> np.ndarray:
    """Whether each code from 0 up to `size` occurs. Where there are few, a sample may show them all."""
    present = np.zeros(size, bool)
    present[codes[::101]] = True
    if not present.all():
        present[codes] = True
    return present


def combined(columns: Sequence[Coded]) -> Combined:
    """The distinct rows are in order of the first column, then of the second, and so on."""
    codes, members = columns[0].codes, np.arange(len(columns[0].values), dtype=np.int32)[:, None]
    rest = list(columns[1:])
    while rest:
        # As many columns at once as fit one key.
        sizes = [len(members), *(len(column.values) for column in rest)]
        taken = max(n for n in range(1, len(rest) + 1) if math.prod(sizes[: n + 1]) < 2**62)
        batch, rest, sizes = rest[:taken], rest[taken:], sizes[: taken + 1]
        keys: np.ndarray = codes.astype(np.int32 if math.prod(sizes) < 2**31 else np.int64)
        for column in batch:
            keys *= len(column.values)
            keys += column.codes
        for part in (codes, *(column.codes for column in batch)):
            if part.min() < 0:
                keys[part < 0] = -1
        found, codes = factorize(keys)
        if found[0] < 0:
            found, codes = found[1:], codes - 1
        earlier, *places = np.unravel_index(found, np.maximum(sizes, 1))
        members = np.column_stack([members[earlier], *places]).astype(np.int32)
    return Combined(codes, members, columns)


def distinct(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Codes, and the values that they stand for. These may be in any order, and one may be missing."""
    if column.dtype.is_integer() and not column.has_nulls() and column.dtype not in (pl.Int128, pl.UInt128):
        values, codes = factorize(column.to_numpy())
        return codes, pl.Series(values)
    if column.dtype in (pl.String, pl.Null):
        column = column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    if text := isinstance(column.dtype, pl.Categorical | pl.Enum):
        keys = column.to_physical().cast(pl.Int64).fill_null(-1)
    else:
        column = column.fill_nan(None) if column.dtype.is_float() else column
        keys = column.rank("dense").fill_null(0)
    found, codes = factorize(keys.to_numpy())
    examples = np.empty(len(found), np.int64)
    examples[codes] = np.arange(len(codes))
    return codes, column.gather(examples).cast(pl.String) if text else column.gather(examples)
