"""Gaussian elimination for a chain whose moves stay near the diagonal.

Each pivot is the sum of what leaves its state, not one minus what stays (Grassmann, Taksar and Heyman).
Nothing is subtracted, so no pivoting is needed, and accuracy does not depend on how slowly the chain ends.
"""

from numpy import ndarray as Array
from numpy import uint64

from tabrl.kernels.jit import kernel
from tabrl.kernels.planning.backups import ONE, span


@kernel
def profile(indptr: Array, successor: Array, left: Array, starts: Array) -> float:
    """Find each row's leftmost column and where its factor is stored. Returns the elimination's work."""
    size = len(left)
    right, work = 0, 0.0
    for state in range(size):
        leftmost, right = state, max(right, state)
        for outcome in span(indptr, uint64(state)):
            target = int(successor[outcome])
            if target < size:
                leftmost, right = min(leftmost, target), max(right, target)
        left[state] = leftmost
        starts[state + 1] = starts[state] + right - state
        work += starts[state + 1] - starts[leftmost] + state - leftmost
    return work


@kernel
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
    size = uint64(len(left))
    for state in range(uint64(begin), uint64(end)):
        for outcome in span(indptr, state):
            row[successor[outcome]] += gamma * probability[outcome]
        paid, lost = reward[state], 1 - gamma + row[size]
        for earlier in range(uint64(left[state]), state):
            weight, row[earlier] = row[earlier], 0.0
            if weight > 1e-300:  # smaller numbers are slow to multiply
                paid += weight * v[earlier]
                lost += weight * leak[earlier]
                start = uint64(starts[earlier])
                for step in range(uint64(starts[earlier + ONE]) - start):
                    row[earlier + ONE + step] += weight * factor[start + step]
        start = uint64(starts[state])
        width = uint64(starts[state + ONE]) - start
        pivot = lost
        for step in range(width):
            pivot += row[state + ONE + step]
        scale = 1 / pivot
        for step in range(width):
            factor[start + step], row[state + ONE + step] = scale * row[state + ONE + step], 0.0
        v[state], leak[state], row[state], row[size] = scale * paid, scale * lost, 0.0, 0.0
    if end == len(left):
        for back in range(size):
            last = size - ONE - back
            start, total = uint64(starts[last]), v[last]
            for step in range(uint64(starts[last + ONE]) - start):
                total += factor[start + step] * v[last + ONE + step]
            v[last] = total
