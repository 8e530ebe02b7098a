"""Agents reach known answers, with their default settings unless a test says otherwise."""

import gymnasium as gym
import numpy as np
import pytest

import tabrl
from tabrl.learning.agents.names import BY_NAME, as_agent

as_agent("td")
FOREST = [26.244, 29.484, 33.484]


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        (tabrl.QLearning(), {"gamma": 0.99, "steps": 2e6}),
        (tabrl.Sarsa(), {"gamma": 0.99, "steps": 1e7}),
        (tabrl.Sarsa(alpha=0.02, epsilon=0.05, initial=1), {"gamma": 1, "episodes": 50_000}),
        (None, {"gamma": 0.99, "steps": 1e5}),
    ],
    ids=["q-learning", "sarsa", "the lecture's sarsa", "default"],
)
def test_frozen_lake_is_solved_for_nine_seeds_in_ten(agent, settings):
    policies = [tabrl.learn("FrozenLake-v1", agent, seed=seed, **settings).policy for seed in range(10)]
    rates = np.array([tabrl.evaluate("FrozenLake-v1", policy, time_limit=None).value for policy in policies])
    assert (abs(rates - 14 / 17) < 1e-9).sum() >= 9


@pytest.mark.parametrize("method", ["td", "monte-carlo", "n-step-td", "td-lambda"])
def test_prediction_of_the_uniform_policy(method):
    moves, rewards = np.zeros((16, 16)), np.zeros(16)
    for state, row in gym.make("FrozenLake-v1").unwrapped.P.items():
        for chance, reached, reward, ends in (outcome for outcomes in row.values() for outcome in outcomes):
            rewards[state] += chance * reward / 4
            moves[state, reached] += chance * (not ends) / 4
    exact = np.linalg.solve(np.eye(16) - 0.99 * moves, rewards)
    result = tabrl.predict("FrozenLake-v1", None, method, gamma=0.99, steps=5e6, seed=0, track="error")
    assert result.v == pytest.approx(exact, abs=0.02)
    assert result.history["value_error"][-1] == pytest.approx(
        np.sqrt(((result.v - exact) ** 2).sum() / 11), rel=1e-3
    )


@pytest.mark.parametrize(
    "name", [name for name, kind in BY_NAME.items() if kind.controls and not kind.averages]
)
def test_every_agent_solves_a_problem_that_never_ends(name):
    result = tabrl.learn("forest", name, steps=2e6, seed=0)
    assert result.policy.choices.tolist() == [0, 0, 0]
    assert result.v == pytest.approx(FOREST, rel=0.04)  # on-policy values include a little exploring
    assert result.estimate.value == pytest.approx(result.optimum.value)


@pytest.mark.parametrize("exploration", [tabrl.Softmax(5), tabrl.UCB(20)], ids=repr)
def test_other_exploration(exploration):
    result = tabrl.learn("forest", tabrl.QLearning(exploration=exploration), steps=1e6, seed=0)
    assert result.v == pytest.approx(FOREST, rel=0.01)


def test_long_horizons_converge():
    loop = tabrl.MDP.from_arrays(np.ones((1, 1, 1)), [[1.0]])
    for agent in (tabrl.QLearning(), tabrl.Sarsa(), tabrl.MonteCarlo()):
        assert tabrl.learn(loop, agent, gamma=0.99, steps=1e6).v[0] == pytest.approx(100, rel=1e-3)


def test_average_reward():
    # Waiting, the forest is at its oldest, which pays 4, for 0.9² of the time.
    result = tabrl.learn("forest", tabrl.DifferentialQLearning(), steps=1e6, seed=0)
    assert result.details["reward_per_step"] == pytest.approx(4 * 0.81, rel=0.01)
    assert result.estimate.value == pytest.approx(4 * 0.81, abs=1e-5)
    # Where episodes end, the best is the goal in 6 steps, again and again.
    result = tabrl.learn(gym.make("FrozenLake-v1", is_slippery=False), "differential-q-learning", seed=0)
    assert (result.estimate.value, result.optimum.value) == pytest.approx((1 / 6, 1 / 6), abs=1e-5)


def test_exploring_starts_solve_blackjack():
    agent = tabrl.MonteCarlo(exploring_starts=True, epsilon=0)
    result = tabrl.learn("blackjack", agent, episodes=3e6, seed=0)
    assert result.estimate.value == pytest.approx(-0.04311311, abs=0.003)


def test_default_sarsa_crosses_the_cliff():
    for seed in range(10):
        policy = tabrl.learn("CliffWalking-v1", tabrl.Sarsa(), seed=seed).policy
        assert tabrl.evaluate("CliffWalking-v1", policy).value >= -17


def test_tracking_the_exploring_policy():
    agent = tabrl.QLearning(alpha=1, epsilon=0.1)
    settings = {"gamma": 1, "steps": 1e6, "seed": 0, "points": 4}
    greedy, exploring, plain = (
        tabrl.learn("CliffWalking-v1", agent, track=track, **settings)
        for track in ("greedy", "exploring", None)
    )
    assert greedy.curve["value"][-1] == pytest.approx(-13)
    assert exploring.curve["value"][-1] == pytest.approx(-50.80, abs=0.01)
    assert np.array_equal(plain.q, exploring.q)


class TestDefaultAgent:
    def test_finds_a_distant_reward(self):
        def solved(steps):
            results = [tabrl.learn("river-swim", steps=steps, seed=seed) for seed in range(50)]
            return sum(result.estimate.value == pytest.approx(result.optimum.value) for result in results)

        assert solved(1000) >= 45 and solved(200_000) == 50

    def test_solves_taxi_in_a_few_thousand_steps(self):
        assert tabrl.learn("Taxi-v4", steps=8000, seed=0).estimate.value == pytest.approx(6.327464)

    def test_never_writes_off_an_unlucky_action(self):
        def events(_, chance):
            return [(chance, 0, 1.0, True), (1 - chance, 0, 0.0, True)]

        arms = tabrl.MDP.from_events(0, lambda s: [0.5, 0.6], events)
        assert all(tabrl.learn(arms, steps=50_000, seed=seed).policy(0) == 0.6 for seed in range(60))

    def test_finds_a_rare_large_reward(self):
        def events(_, risky):
            return [(0.01, 0, 1000.0, True), (0.99, 0, 0.0, True)] if risky else [(1.0, 0, 1.0, True)]

        lottery = tabrl.MDP.from_events(0, lambda s: [0, 1], events)
        assert all(tabrl.learn(lottery, steps=100_000, seed=seed).policy(0) == 1 for seed in range(20))

    @pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])
    def test_ignores_the_scale_of_rewards(self, scale):
        plain, scaled = (
            tabrl.learn(gym.make("FrozenLake-v1", reward_schedule=(size, -size, 0)), steps=20_000, seed=0)
            for size in (1, scale)
        )
        assert np.array_equal(plain.visits, scaled.visits)
        assert scaled.v / scale == pytest.approx(plain.v, abs=1e-5)

    def test_keeps_its_counts_sparse(self):
        def step(state, action, rng):
            return rng.integers(0, 100_000), 0.0, False

        world = tabrl.Simulator(step, lambda rng: 0, states=100_000, actions=2)
        assert len(tabrl.learn(world, steps=200_000, seed=0).checkpoint["pool"]) <= 200_000
