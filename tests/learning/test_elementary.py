"""The loop's own powers, logarithms and exponentials, and its shortcut for a decaying chance."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl.kernels.learning import elementary

quick = settings(derandomize=True, deadline=None)


@quick
@given(st.floats(1, 1e18), st.sampled_from([-2.0, -1.0, -0.7, -0.5, -1e-3]))
def test_powers_and_logarithms(x, power):
    assert elementary.raised(elementary.raiser(3.0, power), x) == pytest.approx(
        3 * x**power, rel=2e-14, abs=0
    )
    assert elementary.log(x) == pytest.approx(math.log(x), rel=1e-15, abs=1e-15)


@quick
@given(st.floats(-699, 0))
def test_exponentials(x):
    assert elementary.exp(x) == pytest.approx(math.exp(x), rel=1e-15 * (2 - x), abs=0)


@pytest.mark.parametrize(
    "epsilon",
    [
        tabrl.Exponential(1, 0.9999),
        tabrl.Linear(0.1, 0.9, over=9000),
        tabrl.Exponential(1, 0.9999, by="episode"),
    ],
)
def test_a_decaying_chance_is_that_of_each_step(epsilon):
    """One state and one step an episode, so every clock agrees, and the one by visit takes no shortcut."""
    bandit = tabrl.MDP.from_events(0, lambda s: range(3), lambda s, a: [(1.0, 0, a, True)])
    runs = [
        tabrl.learn(bandit, tabrl.QLearning(alpha=0.1, epsilon=one), steps=20_000, seed=0)
        for one in (epsilon, epsilon.replaced({"by": "visit"}))
    ]
    assert np.array_equal(runs[0].visits, runs[1].visits)
