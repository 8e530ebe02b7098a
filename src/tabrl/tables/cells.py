"""What the cells of a column mean as numbers, flags or times. Text is read one way for a whole column."""

import numpy as np
import polars as pl

from tabrl.errors import LogError
from tabrl.tables.table import Sheet

MISSING = "the value is missing. Fill it in, or remove the row if it is a total or a note."

_TRUE, _FALSE = ("1", "1.0", "1,0", "true", "t", "yes", "y"), ("0", "0.0", "0,0", "false", "f", "no", "n")
_DAY_FIRST = [f"%d{mark}%m{mark}%{year}" for year in "yY" for mark in "/.-"]
_MONTH_FIRST = [f"%m{mark}%d{mark}%{year}" for year in "yY" for mark in "/-"]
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
_OTHER_TIMES = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m", "%B %Y"]


def first(flags: pl.Series) -> int:
    return int(flags.arg_true()[0])


def text_of(column: pl.Series) -> pl.Series:
    """Text without the spaces around it, and missing where nothing else is left."""
    return column.cast(pl.String).str.strip_chars().replace("", None)


def check_plain(sheet: Sheet, name: str) -> pl.Series:
    column = sheet.columns[name]
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise sheet.fault(0, name, f"a cell must hold one number, date or text, not {column.dtype}.")
    return column


def with_mark(text: pl.Series, mark: str) -> pl.Series:
    """Numbers with this decimal mark and perhaps thousands in groups; missing where they are not."""
    group = rf"[{',' if mark == '.' else '.'}\s'’]"  # noqa: RUF001
    text = text.str.replace("−", "-", literal=True)
    fits = text.str.contains(rf"^[-+]?([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?$")
    plain = text.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(~fits.fill_null(False), None)


def readings(sheet: Sheet, text: pl.Series) -> list[pl.Series]:
    """The text as numbers, by each decimal mark that explains most of it. Two readings may disagree."""
    if sheet.decimal is not None:
        return [with_mark(text, sheet.decimal)]
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and not (sheet.separator == ";" and _grouped(text)):
        return [plain]
    both = [with_mark(text, mark) for mark in ".,"]
    return [reading for reading in both if reading.null_count() == min(r.null_count() for r in both)]


def _grouped(text: pl.Series) -> bool:
    """Whether the points might all separate thousands, as they do where semicolons separate fields."""
    return bool(text.str.contains(r"^[-+]?(\d+|[1-9]\d{0,2}\.\d{3})$").all())


def doubt(sheet: Sheet, text: pl.Series) -> tuple[int, str] | None:
    """The place of the first number that depends on which mark is the decimal one, and what to say of it."""
    one, *others = readings(sheet, text)
    if not others or one.null_count() > text.null_count() or not (one != others[0]).any():
        return None
    at = first(one != others[0])
    return at, f"{text[at]!r} could be {one[at]:.15g} or {others[0][at]:.15g}. Give decimal as '.' or ','."


def numbers(sheet: Sheet, name: str, *, gaps: bool = False) -> np.ndarray:
    """Finite numbers; with `gaps`, NaN where a cell is empty."""
    column = check_plain(sheet, name)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = column.cast(pl.Float64)
    else:
        column = text_of(column)
        values, *others = readings(sheet, column)
        if values.null_count() == len(values) and column.str.to_lowercase().is_in(["true", "false"]).all():
            values = (column.str.to_lowercase() == "true").cast(pl.Float64)
        elif others and (found := doubt(sheet, column)):
            raise sheet.fault(found[0], name, found[1])
    array = values.to_numpy()
    good = np.isfinite(array)
    if gaps:
        good |= column.is_null().to_numpy()
    if not good.all():
        row = int(good.argmin())
        fault = MISSING if column[row] is None else f"{sheet.cell(row, name)} is not a finite number."
        raise sheet.fault(row, name, fault)
    return array


def flags(sheet: Sheet, name: str) -> np.ndarray:
    column = check_plain(sheet, name)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        column = column.cast(pl.Float64)
        yes, no = column == 1, column == 0
    else:
        column = column.cast(pl.String)
        spellings = column.unique()
        words = text_of(spellings).str.to_lowercase()
        yes, no = (column.is_in(spellings.filter(words.is_in(kind)).to_list()) for kind in (_TRUE, _FALSE))
    if (bad := ~(yes | no).fill_null(False)).any():
        row = first(bad)
        fault = f"{sheet.cell(row, name)} must be true or false, yes or no, or 1 or 0."
        raise sheet.fault(row, name, MISSING if text_of(column[row : row + 1])[0] is None else fault)
    return yes.to_numpy()


def moments(sheet: Sheet, name: str, time_format: str | None) -> np.ndarray:
    """Numbers that put the rows in order of time."""
    column = check_plain(sheet, name)
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        column = text_of(column)
    if column.has_nulls():
        raise sheet.fault(first(column.is_null()), name, MISSING)
    if column.dtype == pl.String and time_format is None:
        whole = column.cast(pl.Int64, strict=False)  # a float would merge nanosecond timestamps
        column = column if whole.has_nulls() else whole
    if column.dtype.is_integer() or column.dtype.is_temporal():
        return column.to_physical().to_numpy()
    if column.dtype.is_numeric() or (time_format is None and readings(sheet, column[:1])[0][0] is not None):
        return numbers(sheet, name)
    return _dates(sheet, name, column, time_format)


def _dates(sheet: Sheet, name: str, text: pl.Series, time_format: str | None) -> np.ndarray:
    if time_format is not None:
        options = [_parsed(text, [time_format])]
    else:
        plain = _parsed(
            text, [*_with_clocks(_PLAIN_DATES), *_OTHER_TIMES, "%H:%M:%S%.f", "%H:%M", "%I:%M %p"]
        )
        rest = text.set(plain.is_not_null(), None) if plain.has_nulls() else text[:0]
        options = [plain]
        if len(rest):
            options = [plain.fill_null(_parsed(rest, _with_clocks(d))) for d in (_DAY_FIRST, _MONTH_FIRST)]
    best, *others = sorted(options, key=pl.Series.null_count)
    advice = "Give time_format, such as '%d/%m/%Y'."
    if best.has_nulls():
        row = first(best.is_null())
        raise sheet.fault(
            row, name, f"{sheet.cell(row, name)} is not a number or a date like the rest. {advice}"
        )
    if (
        others
        and not others[0].has_nulls()
        and (differ := best.rank("dense") != others[0].rank("dense")).any()
    ):
        row = first(differ)
        raise sheet.fault(
            row, name, f"{sheet.cell(row, name)} could have the day or the month first. {advice}"
        )
    return best.to_numpy()


def _with_clocks(dates: list[str]) -> list[str]:
    return [date + clock for date in dates for clock in _CLOCKS]


def _parsed(text: pl.Series, formats: list[str]) -> pl.Series:
    """Each cell by the first format that fits it. Only formats that fit some of a sample are tried on all."""
    times = pl.Series(dtype=pl.Int64).extend_constant(None, len(text))
    for spelling in formats:
        rest = (
            text.filter(times.is_null()).drop_nulls() if times.null_count() < len(text) else text.drop_nulls()
        )
        if rest.is_empty():
            break
        sample = rest.gather_every(len(rest) // 1000 + 1)
        if _in_format(sample, spelling).is_not_null().any():
            times = times.fill_null(_in_format(text, spelling))
    return times


def _in_format(text: pl.Series, spelling: str) -> pl.Series:
    try:
        if not any(code in spelling for code in ("%Y", "%y", "%F", "%D", "%s")):
            # A leap year, so that any day fits.
            text, spelling = "2000 " + text, f"%Y {spelling}"
            if "%d" not in spelling:
                text, spelling = "1 1 " + text, f"%m %d {spelling}"
        times = text.str.to_datetime(spelling, strict=False, time_unit="us")
    except pl.exceptions.PolarsError as error:
        raise LogError(f"time_format {spelling!r} cannot be used: {str(error).splitlines()[0]}") from error
    # %Y would also take the 24 of 24-01-05 for a year.
    return times.to_physical().set((times.dt.year() < 1000).fill_null(False), None)
