"""Exact answers, against mathematics."""

from functools import reduce
from itertools import product
from operator import xor

import numpy as np
import pytest

import tabrl
from tabrl import Game

C, D = "cooperate", "defect"


def test_tic_tac_toe():
    game = tabrl.make("tic-tac-toe")
    assert game.states.size == 5478 and sum(seat.allowed.sum() for seat in game.seats) == 16_167
    assert sum(seat.allowed.any(axis=1).sum() for seat in game.seats) == 5478 - 958
    solution = tabrl.solve(game)
    assert solution.value("." * 9) == solution.estimate.value == 0 and solution.error_bound < 1e-9
    assert solution.best_actions("X........") == [4]
    for player, best in enumerate([191 / 192, 874 / 945]):
        assert tabrl.solve(game.against("uniform", player)).estimate.value == pytest.approx(best)
    # X wins 737 and O 363 of 1,260 random games.
    assert [score.value for score in tabrl.evaluate(game, "uniform")] == pytest.approx(
        [374 / 1260, -374 / 1260]
    )
    assert tabrl.solve(game.against([None, solution], 0)).estimate.value == 0


def test_nim_is_lost_where_the_heaps_cancel():
    solution = tabrl.solve("nim")
    moving = [state for state in solution.states if any(state[:4])]
    assert len({state[:4] for state in solution.states}) == 384 and solution.estimate.value == -1
    assert [solution.value(state) for state in moving] == [1 if reduce(xor, s[:4]) else -1 for s in moving]


@pytest.mark.parametrize(("rival", "threshold"), [("grim", 1 / 2), ("tit-for-tat", 2 / 3)])
@pytest.mark.parametrize("player", [0, 1])
def test_cooperating_pays_past_a_threshold(rival, threshold, player):
    faced = tabrl.make("prisoners-dilemma").against(rival, player)
    assert [tabrl.solve(faced, gamma=threshold + off).policy((C, C)) for off in (-0.01, 0.01)] == [D, C]


def test_cycles_deviations_and_gains():
    game = tabrl.make("prisoners-dilemma")
    result = tabrl.learn(game, [None, "tit-for-tat"], gamma=0.5, steps=10, seed=0)
    result.players[0].policy = game.policy("tit-for-tat", 0)
    result.last_state = game.states.index((C, C))
    assert result.cycle() == [(C, C)] and result.profit_gain() == 1
    assert result.deviate(0, periods=4) == [(D, C), (C, D), (D, C), (C, D)]
    assert result.deviate(1, C, periods=2) == [(C, C), (C, C)]
    assert result.impulse_response(0, periods=2)["reward"].to_list() == [3, 3, 5, 0, 0, 5]
    assert result.values() == pytest.approx([6, 6])
    assert result.one_period_gains() == pytest.approx([5 / 0.75 - 6] * 2)  # they then take turns
    # At 0.2, defecting for ever beats taking turns, and needs more than one change.
    assert result.one_period_gains(gamma=0.2) == pytest.approx([5 / 0.96 - 3.75] * 2)
    assert result.gaps(gamma=0.2) == pytest.approx([5 + 0.2 / 0.8 - 3.75] * 2)
    assert result.gaps(gamma=0.9).tolist() == [0, 0]
    result.last_state = game.states.index((C, D))
    assert result.cycle() == [(D, C), (C, D)] and result.cycle_rewards().tolist() == [2.5, 2.5]


@pytest.mark.parametrize("memory", [0, 2])
def test_random_policies_against_linear_algebra(memory):
    rng, counts = np.random.default_rng(memory), (2, 3, 2)
    payoffs, size = rng.normal(size=(*counts, 3)), 12**memory
    policies = [rng.dirichlet(np.ones(count), size) for count in counts]
    chain, rewards = np.zeros((size, size)), np.zeros((size, 3))
    for state, (joint, actions) in product(range(size), enumerate(np.ndindex(counts))):
        chance = np.prod([policy[state, action] for policy, action in zip(policies, actions, strict=True)])
        chain[state, (state * 12 + joint) % size] += chance
        rewards[state] += chance * payoffs[actions]
    game, expected = (
        Game.repeated(payoffs, memory),
        np.linalg.solve(np.eye(size) - 0.8 * chain, rewards).mean(axis=0),
    )
    assert [score.value for score in tabrl.evaluate(game, policies, gamma=0.8)] == pytest.approx(expected)
    assert tabrl.evaluate(game.against(policies, 1), policies[1], gamma=0.8).value == pytest.approx(
        expected[1]
    )
    average = (np.linalg.matrix_power(chain, 1000) @ rewards)[0]
    assert [score.value for score in tabrl.evaluate(game, policies, per_step=True)] == pytest.approx(average)
    result = tabrl.learn(game, policies, steps=100_000, points=1, seed=0)
    assert result.curve["reward_per_step"].to_list() == pytest.approx(average, abs=0.03)


def duel(hit):
    """Players shoot in turn, until one hits."""

    def events(shooter, _):
        yield hit[shooter], "over", (1 - 2 * shooter, 2 * shooter - 1), True
        yield 1 - hit[shooter], 1 - shooter, (0, 0), False

    return Game.from_events(0, lambda state: ["shoot"], events, players=2, turn=lambda state: state)


def test_a_player_discounts_once_for_each_move_of_its_own():
    game, again = duel([0.3, 0.5]), 0.7 * 0.5
    assert tabrl.solve(game).estimate.value == pytest.approx((0.3 - 0.35) / (1 - again), abs=1e-6)
    first, second = tabrl.evaluate(game, "uniform", gamma=0.9)
    assert first.value == pytest.approx((0.3 - 0.35) / (1 - 0.9 * again))
    assert second.value == pytest.approx(-0.3 + 0.7 * (0.5 - 0.5 * 0.3) / (1 - 0.9 * again))
    assert tabrl.evaluate(game, "uniform", time_limit=2)[0].value == pytest.approx(0.3 - 0.35)
    assert game.against("uniform", 1).start.tolist() == pytest.approx([0.7, 0.3])


def test_minimax_wins_rather_than_wait_for_ever():
    def events(state, action):
        yield (1.0, "won", (1, -1), True) if action == "win" else (1.0, 1 - state, (0, 0), False)

    actions = [["wait", "win"], ["wait"]].__getitem__
    solution = tabrl.solve(Game.from_events(0, actions, events, players=2, turn=lambda state: state))
    assert (solution.policy(0), solution.value(0), solution.value(1)) == ("win", 1, -1)


def test_the_markets_benchmarks():
    market = tabrl.PricingMarket()
    found = market.nash_price, market.monopoly_price, *market.benchmarks, *market.prices[[0, -1]]
    assert found == pytest.approx((1.47293, 1.92498, 0.22293, 0.33749, 1.42773, 1.97018), abs=1e-5)


def test_auctions():
    first, second = (tabrl.make("auction", bids=3, price=price) for price in ("first", "second"))
    for game, bids, paid in [
        (first, (2, 0), [0.25, 0]),
        (second, (2, 0), [0.75, 0]),
        (second, (1, 1), [0.25] * 2),
    ]:
        assert [score.value for score in tabrl.evaluate(game, [[bid] for bid in bids], gamma=0)] == paid
