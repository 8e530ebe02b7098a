"""Values over a fixed number of steps, by backward induction (Bellman, 1957).

The last period has the terminal values, and each earlier one the Bellman backup of the next: v[t] = Tv[t +
1].
"""

import math
from collections.abc import Callable

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError, SolveError
from tabrl.planning.bellman import EPS, SparseModel, largest
from tabrl.planning.effort import Effort
from tabrl.planning.linear_systems import transition_matrix

MOST_WORK = 1e10  # outcomes visited in stepping through a time limit
_STEP_COST = 20_000  # a step's overhead, in outcomes
_BLOCK = 60  # steps between looks for a pattern; most short periods divide it
_SQUARED = 2500  # states, up to which a chain's matrix may be squared


def backward_induction(
    model: SparseModel,
    pair_action: np.ndarray,
    gamma: float,
    horizon: int,
    terminal_values: np.ndarray,
    effort: Effort,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The values and action indices at each time, q at time 0, and a bound on the rounding."""
    if horizon * model.size > checks.MAX_PAIRS:
        raise SettingError(
            f"A policy for {horizon:,} periods × {model.size:,} states is too large: the limit is "
            f"{checks.MAX_PAIRS:,} entries. Use a shorter horizon, or none."
        )
    values, choices = np.zeros((horizon + 1, model.size + 1)), np.empty((horizon, model.size), np.int32)
    values[horizon, :-1], step, bound = terminal_values, None, 0.0
    effort.begin(values[horizon])
    for t in reversed(range(horizon)):
        step = model.backup(gamma, values[t + 1], step)
        values[t], choices[t] = step.best, pair_action.take(step.choice)
        effort.spend(step.best, step.choice, step.q)
        error = 2 * model.noise(values[t : t + 2])
        bound = gamma * bound + error
        if step.low == step.high == 0:  # every earlier period repeats this one
            values[:t], choices[:t] = values[t], choices[t]
            bound = gamma**t * bound + error * _series(gamma, t)
            break
    assert step is not None
    return values[:, :-1], choices, step.q, bound


def best_within(model: SparseModel, gamma: float, steps: int) -> np.ndarray:
    """The optimal values, without keeping the policy."""
    return _repeated(model, gamma, steps, lambda v: model.backup(gamma, v).best)


def chain_within(chain: SparseModel, gamma: float, steps: int) -> np.ndarray:
    """A chain's values."""
    squaring = chain.size**3 / 20 + chain.size**2 + _STEP_COST
    if chain.size <= _SQUARED and squaring * steps.bit_length() < steps * (chain.outcomes + _STEP_COST / 4):
        return _by_squaring(chain, gamma, steps)

    def advanced(v: np.ndarray) -> np.ndarray:
        chain.advance(gamma, v, new := np.zeros(chain.size + 1))
        return new

    return _repeated(chain, gamma, steps, advanced)


def _repeated(
    model: SparseModel, gamma: float, steps: int, backup: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`backup` applied `steps` times to zero, skipping ahead once the gains follow a pattern."""
    v = mark = rise = old = np.zeros(model.size + 1)
    left, work = steps, 0
    while True:
        for _ in range(min(left, _BLOCK)):
            v, old = backup(v), v
        left, work = left - _BLOCK, work + _BLOCK * (model.outcomes + _STEP_COST)
        if left <= 0:
            return v
        noise, gain = 4 * EPS * largest(v), v - old if model.ends else (v - old)[:-1]
        if np.ptp(gain) <= noise:  # every state gains the same
            v[:-1] += 0.0 if model.ends else gain.mean() * gamma * _series(gamma, left)
            return v
        rise, earlier = np.where(abs(v - mark) > _BLOCK * noise, v - mark, 0.0), rise
        if gamma == 1 and left > 100 * _BLOCK and _lasting(model, rise, earlier, _BLOCK * noise):
            v, left = v + left // _BLOCK * rise, left % _BLOCK
        if work > MOST_WORK and 2 * left > steps:
            raise SolveError(
                f"The values had not settled after {steps - left:,} of the time limit's {steps:,} steps. "
                "Use a shorter limit, or none."
            )
        mark = v


def _lasting(model: SparseModel, rise: np.ndarray, earlier: np.ndarray, noise: float) -> bool:
    """Whether each state will go on rising as it did twice running: no action leads to a faster rise."""
    if not largest(rise - earlier) <= noise < 1e-9 * largest(rise):
        return False
    return model.paying(np.where(model.reward > -np.inf, 0.0, -np.inf)).backup(1.0, rise).high <= noise


def _by_squaring(chain: SparseModel, gamma: float, steps: int) -> np.ndarray:
    matrix, block, length = transition_matrix(chain), np.append(chain.reward, 0.0), 1
    v = np.zeros(chain.size + 1)
    while True:
        if steps & length:
            v = block + gamma**length * (matrix @ v)
        if 2 * length > steps:
            return v
        block = block + gamma**length * (matrix @ block)
        matrix, length = matrix @ matrix, 2 * length
        matrix[matrix < 1e-150] = 0  # smaller numbers are slow to multiply
        matrix /= matrix.sum(axis=1, keepdims=True)  # or rounding would compound


def _series(gamma: float, terms: int) -> float:
    """1 + γ + γ² + ..."""
    if gamma in (0, 1):
        return float(terms if gamma else terms > 0)
    return -math.expm1(terms * math.log(gamma)) / (1 - gamma)
