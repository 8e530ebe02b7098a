"""Confidence intervals for means."""

import numpy as np


def mean_and_error(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along the first axis, leaving out NaN: the mean, its standard error and the number of samples."""
    count = (~np.isnan(samples)).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(samples, axis=0) / count
        variance = np.nansum((samples - mean) ** 2, axis=0) / (count - 1)
        return mean, np.sqrt(variance / count), count


def mean_interval(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean and the ends of Student's 95% interval, which are NaN for a single sample."""
    from scipy.special import stdtrit

    mean, error, count = mean_and_error(samples)
    radius = stdtrit(count - 1, 0.975) * error
    return mean, mean - radius, mean + radius


def share_interval(wins: int, trials: int) -> tuple[float, float, float]:
    """The share, which is neither 0 nor 1, and the ends of Clopper and Pearson's 95% interval."""
    from scipy.special import betaincinv

    losses = trials - wins
    return (
        wins / trials,
        float(betaincinv(wins, losses + 1, 0.025)),
        float(betaincinv(wins + 1, losses, 0.975)),
    )
