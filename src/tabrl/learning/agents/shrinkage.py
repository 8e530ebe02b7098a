"""Probabilities from small counts, improved by what all the other counts show (empirical Bayes).

Most problems use the same few chances again and again: one slip rate, one demand distribution. So the
distribution of chances over all outcomes is estimated first, with no assumed shape (Kiefer and Wolfowitz),
and each outcome then gets its posterior mean. Where chances have nothing in common, little changes.
"""

import numpy as np

FEWEST_OUTCOMES = 50  # with fewer, there is nothing to learn from the others
AMPLE = 1000  # samples, from which a frequency stands alone; the grid could not resolve it
OWN_SHARE = 0.15  # of the plain frequency, kept so that close counts stay in their order
ROUNDS = 40
_MOST_FITTED = 2000  # distinct counts
_GRID = np.sin(np.linspace(0, np.pi / 2, 121)[1:]).clip(max=1 - 1e-9) ** 2  # even in standard errors


def shrunk(counts: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The chance of each outcome, seen `counts` times in its pair's `samples`. They may not sum to 1."""
    chances: np.ndarray = counts / samples
    thin: np.ndarray = samples < AMPLE
    if np.count_nonzero(counts < samples) < FEWEST_OUTCOMES or not thin.any():
        return chances
    tries = np.minimum(samples, AMPLE).astype(np.int32)
    coded = tries * (AMPLE + 1) + np.rint(chances * tries).astype(np.int32).clip(min=1)
    keys, often = np.unique(coded, return_counts=True)
    tries, hits = (part[:, None] for part in np.divmod(keys, AMPLE + 1))
    # An outcome is listed only once it has been seen, so its likelihood is conditional on that.
    missed = np.log1p(-_GRID)
    logs = hits * np.log(_GRID) + (tries - hits) * missed - np.log(-np.expm1(tries * missed))
    likelihood = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(min=-200))

    stride = len(keys) // _MOST_FITTED + 1
    fitted, weights, prior = (
        likelihood[::stride],
        often[::stride] / often[::stride].sum(),
        np.ones(len(_GRID)),
    )
    for _ in range(ROUNDS):
        prior = prior * ((weights / (fitted @ prior)) @ fitted) + 1e-6
    posterior = likelihood @ (prior * _GRID) / (likelihood @ prior)
    drawn = ((1 - OWN_SHARE) * posterior)[keys.searchsorted(coded)]
    drawn += OWN_SHARE * chances
    np.copyto(chances, drawn, where=thin)
    return chances
