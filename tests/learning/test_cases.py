"""Small inputs on which tabular learners are often silently wrong."""

import math
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from worlds import Scripted, stepped

import tabrl
from tabrl import MDP, MonteCarlo, QLearning, Sarsa

CONTROL = [QLearning(alpha=0.5), Sarsa(alpha=0.5), MonteCarlo(alpha=0.5), tabrl.ModelBased()]


@pytest.mark.parametrize("agent", CONTROL, ids=repr)
@pytest.mark.parametrize(("terminated", "value"), [(False, 10), (True, 1)])
def test_truncation_is_not_an_ending(agent, terminated, value):
    env = Scripted(lambda s, a: (0, 1.0, terminated, True))
    table = MDP.from_events(0, lambda s: [0], lambda s, a: [(1.0, 0, 1.0, terminated)], time_limit=1)
    for problem in (env, table):
        assert tabrl.learn(problem, agent, gamma=0.9, steps=1000, seed=0).q[0, 0] == pytest.approx(value)


def test_monte_carlo_completes_truncated_returns():
    policy = tabrl.solve("FrozenLake-v1", gamma=0.99).policy
    result = tabrl.predict("FrozenLake-v1", policy, MonteCarlo(), gamma=0.99, steps=5e6, seed=0)
    assert result.value(0) == pytest.approx(0.54202593, abs=0.005)
    assert result.details["returns_completed_by_estimate"] > 0.05 * result.episodes


@pytest.mark.parametrize("make", [gym.make, stepped])
def test_ending_belongs_to_the_transition(make):
    result = tabrl.learn(
        make("CliffWalking-v1"), QLearning(alpha=1, epsilon=0.1), gamma=0.9, steps=20_000, seed=0
    )
    assert result.value(36) == pytest.approx(-7.458134)


@pytest.mark.parametrize("agent", [QLearning(epsilon=0), Sarsa(epsilon=0)], ids=repr)
def test_ties_are_fair_but_the_policy_is_deterministic(agent):
    flat = MDP.from_arrays(np.tile([0.0, 1.0], (2, 4, 1)), np.zeros((2, 4)), terminal=[False, True])
    result = tabrl.learn(flat, agent, steps=40_000, seed=0)
    assert result.visits[0] == pytest.approx([10_000] * 4, abs=350)
    assert sorted(result.policy.probabilities(0).values()) == [0, 0, 0, 1]


@pytest.mark.parametrize("agent", CONTROL, ids=repr)
def test_illegal_actions_enter_no_maximum(agent):
    env = Scripted(
        lambda s, a: (1, 0.0, False, False) if s == 0 else (0, -1.0, True, False),
        spaces.Discrete(2),
        spaces.Discrete(3),
        mask=lambda s: np.array([1, 1, 1] if s == 0 else [0, 0, 1], np.int8),
    )
    result = tabrl.learn(env, agent, gamma=0.9, steps=3000, seed=0)
    assert result.value(0) == pytest.approx(-0.9)
    assert result.policy(1) == 2
    assert {action for state, action, *_ in env.record if state == 1} == {2}


@pytest.mark.bounds
def test_masks_may_change_between_visits():
    rng, shown = np.random.default_rng(0), []

    def mask(_):
        shown.append(np.eye(3, dtype=np.int8)[rng.integers(3)])
        return shown[-1]

    env = Scripted(lambda s, a: (0, float(a), False, False), actions=spaces.Discrete(3), mask=mask)
    tabrl.learn(env, Sarsa(), steps=300, seed=0)
    assert all(allowed[step[1]] for allowed, step in zip(shown, env.record, strict=False))


def test_spaces_with_offsets():
    env = Scripted(
        lambda s, a: (5, -a, True, False), spaces.Discrete(2, start=5), spaces.Discrete(3, start=-1), 5
    )
    assert tabrl.learn(env, QLearning(), steps=200, seed=0).policy(5) == -1
    assert {step[1] for step in env.record} == {-1, 0, 1}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=1)]),
        spaces.Dict(left=spaces.Discrete(2), right=spaces.MultiBinary(2)),
        spaces.MultiDiscrete([2, 3], start=[-1, 4]),
        spaces.MultiDiscrete([[2, 2], [1, 2]]),
        spaces.MultiBinary(3),
    ],
    ids=str,
)
def test_composite_spaces_keep_the_users_terms(space, tmp_path):
    space.seed(0)
    start, best = space.sample(), space.sample()

    def is_best(action):
        return np.array_equal(spaces.flatten(space, action), spaces.flatten(space, best))

    env = Scripted(lambda s, a: (start, float(is_best(a)), True, False), space, space, start)
    tabrl.learn(env, QLearning(), steps=300, seed=0).save(tmp_path / "run.npz")
    result = tabrl.load(tmp_path / "run.npz")
    assert space.contains(result.policy(start)) and is_best(result.policy(start))
    assert result.value(start) == 1
    assert len(result.to_frame()) == len(result.v)


def test_a_wrapper_is_not_looked_through():
    env = gym.wrappers.TransformReward(gym.make("CliffWalking-v1"), lambda reward: 2 * reward)
    result = tabrl.learn(env, QLearning(alpha=1, epsilon=0.1), gamma=1, steps=20_000, seed=0)
    assert (result.value(36), result.details["ran_on"]) == (-26, "python step")
    assert tabrl.evaluate(env, result.policy, episodes=5).value == -26


def test_tables_are_trusted_only_where_known():
    class Changed(gym.envs.toy_text.FrozenLakeEnv):
        pass

    def ran_on(problem):
        return tabrl.learn(problem, QLearning(), steps=10).details["ran_on"]

    assert ran_on(gym.make("Taxi-v4", is_rainy=True)) == "table"
    assert ran_on(gym.make("Taxi-v4", fickle_passenger=True)) == ran_on(Changed()) == "python step"
    assert ran_on(MDP.from_gymnasium(Changed(), trust=True)) == "table"


def test_one_successor_with_two_rewards():
    env = gym.make("CliffWalking-v1", is_slippery=True)
    assert MDP.from_gymnasium(env).reward[36, 0] == pytest.approx(-34)
    learned = tabrl.learn(env, QLearning(alpha=tabrl.Power(), epsilon=1), gamma=0, steps=1e6, seed=0)
    assert learned.q_value(36, 0) == pytest.approx(-34, abs=0.7)


@pytest.mark.parametrize("make", [gym.make, stepped])
def test_one_seed_fixes_everything(make):
    def run(seed):
        np.random.random(), random.random()
        return tabrl.learn(make("FrozenLake-v1"), QLearning(initial=1), steps=3000, seed=seed)

    unseeded = run(None)
    assert np.array_equal(run(unseeded.seed).q, unseeded.q)
    assert not np.array_equal(run(1).q, run(2).q)
    assert len(set(unseeded.history["td_error"])) > 20  # episodes within a run differ


@pytest.mark.parametrize(("visits", "value"), [("first", 2), ("every", 1.5)])
@pytest.mark.parametrize("episodes", [1, 50])
def test_first_and_every_visit(visits, value, episodes):
    env = Scripted(lambda s, a: (0, 1.0, len(env.record) % 2 == 1, False))
    assert tabrl.learn(env, MonteCarlo(visits=visits), gamma=1, episodes=episodes).q[0, 0] == pytest.approx(
        value
    )
    assert tabrl.predict(env, [0], MonteCarlo(visits=visits), gamma=1, episodes=episodes).v[
        0
    ] == pytest.approx(value)


def test_first_visit_goes_by_state_and_action():
    env = Scripted(lambda s, a: (0, 1.0, a == 1, False), actions=spaces.Discrete(2))
    env.mask = lambda _: np.eye(2, dtype=np.int8)[len(env.record) % 2]
    result = tabrl.learn(env, MonteCarlo(), gamma=1, episodes=1)
    assert result.checkpoint["pairs"]["q"].tolist() == [2, 1]


def test_a_policy_that_never_finishes_gets_an_answer():
    assert tabrl.evaluate("FrozenLake-v1", lambda s: 3, time_limit=None).value == 0
    assert tabrl.evaluate("CliffWalking-v1", lambda s: 0).value == -math.inf
    endless = Scripted(lambda s, a: (0, -1.0, False, False))
    assert tabrl.evaluate(endless, [0], gamma=0.5, episodes=2).value == pytest.approx(-2)
    with pytest.raises(tabrl.TabrlError, match="has not ended"):
        tabrl.evaluate(endless, [0])


@pytest.mark.parametrize("agent", [QLearning(alpha=1, epsilon=1), tabrl.ModelBased()], ids=repr)
def test_undiscounted_ties_are_broken_toward_finishing(agent):
    lake = gym.make("FrozenLake-v1", is_slippery=False)
    result = tabrl.learn(lake, agent, gamma=1, steps=100_000, seed=0)
    assert result.q_value(0, 0) == pytest.approx(1)  # walking into the wall is as good as anything
    assert tabrl.evaluate(lake, result.policy).value == 1


def test_an_absorbing_state_does_not_swallow_the_run():
    moves = np.array([[[0, 1.0], [0, 1.0]], [[0, 1.0], [0, 1.0]]])
    model = MDP.from_arrays(moves, [[1.0, 2.0], [0, 0]], start=[1, 0])
    assert tabrl.learn(model, QLearning(), gamma=0.9, steps=100, seed=0).q.tolist() == [[1, 2], [0, 0]]


@pytest.mark.bounds
@pytest.mark.parametrize("by_outcome", [False, True])
def test_a_large_model_is_sampled_from_its_own_arrays(by_outcome, monkeypatch):
    monkeypatch.setattr("tabrl.problems.mdp.sampling._CACHED_OUTCOMES", 0)
    chances = np.array([[[0.2, 0.5, 0.3]], [[0.0, 1.0, 0.0]], [[0.9, 0.1, 0.0]]])
    paid = np.arange(9.0).reshape(3, 1, 3) if by_outcome else np.array([[1.0], [0.0], [5.0]])
    model = MDP.from_arrays(chances, paid, terminal=[False, True, False], start=[1, 0, 0])
    means = (chances * paid).sum(axis=2) if by_outcome else paid
    truth = np.linalg.solve(np.eye(2) - 0.9 * chances[::2, 0, ::2], means[::2, 0])
    assert tabrl.learn(model, QLearning(), gamma=0.9, seed=0).v[::2] == pytest.approx(truth, rel=0.02)
