"""The best long-run reward per step, or gain, by relative value iteration (White, 1963).

It repeats v ← Tv without a discount, and subtracts a constant to keep v bounded. For any v, the best gain and
that of the greedy policy both lie within the range of Tv − v (Odoni, 1969).
"""

from typing import NamedTuple

import numpy as np

from tabrl.planning.bellman import Backup, SparseModel
from tabrl.planning.effort import Effort
from tabrl.planning.solvers.default import automatic

_DAMPING = 0.7  # a partial step keeps a periodic chain from oscillating, and changes no answer
_PATIENCE = 200  # iterations between long steps
_NEARLY_ONE = 1 - 1e-9


class Gains(NamedTuple):
    v: np.ndarray
    step: Backup
    low: np.ndarray  # by set, with allowance for rounding
    high: np.ndarray


def best_gains(
    model: SparseModel, sets: np.ndarray, target: float, effort: Effort, restart: bool = False
) -> Gains:
    """The best gain of each set of states, to within `target` or what rounding allows.

    `sets` numbers them from 0. No pair may leave its set, and within one the best gain must be the same
    everywhere. With `restart`, the last state takes no time: it only draws the next episode's start.
    """
    timed = model.size - restart
    order = sets[:timed].argsort(kind="stable")
    firsts = sets[order].searchsorted(np.arange(sets.max() + 1))
    drawing = model.take(model.state_indptr[timed:-1])
    v, rounds = np.zeros(model.size + 1), 0
    step = model.backup(1.0, v)
    effort.begin(policy=step.choice)
    while True:
        residual = (step.best - v).take(order)
        low, high = np.minimum.reduceat(residual, firsts), np.maximum.reduceat(residual, firsts)
        noise = model.noise(v) + model.noise(step.best)
        if rounds and not (high - low).max() > max(target, noise):
            return Gains(v, step, low - noise, high + noise)
        if (rounds := rounds + 1) % _PATIENCE:
            v += _DAMPING * (step.best - v)
        else:  # it mixes slowly, so nearly undiscounted values make a long step
            relative, _ = model.relative_to(1.0, v)
            gain = ((low + high) / 2)[sets]
            gain[timed:] = 0
            centred = relative.paying(relative.reward - model.by_pair(gain))
            v += automatic(centred, _NEARLY_ONE, target / 4, Effort())
        v[:-1] -= v[order[firsts]][sets]
        v[timed:-1] = drawing.probability @ v[drawing.successor]
        step = model.backup(1.0, v, step)
        effort.spend(v, step.choice, step.q)
