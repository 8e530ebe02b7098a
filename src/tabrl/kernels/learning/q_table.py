"""The table of estimates, kept ranked so that the best action and its value cost one look-up.

An update seldom changes which action leads. So each state remembers its top value, the actions that have
it, and a bound on the rest, and its row is scanned only when an update crosses that bound. A step then
costs the same with 2 actions or 200. State values are the same table with one column.
"""

from typing import NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import either, u
from tabrl.kernels.jit import inline, kernel

# `rest` is at least every value but the leader's. `leader` is the best action, or -1 if there are `ties`.
STATE = np.dtype([("top", "f8"), ("rest", "f8"), ("visits", "i8"), ("leader", "i4"), ("ties", "u4")])
PAIR = np.dtype([("q", "f8"), ("visits", "i8")])


class Values(NamedTuple):
    states: np.ndarray  # STATE
    pairs: np.ndarray  # PAIR, at `state * width + action`
    tied: np.ndarray  # each state's row starts with its best actions
    menu: np.ndarray  # each state's row starts with its allowed actions
    menu_size: np.ndarray
    width: int


@inline
def rank(values: Values, state: int) -> None:
    row, place, ties = state * values.width, 0, 0
    top = rest = -np.inf
    while place < values.menu_size[u(state)]:  # rows are short: a `for` would be unrolled, at a loss
        action = values.menu[u(row + place)]
        q = values.pairs[u(row + action)].q
        ties = either(q > top, 0, ties)
        values.tied[u(row + ties)] = action
        ties, place = ties + (q >= top), place + 1
        lesser = q if q < top else top
        rest = lesser if lesser > rest else rest
        top = q if q > top else top
    entry = values.states[u(state)]
    entry.top = top if place else 0.0
    entry.rest, entry.ties, entry.leader = rest, ties, values.tied[u(row)] if ties == 1 else -1


@inline
def assign(values: Values, state: int, action: int, new: float) -> None:
    """Set one estimate. Every rule writes through this, which keeps the ranking true."""
    entry, pair = values.states[u(state)], values.pairs[u(state * values.width + action)]
    old, pair.q = pair.q, new
    if entry.leader == action:
        entry.top, crossed = new, not new > entry.rest
    else:
        crossed = (new != old) & ((new >= entry.top) | (old >= entry.top))
        entry.rest = new if new > entry.rest else entry.rest
    if crossed:
        rank(values, state)


@inline
def nudge(values: Values, state: int, action: int, target: float, alpha: float) -> float:
    """Move an estimate toward a target, and return the size of the error."""
    old = values.pairs[u(state * values.width + action)].q
    assign(values, state, action, old + alpha * (target - old))
    return abs(target - old)


@kernel
def allow(values: Values, first: int, allowed: np.ndarray) -> None:
    """Set the allowed actions of the states from `first` on, one row of `allowed` each, and rank them."""
    for offset in range(len(allowed)):
        state, size = first + offset, 0
        for action in range(values.width):
            values.menu[state * values.width + size] = action
            size += allowed[offset, action]
        values.menu_size[state] = size
        rank(values, state)
