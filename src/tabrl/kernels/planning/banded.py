"""Gaussian elimination for a chain whose moves stay near the diagonal.

Each pivot is the sum of what leaves its state, not one minus what stays (Grassmann, Taksar and Heyman).
Nothing is subtracted, so no pivoting is needed, and accuracy does not depend on how slowly the chain ends.
"""

from math import inf

from numpy import ndarray as Array

from tabrl.kernels.planning.backups import span
from tabrl.kernels.planning.tiers import helper, u


@helper
def profile(indptr: Array, successor: Array, left: Array, starts: Array, most: float) -> float:
    """Find each row's leftmost column and where its factor is stored. Returns the work, up to `most`."""
    size = len(left)
    right, work = 0, 0.0
    for state in range(size):
        leftmost, right = state, max(right, state)
        for outcome in span(indptr, u(state)):
            target = int(successor[outcome])
            if target < size:
                leftmost, right = min(leftmost, target), max(right, target)
        left[state] = leftmost
        starts[state + 1] = starts[state] + right - state
        work += starts[state + 1] - starts[leftmost] + state - leftmost
        if work > most:
            break
    return work


@helper
def eliminate(
    begin: int,
    end: int,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    left: Array,
    starts: Array,
    factor: Array,
    row: Array,
    leak: Array,
    v: Array,
) -> None:
    """Express each state's value in those of later states; after the last, substitute back. `row` is 0."""
    size = u(len(left))
    for state in range(u(begin), u(end)):
        for outcome in span(indptr, state):
            row[successor[outcome]] += gamma * probability[outcome]
        paid, lost = reward[state], 1 - gamma + row[size]
        for earlier in range(u(left[state]), state):
            weight, row[earlier] = row[earlier], 0.0
            if weight > 1e-300:  # smaller numbers are slow to multiply
                paid += weight * v[earlier]
                lost += weight * leak[earlier]
                start = u(starts[earlier])
                for step in range(u(starts[u(earlier + 1)]) - start):
                    row[u(earlier + 1) + step] += weight * factor[start + step]
        start = u(starts[state])
        width = u(starts[u(state + 1)]) - start
        pivot = lost
        for step in range(width):
            pivot += row[u(state + 1) + step]
        scale = 1 / pivot if pivot else inf
        for step in range(width):
            factor[start + step], row[u(state + 1) + step] = scale * row[u(state + 1) + step], 0.0
        v[state], leak[state], row[state], row[size] = scale * paid, scale * lost, 0.0, 0.0
    if end == len(left):
        for back in range(size):
            last = size - u(1) - back
            start, total = u(starts[last]), v[last]
            for step in range(u(starts[u(last + 1)]) - start):
                total += factor[start + step] * v[u(last + 1) + step]
            v[last] = total
