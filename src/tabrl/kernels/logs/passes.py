"""Passes over a log's rows. Stretch u, an episode or a part of one, begins at row `first[u]`."""

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.jit import kernel

Array = np.ndarray


@kernel
def tally(first: Array, wanted: Array, outcome: Array, reward: Array, weight: Array, sums: Array) -> None:
    """Add the `wanted` stretches to each outcome's count, total reward and total squared reward.

    An empty `weight` counts every row once.
    """
    for stretch in range(len(wanted)):
        if wanted[stretch]:
            for row in range(u(first[stretch]), u(first[stretch + 1])):
                place, count = u(outcome[row]), weight[row] if len(weight) else 1.0
                sums[place, 0] += count
                sums[place, 1] += count * reward[row]
                sums[place, 2] += count * reward[row] ** 2


@kernel
def correct(
    first: Array,
    wanted: Array,
    unit: Array,
    opening: Array,
    outcome: Array,
    reward: Array,
    weight: Array,
    terms: Array,
    gamma: float,
    scores: Array,
) -> tuple[float, float, float, float]:
    """Each unit's weighted TD errors. Returns sums of powers of the weights, and the largest error.

    An outcome's `terms` are its state's weight, its action's factor, and its TD error less the reward.
    A state whose weight is NaN takes it from the step that led there, or from `opening`.
    """
    weights = squares = fourths = largest = 0.0
    for stretch in range(len(wanted)):
        if not wanted[stretch]:
            continue
        score, carried = 0.0, opening[stretch]
        for row in range(u(first[stretch]), u(first[stretch + 1])):
            place = u(outcome[row])
            ratio, error = terms[place, 0], reward[row] + terms[place, 2]
            factor = terms[place, 1] * (weight[row] if len(weight) else 1.0)
            total = (carried if np.isnan(ratio) else ratio) * factor
            score += total * error
            weights += total
            squares += total * total
            fourths += (total * total) ** 2
            largest = max(largest, abs(error) if ratio > 0 else 0.0)
            carried = gamma * total
        scores[unit[stretch]] += score
    return weights, squares, fourths, largest


@kernel
def add_starts(state: Array, unit: Array, v: Array, totals: Array) -> None:
    """Add the value of each episode's first `state` to the total of its `unit`."""
    for episode in range(len(state)):
        totals[u(unit[episode])] += v[u(state[episode])]


@kernel
def episode_returns(first: Array, reward: Array, gamma: float, total: Array) -> None:
    """Each episode's discounted rewards, as far as the log goes."""
    for episode in range(len(total)):
        paid, discount = 0.0, 1.0
        for row in range(u(first[episode]), u(first[episode + 1])):
            paid += discount * reward[row]
            discount = discount * gamma if discount > 1e-200 else 0.0  # subnormal numbers are slow
        total[episode] = paid


@kernel
def returns(
    first: Array,
    state: Array,
    successor: Array,
    reward: Array,
    gamma: float,
    every_visit: bool,
    met: Array,
    total: Array,
    reach: Array,
) -> None:
    """Each row's return to the end of its episode, and the discount there; NaN if the visit does not count.

    A last row without a successor (below -1) only tells where the episode was cut.
    """
    for episode in range(len(first) - 1):
        begin, end = first[episode], first[episode + 1]
        if successor[end - 1] < -1:
            end -= 1
            total[end] = np.nan
        later, discount = 0.0, 1.0
        for row in range(end - 1, begin - 1, -1):
            later, discount = reward[row] + gamma * later, gamma * discount
            total[row], reach[row] = later, discount
        for row in range(begin, end):
            if met[state[row]] == episode and not every_visit:
                total[row] = np.nan
            met[state[row]] = episode


@kernel
def importance(
    first: Array,
    ratio: Array,
    reward: Array,
    gamma: float,
    weight: Array,
    total: Array,
    stepwise: Array,
) -> None:
    """Each episode's product of ratios, its return, and that with rewards weighted by the ratios so far."""
    for episode in range(len(first) - 1):
        product, discount, plain, weighted = 1.0, 1.0, 0.0, 0.0
        for row in range(first[episode], first[episode + 1]):
            product *= ratio[row]
            plain += discount * reward[row]
            weighted += product * discount * reward[row]
            discount *= gamma
        weight[episode], total[episode], stepwise[episode] = product, plain, weighted
