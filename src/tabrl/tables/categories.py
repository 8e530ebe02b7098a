"""Columns of labels: which cells are the same label, which are missing, and which are slips."""

from os.path import commonprefix

import numpy as np
import polars as pl

from tabrl.problems.spaces.columns import rounded
from tabrl.tables import cells, numerals
from tabrl.tables.codes import Coded, distinct
from tabrl.tables.table import Table

_SHORTENED = r"^\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$"  # as a spreadsheet shows a long number
_SYSTEMATIC = 20  # so many look-alikes among codes of one width, such as game boards, are no slips


def categories(table: Table, name: str, later: str | None = None) -> Coded:
    """The label of each row. Those of the column `later`, if there is one, follow.

    A cell of `later` may be empty or of another kind, such as "end" after numbers, and is then -1.
    """
    declared = not {name, later}.isdisjoint(table.conventions.text)
    codes, values = _distinct(table, name, declared)
    if values.dtype == pl.String and not declared:
        values = _typed(table, name, codes, values)
    if values.has_nulls():
        table.lacks(name, values.is_null().to_numpy()[codes], label=True)
    if later is not None:
        more, others = _distinct(table, later, declared)
        if values.dtype.is_numeric() and others.dtype == pl.String:
            others = as_numbers(table, others)
        elif values.dtype != others.dtype and not (values.dtype.is_numeric() and others.dtype.is_numeric()):
            others = _respelled(others, values)
        codes = np.concatenate([codes, more + np.int32(len(values))])
        values = pl.concat([values.to_frame("x"), others.to_frame("x")], how="vertical_relaxed").to_series()
    values = _simplest(values)
    if values.has_nulls() or not (values[1:] > values[:-1]).all() or table[name].dtype == pl.Enum:
        codes, values = _in_order(codes, values, table[name].dtype)
    if values.dtype == pl.String and not declared:
        _refuse_near_misses(table, [name, later or name], codes, values)
    return Coded(codes, values.alias(table[name].name))


def identifiers(table: Table, name: str) -> Coded:
    """Labels that only tell one thing from another, so that no digit may be lost."""
    coded, column = categories(table, name), table[name]
    small = coded.values.dtype.is_numeric() and (coded.values.cast(pl.Float64).abs() < 1e11).all()
    if small or name in table.conventions.text or not (column.dtype == pl.String or column.dtype.is_float()):
        return coded
    lost = (
        column.str.contains(_SHORTENED) if column.dtype == pl.String else column.fill_nan(None).abs() >= 2**53
    )
    if lost.any():
        row = cells.first(lost)
        raise table.fault(
            row,
            name,
            f"{table.cell(row, name)} has lost its last digits, so different ones may have become equal. "
            "Export the column again as text; or if they are still distinct, name it in text.",
        )
    return coded


def _distinct(table: Table, name: str, declared: bool) -> tuple[np.ndarray, pl.Series]:
    """Codes and their values, with text tidied, and null for what is missing."""
    column = table[name]
    if column.dtype == pl.String and not declared and (whole := cells.integers(column)) is not None:
        whole = whole.rechunk()
        # A padded number, such as 007, is longer than its plain spelling.
        if _characters(whole.to_numpy()) == column.str.len_bytes().to_numpy().sum(dtype=np.int64):
            return distinct(whole)
    codes, values = distinct(column)
    if values.dtype != pl.String:
        return codes, cells.as_text(cells.widened(values)) if declared else cells.widened(values)
    text = cells.text_of(values).str.normalize("NFC").fill_null("")
    if _systematic(values, text.is_duplicated()):  # the spaces are part of the code
        return codes, values
    return codes, text.set(cells.absent(text, words=True) & ~text.is_in(table.conventions.keep), None)


def _characters(numbers: np.ndarray) -> int:
    """How many it takes to write all these integers plainly."""
    total = len(numbers)
    if (low := int(numbers.min())) < 0:
        total += int(np.count_nonzero(numbers < 0))
        total += sum(int(np.count_nonzero(numbers <= -(10**power))) for power in range(1, len(str(-low))))
    digits = len(str(max(numbers.max(), 0)))
    return int(total + sum(np.count_nonzero(numbers >= 10**power) for power in range(1, digits)))


def _systematic(text: pl.Series, alike: pl.Series) -> bool:
    return alike.sum() > _SYSTEMATIC and text.str.len_chars().drop_nulls().n_unique() == 1


def as_numbers(table: Table, text: pl.Series) -> pl.Series:
    """Missing where the text is not a number, or would lose something as one."""
    values = text.cast(pl.Int64, strict=False)
    if values.null_count() > text.null_count():
        # Where commas separate fields or there is no file, "1,2" is more likely a pair than a number.
        mark = table.conventions.decimal or ("." if table.separator in (",", None) else None)
        values = numerals.readings(text, mark)[0]
        values = values.set(~(values.abs() < 2**53).fill_null(True), None)
    code = text.str.contains(r"^[-+]?0\d|^\d+[eE]\d+$")  # such as 007 or 12E3
    if table.separator is None and table.conventions.decimal is None:
        # The source has types and calls this text, so 1.10 is not 1.1.
        spelled = values.cast(pl.String)
        code |= (text != spelled) & (text != spelled.str.strip_suffix(".0"))
    return values.set(code.fill_null(False), None)


def _typed(table: Table, name: str, codes: np.ndarray, text: pl.Series) -> pl.Series:
    """Numbers if all the text is, apart from marks for a missing value."""
    start = text.head(100)
    if (start.str.contains("[a-df-zA-DF-Z]") & ~cells.absent(start)).any():
        return text
    gap = cells.absent(text) & ~text.is_in(table.conventions.keep).fill_null(False)
    numerals_only = text.set(gap, None)
    numbers = as_numbers(table, numerals_only)
    if gap.all() or numbers.null_count() > gap.sum():
        return text
    if table.separator is None and numbers.n_unique() < numerals_only.n_unique():
        return text
    if table.separator not in (",", None) and table.conventions.decimal is None:
        one, *others = numerals.readings(numerals_only, None)
        if others and (differ := one != others[0]).any():
            row = cells.first_row(codes, differ)
            if table.separator == ";" or "," in table.cell(row, name):
                raise table.fault(
                    row, name, numerals.doubt(table.cell(row, name), one, others[0], int(codes[row]))
                )
    return numbers


def _respelled(others: pl.Series, values: pl.Series) -> pl.Series:
    """The `others` in the type of the `values`. Unless that is text, only those that read the same."""
    if values.dtype == pl.String:
        return cells.as_text(others)
    if others.dtype == values.dtype.base_type():
        return others.cast(values.dtype)
    places = {text: place for place, text in enumerate(cells.as_text(values).str.to_lowercase())}
    found = [places.get(text) for text in cells.as_text(others).str.to_lowercase()]
    return values.gather(pl.Series(found, dtype=pl.Int64))


def _simplest(values: pl.Series) -> pl.Series:
    """Integers where all numbers are whole, and else floats, unless that would merge some."""
    if values.dtype.is_decimal():
        whole = values.cast(pl.Int128, strict=False)
        if (whole.cast(values.dtype, strict=False) == values).all():
            return whole
        floats = values.cast(pl.String).cast(pl.Float64)
        values = floats if floats.n_unique() == values.n_unique() else values
    if not values.dtype.is_float():
        return values
    ordered = values.drop_nulls().unique().sort().to_numpy()
    with np.errstate(invalid="ignore"):
        close = (np.diff(ordered) < 1e-15 * abs(ordered[1:])) & (abs(ordered[1:]) < 1e12)
    if close.any():  # 0.1 + 0.2 is 0.3
        noisy = np.union1d(ordered[1:][close], ordered[:-1][close]).tolist()
        values = values.replace(noisy, list(map(rounded, noisy)))
    return values.cast(pl.Int64) if ((values == values.floor()) & (values.abs() < 2**53)).all() else values


def _in_order(codes: np.ndarray, values: pl.Series, kind: pl.DataType) -> tuple[np.ndarray, pl.Series]:
    """Each value once: in the order that the column's type gives them, or else sorted."""
    keys = values
    if isinstance(kind, pl.Enum) and values.dtype == pl.String:
        known = pl.concat([kind.categories, values.drop_nulls().sort()]).unique(maintain_order=True)
        keys = values.cast(pl.Enum(known)).to_physical()
    places = keys.rank("dense").fill_null(0).to_numpy().astype(np.int32) - 1
    examples = np.empty(places.max() + 1, np.int64)
    examples[places[places >= 0]] = np.flatnonzero(places >= 0)
    return places[codes], values.gather(examples)


def _refuse_near_misses(table: Table, names: list[str], codes: np.ndarray, labels: pl.Series) -> None:
    """Two labels that differ only in case, spaces or trailing punctuation were probably meant as one."""
    ends = labels.str.strip_prefix(commonprefix([str(labels.min()), str(labels.max())]))  # noqa: RUF071
    if any(ends.str.contains(f"^[0-9{letters}_-]*$").all() for letters in ("a-z", "A-Z")):
        return  # as with most identifiers, of which there may be millions
    keys = labels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"(\d)\s+(\d)", "${1}_${2}")
    keys = keys.str.replace_all(r"\x1b\[[\d;]*m|[\s\p{Cc}\p{Cf}]|[.,;:!?][\s.,;:!?]*$", "")
    if table.separator is not None:  # $10 and $10.00
        keys = keys.str.replace(r"(\d)\.0+(\D*)$", "${1}${2}")
    keys = keys.set((keys == "") | labels.is_in(table.conventions.keep), None)
    alike = keys.is_duplicated() & keys.is_not_null()
    if not alike.any() or _systematic(labels, alike):
        return
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    rare = min(alike.arg_true(), key=lambda code: (counts[code], -int((codes == code).argmax())))
    usual = max((code for code in (keys == keys[rare]).arg_true() if code != rare), key=counts.__getitem__)
    column, row = divmod(int((codes == rare).argmax()), len(table))
    raise table.fault(
        row,
        names[column],
        f"{labels[rare]!r} is nearly {labels[usual]!r}, which occurs {counts[usual]:,} "
        f"time{'s' * int(counts[usual] > 1)}. Spell them alike. If they do differ, give keep as "
        f"{labels[rare]!r}, or name the column in text.",
    )
