"""The values and visits of a Markov chain that was estimated from a log, and so has holes.

A cut-off episode can stop in a state from which no step is known, or at γ = 1 in a loop never seen to end.
Calling that an ending would make it look like an escape from every cost. Such states are given the value of
an extra one, the pool, which takes the log's average step. How often a policy gets there is its exposure.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabrl.planning.bellman import SparseModel
from tabrl.planning.graphs import closed_classes
from tabrl.planning.linear_systems import chain_values

_MISPLACED = 1e-6  # the share of an episode that an occupancy may lose or gain, far below the sampling error


class Moves(NamedTuple):
    """Transitions in order of origin. A successor of S is an ending."""

    origin: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    reward: np.ndarray  # (S,) expected


class Pool(NamedTuple):
    probability: np.ndarray  # (S + 1,)
    reward: float


def _rows(moves: Moves) -> SparseModel:
    size = len(moves.reward)
    first = np.searchsorted(moves.origin, np.arange(size + 1)).astype(np.uint32)
    offsets = np.arange(size + 1, dtype=np.uint32)
    return SparseModel(offsets, first, moves.successor.astype(np.uint32), moves.probability, moves.reward)


def _with_endings(moves: Moves, states: np.ndarray, chances: np.ndarray) -> Moves:
    places = np.searchsorted(moves.origin, states, side="right")
    added = zip(moves[:3], (states, np.array(len(moves.reward)), chances), strict=True)
    origin, successor, probability = (np.insert(old, places, new) for old, new in added)
    return Moves(origin, successor, probability, moves.reward)


def holes(moves: Moves, gamma: float) -> np.ndarray:
    """The states that have no value of their own."""
    blank = np.bincount(moves.origin, minlength=len(moves.reward)) == 0
    if gamma < 1:
        return blank
    ending = _with_endings(moves, np.flatnonzero(blank), np.ones(blank.sum()))
    return blank | (closed_classes(_rows(ending)) >= 0)


class Chain:
    """At γ = 1 the pool must be able to end."""

    def __init__(self, moves: Moves, pool: Pool, gamma: float) -> None:
        self.gamma, self.holes = gamma, holes(moves, gamma)
        size = len(self.holes)
        self.place = np.append(np.where(self.holes, size, np.arange(size)), size + 1)
        kept, onward = ~self.holes[moves.origin], np.flatnonzero(pool.probability)
        self.moves = Moves(
            np.append(moves.origin[kept], np.full(len(onward), size)),
            self.place[np.append(moves.successor[kept], onward)],
            np.append(moves.probability[kept], pool.probability[onward]),
            np.append(moves.reward, pool.reward),
        )

    @cached_property
    def values(self) -> np.ndarray:
        """(S + 1,): the pool's value in the holes, and 0 after an ending."""
        moves = _with_endings(self.moves, np.flatnonzero(self.holes), np.ones(self.holes.sum()))
        return chain_values(_rows(moves), self.gamma)[self.place]

    def occupancy(self, start: np.ndarray, visits: np.ndarray) -> tuple[np.ndarray, float]:
        """The discounted visits to each state, and to the pool.

        Relative to the logged `visits`, these are the values of the chain run backwards.
        """
        size = len(self.holes) + 1
        scale = np.append(visits, 0.0).clip(min=1)
        inner = np.flatnonzero(self.moves.successor < size)
        inner = inner[np.argsort(self.moves.successor[inner], kind="stable")]
        origin, successor = self.moves.successor[inner], self.moves.origin[inner]
        flow = self.moves.probability[inner] * scale[successor] / scale[origin]
        backwards = Moves(origin, successor, flow, np.bincount(self.place[:-1], start, size) / scale)
        # The solver wants rows that sum to 1; what an ending takes up, even if negative, is worth nothing.
        backwards = _with_endings(backwards, np.arange(size), 1 - np.bincount(origin, flow, size))
        ratio = chain_values(_rows(backwards), self.gamma, leeway=_MISPLACED / scale.sum())
        occupancy = (ratio[:-1] * scale).clip(min=0)
        return occupancy[:-1], float(occupancy[-1])
