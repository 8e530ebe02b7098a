"""A ranking never puts an agent first by accident, nor tells apart what the runs cannot."""

import math

import pytest

import tabrl

# One decision: action 0 pays nothing, and action 1 pays 1.
ARMS = tabrl.MDP.from_events(0, lambda s: [0, 1], lambda s, a: [(1.0, 0, a, True)])
CAREFUL, RANDOM = (tabrl.QLearning(alpha=0.5, epsilon=epsilon) for epsilon in (0.2, 1.0))


def test_a_policy_that_never_finishes_is_last():
    agents = {"idle": tabrl.QLearning(alpha=1e-9, epsilon=1.0), "quick": CAREFUL}
    found = tabrl.sweep("CliffWalking-v1", agents, seeds=4, gamma=1, steps=30_000, track="greedy").ranking()
    assert found["agent"].to_list() == ["quick", "idle"] and found["mean"].to_list() == [-13, -math.inf]


def test_equal_agents_tie():
    found = tabrl.sweep(ARMS, {"one": CAREFUL, "other": CAREFUL}, seeds=5, steps=200).ranking()
    assert found["tied_with"].to_list() == ["2", "1"]


def test_one_seed_tells_nothing_apart():
    found = tabrl.sweep(ARMS, [CAREFUL, RANDOM], seeds=1, steps=2000).ranking()
    assert found["tied_with"].to_list() == ["2", "1"]


def test_runs_that_stop_early_are_judged_by_the_steps_that_they_took():
    found = tabrl.sweep(ARMS, [CAREFUL, RANDOM], seeds=5, steps=1e6, stable=5000).ranking(last=0.5)
    assert found["mean"].to_list() == pytest.approx([0.9, 0.5], abs=0.02)


def test_an_agent_whose_runs_all_fail_is_listed_and_not_ranked():
    broken = tabrl.Custom(lambda q, step: q.max(7), compile=False)
    with pytest.warns(UserWarning, match="3 of 6 runs failed"):
        found = tabrl.sweep(ARMS, {"broken": broken, "careful": CAREFUL}, seeds=3, steps=200, workers=1)
    assert found.ranking()["agent"].to_list() == ["careful"] and set(found.failures["agent"]) == {"broken"}


def test_an_agents_name_cannot_command_the_terminal():
    assert "\x1b" not in repr(tabrl.sweep(ARMS, {"\x1b[2Jmine": CAREFUL}, seeds=2, steps=200))
