"""Stopping once the greedy policy is stable, and tracking regret."""

import gymnasium as gym
import numpy as np
import pytest

import tabrl
from tabrl import MDP, QLearning

AGENT = QLearning(alpha=0.5, epsilon=0.5)


def bandit(*rewards):
    return MDP.from_events(0, lambda s: range(len(rewards)), lambda s, a: [(1.0, 0, rewards[a], True)])


@pytest.mark.bounds
@pytest.mark.parametrize("seed", range(4))
def test_it_stops_when_a_step_by_step_watcher_would(seed):
    cliff, quiet = MDP.from_gymnasium(gym.make("FrozenLake-v1", is_slippery=False)), 40
    agent = QLearning(alpha=0.5, epsilon=0.5, initial=1)
    run, greedy, changed = None, np.zeros(16, int), 0
    while run is None or run.steps - changed < quiet:
        run = tabrl.learn(cliff, agent, steps=1, seed=seed, resume=run)
        overtaken = run.q[np.arange(16), greedy] < run.q.max(axis=1)
        greedy[overtaken], changed = (
            run.q.argmax(axis=1)[overtaken],
            run.steps if overtaken.any() else changed,
        )
    stopped = tabrl.learn(cliff, agent, stable=quiet, steps=10_000, seed=seed)
    assert stopped.steps == run.steps > quiet and stopped.details["stopped_by"] == "stable"
    assert stopped.curve["steps"][-1] == run.steps


def test_a_tie_is_no_change_and_steps_are_the_cap():
    assert tabrl.learn(bandit(0, 0), AGENT, stable=100).steps == 100
    capped = tabrl.learn("Taxi-v4", AGENT, stable=1000, steps=2000)
    assert (capped.steps, capped.details["stopped_by"]) == (2000, "steps")
    assert "stopped_by" not in tabrl.learn("Taxi-v4", AGENT, steps=10).details


def test_a_continued_run_stops_where_the_whole_one_does():
    whole = tabrl.learn("CliffWalking-v1", AGENT, stable=500, seed=0)
    part = tabrl.learn("CliffWalking-v1", AGENT, steps=whole.steps - 200, seed=0)
    assert tabrl.learn("CliffWalking-v1", resume=part, stable=500).steps == whole.steps


def test_regret_sums_the_gaps_of_the_actions_taken():
    result = tabrl.learn(bandit(1, 4, 2), AGENT, steps=1000, track="regret", seed=0)
    regret = result.curve["regret"]
    assert regret[-1] == pytest.approx(result.visits[0] @ [3, 0, 2]) and regret.is_sorted()
