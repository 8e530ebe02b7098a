"""Coarser states, whose rows the thin ones can borrow: those of the columns that matter.

Columns are taken one at a time, the strongest first. Given those before it, a column is needed if it predicts
the action, since leaving it out could confound. Where steps follow one another it is also needed if it
predicts the reward, the ending or the other columns' next values. With single decisions, it helps only if the
difference between actions depends on it, and each such column gives one more grouping to try.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tabrl.logs.assumptions.associations import HINTED, association
from tabrl.logs.counts import Outcomes, indptr
from tabrl.logs.log import Log
from tabrl.logs.steps import END, UNSEEN, Steps
from tabrl.problems.spaces.labels import Range
from tabrl.tables.codes import factorize

_NEEDED, _NEEDED_TOGETHER = 3.7, 4.5  # normal scores: a column has several tests, and there are many twos
_MOST_TWOS = 20_000_000  # logged pairs times twos of columns
_MOST_GROUPINGS = 4


class Grouping(NamedTuple):
    columns: tuple[int, ...]
    group: np.ndarray  # by state

    @property
    def size(self) -> int:
        return int(self.group.max()) + 1

    def divided(self, codes: np.ndarray, columns: Sequence[int] = ()) -> "Grouping":
        keys = self.group * (np.int64(codes.max()) + 1) + codes
        return Grouping((*self.columns, *columns), factorize(keys)[1])

    def of(self, log: Steps) -> Steps:
        """The log with groups for states."""
        place = np.append(self.group, [UNSEEN, END]).astype(np.int32)
        return replace(log, states=Range(self.size), state=place[log.state], successor=place[log.successor])


def groupings(log: Log) -> list[Grouping]:
    """From coarse to fine. There is none if every column is needed."""
    seen = log.outcomes
    if seen.size == 1 or seen.width == 1 or seen.visits.sum() < 20 * seen.width:
        return []
    codes = log.combinations.codes
    selection, grouping = _Selection(seen), Grouping((), np.zeros(seen.size, np.int32))
    found: list[Grouping] = []
    while grouping.size < seen.size and len(grouping.columns) < codes.shape[1]:
        rest = [column for column in range(codes.shape[1]) if column not in grouping.columns]
        selection.within(grouping)
        best = selection.strongest({(column,): codes[:, column] for column in rest}, _NEEDED)
        # Two columns can matter only together, as where the best action is the one that matches them.
        if best is None and len(seen.state) * len(rest) ** 2 / 2 <= _MOST_TWOS:
            twos: dict[tuple[int, ...], np.ndarray] = {
                (a, b): codes[:, a] * (np.int64(codes[:, b].max()) + 1) + codes[:, b]
                for a, b in combinations(rest, 2)
            }
            best = selection.strongest(twos, _NEEDED_TOGETHER)
        if best is None:
            return (
                [*found, grouping][-_MOST_GROUPINGS:]
                if len(found) < _MOST_GROUPINGS
                else [*found[: _MOST_GROUPINGS - 1], grouping]
            )
        columns, needed = best
        found = [] if needed else [*found, grouping]
        for column in columns:
            grouping = grouping.divided(codes[:, column], [column])
    return found[:_MOST_GROUPINGS]


class _Selection:
    """Tests of columns, on totals by logged pair."""

    def __init__(self, seen: Outcomes) -> None:
        self.seen = seen
        self._reward = seen.visits, seen.by_pair(seen.sums[:, 1]), seen.by_pair(seen.sums[:, 2])

    def within(self, grouping: Grouping) -> None:
        seen = self.seen
        pairs, self._pair = factorize(grouping.group[seen.state] * np.int64(seen.width) + seen.action)
        state, self._action = np.divmod(pairs.astype(np.intp), seen.width)
        self._state_indptr = indptr(state, grouping.size)
        self._targets = [self._reward]
        if seen.goes_on:
            # Whatever changes the chances of the next group changes the mean of a random number for each.
            drawn = np.random.default_rng(0).normal(size=grouping.size)
            marks = [np.append(np.zeros(seen.size), 1.0)] * bool((seen.successor == seen.size).any())
            marks += [
                np.append(mark[grouping.group], 0.0)
                for mark in (drawn, np.arange(len(drawn)))
                if len(drawn) > 1
            ]
            count = seen.sums[:, 0] * ~seen.unseen
            for mark in marks:
                values = mark[seen.successor]
                self._targets.append(
                    (seen.support, seen.by_pair(count * values), seen.by_pair(count * values**2))
                )

    def strongest(
        self, candidates: dict[tuple[int, ...], np.ndarray], least: float
    ) -> tuple[tuple[int, ...], bool] | None:
        """The columns with the highest score above `least`, and whether they are needed, or merely help."""
        scores = {columns: self._scores(codes) for columns, codes in candidates.items()}
        for needed in (True, False):
            best = max(scores, key=lambda columns: scores[columns][not needed], default=None)
            if best is not None and scores[best][not needed] > least:
                return best, needed
        return None

    def _scores(self, codes: np.ndarray) -> tuple[float, float]:
        seen, pairs = self.seen, len(self._action)
        # Levels share a place where the table would otherwise be far larger than the log.
        levels = min(int(codes.max()) + 1, max(4 * len(seen.state), 1_000_000) // pairs)
        place = self._pair * np.int64(levels) + (codes % levels)[seen.state]
        needed = helps = 0.0
        for count, total, squares in self._targets:
            cells = np.column_stack([np.bincount(place, sums, pairs * levels) for sums in (count, total)])
            predicts = association(
                self._state_indptr, self._action, cells.reshape(pairs, levels, 2),
                np.bincount(self._pair, squares, pairs), contrast=not seen.goes_on,
            )  # fmt: skip
            # A mere hint that it drove decisions is enough, if the outcome depends on it strongly.
            strong = predicts.action * predicts.outcome > seen.visits.sum() ** 0.5 / 2
            confounds = predicts.action > HINTED and strong
            needed = max(needed, predicts.action, predicts.outcome * (seen.goes_on or confounds))
            helps = max(helps, predicts.contrast)
        return needed, helps
