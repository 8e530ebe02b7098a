"""Passes over a log's model.

State s owns the pairs from `pairs[s]` up to `pairs[s + 1]`, and pair p the outcomes from `outcomes[p]` up to
`outcomes[p + 1]`. A successor of S is an ending.
"""

from typing import Any

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.jit import inline, kernel

Array = np.ndarray


@kernel
def normalise(
    outcomes: Array,
    weight: Array,
    counted: Array,
    sums: Array,
    probability: Array,
    paid: Array,
    moments: Array,
) -> None:
    """From tallies to a model. A pair's `moments` are its count, and the mean and mean square of its reward.

    `counted` tallies plain rows, and `sums` the same rows with their weights.
    """
    for pair in range(len(outcomes) - 1):
        count = mass = reward = square = 0.0
        for i in range(outcomes[pair], outcomes[pair + 1]):
            count += weight[i] * counted[i, 0]
            mass += weight[i] * sums[i, 0] * (counted[i, 0] > 0)
        scale = 1 / mass if mass > 0 else 0.0
        for i in range(outcomes[pair], outcomes[pair + 1]):
            share = scale * weight[i] * (counted[i, 0] > 0)  # a difference of tallies can leave rounding
            probability[i], paid[i] = share * sums[i, 0], share * sums[i, 1]
            reward += paid[i]
            square += share * sums[i, 2]
        moments[0, pair], moments[1, pair], moments[2, pair] = count, reward, square


@kernel
def look_ahead(
    outcomes: Array,
    successor: Array,
    probability: Array,
    paid: Array,
    moments: Array,
    gamma: float,
    v: Array,
    q: Array,
    variance: Array,
) -> None:
    """For each pair, the mean and variance of r + γv(s′) among its rows."""
    for pair in range(len(q)):
        origin = gamma * v[successor[outcomes[pair]]]  # any value near the others keeps the digits
        mean = square = 0.0
        for i in range(outcomes[pair], outcomes[pair + 1]):
            ahead = gamma * v[successor[i]] - origin
            mean += probability[i] * ahead
            square += ahead * (probability[i] * ahead + 2 * paid[i])
        mean += moments[1, pair]
        q[pair] = mean + origin if moments[0, pair] > 0 else 0.0
        variance[pair] = max(moments[2, pair] + square - mean**2, 0.0)


@kernel
def propose(
    pairs: Array,
    q: Array,
    variance: Array,
    mix: Array,
    count: Array,
    trust: Array,
    rarity: Array,
    eligible: Array,
    reprice: bool,
    margin: float,
    cost: Array,
    choice: Array,
) -> int:
    """One greedy step on `choice`, a pair or -1 for each state, at the `cost` that it sets. Counts changes.

    A few rows can agree by luck, so a pair's spread is at least that of its state's other actions.
    """
    changes = 0
    for state in range(len(choice)):
        keeping = typical = between = 0.0
        for pair in range(pairs[state], pairs[state + 1]):
            keeping += mix[pair] * q[pair]
            typical += mix[pair] * variance[pair]
        for pair in range(pairs[state], pairs[state + 1]):
            between += mix[pair] * (q[pair] - keeping) ** 2
        best, offered, current = -1, 0.0, 0.0
        for pair in range(np.int64(pairs[state]), np.int64(pairs[state + 1])):
            if eligible[pair]:
                price = rarity[pair] * np.sqrt(max(variance[pair], typical) + between / count[pair])
                cost[pair] = price if reprice else max(cost[pair], price)
                worth = trust[pair] * (q[pair] - cost[pair] - keeping)
                if pair == choice[state]:
                    current = worth
                if worth > offered:
                    best, offered = pair, worth
        if offered > current + margin:
            choice[state] = best
            changes += 1
    return changes


@inline
def _there_and_back(step: int, size: int) -> Any:
    """A sweep in both directions suits a chain that runs either way."""
    return u(step if step < size else 2 * size - 1 - step)


@kernel
def relax(
    moves: Array, successor: Array, probability: Array, holes: Array, gamma: float, reward: Array, v: Array
) -> None:
    """Gauss–Seidel backups of every state of a chain but the `holes`. `moves` is its indptr."""
    for step in range(2 * len(holes)):
        state = _there_and_back(step, len(holes))
        if not holes[state]:
            ahead = 0.0
            for i in range(moves[state], moves[state + u(1)]):
                ahead += probability[i] * v[successor[i]]
            v[state] = reward[state] + gamma * ahead


@kernel
def push(
    moves: Array,
    successor: Array,
    probability: Array,
    holes: Array,
    gamma: float,
    visits: Array,
    waiting: Array,
) -> None:
    """The transpose of `relax`: count what is `waiting` in each state as `visits`, and pass it on."""
    for step in range(2 * len(holes)):
        state = _there_and_back(step, len(holes))
        if not holes[state] and waiting[state] != 0:
            mass, waiting[state] = waiting[state], 0.0
            visits[state] += mass
            for i in range(moves[state], moves[state + u(1)]):
                waiting[successor[i]] += gamma * mass * probability[i]


@kernel
def all_reach(moves: Array, successor: Array, probability: Array, reached: Array) -> bool:
    """Whether a few sweeps show that every state can come to one that is marked as `reached`."""
    size = len(reached) - 1
    for _ in range(4):
        for step in range(2 * size):
            state = _there_and_back(step, size)
            if not reached[state]:
                for i in range(moves[state], moves[state + u(1)]):
                    reached[state] |= probability[i] > 0 and reached[successor[i]]
    return bool(reached.all())


@kernel
def spread_terms(
    outcomes: Array,
    successor: Array,
    weight: Array,
    ratio: Array,
    factor: Array,
    expected: Array,
    gamma: float,
    v: Array,
    terms: Array,
) -> None:
    """What `passes.correct` needs of each outcome, side by side, so that a row fetches it at once."""
    for pair in range(len(ratio)):
        for i in range(outcomes[pair], outcomes[pair + 1]):
            terms[i, 0], terms[i, 1] = ratio[pair], factor[pair] * weight[i]
            terms[i, 2] = gamma * v[successor[i]] - expected[pair] if weight[i] > 0 else 0.0
