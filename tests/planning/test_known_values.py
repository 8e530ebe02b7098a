"""Published and independently computed values of Gymnasium's problems and the built-in ones."""

import gymnasium
import numpy as np
import pytest

from tabrl import MDP, Policy, make, solve
from tabrl.errors import TabrlError
from tabrl.planning.policy_evaluation import exact_value, optimal_value, policy_values
from tabrl.problems.gym.spaces import labels_of
from tabrl.problems.resolution import model_of
from tabrl.results.coercion import as_policy


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def uniform(mdp):
    return as_policy("uniform", mdp.states, mdp.actions, allowed=mdp.allowed)


@pytest.mark.parametrize(
    ("problem", "gamma", "horizon", "value"),
    [
        ("FrozenLake-v1", 0.99, None, 0.54202593),
        ("FrozenLake-v1", 1, None, 14 / 17),
        ("FrozenLake-v1", 1, 100, 0.74419029),
        ("FrozenLake8x8-v1", 0.99, None, 0.41464036),
        ("FrozenLake8x8-v1", 1, None, 1),
        ("FrozenLake8x8-v1", 1, 200, 0.91322015),
        ("Taxi-v4", 1, None, 7.93),
        ("Taxi-v4", 0.99, None, 6.327464),
        ("CliffWalking-v1", 1, None, -13),
        ("CliffWalkingSlippery-v1", 1, None, -64.70917591),
        ("blackjack", None, None, -0.04311311),
        ("ludo", None, None, 0.34616885),
        ("airline", None, None, 1645.348306),
        ("windy-grid", None, None, -15),
        ("dyna-maze", None, None, 0.95**13),
        ("maximization-bias", None, None, 0),
    ],
)
def test_optimal_values(problem, gamma, horizon, value):
    mdp, result = model_of(problem), solve(problem, gamma=gamma, horizon=horizon)
    assert result.estimate.value == close(value)
    assert exact_value(mdp, result.policy, result.gamma, horizon) == close(value)
    assert optimal_value(mdp, result.gamma, horizon) == close(value)


@pytest.mark.parametrize(
    ("problem", "values"),
    [
        ("car-rental", {(0, 0): 421.414063, (20, 20): 636.989607}),
        ("gambler", {25: 0.16, 50: 0.4, 75: 0.64}),
        ("random-walk", {place: place / 6 for place in range(1, 6)}),
        ("forest", {0: 26.244, 1: 29.484, 2: 33.484}),
        ("maximization-bias", {"B": -0.1}),
    ],
)
def test_values_of_states(problem, values):
    result = solve(problem, tol=1e-7)
    assert {state: result.value(state) for state in values} == close(values)


def test_the_discounted_lake_policy_within_the_time_limit():
    lake = model_of("FrozenLake-v1")
    assert exact_value(lake, solve(lake, gamma=0.99).policy, 1, 100) == close(0.74016490)


def test_exploring_beside_the_cliff():
    cliff = model_of("CliffWalking-v1")
    q = solve(cliff, gamma=1).q
    greedy = q >= q.max(axis=1, keepdims=True) - 1e-9
    weights = 0.1 / 4 + 0.9 * greedy / greedy.sum(axis=1, keepdims=True)
    value = exact_value(cliff, Policy(cliff.states, cliff.actions, weights=weights), 1)
    assert value == pytest.approx(-50.80, abs=0.005)

    table = gymnasium.make("CliffWalking-v1").unwrapped.P

    def events(state, intended):
        for action in range(4):
            ((_, target, reward, ends),) = table[state][action]
            yield 0.1 / 4 + 0.9 * (action == intended), target, reward, ends

    assert solve(MDP.from_events(36, table.get, events), gamma=1).value(36) == pytest.approx(
        -20.71, abs=0.005
    )


def test_the_grid_with_two_jumps():
    def events(cell, move):
        if cell in ((0, 1), (0, 3)):
            return [(1, (4, 1), 10, False)] if cell == (0, 1) else [(1, (2, 3), 5, False)]
        target = (cell[0] + move[0], cell[1] + move[1])
        return [(1, target, 0, False)] if min(target) >= 0 and max(target) < 5 else [(1, cell, -1, False)]

    grid = MDP.from_events((0, 0), lambda _: [(0, 1), (1, 0), (0, -1), (-1, 0)], events)
    assert policy_values(grid, uniform(grid), 0.9)[grid.states.index((0, 1))] == close(8.789292)
    assert solve(grid, gamma=0.9).value((0, 1)) == close(24.419428)


def test_wandering_on_the_default_grid():
    grid = make("gridworld")
    assert policy_values(grid, uniform(grid), 1)[:8] == close([0, -14, -20, -22, -14, -18, -20, -20])


def test_a_slippery_map_is_the_frozen_lake():
    lake = make("gridworld", map="S... .H.H ...H H..G", slip=2 / 3, step_reward=0, goal_reward=1)
    assert solve(lake).value((0, 0)) == close(14 / 17)


def test_the_length_of_ludo():
    # At a discount of 1 − h the value is E (1 − h)^(throws − 1), whose slope gives the mean.
    slope = (1 - solve("ludo", gamma=1 - 1e-7, tol=1e-12).value(0)) / 1e-7
    assert slope + 1 == pytest.approx(23.047617, abs=1e-4)


def test_opening_moves():
    assert solve("airline").policy((10, 0)) == 150
    assert solve(make("windy-grid", king_moves=True)).estimate.value == close(-7)
    assert [solve("river-swim").policy(place) for place in range(6)] == ["right"] * 6


def test_a_fixed_order_cost_gives_an_order_up_to_policy():
    policy = solve("inventory").policy
    ordering = [stock for stock in range(21) if policy(stock)]
    assert ordering == list(range(len(ordering)))
    assert len({stock + policy(stock) for stock in ordering}) == 1


def test_blackjack_takes_and_gives_the_environments_policies():
    game = model_of("blackjack")
    labels = labels_of(gymnasium.make("Blackjack-v1"))
    cautious = as_policy(lambda hand: int(hand[0] < 20), *labels)
    assert exact_value(game, as_policy(cautious, game.states, game.actions), 1) == close(-0.35011115)
    there_and_back = as_policy(as_policy(solve(game), *labels), game.states, game.actions)
    assert exact_value(game, there_and_back, 1) == close(-0.04311311)


def test_the_reward_per_step_of_a_long_river():
    # Swimming right is a birth-death chain, whose shares of time follow from detailed balance.
    shares = np.cumprod([1, 0.6 / 0.05, *[0.35 / 0.05] * 97, 0.35 / 0.4])
    result = solve(make("river-swim", size=100), method="relative-value-iteration")
    assert result.details["reward_per_step"] == close(0.6 * shares[-1] / shares.sum())


@pytest.mark.parametrize(
    ("problem", "arguments"),
    [
        ("gridworld", {"map": "S./..G"}),
        ("gridworld", {"map": "S?G"}),
        ("gridworld", {"map": 5}),
        ("gambler", {"p": 2}),
        ("airline", {"prices": []}),
        ("car-rental", {"requests": 3}),
        ("forest", {"size": 1}),
        ("forest", {"cut_reward": "much"}),
    ],
)
def test_bad_parameters(problem, arguments):
    with pytest.raises(TabrlError):
        make(problem, **arguments)
