"""The form in which planners see a model, and its one-step operators.

Small models are worked on with NumPy, so that they never wait for the compiler; large ones with kernels.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tabrl.planning.threads import shared
from tabrl.problems.mdp.assembly import fair_sums
from tabrl.problems.mdp.model import MDP

T = TypeVar("T")

EPS = float(np.finfo(float).eps)
SMALL = 20_000  # outcomes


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
        return model.derived[function.__name__]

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
    derived: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.size = len(self.state_indptr) - 1
        self.outcomes = len(self.successor)
        self.small = self.outcomes <= SMALL
        if not self.small:  # a writable array is another type to Numba, and would be compiled for again
            for array in (self.state_indptr, *self.table):
                array.flags.writeable = False

    @staticmethod
    def of(mdp: MDP) -> SparseModel:
        if "sparse" in mdp.derived:
            return mdp.derived["sparse"]
        allowed = mdp.pair_allowed
        reward = mdp.pair_reward if allowed is None else np.where(allowed, mdp.pair_reward, -np.inf)
        known = {"ends": mdp.landing is not None}
        model = SparseModel(mdp.state_indptr, mdp.indptr, mdp.successor, mdp.probability, reward, known)
        if model.small:
            mdp.derived["sparse"] = model
        return model

    @property
    def table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.indptr, self.successor, self.probability, self.reward

    @property
    @remembered
    def ends(self) -> bool:
        return bool(self.successor.max(initial=0) == self.size)

    @property
    @remembered
    def counts(self) -> np.ndarray:
        """The number of outcomes of each pair."""
        return self.indptr[1:] - self.indptr[:-1]

    @property
    @remembered
    def pair_state(self) -> np.ndarray:
        """The state of each pair."""
        return self.by_pair(np.arange(self.size, dtype=np.uint32))

    @property
    @remembered
    def rounding(self) -> float:
        """Bounds a backup's error relative to the largest value, with rows that sum to 1 but for rounding."""
        return (2 * int((self.indptr[1:] - self.indptr[:-1]).max()) + 4) * EPS

    def by_pair(self, by_state: np.ndarray) -> np.ndarray:
        """Each state's entry, once for each of its pairs."""
        return by_state[: self.size].repeat(self.state_indptr[1:] - self.state_indptr[:-1])

    def origins(self) -> np.ndarray:
        """The state that each outcome starts from."""
        return self.pair_state.repeat(self.counts)

    def noise(self, v: np.ndarray) -> float:
        """The residual below which rounding may hide any progress."""
        return self.rounding * largest(v)

    def paying(self, reward: np.ndarray) -> SparseModel:
        return SparseModel(
            self.state_indptr, self.indptr, self.successor, self.probability, reward, self.derived
        )

    def leading_to(self, successor: np.ndarray) -> SparseModel:
        return SparseModel(
            self.state_indptr, self.indptr, successor.astype(np.uint32), self.probability, self.reward
        )

    def sums(self, by_outcome: np.ndarray) -> np.ndarray:
        """Totals for each pair."""
        return np.bincount(_pair_of_outcome(self), by_outcome, len(self.reward)).astype(float, copy=False)

    def maxima(self, by_pair: np.ndarray) -> np.ndarray:
        """Maxima for each state."""
        return np.maximum.reduceat(by_pair, self.state_indptr[:-1])

    def first_of(self, wanted: np.ndarray) -> np.ndarray:
        """The first `wanted` pair of each state, which must have one."""
        pairs = wanted.nonzero()[0]
        return pairs[pairs.searchsorted(self.state_indptr[:-1])]

    def greedy(self, q: np.ndarray) -> np.ndarray:
        return self.first_of(q == self.by_pair(self.maxima(q)))

    def backup(
        self, gamma: float, v: np.ndarray, last: Backup | None = None, drift: float = np.inf
    ) -> Backup:
        """Overwrites `last`. If no q has risen by more than `drift` since, hopeless pairs are skipped."""
        best = np.zeros(self.size + 1)
        if self.small:
            q = self.reward + gamma * self.sums(self.probability * v.take(self.successor))
            best[:-1] = self.maxima(q)
            return Backup(q, best, self.first_of(q == best.take(self.pair_state)), *self._range(best, v))
        from tabrl.kernels.planning.backups import backup

        q, choice = (
            (last.q, last.choice) if last else (np.empty(len(self.reward)), np.empty(self.size, np.int64))
        )
        arguments = (self.state_indptr, *self.table, gamma, v, q, best, choice, drift)
        return Backup(q, best, choice, *self._joined(shared(backup, self.size, self.outcomes, *arguments)))

    def advance(self, gamma: float, v: np.ndarray, out: np.ndarray) -> tuple[float, float]:
        """A chain's backup, written to `out`. Returns the residual's range."""
        if self.small:
            out[:-1] = self.reward + gamma * self.sums(self.probability * v.take(self.successor))
            return self._range(out, v)
        from tabrl.kernels.planning.backups import advance

        return self._joined(shared(advance, self.size, self.outcomes, *self.table, gamma, v, out))

    def sweep(
        self, gamma: float, v: np.ndarray, order: np.ndarray, threshold: float = 0.0
    ) -> tuple[int, int]:
        """Gauss–Seidel in place. Returns the first and last place in `order` that moved, or -1."""
        from tabrl.kernels.planning.backups import sweep

        indptr, successor, probability, reward = map(frozen, self.table)
        return sweep(
            frozen(self.state_indptr), indptr, successor, probability, reward, gamma, v, order, threshold
        )

    def relative_to(self, gamma: float, v: np.ndarray) -> tuple[SparseModel, np.ndarray]:
        """The model whose values are this one's minus `v`, and how far rounding may have raised its rewards.

        They are never too low. Summing differences keeps the error in proportion to a step, not to a value.
        """
        if self.small:
            terms = self.probability * (v.take(self.successor) - v.take(self.origins()))
            change, error = self.sums(terms), self.sums(abs(terms))
        else:
            from tabrl.kernels.planning.backups import differences

            change, error = np.empty(len(self.reward)), np.empty(len(self.reward))
            shared(
                differences, self.size, self.outcomes, self.state_indptr, *self.table[:3], v, change, error
            )
        rent = self.by_pair((1 - gamma) * v)
        change *= gamma
        change += self.reward
        change -= rent
        error *= self.rounding / (3 * EPS)
        error += np.abs(rent, out=rent)
        np.add(error, np.abs(change, out=rent), out=error, where=self.reward > -np.inf)
        error *= 3 * EPS
        change += error
        error *= 2
        return self.paying(change), error

    def take(self, pairs: np.ndarray, state_indptr: np.ndarray | None = None) -> SparseModel:
        """The model with only `pairs`; by default one for each state, which makes it a policy's chain."""
        counts = self.indptr[1:].take(pairs) - self.indptr.take(pairs)
        indptr = np.zeros(len(pairs) + 1, np.uint32)
        counts.cumsum(out=indptr[1:])
        total = int(indptr[-1])
        if total <= SMALL:
            places = (self.indptr.take(pairs) - indptr[:-1].astype(np.int64)).repeat(counts) + np.arange(
                total
            )
            successor, probability = self.successor.take(places), self.probability.take(places)
        else:
            from tabrl.kernels.planning.backups import gather

            successor, probability = np.empty(total, np.uint32), np.empty(total)
            shared(gather, len(pairs), total, *self.table[:3], pairs, indptr, successor, probability)
        state_indptr = (
            np.arange(len(pairs) + 1, dtype=np.uint32)
            if state_indptr is None
            else state_indptr.astype(np.uint32)
        )
        return SparseModel(
            state_indptr, indptr, successor, probability, self.reward.take(pairs), {"counts": counts}
        )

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

    def _range(self, new: np.ndarray, old: np.ndarray) -> tuple[float, float]:
        with np.errstate(invalid="ignore"):  # infinite values have no residual
            residual = new - old if self.ends else new[:-1] - old[:-1]
        return float(residual.min()), float(residual.max())

    def _joined(self, ranges: list[tuple[float, float]]) -> tuple[float, float]:
        lows, highs = zip(*ranges, *[(0.0, 0.0)] * self.ends, strict=True)
        return min(lows), max(highs)


@remembered
def _pair_of_outcome(model: SparseModel) -> np.ndarray:
    return np.arange(len(model.reward), dtype=np.intp if model.small else np.int32).repeat(model.counts)


def frozen(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def largest(values: np.ndarray) -> float:
    return float(max(values.max(), -values.min()))
