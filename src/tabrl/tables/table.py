"""The wanted columns of a table, and messages that point at its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from tabrl.errors import LogError, suggestion

MAX_ROWS = 2_000_000_000

# Labels keep their spelling (007 is not 7); the other columns only need their value.
Wanted = dict[str, Literal["label", "value"]]


@dataclass
class Sheet:
    """Columns under the names that were asked for. Text is not yet interpreted."""

    name: str
    columns: dict[str, pl.Series]
    titles: dict[str, str]  # how the source spells each name
    first_row: int  # the number of the first row of data, as an editor or a spreadsheet shows it
    kept: np.ndarray | None = None  # the rows that remain, if empty ones were passed over
    decimal: str | None = None  # the decimal mark, if the user gave it
    separator: str | None = None

    def __post_init__(self) -> None:
        if not len(self):
            raise LogError(f"{self.name} has no rows of data.")
        if len(self) > MAX_ROWS:
            raise LogError(f"{self.name} has {len(self):,} rows; the limit is {MAX_ROWS:,}.")

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def row(self, index: int) -> int:
        return self.first_row + int(index if self.kept is None else self.kept[index])

    def fault(self, index: int, column: str, what: str) -> LogError:
        return LogError(f"{self.name}, row {self.row(index)}, column {self.titles[column]!r}: {what}")

    def cell(self, index: int, column: str) -> str:
        return f"{str(self.columns[column][int(index)])!r:.60}"


def folded(title: object) -> str:
    """A column's name without what people vary: case, and spaces or their stand-ins."""
    return re.sub(r"[\s_\-\ufeff]+", "", str(title)).casefold()


def matches(header: Sequence[object], wanted: Wanted) -> int:
    return len(set(map(folded, header)) & set(map(folded, wanted)))


def locate(name: str, header: Sequence[str], wanted: Wanted, optional: Sequence[str]) -> dict[str, int]:
    """Where each wanted column is in the header."""
    places = {}
    for column in wanted:
        found = [place for place, title in enumerate(header) if title.strip() == column]
        found = found or [place for place, title in enumerate(header) if folded(title) == folded(column)]
        if len(found) > 1:
            raise LogError(
                f"{name}: columns {found[0] + 1} and {found[1] + 1} are both called {column!r}. Rename one."
            )
        if found:
            places[column] = found[0]
        elif column not in optional:
            listed = ", ".join(repr(title) for title in header if title) or "none"
            raise LogError(
                f"{name} has no column {column!r}.{suggestion(column, header)} Its columns are {listed:.300}."
            )
    return places


def has_content() -> pl.Expr:
    """Whether a row of text holds anything."""
    return pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")
