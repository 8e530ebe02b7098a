"""What all kinds of cells share: their text, and the ways of writing that there is none. Also flags."""

import numpy as np
import polars as pl

from tabrl.tables.codes import distinct
from tabrl.tables.table import Table

_MISSING = ["", "na", "n/a", "#n/a", "n.a.", "nan", "-nan", "null", "(null)", "<na>", "nat", "\\n"]
_MISSING += ["#null!", "#div/0!", "#value!", "#ref!", "#name?", "#num!"]
# These are labels like any other among words, but not among numbers, flags or times.
_NO_NUMBER = ["none", "missing", "-", "--", "–", "—", "?", "."]
_BLANK = "".join(c for c in map(chr, range(0x3001)) if c.isspace()) + "\0\u200b\u200e\u200f\ufeff"

TRUE = ["1", "1.0", "1,0", "true", "t", "yes", "y"]
FALSE = ["0", "0.0", "0,0", "false", "f", "no", "n"]


def first(flags: pl.Series) -> int:
    return int(flags.arg_true()[0])


def first_row(codes: np.ndarray, flags: pl.Series) -> int:
    """The first row whose distinct value is flagged."""
    return int(flags.fill_null(False).to_numpy()[codes].argmax())


def as_text(column: pl.Series) -> pl.Series:
    return column.dt.to_string() if column.dtype == pl.Duration else column.cast(pl.String)


def text_of(column: pl.Series) -> pl.Series:
    """Text without the white space around it, or the invisible marks that copying leaves."""
    text = as_text(column)
    if text.str.starts_with(' "').any():  # after ", " Polars does not take a quotation mark for one
        text = text.str.replace(r'^ "(.*)"\s*$', "${1}")
    return text.str.strip_chars(_BLANK)


def absent(text: pl.Series, *, words: bool = False) -> pl.Series:
    """Where text says that there is no value. With `words`, the column may hold any word."""
    spellings = _MISSING if words else _MISSING + _NO_NUMBER
    if (text.str.len_bytes() > max(map(len, spellings))).all():  # as dates and long identifiers are
        return text.is_null()
    return text.str.to_lowercase().is_in(spellings).fill_null(True)


def present(text: pl.Series) -> pl.Series:
    """The text of a column of numbers, flags or times, with null where it has none."""
    text = text_of(text)
    return text.set(absent(text), None)


def widened(column: pl.Series) -> pl.Series:
    """Floats as the numbers that were meant: a 32-bit 0.7 is 0.7, not 0.699999988."""
    narrow = column.dtype.is_float() and column.dtype != pl.Float64
    return column.cast(pl.String).cast(pl.Float64) if narrow else column


def integers(text: pl.Series) -> pl.Series | None:
    """The column as integers, if every cell is one."""
    if text.head(100).cast(pl.Int64, strict=False).has_nulls():
        return None
    for kind in (pl.Int32, pl.Int64):  # the narrow type is faster at every later step
        if not (values := text.cast(kind, strict=False)).has_nulls():
            return values
    return None


def flags(table: Table, name: str) -> np.ndarray:
    column = table[name]
    if column.dtype == pl.Boolean and not column.has_nulls():
        return column.to_numpy()
    if column.dtype == pl.String:
        # Most files have one spelling of each, and comparing with two is quicker than listing all.
        spellings = column.head(1000).unique().drop_nulls()
        yes, no = (spellings.filter(spellings.str.to_lowercase().is_in(kind)) for kind in (TRUE, FALSE))
        if len(yes) == len(no) == 1 and (true := column == yes[0]).sum() + (column == no[0]).sum() == len(
            column
        ):
            return np.asarray(true)
    codes, values = distinct(column)
    words = present(values.cast(pl.Float64) if values.dtype.is_numeric() else values).str.to_lowercase()
    if (bad := ~words.is_in(TRUE + FALSE)).any():
        row = first_row(codes, bad)
        raise table.fault(row, name, f"{table.cell(row, name)} must be true or false, yes or no, or 1 or 0.")
    table.lacks(name, words.is_null().to_numpy()[codes])
    result: np.ndarray = words.is_in(TRUE).fill_null(False).to_numpy()[codes]
    return result
