"""New rows, matched with the labels that an earlier table gave its columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabrl.problems.spaces.columns import Column
from tabrl.tables import cells, numerals
from tabrl.tables.bins import bin_of
from tabrl.tables.categories import as_numbers
from tabrl.tables.codes import distinct
from tabrl.tables.sources import read_table
from tabrl.tables.table import Conventions, Table


def read_cases(
    source: object, parts: Sequence[Column], **conventions: Any
) -> tuple[pl.DataFrame, np.ndarray]:
    """The whole table, and each row's code in each of the `parts`: -1 where it is missing or unknown."""
    table = read_table(source, [part.name for part in parts], (), Conventions(**conventions), whole=True)
    assert table.whole is not None
    codes = np.empty((len(table), len(parts)), np.int32)
    for place, part in enumerate(parts):
        codes[:, place] = matched(table, part)
    if table.separator is None:
        return table.whole, codes
    words = {table[part.name].name for part in parts if part.edges is None and not _numeric(part)}
    return pl.DataFrame([c if c.name in words else _typed(c) for c in table.whole]), codes


def matched(table: Table, part: Column) -> np.ndarray:
    """The code of each row of the table's column for `part`. A bin is found by its label or by a number."""
    column = cells.widened(table[part.name])
    if part.edges is not None and column.dtype.is_numeric():
        return bin_of(column.cast(pl.Float64).to_numpy(), part.edges)
    rows, values = distinct(column)
    if part.edges is not None:
        labels = cells.text_of(values)
        named = _found(part, labels.set(~labels.is_in(part.values).fill_null(False), None))[rows]
        numbers = numerals.numbers_or_nan(
            table, part.name, column.clone().scatter(np.flatnonzero(named >= 0), None)
        )
        return np.where(named >= 0, named, bin_of(numbers, part.edges))
    if values.dtype != pl.String:
        found = _found(part, values)
    elif _numeric(part) and (table.separator is not None or table.conventions.decimal is not None):
        found = _found(part, as_numbers(table, cells.text_of(values)))
    else:
        found = _found(part, values.fill_null(""))
        # An apostrophe keeps a spreadsheet from running text such as =1+1, and is no part of the label.
        found = np.where(found >= 0, found, _found(part, values.str.strip_prefix("'")))
    codes: np.ndarray = found[rows]
    return codes


def _numeric(part: Column) -> bool:
    return all(type(value) in (int, float) for value in part.values)


def _found(part: Column, values: pl.Series) -> np.ndarray:
    return np.array([part.find(value) for value in values.to_list()], np.int32)


def _typed(text: pl.Series) -> pl.Series:
    """A text file's column as numbers, if that loses no digit and no leading zero."""
    if text.null_count() == len(text) or text.str.contains(r"^[-+]?0\d|^\+|^\d+[eE]|^[^-\d]").any():
        return text
    if (whole := text.cast(pl.Int64, strict=False)).null_count() == text.null_count():
        return whole
    numbers = text.cast(pl.Float64, strict=False)
    same = numbers.n_unique() == text.n_unique() and (numbers.abs() < 2**53).all()
    return numbers if same and numbers.null_count() == text.null_count() else text
