"""The passes over a model that prove its values. `tabrl.planning.bounds` has the mathematics."""

from math import inf

from numpy import ndarray as Array

from tabrl.kernels.planning.backups import EPS, span
from tabrl.kernels.planning.tiers import u


def advantages(
    begin: int,
    end: int,
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    v: Array,
    rounding: float,
    upper: Array,
    slack: Array,
) -> float:
    """The most that any pair's q(s, a) − v(s) can be, with allowance for rounding.

    Unless they are empty, `upper` gets that limit for each pair, and `slack` how much too high it may be.
    Summing differences keeps the error in proportion to a step, not to a value.
    """
    most = -inf
    for state in range(u(begin), u(end)):
        here = v[state]
        rent = (1 - gamma) * here
        for pair in span(state_indptr, state):
            change = size = 0.0
            for outcome in span(indptr, pair):
                term = probability[outcome] * (v[successor[outcome]] - here)
                change += term
                size += abs(term)
            advantage = gamma * change + reward[pair] - rent
            error = rounding * size + 3 * EPS * (abs(rent) + abs(advantage)) if advantage > -inf else 0.0
            most = max(most, advantage + error)
            if len(upper):
                upper[pair], slack[pair] = advantage + error, 2 * error
    return most


def costs(
    begin: int,
    end: int,
    state_indptr: Array,
    upper: Array,
    slack: Array,
    policy: Array,
    taken: Array,
    cost: Array,
) -> None:
    """Mark as `taken` the pairs that rounding cannot tell from `policy`'s.

    A pair's `cost` is the upper limit of its advantage; if it is taken, of that advantage's size.
    """
    for state in range(u(begin), u(end)):
        chosen = u(policy[state])
        least = upper[chosen] - slack[chosen]
        for pair in span(state_indptr, state):
            tied = taken[pair] = upper[pair] + slack[pair] >= least
            cost[pair] = max(upper[pair], slack[pair] - upper[pair]) if tied else upper[pair]
