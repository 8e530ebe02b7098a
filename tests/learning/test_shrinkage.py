"""Pooling small counts helps where chances repeat, and does no harm where they do not."""

import numpy as np
import pytest

from tabrl.learning.agents.shrinkage import shrunk


@pytest.mark.parametrize(
    ("pool", "most"), [([0.2, 0.8], 0.3), (np.linspace(0.1, 0.9, 500), 1.0)], ids=["few", "many"]
)
def test_squared_error_against_plain_frequencies(pool, most):
    rng = np.random.default_rng(0)
    truth, samples = rng.choice(pool, 3000), rng.integers(20, 80, 3000).astype(float)
    counts = rng.binomial(samples.astype(int), truth).clip(min=1).astype(float)
    assert ((shrunk(counts, samples) - truth) ** 2).sum() < most * ((counts / samples - truth) ** 2).sum()


def test_order_is_kept_and_ample_counts_stand_alone():
    counts, samples = np.array([*range(40, 60)] * 5 + [7000.0]), np.array([100] * 100 + [10_000.0])
    chances = shrunk(counts, samples)
    assert (np.diff(chances[:20]) > 0).all() and chances[-1] == 0.7
