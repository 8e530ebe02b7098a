"""Columns that put rows in order of time: numbers, dates and clock times."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tabrl.errors import LogError
from tabrl.tables import cells, numerals
from tabrl.tables.codes import Coded, combined, distinct
from tabrl.tables.table import Table

NUMBER = "number"  # the `time_format` of times that only look like dates

_DAY_FIRST = [*(f"%d{mark}%m{mark}%{year}" for year in "yY" for mark in "/.-"), "%d/%m", "%d.%m."]
_MONTH_FIRST = [*(f"%m{mark}%d{mark}%{year}" for year in "yY" for mark in "/-"), "%m/%d"]
_PLAIN_DATES = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
]
_CLOCKS = ["", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"]
_OTHER_TIMES = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f UTC"]
_OTHER_TIMES += ["%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%m.%Y", "%B %Y", "%b-%Y", "%B"]
_OTHER_TIMES += ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]

# Dates that are also numbers: what every cell must look like, and what at least one must.
_D, _M, _Y = r"(0?[1-9]|[12]\d|3[01])", "(0?[1-9]|1[0-2])", r"(19|20)\d\d"
_DISGUISES = {
    "%m.%Y": (rf"^{_M}\.{_Y}$", ""),
    "%Y.%m": (rf"^{_Y}\.{_M}$", ""),
    "%d.%m": (rf"^{_D}\.{_M}$", r"\.\d\d|^(1[3-9]|[23]\d)"),
    "%m.%y": (rf"^{_M}\.\d\d$", "^0"),
    "%m%Y": (rf"^{_M}{_Y}$", ""),
    "%d%m%Y": (rf"^{_D}(0[1-9]|1[0-2]){_Y}$", ""),
    "%m%d%Y": (rf"^{_M}(0[1-9]|[12]\d|3[01]){_Y}$", ""),
}
_DAY = 86_400_000_000  # microseconds
_NO_YEAR = 1004  # stands in where none is written: a leap year, so that any day fits
_NEW_YEAR = int(np.datetime64(str(_NO_YEAR), "us").astype(np.int64))
_LAST_OF_CYCLE = (12, 23, 24, 52, 53, 365, 366)  # months, hours, weeks and days


class Moments(NamedTuple):
    values: np.ndarray  # int64 or float64; arbitrary in rows that are to be dropped
    cycle: float | None = None  # after how long the times may start again, as those of a clock do


def moments(table: Table, names: Sequence[str]) -> Moments:
    """Numbers that put the rows in order of the first column, then of the second, and so on."""
    found = [_moments(table, name) for name in names]
    if len(found) == 1:
        return found[0]
    ranks = [Coded(*distinct(pl.Series(each.values))) for each in found]
    return Moments(combined(ranks).codes.astype(np.int64))


def _moments(table: Table, name: str) -> Moments:
    column, spelling = table[name], table.conventions.time_format
    if column.dtype.is_temporal():
        table.lacks(name, column.is_null().to_numpy())
        values = column.to_physical().cast(pl.Int64).fill_null(0).to_numpy()
        return Moments(values, 1000 * _DAY if column.dtype == pl.Time else None)
    numbers = _numbers(table, name)
    if numbers is None:
        return _dates(table, name, column)
    if spelling == NUMBER:
        return Moments(numbers)
    if spelling is not None and not _parsed(_as_text(column.head(100)), [spelling]).is_null().all():
        return _dates(table, name, column)
    _refuse_disguises(table, name, numbers)
    cyclic = numbers.dtype == np.int64 and (last := numbers.max()) in _LAST_OF_CYCLE and numbers.min() >= 0
    return Moments(numbers, float(last) if cyclic else None)


def _numbers(table: Table, name: str) -> np.ndarray | None:
    """The column as numbers, if it begins with one. Whole ones stay so, or nanoseconds would merge."""
    column = table[name]
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)
        if (whole := cells.integers(column)) is None:
            start = cells.present(column.drop_nulls().head(1000)).drop_nulls().head(1)
            if numerals.readings(start, table.conventions.decimal)[0].has_nulls():
                return None
            text = cells.present(column)
            whole = text.cast(pl.Int64, strict=False)
            whole = whole if whole.null_count() == text.null_count() else None
        column = column if whole is None else whole
    if column.dtype.is_decimal() and (column == column.floor()).all():
        column = column.cast(pl.Int128)
    if (
        column.dtype.is_integer()
        and (narrow := column.cast(pl.Int64, strict=False)).null_count() == column.null_count()
    ):
        if narrow.has_nulls():
            table.lacks(name, narrow.is_null().to_numpy())
        return narrow.fill_null(0).to_numpy()
    if table.conventions.time_format not in (None, NUMBER) and column.dtype == pl.String:
        return None
    return np.asarray(np.nan_to_num(numerals.numbers(table, name)))


def _as_text(column: pl.Series) -> pl.Series:
    """With the zeros that a date loses when it is taken for a number."""
    if not column.dtype.is_numeric():
        return cells.present(column)
    text = cells.widened(column).cast(pl.String).replace("NaN", None)
    if (decimals := text.str.extract(r"\.(\d*[1-9])").str.len_bytes().max()) is None:
        return text.str.strip_suffix(".0")
    return text.str.pad_end(text.str.find(".", literal=True) + 1 + decimals, "0")


def _refuse_disguises(table: Table, name: str, numbers: np.ndarray) -> None:
    """Times such as 12.2023 and 01.2024 are in one order as numbers, and in another as dates."""
    column = table[name]
    start = _as_text(column.head(100))
    if not any(start.str.contains(every).all() for every, _ in _DISGUISES.values()):
        return
    codes, values = distinct(column)
    text = _as_text(values)
    plain = np.empty(len(text), numbers.dtype)
    plain[codes] = numbers
    for spelling, (every, some) in _DISGUISES.items():
        if text.str.contains(every).all() and text.str.contains(some).any():
            dates = _in_format(text, spelling)
            ranks = pl.Series(plain).set(dates.is_null(), None).rank("dense")
            if (differ := dates.rank("dense") != ranks).any():
                row = cells.first_row(codes, differ)
                raise table.fault(
                    row,
                    name,
                    f"{table.cell(row, name)} could be a date or a number, and the order depends on which. "
                    f"Give time_format as {spelling!r} or {NUMBER!r}.",
                )


def _dates(table: Table, name: str, column: pl.Series) -> Moments:
    repeating = column.dtype != pl.String or column.head(10_000).n_unique() < 5000
    codes, values = distinct(column) if repeating else (np.arange(len(column)), column)
    text, spelling = _as_text(values), table.conventions.time_format
    table.lacks(name, text.is_null().to_numpy()[codes])
    best, *others = sorted(readings := _readings(text, spelling), key=pl.Series.null_count)
    advice = "Give time_format, such as '%d/%m/%Y'."
    if (bad := best.is_null() & text.is_not_null()).any():
        if column.dtype == pl.Enum:  # such as morning, noon and night, in the order that the type gives
            return Moments(column.to_physical().cast(pl.Int64).fill_null(0).to_numpy())
        row = cells.first_row(codes, bad)
        what = "is not a number or a date like the rest. " + advice
        raise table.fault(
            row, name, f"{table.cell(row, name)} {f'does not fit {spelling!r}.' if spelling else what}"
        )
    for rival in others:
        if (
            rival.null_count() == best.null_count()
            and (differ := best.rank("dense") != rival.rank("dense")).any()
        ):
            row = cells.first_row(codes, differ)
            what = "could have the day or the month first" + ", or the year" * (rival is readings[-1])
            raise table.fault(row, name, f"{table.cell(row, name)} {what}. {advice}")
    times = best.fill_null(_NEW_YEAR).to_numpy()
    cycles = [length for length in (_DAY, 366 * _DAY) if times.max() < _NEW_YEAR + length]
    return Moments(times[codes], cycles[0] if cycles else None)


def _readings(text: pl.Series, spelling: str | None) -> list[pl.Series]:
    """The times in the format given, or else in any usual one: with the day, month or year first."""
    given = None if spelling in (None, NUMBER) else _parsed(text, [str(spelling)])
    # With several columns of time, the format may be meant for another.
    if given is not None and not given.is_null().all():
        return [given]
    plain = _parsed(text, [*_with_clocks(_PLAIN_DATES), *_OTHER_TIMES])
    if plain.null_count() > text.null_count():
        plain = plain.fill_null(_periods(text.set(plain.is_not_null(), None)))
    if plain.null_count() == text.null_count() or given is not None:
        return [plain]
    rest = text.set(plain.is_not_null(), None)
    return [
        plain.fill_null(_parsed(rest, _with_clocks(dates)))
        for dates in (_DAY_FIRST, _MONTH_FIRST, ["%y-%m-%d"])
    ]


def _periods(text: pl.Series) -> pl.Series:
    """The beginnings of quarters and ISO weeks, such as 2024Q1, Q1 2024 and 2024-W05."""
    text = text.str.replace(r"^([QW]\d\d?)[-/ ]?(\d{4})$", "${2}${1}").str.replace(
        r"^(\d{4})[-/ ]?([QW])", "${1}${2}"
    )
    months = text.str.replace_many(["Q1", "Q2", "Q3", "Q4"], ["Q01", "Q04", "Q07", "Q10"])
    return _parsed(months, ["%YQ%m"]).fill_null(_parsed(text + " 1", ["%GW%V %u"]))


def _with_clocks(dates: list[str]) -> list[str]:
    return [date + clock for date in dates for clock in _CLOCKS]


def _parsed(text: pl.Series, formats: list[str]) -> pl.Series:
    """Each cell by the first format that fits it. Only formats that fit some of a sample are tried on all."""
    times, sample = pl.Series(dtype=pl.Int64).extend_constant(None, len(text)), _sample(text)
    for spelling in formats:
        if sample.is_empty():
            break
        if (fitted := _in_format(sample, spelling).count()) > 0:
            # Polars is several times faster where the seconds have a fixed number of decimals.
            fixed = (spelling.replace("%.f", decimals) for decimals in ("", ".%3f", ".%6f"))
            quick = next((each for each in fixed if _in_format(sample, each).count() == fitted), spelling)
            times = times.fill_null(_in_format(text, quick))
            if quick != spelling and times.null_count() > text.null_count():
                times = times.fill_null(_in_format(text.set(times.is_not_null(), None), spelling))
            sample = _sample(text.filter(times.is_null()))
    return times


def _sample(text: pl.Series) -> pl.Series:
    return text.drop_nulls().gather_every((len(text) - text.null_count()) // 1000 + 1)


def _in_format(text: pl.Series, spelling: str) -> pl.Series:
    def lacks(codes: str) -> bool:
        return not any(f"%{code}" in spelling.replace("%-", "%") for code in codes + "FDs")

    if spelling in ("%m%Y", "%d%m%Y", "%m%d%Y"):
        text = text.str.zfill(len(spelling) + 2)
    for codes, stand_in, code in (("dejVUW", "1", "%d"), ("mbBhjVUW", "1", "%m"), ("YyG", _NO_YEAR, "%Y")):
        if lacks(codes):
            text, spelling = f"{stand_in}|" + text, f"{code}|{spelling}"
    try:
        times = text.str.to_datetime(spelling, strict=False, time_unit="us", cache=False)
    except pl.exceptions.PolarsError as error:
        given = spelling.rpartition("|")[2]
        raise LogError(f"time_format {given!r} cannot be used: {str(error).splitlines()[0]}") from error
    # %Y would also take the 24 of 24-01-05 for a year.
    return times.to_physical().set((times.dt.year() < 1000).fill_null(False), None)
