"""The wanted columns of a table, how their text is to be read, and messages that point at its cells."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl

from tabrl import checks
from tabrl.errors import LogError, SettingError, suggestion

MAX_ROWS = 2_000_000_000
HEADER_SEARCH = 100  # rows

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Conventions:
    """What the user has said about a table, where it cannot speak for itself."""

    encoding: str = "utf-8"
    sheet: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    text: Sequence[str] = ()  # columns whose labels stay as they are written
    keep: Sequence[str] = ()  # real labels that look like a missing value or a slip
    missing: Literal["refuse", "drop"] | None = None  # None where no row can be spared

    def __post_init__(self) -> None:
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, (".", ","))
        if self.missing is not None:
            checks.choice("missing", self.missing, ("refuse", "drop"))
        for name in ("encoding", "sheet", "time_format"):
            if not isinstance(value := getattr(self, name), str | None):
                raise SettingError(f"{name} must be text, not {value!r}.")


@dataclass
class Table:
    """Columns under the names that were asked for. Text is not yet interpreted."""

    name: str
    columns: dict[str, pl.Series]  # each has the name that the source gives it
    conventions: Conventions
    first_row: int = 1  # the number of the first row of data, as an editor or a spreadsheet shows it
    kept: np.ndarray | None = None  # the rows that remain, if empty ones were passed over
    separator: str | None = None  # of a text file, where nothing tells a number from text
    whole: pl.DataFrame | None = None  # every column, if that was asked for
    gaps: dict[str, np.ndarray] = field(default_factory=dict)  # by column, the rows that are to be dropped

    def __post_init__(self) -> None:
        if not len(self):
            raise LogError(f"{self.name} has no rows of data.")
        if len(self) > MAX_ROWS:
            raise LogError(f"{self.name} has {len(self):,} rows; the limit is {MAX_ROWS:,}.")

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()))) if self.whole is None else self.whole.height

    def __getitem__(self, name: str) -> pl.Series:
        column = self.columns[name]
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise self.fault(0, name, f"a cell must hold one number, date or text, not {column.dtype}.")
        return column

    def row(self, index: int) -> int:
        return self.first_row + int(index if self.kept is None else self.kept[index])

    def fault(self, index: int, column: str, what: str) -> LogError:
        row = [(cells[int(index)], cells.name) for cells in self.columns.values()]
        if all(isinstance(cell, str) and folded(cell) == folded(title) for cell, title in row):
            what = "the header comes again here, as where files were joined. Remove this row."
        return LogError(f"{self.name}, row {self.row(index)}, column {self.columns[column].name!r}: {what}")

    def cell(self, index: int, column: str) -> str:
        return f"{str(self.columns[column][int(index)])!r:.60}"

    def lacks(self, column: str, rows: np.ndarray, *, label: bool = False) -> None:
        """Refuse the rows where a column has no value, or else note them in `gaps`."""
        if not rows.any():
            return
        if self.conventions.missing == "drop":
            self.gaps[column] = rows
            return
        row, count = int(rows.argmax()), int(rows.sum())
        cell = self.columns[column][row]
        written = "" if cell is None else str(cell).strip()
        what = "the value is missing" + (f" ({written!r})" if written else "")
        what += f", as in {count - 1:,} more row{'s' * (count > 2)}" if count > 1 else ""
        what += ". Fill it in, or remove the row if it is a total or a note."
        if self.conventions.missing is not None:
            what += " To leave such rows out, give missing as 'drop'."
        if label and isinstance(cell, str | None):
            what += f" If it is a real label, give keep as {written!r}."
        raise self.fault(row, column, what)


def listed(option: str, names: Names) -> list[str]:
    """One name or several, as a list."""
    found = [] if names is None else list(names) if isinstance(names, list | tuple) else [names]
    if not all(isinstance(name, str) for name in found) or len(set(found)) < len(found):
        raise SettingError(f"{option} must be a name or a list of different names, not {names!r}.")
    return [str(name) for name in found]


@lru_cache(maxsize=4096)
def folded(title: object) -> str:
    """A column's name without what people vary: case, and spaces or their stand-ins."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFC", str(title))).casefold()


def merit(header: Sequence[str], wanted: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: by the wanted names in it, and then by its width."""
    return len(set(map(folded, header)) & set(map(folded, wanted))), sum(map(bool, header))


def locate(
    name: str, header: Sequence[str], wanted: Collection[str], optional: Collection[str]
) -> dict[str, int]:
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
            titles = ", ".join(repr(title) for title in header if title) or "none"
            raise LogError(
                f"{name} has no column {column!r}.{suggestion(column, header)} Its columns are {titles:.300}."
            )
    return places


def headed(columns: Sequence[pl.Series], header: Sequence[str]) -> pl.DataFrame:
    """Columns under their titles, of which a repeated one gets a '_'. Those with nothing at all go."""
    titled: dict[str, pl.Series] = {}
    for column, title in zip(columns, map(str.strip, header), strict=True):
        if title or column.null_count() < len(column):
            while title in titled:
                title += "_"
            titled[title] = column
    return pl.DataFrame(titled)


def has_content() -> pl.Expr:
    """Whether a row of text holds anything."""
    return pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")
