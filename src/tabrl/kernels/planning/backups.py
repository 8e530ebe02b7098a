"""Bellman backups. Those that take `begin` and `end` work on that stretch of states, so threads can share."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from numpy import uint64

from tabrl.kernels.intrinsics import either, prefetch
from tabrl.kernels.jit import inline, kernel

Index = Any  # unsigned when compiled, which a Python range cannot express
ONE = uint64(1)
AHEAD = uint64(6)  # states; rows that are picked out of a large model are asked for this early


@inline
def span(bounds: Array, index: Index) -> Index:
    """The entries of one row. Unsigned indices spare Numba its checks for negative ones."""
    return range(uint64(bounds[index]), uint64(bounds[index + ONE]))


@inline
def expected(indptr: Array, successor: Array, probability: Array, v: Array, pair: Index) -> float:
    total = 0.0
    for outcome in span(indptr, pair):
        total += probability[outcome] * v[successor[outcome]]
    return total


@inline
def _ask_for(indptr: Array, successor: Array, probability: Array, pair: Index) -> None:
    begin, last = indptr[uint64(pair)], indptr[uint64(pair) + ONE] - 1
    prefetch(successor, begin)
    prefetch(successor, last)
    prefetch(probability, begin)
    prefetch(probability, last)


@kernel
def backup(
    begin: int,
    end: int,
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    v: Array,
    q: Array,
    best: Array,
    choice: Array,
    drift: float,
) -> tuple[float, float]:
    """Fill `q`, its maximum `best` and its first maximiser `choice`. Returns the range of `best - v`.

    A finite `drift` says that no entry of `q` has risen by more than that since the last call. A pair that
    cannot have overtaken the last choice is then skipped, and keeps an upper bound in place of its value.
    """
    low, high = np.inf, -np.inf
    for state in range(uint64(begin), uint64(end)):
        top, chosen = -np.inf, uint64(state_indptr[state])
        if drift < np.inf:
            if state + AHEAD < uint64(end):
                soon = state + AHEAD
                _ask_for(indptr, successor, probability, choice[soon])
                for pair in span(state_indptr, soon):
                    _ask_for(
                        indptr, successor, probability, either(q[pair] + drift > v[soon], pair, choice[soon])
                    )
            held = chosen = uint64(choice[state])
            top = q[held] = reward[held] + gamma * expected(indptr, successor, probability, v, held)
            for pair in span(state_indptr, state):
                if pair != held:
                    value = q[pair] + drift
                    if value > top:
                        value = reward[pair] + gamma * expected(indptr, successor, probability, v, pair)
                        chosen = pair if value > top else chosen
                        top = max(top, value)
                    q[pair] = value
        else:
            for pair in span(state_indptr, state):
                value = q[pair] = reward[pair] + gamma * expected(indptr, successor, probability, v, pair)
                chosen = pair if value > top else chosen
                top = max(top, value)
        best[state], choice[state] = top, chosen
        low, high = min(low, top - v[state]), max(high, top - v[state])
    return low, high


@kernel
def advance(
    begin: int,
    end: int,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    v: Array,
    out: Array,
) -> tuple[float, float]:
    """`backup` for one pair in each state."""
    low, high = np.inf, -np.inf
    for state in range(uint64(begin), uint64(end)):
        value = out[state] = reward[state] + gamma * expected(indptr, successor, probability, v, state)
        low, high = min(low, value - v[state]), max(high, value - v[state])
    return low, high


@kernel
def sweep(
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    v: Array,
    order: Array,
    threshold: float,
) -> tuple[int, int]:
    """Gauss–Seidel: update `v` in place in `order`, with each pair's self-loop solved out.

    Returns the first and the last place in `order` where a value moved by more than `threshold`, or -1.
    """
    earliest = latest = -1
    for place in range(len(order)):
        state = uint64(order[place])
        top = -np.inf
        for pair in span(state_indptr, state):
            total, leaving, loops = 0.0, 0.0, False
            for outcome in span(indptr, pair):
                if successor[outcome] == state:
                    loops = True
                else:
                    total += probability[outcome] * v[successor[outcome]]
                    leaving += probability[outcome]
            value = reward[pair] + gamma * total
            top = max(top, value / (1 - gamma + gamma * leaving) if loops else value)
        if abs(top - v[state]) > threshold + 1e-14 * abs(top):  # the second term is rounding
            earliest, latest = place if earliest < 0 else earliest, place
        v[state] = top
    return earliest, latest


@kernel
def differences(
    begin: int,
    end: int,
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    v: Array,
    change: Array,
    size: Array,
) -> None:
    """For each pair, the expected change in `v` over one step, and the expected size of that change."""
    for state in range(uint64(begin), uint64(end)):
        for pair in span(state_indptr, state):
            total = magnitude = 0.0
            for outcome in span(indptr, pair):
                term = probability[outcome] * (v[successor[outcome]] - v[state])
                total += term
                magnitude += abs(term)
            change[pair], size[pair] = total, magnitude


@kernel
def gather(
    begin: int,
    end: int,
    indptr: Array,
    successor: Array,
    probability: Array,
    pairs: Array,
    new_indptr: Array,
    new_successor: Array,
    new_probability: Array,
) -> None:
    """Copy the outcomes of `pairs` side by side."""
    for row in range(uint64(begin), uint64(end)):
        if row + 2 * AHEAD < uint64(end):
            _ask_for(indptr, successor, probability, pairs[row + 2 * AHEAD])
        place = uint64(new_indptr[row])
        for outcome in span(indptr, uint64(pairs[row])):
            new_successor[place], new_probability[place] = successor[outcome], probability[outcome]
            place += ONE
