"""Bellman backups: q(s, a) = r(s, a) + γ Σ p(s′ | s, a) v(s′), and its maximum over a.

Those that take `begin` and `end` work on that stretch of states, so that threads can share a model.
"""

from math import inf
from typing import Any

from numpy import ndarray as Array

from tabrl.kernels.planning.tiers import either, helper, prefetch, u

Index = Any  # unsigned when compiled, which a Python range cannot express
AHEAD = 6  # states; rows that are picked out of a large model are asked for this early
EPS = 2.0**-52


@helper
def span(indptr: Array, row: Index) -> Index:
    """The entries of one row."""
    return range(u(indptr[row]), u(indptr[u(row + 1)]))


@helper
def lookahead(reward: Any, gamma: float, expected: Any) -> Any:
    """The Bellman equation's right side, for one pair or for an array of them."""
    return reward + gamma * expected


@helper
def q_value(
    indptr: Array, successor: Array, probability: Array, reward: Array, gamma: float, v: Array, pair: Index
) -> float:
    total = 0.0
    for outcome in span(indptr, pair):
        total += probability[outcome] * v[successor[outcome]]
    return lookahead(reward[pair], gamma, total)


@helper
def _ask_for(indptr: Array, successor: Array, probability: Array, pair: Index) -> None:
    begin, last = indptr[u(pair)], indptr[u(pair + 1)] - 1
    prefetch(successor, begin)
    prefetch(successor, last)
    prefetch(probability, begin)
    prefetch(probability, last)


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
    low, high = inf, -inf
    for state in range(u(begin), u(end)):
        top, chosen = -inf, u(state_indptr[state])
        if drift < inf:
            soon = u(state + AHEAD)
            if soon < u(end):
                _ask_for(indptr, successor, probability, choice[soon])
                for pair in span(state_indptr, soon):
                    wanted = pair if q[pair] + drift > v[soon] else u(choice[soon])
                    _ask_for(indptr, successor, probability, wanted)
            held = chosen = u(choice[state])
            top = q[held] = q_value(indptr, successor, probability, reward, gamma, v, held)
            for pair in span(state_indptr, state):
                if pair != held:
                    value = q[pair] + drift
                    if value > top:
                        value = q_value(indptr, successor, probability, reward, gamma, v, pair)
                        chosen = pair if value > top else chosen
                        top = max(top, value)
                    q[pair] = value
        else:
            for pair in span(state_indptr, state):
                value = q[pair] = q_value(indptr, successor, probability, reward, gamma, v, pair)
                chosen = u(either(value > top, pair, chosen))
                top = max(top, value)
        best[state], choice[state] = top, chosen
        low, high = min(low, top - v[state]), max(high, top - v[state])
    return low, high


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
    low, high = inf, -inf
    for state in range(u(begin), u(end)):
        value = out[state] = q_value(indptr, successor, probability, reward, gamma, v, state)
        low, high = min(low, value - v[state]), max(high, value - v[state])
    return low, high


def greedy(begin: int, end: int, state_indptr: Array, q: Array, choice: Array) -> None:
    """Each state's first pair of the highest `q`."""
    for state in range(u(begin), u(end)):
        top, chosen = -inf, u(state_indptr[state])
        for pair in span(state_indptr, state):
            chosen = pair if q[pair] > top else chosen
            top = max(top, q[pair])
        choice[state] = chosen


@helper
def repeated(value: float, leaving: float) -> float:
    """The total of a step worth `value` that is repeated until it leaves, with the chance `leaving`."""
    return value / leaving if leaving > 0 else value * inf if value else -inf


@helper
def best_value(
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    v: Array,
    state: Index,
) -> float:
    """The state's value given those of the others: a backup with each pair's self-loop solved out."""
    top = -inf
    for pair in span(state_indptr, state):
        total, leaving, loops = 0.0, 0.0, False
        for outcome in span(indptr, pair):
            if u(successor[outcome]) == state:
                loops = True
            else:
                total += probability[outcome] * v[successor[outcome]]
                leaving += probability[outcome]
        value = lookahead(reward[pair], gamma, total)
        top = max(top, repeated(value, 1 - gamma + gamma * leaving) if loops else value)
    return top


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
    """Gauss–Seidel: update `v` in place in `order`.

    Returns the first and the last place in `order` where a value moved by more than `threshold`, or -1.
    """
    earliest = latest = -1
    for place in range(len(order)):
        state = u(order[place])
        top = best_value(state_indptr, indptr, successor, probability, reward, gamma, v, state)
        if abs(top - v[state]) > threshold + 1e-14 * abs(top):  # the second term is rounding
            earliest, latest = place if earliest < 0 else earliest, place
        v[state] = top
    return earliest, latest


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
    for row in range(u(begin), u(end)):
        if u(row + 2 * AHEAD) < u(end):
            _ask_for(indptr, successor, probability, pairs[u(row + 2 * AHEAD)])
        place = u(new_indptr[row])
        for outcome in span(indptr, u(pairs[row])):
            new_successor[place], new_probability[place] = successor[outcome], probability[outcome]
            place = u(place + 1)
