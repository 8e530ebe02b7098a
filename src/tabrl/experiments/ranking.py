"""One score for each run, and which agents those scores tell apart."""

import numpy as np

from tabrl.experiments.batches import Batch, measured
from tabrl.intervals import mean_and_error

STANDINGS = ("steps", "episodes", "value", "value_error", "regret")  # these are judged by their last point
_COSTS = ("td_error", "value_error", "regret", "steps", "episodes")
_OVERDUE = 10  # episodes of the usual length


def is_cost(metric: str) -> bool:
    """Whether less is better. A player's own column, such as `td_error_0`, goes with its kind."""
    return metric in _COSTS or metric.startswith("td_error_")


def scores(batch: Batch, metric: str, last: float) -> np.ndarray:
    if metric not in batch.curves:
        return measured(batch, metric)
    curve = batch.curves[metric]
    if metric in STANDINGS:
        return curve[:, -1].astype(float)
    steps, episodes = (np.diff(batch.curves[name], axis=1, prepend=0) for name in ("steps", "episodes"))
    # A run that ends early has fewer points. Its last may hold only a few steps, so that one is an extra.
    points = (steps > 0).cumsum(axis=1).argmax(axis=1) + (steps[:, -1] > 0)
    recent = np.arange(curve.shape[1]) >= np.minimum((points * (1 - last)).astype(int), points - 1)[:, None]
    weights = episodes if metric.startswith("mean_return") else steps
    total, count = np.nansum(curve * weights * recent, axis=1), (weights * recent).sum(axis=1)
    if weights is episodes:
        # The episode that the budget cut off has no return. But to leave out one that is long overdue would
        # reward a run for getting stuck, so that one counts as it stands.
        rewards = batch.curves[metric.replace("mean_return", "reward_per_step")] * steps
        unfinished = np.nansum(rewards, axis=1) - np.nansum(curve * episodes, axis=1)
        ended = batch.curves["episodes"][:, -1]
        idle = (steps * (batch.curves["episodes"] - episodes == ended[:, None])).sum(axis=1)
        busy = batch.curves["steps"][:, -1] - idle
        overdue = (count == 0) | (idle * ended > busy * np.minimum(ended, _OVERDUE))
        total, count = total + np.where(overdue, unfinished, 0), count + overdue
    with np.errstate(invalid="ignore"):
        return np.asarray(total / count)


def indistinguishable(scores: np.ndarray) -> np.ndarray:
    """(agents, agents) bool, from (seeds, agents) scores: paired t tests with Holm's correction."""
    from scipy.special import stdtr

    agents = scores.shape[1]
    chance = np.empty((agents, agents))
    with np.errstate(invalid="ignore", divide="ignore"):
        for agent in range(agents):
            mean, error, count = mean_and_error(scores - scores[:, [agent]])
            distance = np.where(np.isinf(mean), np.inf, abs(mean) / error)
            chance[agent] = np.nan_to_num(2 * stdtr(count - 1, -distance), nan=1.0)
    rising = np.sort(chance[np.triu_indices(agents, 1)])
    kept = rising > 0.05 / np.arange(len(rising), 0, -1)
    return np.asarray(chance >= (rising[kept.argmax()] if kept.any() else np.inf)) & ~np.eye(
        agents, dtype=bool
    )
