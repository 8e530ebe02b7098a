"""Passes that look for what a log's state leaves out. A suspect gives each row a level."""

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.jit import inline, kernel

Array = np.ndarray


@kernel
def locate(values: Array, edges: Array, rising: bool, levels: Array) -> None:
    """How many `edges` each value has reached. If they are mostly `rising`, the last level is tried first."""
    level = 0
    for row in range(len(values)):
        value = values[row]
        if rising:
            level += level < len(edges) and value >= edges[level]
            if (level == 0 or value >= edges[level - 1]) and (level == len(edges) or value < edges[level]):
                levels[row] = level
                continue
        level, span = 0, len(edges) + 1
        while span > 1:
            half = span >> 1
            level += half * (value >= edges[u(level + half - 1)])
            span -= half
        levels[row] = level


@kernel
def count_steps(first: Array, level_of_step: Array, levels: Array) -> None:
    for episode in range(len(first) - 1):
        for step in range(first[episode + 1] - first[episode]):
            levels[first[episode] + step] = level_of_step[step]


@kernel
def recall(
    first: Array,
    order: Array,
    linked: Array,
    pair: Array,
    slot: Array,
    mark: Array,
    error: Array,
    memory: Array,
    levels: Array,
) -> None:
    """The `mark` of the last row whose pair has the same `slot`, plus 1 if it has an `error` above 0.

    Episodes are taken in `order`, and one that is not `linked` to the one before forgets it. Level 0 is
    for a row with nothing to recall. `memory` has a level and its era for each slot.
    """
    era = 1
    for place in range(len(linked)):
        episode = order[place] if len(order) else place
        era += not linked[place]
        for row in range(u(first[episode]), u(first[episode + 1])):
            own = slot[u(pair[row])] if len(slot) else 0
            levels[row] = 0
            if own >= 0:
                levels[row] = memory[own, 0] * (memory[own, 1] == era)
                memory[own, 0] = mark[u(pair[row])] + (len(error) > 0 and error[row] > 0)
                memory[own, 1] = era


@kernel
def running_mean(
    first: Array, order: Array, linked: Array, pair: Array, worth: Array, least_step: float, means: Array
) -> None:
    """The mean `worth` of the pairs before each row, leaning to 0 at first. The rest is as for `recall`."""
    mean, count = 0.0, 1
    for place in range(len(linked)):
        episode = order[place] if len(order) else place
        if not linked[place]:
            mean, count = 0.0, 1
        for row in range(first[episode], first[episode + 1]):
            means[row], count = mean, count + 1
            mean += max(1 / count, least_step) * (worth[pair[row]] - mean)


@kernel
def cross_tabulate(pair: Array, levels: Array, error: Array, cells: Array) -> None:
    """The count and total error of each pair and level."""
    for row in range(len(pair)):
        cells[u(pair[row]), u(levels[row]), 0] += 1
        cells[u(pair[row]), u(levels[row]), 1] += error[row]


@inline
def _add(pooled: Array, test: int, action: int, level: int, gap: float, spread: float) -> None:
    pooled[test, action, level, 0] += gap
    pooled[test, action, level, 1] += spread


@kernel
def associate(
    pairs: Array, action: Array, cells: Array, squares: Array, tests: Array, pooled: Array, scratch: Array
) -> None:
    """Within states, what the level says of the action (0), the outcome (1) and which action is best (2).

    `tests` gets a chi-square statistic and its degrees of freedom for each, summed over states. `pooled`
    gets, by action and level, the sum over states of what was seen less what was expected, and its variance.
    `squares` is each pair's total squared outcome.
    """
    width = cells.shape[1]
    rows, gaps = scratch[0], scratch[1]  # by level, within one state
    for state in range(len(pairs) - 1):
        for level in range(width):
            rows[level] = gaps[level] = 0.0
        visits = residual = 0.0
        actions = levels = filled = 0

        # The outcome, pair by pair.
        for pair in range(pairs[state], pairs[state + 1]):
            count = total = 0.0
            for level in range(width):
                count += cells[pair, level, 0]
                total += cells[pair, level, 1]
                rows[level] += cells[pair, level, 0]
            visits += count
            actions += count > 0
            if count < 2 or squares[pair] - total**2 / count <= 1e-9 * squares[pair]:
                continue
            mean = total / count
            variance = (squares[pair] - total * mean) / (count - 1)
            residual += variance * (count - 1)
            tests[1, 1] -= 1
            for level in range(width):
                own = cells[pair, level, 0]
                if own > 0:
                    gap = cells[pair, level, 1] - own * mean
                    gaps[level] += gap
                    tests[1, 0] += gap**2 / (own * variance)
                    tests[1, 1] += 1
                    _add(pooled, 1, action[pair], level, gap, variance * own * (1 - own / count))
        for level in range(width):
            levels += rows[level] > 0
        if actions < 2 or levels < 2:
            continue

        # The action, and what is left of the outcome once each level's own mean is taken out.
        variance, each, finite = residual / max(visits - actions, 1), 1 / visits, visits / (visits - 1)
        tests[0, 1] += (actions - 1) * (levels - 1)
        contrast = 0.0
        for pair in range(pairs[state], pairs[state + 1]):
            count = total = 0.0
            for level in range(width):
                count += cells[pair, level, 0]
                total += cells[pair, level, 1]
            for level in range(width):
                if count > 0 and rows[level] > 0:
                    own, expected = cells[pair, level, 0], count * rows[level] * each
                    apart = (1 - count * each) * (1 - rows[level] * each)
                    tests[0, 0] += (own - expected) ** 2 / (expected * finite)
                    _add(pooled, 0, action[pair], level, own - expected, expected * apart * finite)
                    if own > 0 and variance > 0 and pooled.shape[0] > 2:
                        gap = cells[pair, level, 1] - own * (total / count + gaps[level] / rows[level])
                        contrast += gap**2 / (own * variance)
                        filled += 1
                        _add(pooled, 2, action[pair], level, gap, variance * own * apart)
        if filled >= actions + levels:
            tests[2, 0] += contrast
            tests[2, 1] += filled - actions - levels + 1


@kernel
def merge_levels(rows: Array, needed: Array, cell: Array) -> None:
    """Number each state's cells from 0: runs of neighbouring levels with the `needed` rows between them."""
    for state in range(len(needed)):
        left = 0.0
        for level in range(rows.shape[1]):
            left += rows[state, level]
        number, filled = 0, 0.0
        for level in range(rows.shape[1]):
            if filled >= needed[state] and left >= needed[state]:
                number, filled = number + 1, 0.0
            cell[state, level] = number
            filled += rows[state, level]
            left -= rows[state, level]
