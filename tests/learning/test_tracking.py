"""Tracked values are exact, and the same however the runs are made."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl.planning.start_values import StartValues

AGENT = tabrl.QLearning(alpha=0.5, epsilon=0.5)


@pytest.mark.bounds
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from([0.0, 0.9, 1.0]))
def test_many_policies_at_once(seed, states, gamma):
    rng = np.random.default_rng(seed)
    chances = rng.random((states, 2, states + 1)) * (rng.random((states, 2, states + 1)) < 2 / states)
    chances[..., -1] += 0.01  # of ending
    chances /= chances.sum(axis=2, keepdims=True)
    rewards = rng.integers(-1, 2, (states, 2))
    model = tabrl.MDP.from_events(
        0,
        lambda s: [0, 1],
        lambda s, a: [(p, to % states, rewards[s, a], to == states) for to, p in enumerate(chances[s, a])],
        states=range(states),
    )
    policies = rng.integers(2, size=(6, states), dtype=np.int32).repeat(2, axis=0)
    for policy, value in zip(policies, StartValues(model, gamma)(policies), strict=True):
        taken = np.arange(states), policy
        exact = np.linalg.solve(np.eye(states) - gamma * chances[taken][:, :-1], rewards[taken])
        assert value == pytest.approx(exact[0], abs=1e-9)


@pytest.mark.parametrize(
    ("loop", "value"), [((0, 0), 5), ((0, -1), -np.inf), ((1, 0), np.inf), ((2, -1), np.inf)]
)
def test_a_policy_that_never_finishes(loop, value):
    model = tabrl.MDP.from_events(0, lambda s: [0], lambda s, a: [(1.0, s % 2 + 1, (5, *loop)[s], False)])
    assert tabrl.learn(model, AGENT, gamma=1, steps=4, track="greedy").curve["value"].to_list() == [value] * 4


@pytest.mark.bounds
@pytest.mark.parametrize(
    ("problem", "gamma"), [("FrozenLake-v1", 0.9), ("CliffWalking-v1", 1), ("Taxi-v4", 1)]
)
def test_each_point_is_the_value_of_a_run_that_ends_there(problem, gamma):
    found = tabrl.sweep(
        problem, [AGENT], seeds=2, steps=30_000, points=600, gamma=gamma, track="greedy", workers=1
    )
    curve = found.to_frame().filter(seed=1)
    for steps, value in curve.select("steps", "value").rows()[::37]:
        assert value == pytest.approx(
            tabrl.learn(problem, AGENT, gamma=gamma, steps=steps, seed=1).estimate.value
        )
