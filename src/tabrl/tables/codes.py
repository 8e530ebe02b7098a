"""From label columns to integer codes. Text is interpreted once per distinct value, not once per row."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.problems.spaces.columns import Column, Combinations
from tabrl.tables import cells
from tabrl.tables.table import Sheet

Bins = Mapping[str, int | Sequence[float] | None]

_GAPS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "-", "?"]
_TOTAL = r"(?i)^((grand |sub-?)?totals?|sum)\s*:?$"


@dataclass
class Coded:
    """Each row's place among the distinct `values`, which are in order; -1 where it has none."""

    codes: np.ndarray
    values: pl.DataFrame
    edges: dict[str, list[float]] = field(default_factory=dict)

    def labels(self) -> Combinations:
        parts = [
            Column.binned(column.name, self.edges[column.name])
            if column.name in self.edges
            else Column(column.name, column.unique().sort().to_list())
            for column in self.values
        ]
        codes = [list(map(part.find, column)) for part, column in zip(parts, self.values, strict=True)]
        return Combinations(parts, np.array(codes, np.int32).T)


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
    offsets = keys if low == 0 else keys.astype(np.int64, copy=False) - low
    present = np.zeros(high - low + 1, bool)
    present[offsets] = True
    if present.all():
        return np.arange(low, high + 1), offsets.astype(np.int32)
    return np.flatnonzero(present) + low, (np.cumsum(present, dtype=np.int32) - 1)[offsets]


def code(sheet: Sheet, names: Sequence[str], bins: Bins, following: Sequence[str] = ()) -> Coded:
    """Code the combinations of some columns. Those of the `following` columns, if any, come after them.

    A following row may be empty or of another kind, such as "end" after numbers, and is then -1.
    """
    parts = []
    edges: dict[str, list[float]] = {}
    for name, later in zip(names, following or [None] * len(names), strict=True):  # type: ignore[list-item]
        binned = bins.get(name) is not None
        part = _binned(sheet, name, later, bins[name]) if binned else _labels(sheet, name, later)
        parts.append(Coded(part.codes, part.values.to_series().alias(sheet.titles[name]).to_frame()))
        edges |= {sheet.titles[key]: at for key, at in part.edges.items()}
    return replace(_combined(parts), edges=edges)


def _combined(parts: list[Coded]) -> Coded:
    while len(parts) > 1:
        # As many columns at once as fit one key.
        sizes = [part.values.height for part in parts]
        taken = max(n for n in range(2, len(parts) + 1) if math.prod(sizes[:n]) < 2**62)
        keys = parts[0].codes.astype(np.int64)
        for part in parts[1:taken]:
            keys *= part.values.height
            keys += part.codes
        for part in parts[:taken]:
            if part.codes.min() < 0:
                keys[part.codes < 0] = -1
        distinct, codes = factorize(keys)
        if distinct[0] < 0:
            distinct, codes = distinct[1:], codes - 1
        places = np.unravel_index(distinct, sizes[:taken])
        columns = [column for part, at in zip(parts, places, strict=False) for column in part.values[at]]
        parts[:taken] = [Coded(codes, pl.DataFrame(columns))]
    return parts[0]


def _distinct(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Codes, and the values that they stand for. These may be in any order, and one may be missing."""
    if column.dtype.is_integer() and not column.has_nulls() and column.dtype not in (pl.Int128, pl.UInt128):
        values, codes = factorize(column.to_numpy())
        return codes, pl.Series(values)
    if column.dtype in (pl.String, pl.Enum, pl.Null):
        column = column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    if isinstance(column.dtype, pl.Categorical):
        keys = column.to_physical().cast(pl.Int64).fill_null(-1)
    else:
        column = column.cast(pl.Float64).fill_nan(None) if column.dtype.is_float() else column
        keys = column.rank("dense").fill_null(0)
    distinct, codes = factorize(keys.to_numpy())
    examples = np.empty(len(distinct), np.int64)
    examples[codes] = np.arange(len(codes))
    found = column.gather(examples)
    if isinstance(found.dtype, pl.Categorical):
        found = cells.text_of(found).str.normalize("NFC")
    return codes, found


def _as_numbers(sheet: Sheet, text: pl.Series) -> pl.Series:
    """Missing where the text is not a number, or would lose something as one."""
    padded = text.str.contains(r"^[-+]?0\d").fill_null(False)
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole.set(padded, None)
    # Where commas separate fields or there is no file, "1,2" is more likely a pair than a number.
    commas = sheet.decimal == "," or sheet.separator not in (",", None)
    values = cells.readings(sheet, text)[0] if commas else cells.with_mark(text, ".")
    return values.set(padded | ~(values.abs() < 2**53).fill_null(True), None)


def _typed(sheet: Sheet, values: pl.Series) -> pl.Series:
    """Numbers if all the text is, apart from marks for a missing value."""
    if values.dtype != pl.String:
        return values
    numbers = _as_numbers(sheet, values)
    words = values.filter(numbers.is_null()).drop_nulls()
    return numbers if len(words) < len(values) - values.null_count() and words.is_in(_GAPS).all() else values


def _labels(sheet: Sheet, name: str, later: str | None) -> Coded:
    codes, values = _distinct(cells.check_plain(sheet, name))
    if values.dtype == pl.String and sheet.separator == ";" and (doubt := cells.doubt(sheet, values)):
        raise sheet.fault(int((codes == doubt[0]).argmax()), name, doubt[1])
    values = _typed(sheet, values)
    if values.has_nulls():
        raise sheet.fault(int(values.is_null().to_numpy()[codes].argmax()), name, cells.MISSING)
    if later is not None:
        more, others = _distinct(cells.check_plain(sheet, later))
        if values.dtype.is_numeric() and others.dtype == pl.String:
            others = _as_numbers(sheet, others)
        if not (values.dtype.is_numeric() and others.dtype.is_numeric()):
            others = others.cast(values.dtype, strict=False)
        codes = np.concatenate([codes, more + np.int32(len(values))])
        values = pl.concat([values.to_frame("x"), others.to_frame("x")], how="vertical_relaxed").to_series()
    if values.dtype.is_float() or values.dtype.is_decimal():
        values = values.cast(pl.Float64)
        if ((values == values.floor()) & (values.abs() < 2**53)).all():
            values = values.cast(pl.Int64)
    places = (values.rank("dense").fill_null(0).to_numpy().astype(np.int32)) - 1
    if not np.array_equal(places, np.arange(len(places))):
        codes = places[codes]
    return Coded(codes, values.drop_nulls().unique().sort().to_frame())


def _binned(sheet: Sheet, name: str, later: str | None, bins: Any) -> Coded:
    values = cells.numbers(sheet, name)
    if isinstance(bins, Real):
        count = checks.count(f"bins for {name!r}", bins, 2, 100_000)
        edges = np.unique(np.quantile(values, np.arange(1, count) / count, method="higher"))
    elif isinstance(bins, Sequence | np.ndarray) and not isinstance(bins, str) and len(bins):
        edges = np.unique([checks.number(f"A bin edge for {name!r}", edge) for edge in bins])
    else:
        raise SettingError(f"bins for {name!r} must be a number of bins or a list of edges, not {bins!r}.")
    if later is not None:
        values = np.concatenate([values, cells.numbers(sheet, later, gaps=True)])
    codes = np.searchsorted(edges, values, side="right").astype(np.int32)
    codes[np.isnan(values)] = -1
    ends = [repr(edge).removesuffix(".0") for edge in [-math.inf, *edges.tolist(), math.inf]]
    return Coded(
        codes,
        pl.DataFrame({name: [f"[{low}, {high})" for low, high in pairwise(ends)]}),
        {name: edges.tolist()},
    )


def refuse_continuous(sheet: Sheet, names: Sequence[str], coded: Coded, bins: Bins) -> None:
    """Measurements hardly ever repeat, so nothing could be learned about any one of them."""
    for name, column in zip(names, coded.values, strict=True):
        if name in bins or not column.dtype.is_numeric():
            continue
        distinct, values = column.n_unique(), column.to_numpy()
        if column.dtype.is_float():
            continuous = distinct > max(20, len(sheet) / 2) or distinct > max(1000, len(sheet) / 10)
        else:  # whole numbers that fill their range are a numbering
            continuous = (
                distinct > max(200, 0.8 * len(sheet)) and np.ptp(values.astype(float)) > 10 * distinct
            )
        if continuous:
            raise sheet.fault(
                0,
                name,
                f"{distinct:,} different numbers in {len(sheet):,} rows look continuous. Give bins for "
                f"{name!r}: a number of bins, their edges, or None to keep every value.",
            )


def refuse_totals(sheet: Sheet, reward: np.ndarray) -> None:
    """A row called "Total" is one if it comes last and alone, or holds the sum of the others."""
    for name, column in sheet.columns.items():
        for row in (len(sheet) - 1, 0):
            if isinstance(column.dtype, pl.String | pl.Categorical) and column[row] is not None:
                called = cells.text_of(column[row : row + 1]).str.contains(_TOTAL).any()
                sums = called and math.isclose(2 * reward[row], reward.sum(), rel_tol=1e-6)
                if called and (sums or row > 0) and (column.cast(pl.String) == column[row]).sum() == 1:
                    raise sheet.fault(row, name, "this looks like a row of totals. Remove it.")
