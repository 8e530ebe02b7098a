"""Putting a table's rows in order, and cutting them into episodes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabrl.errors import LogError
from tabrl.kernels.logs.rows import group_rows
from tabrl.logs.steps import END, UNSEEN
from tabrl.tables.table import Sheet


@dataclass
class Rows:
    """The coded columns, None where there is none, and one column's name for each role."""

    sheet: Sheet
    names: dict[str, str]
    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_state: np.ndarray | None = None
    episode: np.ndarray | None = None
    time: np.ndarray | None = None
    done: np.ndarray | None = None
    propensity: np.ndarray | None = None
    cluster: np.ndarray | None = None
    origin: np.ndarray | None = None  # each step's row in the sheet, once they were reordered

    def sort(self) -> None:
        """By episode and time. Rows that are in order already, as most are, are not moved."""
        if self.episode is not None and (self.episode[1:] < self.episode[:-1]).any():
            sizes = np.bincount(self.episode)
            order = np.empty(len(self.episode), np.int64)
            group_rows(self.episode, np.cumsum(sizes) - sizes, order)
            self._move(order)
        if self.time is not None and self._within_episodes(self.time[1:] < self.time[:-1]).any():
            keys = pl.DataFrame([key for key in (self.episode, self.time) if key is not None], orient="col")
            self._move(keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series().to_numpy())

    def link(self, terminal: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each step's successor, and where episodes start. Without `done`, `terminal` says how they end."""
        last = np.append(self._breaks(terminal), True)
        self._refuse_repeats(last)
        ended = self.done if self.done is not None else last & terminal
        if self.next_state is None:
            successor = np.roll(self.state, -1)
            successor[last] = UNSEEN
        else:
            self._check_next_states(self.next_state, last, ended)
            successor = np.where(self.next_state < 0, np.int32(UNSEEN), self.next_state)
        successor[ended] = END
        return successor, np.concatenate([[0], np.flatnonzero(last) + 1])

    def _breaks(self, terminal: bool) -> np.ndarray:
        """Whether a new episode begins after each row but the last."""
        if self.episode is not None:
            return self.episode[1:] != self.episode[:-1]
        breaks = np.full(len(self.state) - 1, terminal and self.done is None and self.next_state is None)
        if self.done is not None:
            breaks |= self.done[:-1]
        if self.next_state is not None:
            breaks |= self.next_state[:-1] != self.state[1:]
        return breaks

    def _refuse_repeats(self, last: np.ndarray) -> None:
        if self.time is not None and not last.all():
            repeats = self._within_episodes(self.time[1:] == self.time[:-1])
            if repeats.any():
                step = int(repeats.argmax())
                remedy = "Remove one" + (", or name the episode column." if self.episode is None else ".")
                row = self.sheet.row(self._row(step))
                raise self._fault(step + 1, "time", f"this step is logged twice, also in row {row}. {remedy}")
        if self.done is not None and (early := self.done & ~last).any():
            raise self._fault(
                int(early.argmax()),
                "done",
                "the episode is done here, but it has later rows. Check their order.",
            )

    def _check_next_states(self, next_state: np.ndarray, last: np.ndarray, ended: np.ndarray) -> None:
        if (gaps := (next_state[:-1] != self.state[1:]) & ~last[:-1]).any():
            step = int(gaps.argmax())
            following = self.sheet.row(self._row(step + 1))
            raise self._fault(
                step,
                "next_state",
                f"this is not the state of the episode's next step, in row {following}. "
                "Is a step missing, logged twice, or out of order for want of a time column?",
            )
        unread = (next_state < 0) & ~ended
        if unread.any():
            written = self.sheet.columns[self.names["next_state"]].cast(pl.String).str.strip_chars() != ""
            unread &= written.fill_null(False).to_numpy()[slice(None) if self.origin is None else self.origin]
            if unread.any():
                raise self._fault(
                    int(unread.argmax()), "next_state", "this is no state, yet nothing ended here."
                )

    def _within_episodes(self, neighbours: np.ndarray) -> np.ndarray:
        return neighbours if self.episode is None else neighbours & (self.episode[1:] == self.episode[:-1])

    def _move(self, order: np.ndarray) -> None:
        for name, column in vars(self).items():
            if isinstance(column, np.ndarray):
                setattr(self, name, column[order])
        if self.origin is None:
            self.origin = order

    def _row(self, step: int) -> int:
        return step if self.origin is None else int(self.origin[step])

    def _fault(self, step: int, role: str, what: str) -> LogError:
        return self.sheet.fault(self._row(step), self.names[role], what)
