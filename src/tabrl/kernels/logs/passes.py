"""Passes over a log's rows. Stretch u, an episode or a part of one, begins at row `first[u]`."""

import numpy as np

from tabrl.kernels.jit import kernel


@kernel
def tally(
    first: np.ndarray, stretches: np.ndarray, outcome: np.ndarray, reward: np.ndarray, sums: np.ndarray
) -> None:
    """Add each row of `stretches` to its outcome's count, total reward and total squared reward."""
    for stretch in stretches:
        for row in range(first[stretch], first[stretch + 1]):
            sums[outcome[row], 0] += 1
            sums[outcome[row], 1] += reward[row]
            sums[outcome[row], 2] += reward[row] ** 2


@kernel
def correct(
    first: np.ndarray,
    stretches: np.ndarray,
    opening: np.ndarray,
    outcome: np.ndarray,
    reward: np.ndarray,
    terms: np.ndarray,
    gamma: float,
    scores: np.ndarray,
) -> tuple[float, float, float, float]:
    """Each stretch's weighted TD errors. Returns sums of powers of the weights, and the largest error.

    An outcome's `terms` are its state's weight, its action's factor, and its TD error less the reward.
    A state whose weight is NaN takes it from the step that led there, or from `opening`.
    """
    weights = squares = fourths = largest = 0.0
    for stretch in stretches:
        score, carried = 0.0, opening[stretch]
        for row in range(first[stretch], first[stretch + 1]):
            ratio, factor, offset = terms[outcome[row], 0], terms[outcome[row], 1], terms[outcome[row], 2]
            weight = (carried if np.isnan(ratio) else ratio) * factor
            error = reward[row] + offset
            score += weight * error
            weights += weight
            squares += weight * weight
            fourths += (weight * weight) ** 2
            largest = max(largest, abs(error) if np.isfinite(ratio) and ratio > 0 else 0.0)
            carried = gamma * weight
        scores[stretch] += score
    return weights, squares, fourths, largest


@kernel
def returns(
    first: np.ndarray,
    state: np.ndarray,
    successor: np.ndarray,
    reward: np.ndarray,
    gamma: float,
    every_visit: bool,
    met: np.ndarray,
    total: np.ndarray,
    reach: np.ndarray,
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
    first: np.ndarray,
    ratio: np.ndarray,
    reward: np.ndarray,
    gamma: float,
    weight: np.ndarray,
    total: np.ndarray,
    stepwise: np.ndarray,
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
