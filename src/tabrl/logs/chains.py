"""The values and visits of a Markov chain that was estimated from a log, and so has holes.

A cut-off episode can stop in a state from which no step is known, or at γ = 1 in a loop never seen to end.
Calling that an ending would make it look like an escape from every cost. Such states are given the value of
an extra one, the pool, which takes the log's average step. How often a policy gets there is its exposure.

A fit solves dozens of chains that differ only in their policy. Large ones are swept from a guess, with
BiCGSTAB (van der Vorst, 1992) around the sweeps. The others, and any that stall, go to the planner.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabrl.kernels.logs.sweeps import all_reach, push, relax
from tabrl.logs.counts import indptr
from tabrl.planning.bellman import SparseModel
from tabrl.planning.graphs import closed_classes
from tabrl.planning.linear_systems import chain_values

SWEPT = 150  # states, from which sweeps are quicker than elimination
_PLAIN_SWEEPS, _KRYLOV_STEPS = 3, 40


class Pool(NamedTuple):
    probability: np.ndarray  # (S + 1,)
    reward: float


class _Moves(NamedTuple):
    """A chain's transitions in order of origin."""

    origin: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    reward: np.ndarray  # (S,) expected

    def ending(self, states: np.ndarray, chances: np.ndarray | float) -> SparseModel:
        """For the planner, with these further chances of ending."""
        size = len(self.reward)
        places = np.searchsorted(self.origin, states, side="right")
        return SparseModel(
            np.arange(size + 1, dtype=np.uint32),
            indptr(np.append(self.origin, states), size),
            np.insert(self.successor, places, size).astype(np.uint32),
            np.insert(self.probability, places, chances),
            self.reward,
        )


class Chain:
    """`steps` has a row for each state, which is empty if that is `blank`. At γ = 1 the pool must end."""

    def __init__(self, steps: SparseModel, blank: np.ndarray, pool: Pool, gamma: float) -> None:
        self.size, self.pool, self.gamma = len(blank), pool, gamma
        self.reward = steps.reward[: self.size]
        self.table = steps.indptr, steps.successor, steps.probability
        self.holes = blank  # the states that have no value of their own
        if gamma == 1 and not all_reach(*self.table, np.append(blank, True)):
            self.holes = blank | (closed_classes(self._moves().ending(np.flatnonzero(blank), 1.0)) >= 0)

    def values(self, leeway: float, guess: np.ndarray | None = None) -> np.ndarray:
        """(S + 1,): the pool's value in the holes, and 0 after an ending. `leeway` is a typical residual."""

        def swept(v: np.ndarray, paying: bool) -> np.ndarray:
            v = np.append(v, 0.0)
            if self.holes.any():
                v[:-1][self.holes] = paying * self.pool.reward + self.gamma * (self.pool.probability @ v)
            relax(*self.table, self.holes, self.gamma, self.reward * paying, v)
            return v[:-1]

        v = np.zeros(self.size) if guess is None else guess[:-1]
        if self.size >= SWEPT:
            moved = _series(lambda x: swept(x, False), swept(v, True) - v, leeway * self.size**0.5)
            if moved is not None:
                return np.append(v + moved, 0.0)
        chain = self._pooled.ending(np.flatnonzero(self.holes), 1.0)
        values: np.ndarray = chain_values(chain, self.gamma)[self._place]
        return values

    def occupancy(self, start: np.ndarray, leeway: float) -> tuple[np.ndarray, float]:
        """The discounted visits to each state, and to the pool. `leeway` is a share of the start."""

        def pushed(waiting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            visits, waiting = np.zeros(self.size + 1), np.append(waiting, 0.0)
            push(*self.table, self.holes, self.gamma, visits, waiting)
            if self.holes.any():
                visits[-1], waiting[:-1][self.holes] = waiting[:-1][self.holes].sum(), 0
                waiting += self.gamma * visits[-1] * self.pool.probability
            return visits, waiting[:-1]

        total = None
        if self.size >= SWEPT:
            total = _series(lambda x: pushed(x)[1], start, leeway * start.sum() / self.size**0.5)
        visits = (self._backwards(start) if total is None else pushed(total)[0]).clip(min=0)
        return visits[:-1], float(visits[-1])

    def _moves(self) -> _Moves:
        begins, successor, probability = self.table
        origin, used = (
            np.arange(self.size).repeat(np.diff(begins[: self.size + 1])),
            np.flatnonzero(probability),
        )
        return _Moves(origin[used], successor[used], probability[used], self.reward)

    @cached_property
    def _place(self) -> np.ndarray:
        return np.append(np.where(self.holes, self.size, np.arange(self.size)), self.size + 1)

    @cached_property
    def _pooled(self) -> _Moves:
        """With the pool as state S, which is entered in place of any hole."""
        moves = self._moves()
        kept, onward = ~self.holes[moves.origin], np.flatnonzero(self.pool.probability)
        return _Moves(
            np.append(moves.origin[kept], np.full(len(onward), self.size)),
            self._place[np.append(moves.successor[kept], onward)],
            np.append(moves.probability[kept], self.pool.probability[onward]),
            np.append(moves.reward, self.pool.reward),
        )

    def _backwards(self, start: np.ndarray) -> np.ndarray:
        """Visits are the values of the chain run backwards, where starting is the reward."""
        size, moves = self.size + 1, self._pooled
        inner = np.flatnonzero(moves.successor < size)
        inner = inner[np.argsort(moves.successor[inner], kind="stable")]
        origin, successor = moves.successor[inner], moves.origin[inner]
        # Relative to the logged visits, the rows sum to nearly 1, as the planner's methods expect.
        scale = np.bincount(self._place, self.pool.probability)[:size] + 1 / size
        flow = moves.probability[inner] * scale[successor] / scale[origin]
        backwards = _Moves(origin, successor, flow, np.bincount(self._place[:-1], start, size) / scale)
        # What an ending takes up, even if negative, is worth nothing.
        chain = backwards.ending(np.arange(size), 1 - np.bincount(origin, flow, size))
        visits: np.ndarray = chain_values(chain, self.gamma)[:-1] * scale
        return visits


def _series(step: Callable[[np.ndarray], np.ndarray], term: np.ndarray, leeway: float) -> np.ndarray | None:
    """term + step(term) + step(step(term)) + ..., until a term's norm is `leeway`. None if it stalls."""
    total = np.zeros(len(term))
    for _ in range(_PLAIN_SWEEPS):
        size = np.linalg.norm(term)
        if size <= leeway:
            return np.asarray(total + term)
        total, term = total + term, step(term)
        if np.linalg.norm(term) > size / 5:
            break
    size = np.linalg.norm(term)
    if size <= leeway:
        return np.asarray(total + term)
    from scipy.sparse.linalg import LinearOperator, bicgstab

    operator = LinearOperator((len(term),) * 2, lambda x: x - step(x), dtype=float)
    with np.errstate(all="ignore"):  # a breakdown is reported as a failure
        rest, failed = bicgstab(operator, term / size, rtol=leeway / size, maxiter=_KRYLOV_STEPS)
    return None if failed else total + size * rest
