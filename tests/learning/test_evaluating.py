"""`evaluate`, exactly and by simulation."""

from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest
from worlds import stepped

import tabrl


@pytest.fixture(scope="module")
def best():
    return tabrl.solve("FrozenLake-v1", gamma=0.99).policy


def test_every_form_of_policy_is_evaluated_exactly(best):
    actions = [best(state) for state in range(16)]
    sparse = defaultdict(int, {state: action for state, action in enumerate(actions) if action})
    for policy in (best, sparse, actions, dict(enumerate(actions)), actions.__getitem__, np.eye(4)[actions]):
        estimate = tabrl.evaluate("FrozenLake-v1", policy)
        assert estimate.exact and estimate.low == estimate.high == pytest.approx(0.74016490)
    assert tabrl.evaluate("FrozenLake-v1", best, time_limit=None).value == pytest.approx(14 / 17)


@pytest.mark.parametrize(
    ("settings", "truth"),
    [({}, 0.74016490), ({"time_limit": None}, 14 / 17), ({"gamma": 0.99, "time_limit": None}, 0.54202593)],
)
def test_simulation_honours_the_terms(best, settings, truth):
    env = stepped("FrozenLake-v1")
    estimate = tabrl.evaluate(env, best, episodes=1500, seed=0, **settings)
    assert not estimate.exact and estimate.low < truth < estimate.high < estimate.low + 0.05
    assert env.get_wrapper_attr("_max_episode_steps") == 100


def test_blackjack_by_simulation_and_from_its_model():
    def stick_on_20(state):
        return int(state[0] < 20)

    estimate = tabrl.evaluate("Blackjack-v1", stick_on_20, episodes=4000, seed=0)
    assert estimate.low < -0.35011115 < estimate.high
    table = {state: stick_on_20(state) for state in np.ndindex(32, 11, 2)}
    assert tabrl.evaluate("blackjack", table).value == pytest.approx(-0.35011115)


def test_a_supplied_policy_is_not_bound_by_masks():
    for env in (gym.make("Taxi-v4"), stepped("Taxi-v4")):
        assert tabrl.evaluate(env, lambda state: 5, episodes=3).value == pytest.approx(-2000)


def test_intervals_cover():
    def step(state, action, rng):
        return 0, rng.normal(1, 1) if action else float(rng.random() < 0.02), True

    world = tabrl.Simulator(step, lambda rng: 0, states=1, actions=2)
    for action, truth in enumerate([0.02, 1]):
        estimates = [tabrl.evaluate(world, [action], episodes=300, seed=seed) for seed in range(300)]
        assert 0.91 < np.mean([estimate.low <= truth <= estimate.high for estimate in estimates]) < 0.99
