"""Numbers as people write them: decimal commas, thousands, money and percentages.

A whole column is read in one way. Where two ways fit and disagree, the user is asked.
"""

import numpy as np
import polars as pl

from tabrl.tables import cells
from tabrl.tables.codes import distinct
from tabrl.tables.table import Table

_CODES = "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|KRW|SGD|HKD|TRY|RUB"
_UNIT = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|kr\.?|Fr\.|Rs\.?|zł|Kč|%)"
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x40)}  # East Asian digits and signs
_WITH_POINTS = ["$", "US$", "£", "USD", "GBP"]  # whoever writes "$1,200" does not mean 1.2


def numbers(table: Table, name: str, *, fractions: bool = False) -> np.ndarray:
    """Finite numbers, and NaN in rows that are to be dropped. With `fractions`, 1/3 is a number too."""
    values = numbers_or_nan(table, name, table[name], fractions=fractions)
    table.lacks(name, np.isnan(values))
    return values


def numbers_or_nan(table: Table, name: str, column: pl.Series, *, fractions: bool = False) -> np.ndarray:
    """The numbers in the table's column `name`, or in a stand-in for it, and NaN where there is none."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = column.cast(pl.Float64).to_numpy()
    elif column.dtype.is_temporal():
        raise table.fault(0, name, "this holds dates or durations. Turn them into numbers, such as of days.")
    elif (plain := _plain(table, column.cast(pl.String))) is not None:
        values = plain.to_numpy()
    else:
        values = _spelled(table, name, column.cast(pl.String), fractions)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise table.fault(row, name, f"{table.cell(row, name)} is not a finite number.")
    return values


def _plain(table: Table, text: pl.Series) -> pl.Series | None:
    """The numbers, if they are written as a program writes them."""
    mark = table.conventions.decimal
    if mark == "," or (mark is None and table.separator == ";" and _grouped(text)):
        return None
    values = text.cast(pl.Float64, strict=False)
    complete = not values.has_nulls() or cells.absent(text.filter(values.is_null())).all()
    return values if complete else None


def _grouped(text: pl.Series) -> bool:
    """Whether the points might all separate thousands, as they do where semicolons separate fields."""
    pointed = text.filter(text.str.contains(".", literal=True))
    return len(pointed) > 0 and bool(pointed.str.contains(r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$").all())


def _spelled(table: Table, name: str, column: pl.Series, fractions: bool) -> np.ndarray:
    codes, text = distinct(column)
    text = cells.present(text).str.replace_many(_FULL_WIDTH)

    def refuse(flags: pl.Series, what: str) -> None:
        if flags.any():
            row = cells.first_row(codes, flags)
            raise table.fault(row, name, f"{table.cell(row, name)} {what}")

    if (words := text.str.to_lowercase()).is_in(["true", "false"]).all():
        truths: np.ndarray = (words == "true").cast(pl.Float64).to_numpy()[codes]
        return truths
    digits, units = _without_units(text)
    unit = units[int(codes[cells.first_row(codes, units.is_not_null())])]
    mark = table.conventions.decimal
    if mark is None and unit in _WITH_POINTS and text.str.contains(r"^\D*[$£A-Z]").any():
        mark = "." if with_mark(digits, ".").null_count() == digits.null_count() else None
    # With no mark that could be a comma, and no unit, a point is a decimal point.
    if mark is None and unit is None and table.separator != ";" and not digits.str.contains(",").any():
        mark = "." if not digits.str.contains(r"\..*\.").any() else None
    values, *others = readings(digits, mark)
    if fractions:
        parts = text.str.extract_groups(r"^(\d+)\s*/\s*(\d*[1-9]\d*)$").struct.unnest().cast(pl.Float64)
        values = values.fill_null(parts.to_series(0) / parts.to_series(1))
    refuse(values.is_null() & text.is_not_null(), "is not a finite number.")
    if unit is not None:
        refuse(units != unit, f"is in another unit than the column's {unit!r}. Convert them to one.")
    if others and (differ := values != others[0]).any():
        row = cells.first_row(codes, differ)
        raise table.fault(row, name, doubt(table.cell(row, name), values, others[0], int(codes[row])))
    if unit == "%":
        refuse(units.is_null() & (values.abs() > 1), "lacks the percent sign that others in its column have.")
        values = (values / 100).zip_with(units.is_not_null(), values)
    result: np.ndarray = values.to_numpy()[codes]
    return result


def _without_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each amount with only a sign and digits, and its currency or percent sign."""
    units = text.str.extract(f"({_UNIT})")
    digits = text.str.replace_all("[−–]", "-")
    for pattern, plain in (
        (rf"^{_UNIT}\s*-$|^-\s*{_UNIT}$", "0"),  # an accountant's zero
        (rf"^([-+(]?)\s*{_UNIT}\s*", "${1}"),
        (rf"\s*{_UNIT}\s*([-)]?)$", "${1}"),
        (r"(\d)[.,]-+$", "${1}"),  # 12,- is twelve and no cents
        (r"^\(\s*([^-+]+?)\s*\)$|^([^-+]+?)\s*-$|^-\s+(.+)", "-${1}${2}${3}"),
    ):
        digits = digits.str.replace(pattern, plain)
    return digits, units


def with_mark(text: pl.Series, mark: str) -> pl.Series:
    """Numbers with this decimal mark and perhaps thousands in groups; missing where they are not."""
    group = rf"[{',' if mark == '.' else '.'}\s'’]"  # noqa: RUF001
    whole = rf"[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}|\d*"  # also lakhs
    text = text.str.replace("−", "-", literal=True)
    fits = text.str.contains(rf"^[-+]?({whole})([{mark}]\d*)?([eE][-+]?\d+)?$")
    plain = text.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(~fits.fill_null(False), None)


def readings(text: pl.Series, mark: str | None) -> list[pl.Series]:
    """The text as numbers, by the `mark` or else by each that explains most of it. Two may disagree."""
    both = [with_mark(text, each) for each in mark or ".,"]
    return [reading for reading in both if reading.null_count() == min(r.null_count() for r in both)]


def doubt(cell: str, one: pl.Series, other: pl.Series, at: int) -> str:
    return f"{cell} could be {one[at]:.15g} or {other[at]:.15g}. Give decimal as '.' or ','."
