"""Whether something beside the state predicts the action or the outcome.

Each answer is the strongest of a few chi-square tests within states: one that adds up every state's own
evidence, and others that pool the states first (Mantel and Haenszel, 1959), which see a weak common effect.
It is given as a normal score (Wilson and Hilferty, 1931), so that 2 is a hint and 4 is certain.
"""

from typing import NamedTuple

import numpy as np

from tabrl.kernels.logs.screening import associate
from tabrl.logs.counts import share

HINTED, FOUND = 2.0, 3.3


class Association(NamedTuple):
    action: float
    outcome: float
    contrast: float  # whether the difference between actions' outcomes depends on it
    separation: float  # the share of the choice of action that it explains


def association(
    state_indptr: np.ndarray,
    action: np.ndarray,
    cells: np.ndarray,
    squares: np.ndarray,
    contrast: bool = False,
) -> Association:
    """From the count and total outcome of each pair and level, and each pair's total squared outcome."""
    tests, pooled = np.zeros((3, 2)), np.zeros((2 + contrast, int(action.max()) + 1, cells.shape[1], 2))
    associate(state_indptr, action, cells, squares, tests, pooled, np.empty((2, cells.shape[1])))
    scores = [max(_score(*tests[test]), _pooled(pooled[test], test != 1)) for test in range(len(pooled))]
    scores[1] = max(scores[1], _pooled(pooled[1].sum(axis=0, keepdims=True), False))
    separation = (tests[0, 0] - tests[0, 1]) / cells[:, :, 0].sum() if scores[0] > FOUND else 0.0
    return Association(scores[0], scores[1], scores[2] if contrast else 0.0, float(separation))


def _pooled(table: np.ndarray, over_actions: bool) -> float:
    """The gaps add up to 0 over the levels, and perhaps over the actions, which costs degrees of freedom."""
    used = table[:, :, 1] > 1e-9 * table[:, :, 1].max()
    if not used.any():
        return 0.0
    free = (1 - 1 / max(used.any(axis=0).sum(), 2)) * (1 - over_actions / max(used.any(axis=1).sum(), 2))
    return _score(free * share(table[used, 0] ** 2, table[used, 1]).sum(), free * used.sum())


def _score(statistic: float, freedom: float) -> float:
    if freedom < 0.2:
        return 0.0
    spread = 2 / (9 * freedom)
    return float(((statistic / freedom) ** (1 / 3) - 1 + spread) / spread**0.5)
