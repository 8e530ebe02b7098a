"""Putting a table's rows in order, and cutting them into episodes."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tabrl.errors import LogError
from tabrl.kernels.logs.rows import group_rows
from tabrl.logs.roles import Roles
from tabrl.logs.steps import END, UNSEEN
from tabrl.tables import cells
from tabrl.tables.table import Table

_DOUBTFUL = 5  # cut-offs that are all done as well: fewer may have ended on their last step by chance


@dataclass
class Rows:
    """The coded columns, None where there is none. A code is -1 where its cell is missing."""

    table: Table
    roles: Roles
    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_state: np.ndarray | None = None
    episode: np.ndarray | None = None
    cluster: np.ndarray | None = None
    time: np.ndarray | None = None
    done: np.ndarray | None = None
    truncated: np.ndarray | None = None
    propensity: np.ndarray | None = None
    gap: np.ndarray | None = field(init=False, default=None)  # the rows that lack a value, and are to go
    origin: np.ndarray | None = field(init=False, default=None)  # each row's place in the table, once moved

    def __post_init__(self) -> None:
        if self.table.gaps:
            self._place_gaps()

    def _place_gaps(self) -> None:
        """A row must be in its place before it goes, so that the rows around it are not joined."""
        gaps = self.table.gaps
        gap = np.logical_or.reduce(list(gaps.values()))
        if self.episode is not None and (self.episode < 0).any():
            known = pl.Series(self.episode).replace(-1, None)
            before, after = known.forward_fill(), known.backward_fill()
            # Between two rows of one episode, it belongs to that; any other goes to a spare one.
            inside = before.set((before != after).fill_null(True), None)
            self.episode = inside.fill_null(int(self.episode.max()) + 1).to_numpy()
        if timeless := [gaps[name] for name in self.roles.get("time", []) if name in gaps]:
            lacking = np.logical_or.reduce(timeless)
            if self.episode is not None:
                gap |= np.isin(self.episode, self.episode[lacking])
            times = pl.Series(self.time).set(pl.Series(lacking), None)
            self.time = times.forward_fill().backward_fill().fill_null(0).to_numpy()
        self.gap = gap

    def sort(self, cycle: float | None) -> None:
        """By episode and time. Rows that are in order already, as most are, are not moved."""
        if self.episode is not None and (self.episode[1:] < self.episode[:-1]).any():
            sizes = np.bincount(self.episode)
            order = np.empty(len(self.episode), np.int64)
            group_rows(self.episode, np.cumsum(sizes) - sizes, order)
            self._move(order)
        if self.time is not None and (back := self._within_episodes(self.time[1:] < self.time[:-1])).any():
            if cycle is not None:
                self._refuse_new_cycles(self.time, back, cycle)
            keys = pl.DataFrame([key for key in (self.episode, self.time) if key is not None], orient="col")
            self._move(keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series().to_numpy())

    def _refuse_new_cycles(self, time: np.ndarray, back: np.ndarray, cycle: float) -> None:
        """Rows in order but for steps such as from 23:50 to 00:10, or week 52 to 1, were in order already."""
        ahead = self._within_episodes(time[1:] > time[:-1])
        if (time[:-1][back] - time[1:][back] > 0.75 * cycle).all() and back.sum() <= ahead.sum():
            step = int(back.argmax())
            earlier, later = (
                self.table.cell(self._row(at), self.roles["time"][0]) for at in (step, step + 1)
            )
            raise self._fault(
                step + 1,
                "time",
                f"{later} after {earlier} may be on the next day or in the next year, or else out of order. "
                "Give time as several columns, with the date or year first; or put the rows in order and "
                "leave time out.",
            )

    def link(self, ends: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Each step's successor, and whether it is the last of its episode. Rows with gaps go."""
        last = np.append(self._breaks(ends), True)
        self._refuse_contradictions(last)
        ended = self._endings(last, ends)
        if self.next_state is None:
            successor = np.roll(self.state, -1)
            successor[last] = UNSEEN
        else:
            self._check_next_states(self.next_state, last, ended)
            successor = self.next_state.copy()
        if self.next_state is not None or self.gap is not None:
            successor[successor < 0] = UNSEEN
        successor[ended] = END
        if self.gap is None:
            return successor, last
        if ended.any() and self.gap[ended].all() and not self.gap.all():
            self._refuse_lost_endings(ended)
            successor[:-1][ended[1:] & ~last[:-1]] = END
        kept = self._outside_gaps(self.gap, last, episodic=bool(ended.any()))
        last[:-1] |= self.gap[1:]
        self._move(kept)
        return successor[kept], last[kept]

    def _refuse_lost_endings(self, ended: np.ndarray) -> None:
        """A last row with no action and no reward only shows where the step before it ended. Others count."""
        if (step := ended & ((self.action >= 0) | (np.nan_to_num(self.reward) != 0))).any():
            row = self._row(int(step.argmax()))
            raise self.table.fault(
                row,
                max(sorted(self.table.gaps), key=lambda name: self.table.gaps[name][row]),
                "the last row of every episode lacks a value, so dropping them would leave no endings. Fill "
                "it in; or if the row only shows the outcome, move its reward to the row before.",
            )

    def _outside_gaps(self, gap: np.ndarray, last: np.ndarray, episodic: bool) -> np.ndarray:
        """Where episodes end, the rest of one goes with its gap, or it would pass for a whole episode."""
        if episodic:
            place = np.arange(len(gap))
            start = np.maximum.accumulate(np.where(np.roll(last, 1), place, 0))
            gap = np.maximum.accumulate(np.where(gap, place, -1)) >= start
        if gap.all():
            names = ", ".join(map(repr, self.table.gaps))
            raise LogError(f"{self.table.name} has no rows left once those with gaps in {names} are dropped.")
        return np.flatnonzero(~gap)

    def _breaks(self, ends: str | None) -> np.ndarray:
        """Whether a new episode begins after each row but the last."""
        if self.episode is not None:
            changes: np.ndarray = self.episode[1:] != self.episode[:-1]
            return changes
        marks = [flags[:-1] for flags in (self.done, self.truncated) if flags is not None]
        if self.next_state is not None:
            marks.append((self.next_state[:-1] != self.state[1:]) & (self.state[1:] >= 0))
        single = ends == "terminal" and self.done is None and self.next_state is None
        return np.asarray(np.logical_or.reduce([np.full(len(self.state) - 1, single), *marks]))

    def _endings(self, last: np.ndarray, ends: str | None) -> np.ndarray:
        if self.done is None:
            ended: np.ndarray = last & (ends == "terminal")
            return ended if self.truncated is None else ended & ~self.truncated
        if self.truncated is None or (self.truncated & ~self.done).any():
            return self.done
        # Gymnasium's `terminated` leaves time limits out, but the older `done` includes them.
        if ends is None and self.truncated.sum() >= _DOUBTFUL:
            raise self._fault(
                int(self.truncated.argmax()),
                "truncated",
                "every row that is cut off is also done, so done may include the cut-offs. Give ends as "
                "'cutoff' if it does, or as 'terminal' if those episodes truly ended.",
            )
        return self.done & ~self.truncated if ends == "cutoff" else self.done

    def _refuse_contradictions(self, last: np.ndarray) -> None:
        if last.all():
            return
        going = ~last if self.gap is None else ~last & ~self.gap & ~np.roll(self.gap, -1)
        if self.cluster is not None and (mixed := going[:-1] & (self.cluster[1:] != self.cluster[:-1])).any():
            step = int(mixed.argmax())
            raise self._fault(
                step + 1,
                "cluster",
                f"this differs from row {self._number(step)} of the same episode. An episode lies within one "
                "cluster: give this column as episode too, beside any others.",
            )
        if self.time is not None and (twice := self._within_episodes(self.time[1:] == self.time[:-1])).any():
            twice &= True if self.gap is None else ~self.gap[1:] & ~self.gap[:-1]
            if twice.any():
                step = int(twice.argmax())
                remedy = "add a finer time column" if self.episode is not None else "name the episode column"
                what = (
                    f"this step is logged twice, also in row {self._number(step)}. Remove one, or {remedy}."
                )
                raise self._fault(step + 1, "time", what)
        for role, flags, what in (("done", self.done, "done"), ("truncated", self.truncated, "cut off")):
            if flags is not None and (early := flags & going).any():
                what = f"the episode is {what} here, but it has later rows. Check their order."
                raise self._fault(int(early.argmax()), role, what)

    def _check_next_states(self, next_state: np.ndarray, last: np.ndarray, ended: np.ndarray) -> None:
        sound = np.ones(len(last), bool) if self.gap is None else ~self.gap
        if (jumps := (next_state[:-1] != self.state[1:]) & ~last[:-1] & sound[:-1] & sound[1:]).any():
            step = int(jumps.argmax())
            raise self._fault(
                step,
                "next_state",
                f"this is not the state of the episode's next step, in row {self._number(step + 1)}. "
                "Is a step missing, logged twice, or out of order for want of a time column?",
            )
        if len(unread := np.flatnonzero((next_state < 0) & ~ended & sound)):
            rows = unread if self.origin is None else self.origin[unread]
            written = [cells.present(self.table[name].gather(rows)) for name in self.roles["next_state"]]
            if (foreign := np.all([text.is_not_null().to_numpy() for text in written], axis=0)).any():
                step = int(unread[foreign.argmax()])
                raise self._fault(step, "next_state", "this is no state, yet nothing ended here.")

    def in_order(self, by_table_row: np.ndarray) -> np.ndarray:
        return by_table_row if self.origin is None else by_table_row[self.origin]

    def _within_episodes(self, neighbours: np.ndarray) -> np.ndarray:
        return neighbours if self.episode is None else neighbours & (self.episode[1:] == self.episode[:-1])

    def _move(self, order: np.ndarray) -> None:
        for name, column in vars(self).items():
            if isinstance(column, np.ndarray):
                setattr(self, name, column.take(order))
        if self.origin is None:
            self.origin = order

    def _row(self, step: int) -> int:
        return step if self.origin is None else int(self.origin[step])

    def _number(self, step: int) -> int:
        return self.table.row(self._row(step))

    def _fault(self, step: int, role: str, what: str) -> LogError:
        return self.table.fault(self._row(step), self.roles[role][0], what)
