"""`MDP.from_events`: repeated outcomes, and the same model with and without the compiler."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import tabrl
from tabrl.problems.mdp import compiled_search

pytestmark = pytest.mark.bounds


class Shop(NamedTuple):
    stock: int
    is_open: bool


def moves(shop):
    for order in range(3, -1, -1):
        if shop.stock + order <= 6:
            yield order, int(shop.is_open)


def sales(shop, move):
    order, was_open = move
    for wanted in range(9):
        sold = min(wanted, shop.stock) * was_open
        chance = math.comb(8, wanted) * 2**-8
        yield chance, Shop(shop.stock - sold + order, sold < 4), 3 * sold - order, sold == 6
    yield 1 - 0.9 - 0.1, Shop(-1, False), 0.5, False


def stakes(capital):
    if capital < 5:
        return range(1, capital + 1)
    return [] if capital > 20 else (1,) if capital > 15 else [stake for stake in (1, 2, 5)]  # noqa: C416


def bets(capital, stake):
    won = capital + stake == 20
    if capital == 7:
        return [(1, 8, 0, False)]
    return [(0.4, capital + stake, won * 1.0, won), (0.6, capital - stake, 0, capital == stake)]


def assert_same(*arguments, **settings):
    plain, compiled = (tabrl.MDP.from_events(*arguments, compile=flag, **settings) for flag in (False, True))
    for labels in ("states", "actions"):
        assert repr(list(getattr(plain, labels))) == repr(list(getattr(compiled, labels)))
    for name, array in vars(plain).items():
        assert not isinstance(array, np.ndarray) or np.array_equal(array, getattr(compiled, name)), name
    return compiled


def test_generators_and_named_tuples(monkeypatch):
    monkeypatch.setattr(compiled_search, "_BATCH", 1)
    monkeypatch.setattr(compiled_search, "_WORK", 500)
    model = assert_same({Shop(0, True): 0.5, Shop(2, False): 0.5}, moves, sales)
    assert model.states[0] == Shop(0, False) and not model.terminal.any()


def test_lists_and_listed_states():
    assert assert_same(10, stakes, bets).terminal.tolist() == [True] + [False] * 19 + [True]
    assert list(assert_same(10, stakes, bets, states=[30, 20, 3]).states)[:4] == [30, 20, 3, 10]
    with pytest.raises(tabrl.TabrlError, match="max_states=5 at state"):
        tabrl.MDP.from_events(10, stakes, bets, max_states=5, compile=True)


def repeating(state, action):
    return (0.25, 0, 1, False), (0.25, 0, 3.0, False), (0.25, 0, 1.0, False), (0.25 - state, 0, 1, True)


def only_one(state):
    return [0]


def test_only_outcomes_that_are_alike_in_all_are_merged():
    model = assert_same(0, only_one, repeating)
    assert model.probability.tolist() == [0.5, 0.25, 0.25] and model.outcome_reward.tolist() == [1, 3, 1]


@pytest.mark.parametrize("compile", [False, True])
def test_merging_hides_no_negative_probability(compile):
    with pytest.raises(tabrl.TabrlError, match=r"probability -0\.5"):
        tabrl.MDP.from_events(0, only_one, lambda s, a: [(1.5, 0, 0, 0), (-0.5, 0, 0, 0)], compile=compile)


def endless(state, action):
    while True:
        yield 0.0, state, 0.0, False


@pytest.mark.parametrize(
    ("start", "events", "error", "message"),
    [
        ("full", bets, tabrl.TabrlError, "must be integers"),
        (0, lambda s, a: [(1.0, (s, 1), 0.0, False)], tabrl.TabrlError, "like the first"),
        (0, lambda s, a: [(1.0, s, 0.0)], tabrl.TabrlError, "an event is"),
        (0, lambda s, a: [(1.0, s + 0.5, 0.0, False)], tabrl.TabrlError, "not whole"),
        (0, lambda s, a: [(1.0, s + 1, 1 / (s - 900), False)], ZeroDivisionError, "state 900"),
        (0, endless, tabrl.TabrlError, "more than 10,000,000 events"),
    ],
)
def test_faults(start, events, error, message):
    with pytest.raises(error, match=message):
        tabrl.MDP.from_events(start, only_one, events, compile=True)
