"""The form in which planners see a model, and its one-step operators.

The Bellman operator is (Tv)(s) = max over a of r(s, a) + γ Σ p(s′ | s, a) v(s′). Its residual is Tv − v.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import NamedTuple, TypeVar, cast

import numpy as np

from tabrl.kernels.planning import backups
from tabrl.kernels.planning.advantages import advantages
from tabrl.kernels.planning.tiers import tier, waiting
from tabrl.planning.threads import shared
from tabrl.problems.mdp.assembly import fair_sums
from tabrl.problems.mdp.storage import ModelArrays

T = TypeVar("T")

EPS = backups.EPS
SMALL = 20_000  # outcomes
_NOTHING = np.empty(0)


class Backup(NamedTuple):
    """One step of lookahead on values `v`."""

    q: np.ndarray  # by pair
    best: np.ndarray  # by state, and 0 for the sink
    choice: np.ndarray  # a best pair in each state
    low: float  # the range of the residual `best - v`, which covers the sink if anything ends
    high: float


def remembered(function: Callable[[SparseModel], T]) -> Callable[[SparseModel], T]:
    """Compute once for all `SparseModel` that differ only in their rewards."""

    @wraps(function)
    def recall(model: SparseModel) -> T:
        if function.__name__ not in model.derived:
            model.derived[function.__name__] = function(model)
        return cast(T, model.derived[function.__name__])

    return recall


@dataclass(eq=False)
class SparseModel:
    """State s owns the pairs from `state_indptr[s]` up to `state_indptr[s + 1]`, as in `ModelArrays`.

    A pair that may not be chosen has a reward of -inf. Values have one more entry than there are states: a 0
    for the sink. A policy is an array of pairs, and a chain is a `SparseModel` with one pair in each state.
    """

    state_indptr: np.ndarray
    indptr: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    derived: dict[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.state_indptr, self.indptr = frozen(self.state_indptr, np.uint32), frozen(self.indptr, np.uint32)
        self.successor = frozen(self.successor, np.uint32)
        self.probability, self.reward = frozen(self.probability, float), frozen(self.reward, float)
        self.size, self.outcomes = len(self.state_indptr) - 1, len(self.successor)
        self.work = self.size + len(self.reward) + self.outcomes  # what one pass visits
        self.small = self.outcomes <= SMALL

    @staticmethod
    def of(mdp: ModelArrays) -> SparseModel:
        if "sparse" in mdp.derived:
            return cast(SparseModel, mdp.derived["sparse"])
        allowed = mdp.pair_allowed
        reward = mdp.pair_reward if allowed is None else np.where(allowed, mdp.pair_reward, -np.inf)
        known: dict[str, object] = {"ends": mdp.landing is not None}
        model = SparseModel(mdp.state_indptr, mdp.indptr, mdp.successor, mdp.probability, reward, known)
        if model.small:
            mdp.derived["sparse"] = model
        return model

    @property
    def table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.indptr, self.successor, self.probability, self.reward

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.state_indptr, *self.table

    @cached_property
    @remembered
    def ends(self) -> bool:
        return bool(self.successor.max(initial=0) == self.size)

    @property
    def counts(self) -> np.ndarray:
        """The number of outcomes of each pair."""
        return np.diff(self.indptr)

    @property
    @remembered
    def pair_state(self) -> np.ndarray:
        return self.by_pair(np.arange(self.size, dtype=np.uint32))

    @property
    @remembered
    def rounding(self) -> float:
        """Bounds a backup's error relative to the largest value, with rows that sum to 1 but for rounding."""
        return (2 * int(self.counts.max(initial=0)) + 4) * EPS

    def by_pair(self, by_state: np.ndarray) -> np.ndarray:
        """Each state's entry, once for each of its pairs."""
        return by_state[: self.size].repeat(self.state_indptr[1:] - self.state_indptr[:-1])

    def origins(self) -> np.ndarray:
        """The state that each outcome starts from."""
        return np.arange(self.size, dtype=np.uint32).repeat(np.diff(self.indptr[self.state_indptr]))

    def noise(self, v: np.ndarray) -> float:
        """The residual below which rounding may hide any progress."""
        return self.rounding * largest(v)

    def paying(self, reward: np.ndarray) -> SparseModel:
        return SparseModel(*self.arrays[:4], reward, self.derived)

    def leading_to(self, successor: np.ndarray) -> SparseModel:
        return SparseModel(self.state_indptr, self.indptr, successor, self.probability, self.reward)

    def ending_at(self, states: np.ndarray) -> SparseModel:
        """The model that ends on entering one of `states`, a set with an entry for the sink."""
        return self.leading_to(np.where(states.take(self.successor), np.uint32(self.size), self.successor))

    def sums(self, by_outcome: np.ndarray) -> np.ndarray:
        """Totals for each pair."""
        return np.bincount(np.arange(len(self.reward)).repeat(self.counts), by_outcome, len(self.reward))

    def maxima(self, by_pair: np.ndarray) -> np.ndarray:
        """Maxima for each state."""
        return by_pair.take(self.greedy(by_pair))

    def greedy(self, q: np.ndarray) -> np.ndarray:
        """The first pair of the highest `q` in each state."""
        choice = np.empty(self.size, np.int64)
        shared(backups.greedy, self.size, len(q), self.state_indptr, frozen(q, float), choice)
        return choice

    def backup(
        self, gamma: float, v: np.ndarray, last: Backup | None = None, drift: float = np.inf
    ) -> Backup:
        """Overwrites `last`. If no q has risen by more than `drift` since, hopeless pairs are skipped."""
        best = np.zeros(self.size + 1)
        if self.small and waiting(backups.backup, len(self.reward)):  # NumPy sums faster than the interpreter
            q = backups.lookahead(self.reward, gamma, self.sums(self.probability * v.take(self.successor)))
            best[:-1] = q.take(choice := self.greedy(q))
            residual = best[:-1] - v[: self.size]
            return Backup(q, best, choice, *self._joined([(residual.min(), residual.max())]))
        q, choice = (
            (last.q, last.choice) if last else (np.empty(len(self.reward)), np.empty(self.size, np.int64))
        )
        ranges = shared(backups.backup, self.size, self.work, *self.arrays, gamma, v, q, best, choice, drift)
        return Backup(q, best, choice, *self._joined(ranges))

    def advance(self, gamma: float, v: np.ndarray, out: np.ndarray) -> tuple[float, float]:
        """A chain's backup, written to `out`. Returns the residual's range."""
        return self._joined(shared(backups.advance, self.size, self.work, *self.table, gamma, v, out))

    def sweep(
        self, gamma: float, v: np.ndarray, order: np.ndarray, threshold: float = 0.0
    ) -> tuple[int, int]:
        """Gauss–Seidel in place. Returns the first and last place in `order` that moved, or -1."""
        return tier(backups.sweep, self.work)(*self.arrays, gamma, v, order, threshold)

    def relative_to(self, gamma: float, v: np.ndarray) -> tuple[SparseModel, np.ndarray]:
        """The model whose values are this one's minus `v`, and how far rounding may have raised its rewards.

        They are never too low.
        """
        upper, slack = np.empty(len(self.reward)), np.empty(len(self.reward))
        shared(advantages, self.size, self.work, *self.arrays, gamma, v, self.rounding, upper, slack)
        return self.paying(upper), slack

    def most_advantage(self, gamma: float, v: np.ndarray) -> float:
        """The largest reward of `relative_to`, without the memory."""
        arguments = (*self.arrays, gamma, v, self.rounding, _NOTHING, _NOTHING)
        return max(shared(advantages, self.size, self.work, *arguments))

    def take(self, pairs: np.ndarray, state_indptr: np.ndarray | None = None) -> SparseModel:
        """The model with only `pairs`; by default one for each state, which makes it a policy's chain."""
        pairs = pairs.astype(np.int64, copy=False)
        indptr = np.zeros(len(pairs) + 1, np.uint32)
        (self.indptr[1:].take(pairs) - self.indptr.take(pairs)).cumsum(out=indptr[1:])
        total = int(indptr[-1])
        successor, probability = np.empty(total, np.uint32), np.empty(total)
        shared(
            backups.gather,
            len(pairs),
            total + len(pairs),
            *self.table[:3],
            pairs,
            indptr,
            successor,
            probability,
        )
        if state_indptr is None:
            state_indptr = np.arange(len(pairs) + 1, dtype=np.uint32)
        return SparseModel(state_indptr, indptr, successor, probability, self.reward.take(pairs))

    def within(self, states: np.ndarray, usable: np.ndarray | None = None) -> tuple[SparseModel, np.ndarray]:
        """The model of `states` alone, in that order, where any other ends; and its pairs' numbers here."""
        begin = self.state_indptr.take(states).astype(np.int64)
        counts = self.state_indptr[1:].take(states) - begin
        state_indptr = np.append(0, counts.cumsum())
        pairs = (begin - state_indptr[:-1]).repeat(counts) + np.arange(state_indptr[-1])
        if usable is not None:
            kept = usable.take(pairs)
            pairs, state_indptr = pairs[kept], np.append(0, kept.cumsum()).take(state_indptr)
        place = np.full(self.size + 1, len(states), np.uint32)
        place[states] = np.arange(len(states))
        part = self.take(pairs, state_indptr)
        return part.leading_to(place.take(part.successor)), pairs

    def mixed(self, shares: np.ndarray) -> SparseModel:
        """The chain of the policy that takes each pair with its share. Each state's must sum to 1."""
        pairs = np.flatnonzero(shares)
        used, shares = self.take(pairs, pairs.searchsorted(self.state_indptr)), shares.take(pairs)
        return SparseModel(
            np.arange(self.size + 1, dtype=np.uint32),
            used.indptr[used.state_indptr],
            used.successor,
            used.probability * shares.repeat(used.counts),
            fair_sums(shares * used.reward, used.state_indptr[:-1]),
        )

    def _joined(self, ranges: list[tuple[float, float]]) -> tuple[float, float]:
        low, high = (0.0, 0.0) if self.ends else ranges[0]
        for lowest, highest in ranges:
            low, high = min(low, lowest), max(high, highest)
        return low, high


def frozen(array: np.ndarray, dtype: type) -> np.ndarray:
    """A read-only view. To Numba a writable array is another type, which would be compiled for again."""
    array = np.ascontiguousarray(array, dtype)
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array


def largest(values: np.ndarray) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))
