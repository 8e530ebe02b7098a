"""What a log holds beside the state, and which could have driven its decisions or their outcomes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from tabrl.kernels.logs.screening import count_steps, cross_tabulate, locate, recall, running_mean
from tabrl.logs.assumptions.associations import Association, association
from tabrl.logs.counts import UNWEIGHTED
from tabrl.logs.estimation.folds import long_episodes
from tabrl.logs.estimation.returns import Returns, ahead
from tabrl.logs.model import PolicyModel
from tabrl.logs.sample import Sample
from tabrl.planning.bellman import frozen

Kind = Literal[
    "time", "step", "previous action", "previous row", "previous visit", "habit", "bins", "episode", "cluster"
]
Bins = Mapping[str, Sequence[float]]  # the edges of each binned column

_COARSE, _FINE, _SUB_BINS = 8, 512, 32  # levels
_FORGETTING = 0.03
_ONE_SLOT = np.arange(0)
_SAMPLED = 20_000  # values, from which quantiles are taken


class Levels(NamedTuple):
    of_row: np.ndarray  # uint16
    size: int
    after: np.ndarray | None = None  # by episode: the level that follows its last row, if that is known
    edge: np.ndarray | None = None  # by row: 1 and 2 for the least and greatest value in the log, else 0
    main: np.ndarray | None = None  # by level: a coarser one, in which a plain effect shows best


@dataclass
class Suspect:
    kind: Kind
    column: str | None
    levels: Levels
    cells: np.ndarray  # the count and total TD error of each pair and level
    predicts: Association

    @property
    def name(self) -> str:
        return self.kind if self.column is None else f"bins of {self.column}"


class Screening:
    """If the state is all that matters, nothing known before a step predicts its action or TD error."""

    def __init__(self, sample: Sample, found: PolicyModel, returns: Returns, bins: Bins) -> None:
        self.log, self.seen, self.returns, self._bins = sample.log, sample.seen, returns, bins
        seen = self.seen
        self._followed = found.policy.weights > seen.behaviour  # by pair
        self.error = (sample.gamma * ahead(seen, found.v) - found.q[seen.pair]).take(seen.of_row)
        self.error += self.log.reward
        self._squares = np.ascontiguousarray(seen.powers(self.error)[1])
        self._repeats = np.count_nonzero(self.log.state[1:] == self.log.state[:-1]) / len(self.log)
        self._room = len(self.log) // len(seen.state)  # levels, if each pair is to have a row in each

    def tests(self) -> Iterator[Callable[[], Suspect]]:
        """One for each thing that this log lets us test. They can run side by side."""
        log, long = self.log, long_episodes(self.log)
        for column in log.raw:
            yield partial(self._test, "bins", partial(self._sub_bins, column), column)
        if log.time is not None:
            yield partial(self._test, "time", partial(self._times, _COARSE))
            if len(self._edges(log.time, self._room // 25)) > 2 * _COARSE:
                yield partial(self._test, "time", partial(self._times, self._room // 25))
        if len(log) > log.episodes and not len(long):
            yield partial(self._test, "step", self._steps)
        if len(log) > log.episodes and self._followed.any():
            yield partial(self._test, "previous action", self._previous_actions)
        if len(log) > log.episodes or self._history[1].any():
            yield partial(self._test, "previous row", partial(self._recalled, _ONE_SLOT))
            # In a thin state the last visit is a large part of the mean, and would seem to predict the next.
            thick = self.seen.by_state(self.seen.visits) >= 2 * len(log) ** 0.5
            if self.seen.size > 1 and thick.any():
                slots = np.where(thick, np.cumsum(thick) - 1, -1)[self.seen.state]
                yield partial(self._test, "previous visit", partial(self._recalled, slots))
        most = min(self._room // 2, _FINE)
        if log.cluster is not None:
            if 0 < log.cluster.max() < most:
                levels = Levels(log.cluster.astype(np.uint16), int(log.cluster.max()) + 1)
                yield partial(self._test, "cluster", lambda: levels)
        elif 1 < log.episodes < min(most, len(log)):
            yield partial(self._test, "episode", partial(self._episodes, np.arange(log.episodes)))
        elif len(long) and log.episodes > 1:
            yield partial(self._test, "episode", partial(self._episodes, long))

    def habit(self) -> Suspect:
        """How often one action was taken so far: a lasting cause shows there better than in one row."""
        log, seen, (order, linked) = self.log, self.seen, self._history
        favourite = seen.action == np.bincount(seen.action, seen.visits * (self._followed + 1e-9)).argmax()
        surprise = favourite - seen.by_state(favourite * seen.behaviour)[seen.state]
        linked = linked & (log.cluster is not None or len(log) == log.episodes)
        means = np.empty(len(log))
        running_mean(log.first, order, linked, seen.pair_of_row, surprise, _FORGETTING, means)
        edges = self._edges(means, 2 * _COARSE)
        return self._test("habit", lambda: Levels(_located(means, edges), len(edges) + 1))

    def _test(self, kind: Kind, make: Callable[[], Levels], column: str | None = None) -> Suspect:
        seen, levels = self.seen, make()
        cells = np.zeros((len(seen.state), levels.size, 2))
        cross_tabulate(seen.pair_of_row, levels.of_row, self.error, cells)
        predicts = association(seen.state_indptr, seen.action, cells, self._squares)
        if levels.main is not None:
            merged = np.stack(
                [cells[:, levels.main == main].sum(axis=1) for main in np.unique(levels.main)], 1
            )
            coarse = association(seen.state_indptr, seen.action, merged, self._squares)
            predicts = Association(*map(max, predicts, coarse))
        if kind in ("previous action", "previous row", "habit"):
            # A row that repeats the last one's state is compared with a mean that the last one is part of.
            slack = float(self._repeats / len(self.log) ** 0.5)
            action, outcome = predicts.action - slack * seen.size, predicts.outcome - slack * len(seen.state)
            predicts = predicts._replace(action=action, outcome=outcome)
        return Suspect(kind, column, levels, cells, predicts)

    def _edges(self, values: np.ndarray, count: int) -> np.ndarray:
        """Of at most `count` levels, about equally filled. Each value has its own, if there are so few."""
        if not len(values):
            return values
        count = int(np.clip(count, 2, min(_FINE, max(self._room // 2, 4))))
        if len(values) > _SAMPLED:
            values = values[np.random.default_rng(0).integers(len(values), size=_SAMPLED)]
        values = np.sort(values)
        distinct = np.unique(values)
        if len(distinct) > count:
            distinct = np.unique(values[np.arange(count) * len(values) // count])
        return distinct[1:]

    def _times(self, count: int) -> Levels:
        assert self.log.time is not None
        edges = self._edges(self.log.time, count)
        return Levels(_located(self.log.time, edges), len(edges) + 1)

    def _steps(self) -> Levels:
        lengths = np.diff(self.log.first)
        rows = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]  # at each step
        steps = np.searchsorted(np.cumsum(rows), np.linspace(0, len(self.log) - 1, _SAMPLED), side="right")
        edges = self._edges(steps, _SUB_BINS)
        edges = edges[edges <= steps[-_SAMPLED // (2 * _SUB_BINS)]]  # the few longest episodes share a level
        if not self.returns.whole:  # the last level needs steps that are seen to go on
            edges = edges[edges < lengths[~self.log.finished].max() - 1]
        levels = np.empty(len(self.log), np.uint16)
        count_steps(self.log.first, np.searchsorted(edges, np.arange(len(rows)), side="right"), levels)
        return Levels(levels, len(edges) + 1)

    def _sub_bins(self, column: str) -> Levels:
        raw = self.log.raw[column]
        bins = np.asarray(self._bins[column], float)
        some = np.sort(raw[:: len(raw) // (20 * _SAMPLED) + 1])
        inner = [self._edges(part, _SUB_BINS) for part in np.split(some, some.searchsorted(bins))]
        # The end bins are open, and a policy may drive the state far into them: halve their tails again.
        tails = len(some) >> np.arange(5, 5 + min(self._room // 4, 12))
        inner += [some[tails[tails > 0]], some[-tails[tails > 0]]]
        edges = np.unique(np.concatenate([bins, *inner]))
        opens = np.append(True, np.isin(edges, bins))
        within = np.arange(len(opens)) - np.maximum.accumulate(np.arange(len(opens)) * opens)
        within = within.astype(np.uint16)
        after = self.log.raw_next.get(column)
        if after is not None:
            after = within[edges.searchsorted(after[self.log.first[1:] - 1], side="right")]
        edge = (raw == raw.min()) + np.uint8(2) * (raw == raw.max()) * (raw.min() < raw.max())
        return Levels(within[_located(raw, edges, np.uint32)], int(within.max()) + 1, after, edge)

    def _episodes(self, named: np.ndarray) -> Levels:
        level = np.zeros(self.log.episodes, np.uint16)
        level[named] = 1 + np.arange(len(named))
        return Levels(level.repeat(np.diff(self.log.first)), len(named) + 1)

    def _previous_actions(self) -> Levels:
        """What was done one step before, and whether the policy does that: it would then always have."""
        kinds, seen = min(self.seen.width, max(self._room // 16, 1), _FINE // 4), self.seen
        apart = np.arange(0), np.zeros(self.log.episodes, bool)
        levels = self._recall(apart, _ONE_SLOT, 1 + 2 * (seen.action % kinds) + self._followed, UNWEIGHTED)
        return Levels(
            levels, 1 + 2 * kinds, main=np.append(0, np.arange(2 * kinds) % 2) if kinds > 1 else None
        )

    def _recalled(self, slots: np.ndarray) -> Levels:
        """What was done, and whether it went better than usual."""
        kinds = min(self.seen.width, max(self._room // 8, 2), _FINE // 4)
        marks = 1 + 2 * (self.seen.action % kinds)
        return Levels(self._recall(self._history, slots, marks, self.error), 1 + 2 * kinds)

    def _recall(
        self, history: tuple[np.ndarray, np.ndarray], slots: np.ndarray, marks: np.ndarray, error: np.ndarray
    ) -> np.ndarray:
        levels, memory = np.empty(len(self.log), np.uint16), np.zeros((slots.max(initial=0) + 1, 2), np.int64)
        pair = self.seen.pair_of_row
        recall(self.log.first, *history, pair, slots, marks.astype(np.uint16), error, memory, levels)
        return levels

    @cached_property
    def _history(self) -> tuple[np.ndarray, np.ndarray]:
        """The episodes in the order in which they happened, and whether each follows on the one before.

        An empty order is the log's own. A file may be sorted by anything, so single rows need a time.
        """
        log, order = self.log, np.arange(0)
        begins = log.first[:-1] if len(log) > log.episodes else slice(None)
        time, cluster = (None if key is None else key[begins] for key in (log.time, log.cluster))
        time = time if time is not None and time.min() < time.max() else None
        # A time that starts again now and then is each person's own, and the log's order is the better one.
        if time is not None and np.count_nonzero(time[1:] < time[:-1]) > len(time) / 4:
            order = np.argsort(time, kind="stable")
        if cluster is not None and (len(order) or (cluster[1:] < cluster[:-1]).any()):
            order = order if len(order) else np.arange(log.episodes)
            order = order[np.argsort(cluster[order].astype(np.min_scalar_type(cluster.max())), kind="stable")]
        ordered = order if len(order) else slice(None)
        if time is not None:
            linked = time[ordered][1:] != time[ordered][:-1]
        else:
            linked = np.full(log.episodes - 1, len(log) > log.episodes and not self._sorted(begins))
        if cluster is not None:
            linked &= np.diff(cluster[ordered]) == 0
        return order, np.append(False, linked)

    def _sorted(self, begins: np.ndarray | slice) -> bool:
        """Whether the episodes seem to be in order of how they went."""
        rises, switches = np.diff(self.returns.paid), np.diff(self.log.action[begins])
        alike = np.count_nonzero((rises == 0) & (switches == 0)) > 0.8 * len(rises)
        return bool(alike or not rises.min(initial=0) < 0 < rises.max(initial=0))

    @cached_property
    def one_action_each(self) -> bool:
        """Whether every cluster, or else every episode, keeps to one action, as in a trial by groups."""
        log = self.log
        if log.cluster is None and len(log) < 2 * log.episodes:
            return False
        owner = np.arange(log.episodes).repeat(np.diff(log.first)) if log.cluster is None else log.cluster
        action = np.empty(owner.max() + 1, np.int32)
        action[owner] = log.action
        return bool(np.count_nonzero(action[owner] != log.action) < 0.01 * len(log))

    @property
    def ordered(self) -> bool:
        return bool(self._history[1].any())

    def periods(self, count: int) -> np.ndarray:
        """For each episode, which of `count` stretches of history it belongs to."""
        order, episodes = self._history[0], self.log.episodes
        period = np.empty(episodes, np.int32)
        period[order if len(order) else slice(None)] = np.arange(episodes) * min(count, episodes) // episodes
        return period


def _located(values: np.ndarray, edges: np.ndarray, kind: type = np.uint16) -> np.ndarray:
    levels: np.ndarray = np.empty(len(values), kind)
    locate(frozen(values, values.dtype.type), edges, bool(np.mean(np.diff(values[:1000]) >= 0) > 0.8), levels)
    return levels
