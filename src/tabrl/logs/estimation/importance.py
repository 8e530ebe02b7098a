"""Importance sampling: each episode's return, weighted by how much likelier the policy makes its actions."""

from dataclasses import replace

import numpy as np

from tabrl.kernels.logs.passes import importance
from tabrl.logs.counts import share
from tabrl.logs.estimation.intervals import MOST_OUTSIDE, around, beyond, student_radius
from tabrl.logs.log import Log
from tabrl.results.estimate import Estimate

_FEW_EPISODES = 20  # effective ones, below which an interval means little


def importance_sampling(
    log: Log, weights: np.ndarray, as_logged: np.ndarray, missing: np.ndarray, gamma: float, method: str
) -> Estimate:
    """The policy has `weights` by pair. By state, it goes on `as_logged` or does what is `missing` here."""
    seen, count = log.outcomes, log.episodes
    pair = seen.pair_of_row
    frequency = share(seen.visits, seen.by_state(seen.visits)[seen.state])
    propensity = frequency[pair] if log.propensity is None else log.propensity
    ratio = weights[pair] / propensity + as_logged[log.state]
    weight, total, stepwise, unseen = np.empty((4, count))
    # The chance of leaving the data is the return of a reward for doing so, weighted up to the step before.
    before = np.roll(ratio, 1)
    before[log.first[:-1]] = 1
    importance(log.first, before, missing[log.state], gamma, weight, total, unseen)
    importance(log.first, ratio, log.reward, gamma, weight, total, stepwise)
    outside = float(unseen.mean())
    if log.propensity is not None:  # pairs that were possible but not drawn are made up for by the weights
        outside = min(outside, max(1 - float(weight.mean()), 0.0))
    if outside > MOST_OUTSIDE:
        return beyond(outside)
    lengths = np.diff(log.first)[~log.finished]
    if (gamma**lengths).sum() > 0.001 * count:
        return Estimate.unsupported(
            f"{log.cut_off:,} episodes are cut off, and importance sampling needs whole ones"
        )
    if count < 2 or not 0 < weight.sum() < 1e150:
        return Estimate.unsupported("too few episodes follow the policy", outside=outside)
    if method == "weighted":
        value = weight @ total / weight.sum()
        terms = weight * (total - value) / weight.sum()
    else:
        samples = weight * total if method == "importance" else stepwise
        value, terms = samples.mean(), (samples - samples.mean()) / count
    size = float(1 / ((weight / weight.sum()) ** 2).sum())
    radius = student_radius(terms) + outside * np.ptp(total) if size > 1.01 else np.inf
    propensities = "estimated" if log.propensity is None else "logged"
    estimate = around(
        value, radius, radius, outside=outside, effective_sample_size=size, propensities=propensities
    )
    return (
        replace(estimate, note=f"it rests on only {size:.1f} effective episodes")
        if size < _FEW_EPISODES
        else estimate
    )
