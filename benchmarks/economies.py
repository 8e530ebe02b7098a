"""Discounted models of the kind that economists solve, with a row for each legal state and action."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats


class Arrays(NamedTuple):
    P: sparse.csr_array
    R: np.ndarray  # (S, A) if every action is legal, and otherwise an entry for each of `pairs`
    pairs: tuple[np.ndarray, np.ndarray] | None = None


def matrix(
    successors: np.ndarray, chances: np.ndarray | tuple[float, ...] | float, states: int
) -> sparse.csr_array:
    """P from the same number of successors for each pair, along the last axis, and their probabilities."""
    data = np.broadcast_to(chances, successors.shape).flatten()
    indptr = np.arange(0, data.size + 1, successors.shape[-1], dtype=np.int32)
    P = sparse.csr_array((data, successors.astype(np.int32).ravel(), indptr), (len(indptr) - 1, states))
    P.sum_duplicates()
    return P


def _affordable(wealth: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each state with each point of the grid that leaves it something to consume, and how much."""
    state, action = (index.astype(np.int32) for index in np.nonzero(wealth[:, None] > grid))
    return state, action, wealth[state] - grid[action]


def growth(points: int) -> Arrays:
    """Split the output of capital k, which is k^0.65, between consumption and the next period's capital."""
    capital = np.linspace(1e-6, 2, points)
    state, action, consumption = _affordable(capital**0.65, capital)
    return Arrays(matrix(action[:, None], 1.0, points), np.log(consumption), (state, action))


def savings(points: int, incomes: int) -> Arrays:
    """Choose next period's assets at 3% interest, against a wage that moves between levels at random."""
    assets, level = np.linspace(0, 20, points), np.linspace(-1, 1, incomes)
    moves = stats.norm.pdf(level, 0.9 * level[:, None], 0.8)
    moves /= moves.sum(axis=1, keepdims=True)
    state, action, consumption = _affordable((1.03 * assets[:, None] + np.exp(level)).ravel(), assets)
    successors = action[:, None] * np.int32(incomes) + np.arange(incomes, dtype=np.int32)
    return Arrays(
        matrix(successors, moves[state % incomes], points * incomes), np.log(consumption), (state, action)
    )


def bus_engine(levels: int) -> Arrays:
    """Keep an engine at a cost that grows with its mileage, or replace it (Rust, 1987)."""
    per_level, mileage = 90 / levels, np.arange(levels)
    gained = np.arange(round(2 / per_level) + 1)
    chances = stats.binom.pmf(gained, gained[-1], 0.31)
    after = np.stack(
        [np.minimum(mileage[:, None] + gained, levels - 1), np.tile(gained, (levels, 1))], axis=1
    )
    R = np.column_stack([-0.002293 * per_level * mileage, np.full(levels, -10.075)])
    return Arrays(matrix(after, chances, levels), R)
