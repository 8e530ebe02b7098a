"""Ordinary models without a discount: loops that cancel, very long episodes, and published benchmarks."""

import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from planning.references import sparse_model, table

from tabrl import MDP, evaluate, solve
from tabrl.errors import SolveError
from tabrl.planning.policy_evaluation import policy_values

METHODS = [None, "value-iteration", "policy-iteration", "modified-policy-iteration"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("price", [1, 0.1, 1e6 / 3])
def test_buying_and_selling_at_one_price(method, price):
    mdp = table("out", out={"buy": ("held", -price), "stop": (None, 5)}, held={"sell": ("out", price)})
    result = solve(mdp, gamma=1, method=method)
    assert (result.policy("out"), result.error_bound <= 1e-6) == ("stop", True)
    assert [result.value("out"), result.value("held")] == pytest.approx([5, 5 + price], abs=1e-6)


def test_a_loop_that_cancels_is_judged_by_its_average():
    """Selling first holds 1 half of the time."""

    def market(prize):
        return table("held", held={"sell": ("out", 1), "stop": (None, prize)}, out={"buy": ("held", -1)})

    assert solve(market(0.5), gamma=1).policy("held") == "stop"
    with pytest.raises(SolveError, match=r"undefined.*better than finishing"):
        solve(market(0.49), gamma=1)


@pytest.mark.parametrize(("prize", "value", "action"), [(0.5, 1, "wait"), (1, 1, "buy"), (2, 2, "buy")])
def test_a_free_loop_beside_one_that_cancels(prize, value, action):
    moves = {"out": {"buy": ("held", -1), "wait": ("out", 0)}}
    result = solve(table("held", held={"sell": ("out", 1), "stop": (None, prize)}, **moves), gamma=1)
    assert (result.value("held"), result.policy("out")) == (pytest.approx(value), action)


@pytest.mark.parametrize(("name", "chance"), [("FrozenLake-v1", 14 / 17), ("FrozenLake8x8-v1", 1)])
@pytest.mark.parametrize("height", [0.5, -30, 30])
def test_a_shaped_lake(name, chance, height):
    lake = gymnasium.make(name).unwrapped
    potential = height * np.random.default_rng(0).uniform(0.5, 1, len(lake.P))

    def events(state, action):
        for p, after, reward, ends in lake.P[state][action]:
            yield p, after, reward + (not ends) * potential[after] - potential[state], ends

    mdp = MDP.from_events(0, lambda _: range(4), events)
    if height > 1:  # finishing gives up the potential, and pacing along the top row does not
        with pytest.raises(SolveError, match="undefined"):
            solve(mdp, gamma=1)
        return
    result = solve(mdp, gamma=1)
    assert result.error_bound <= 1e-6
    for found in (result.value(0), evaluate(mdp, result).value):
        assert found == pytest.approx(chance - potential[0], abs=result.error_bound + 1e-11)


def test_a_lake_whose_proof_needs_more_digits():
    env = gymnasium.make("FrozenLake-v1", desc=generate_random_map(24, 0.9, seed=9))
    result = solve(env, gamma=1)
    assert result.error_bound <= 1e-6
    assert evaluate(env, result, time_limit=None).value == pytest.approx(result.value(0), abs=1e-6)
    assert result.value(0) > 1 - 1e-6  # and no probability is above 1


def test_the_rounding_of_rewards_is_not_piled_up_into_a_value():
    """The rewards are differences of a potential, but for their last bit, and a walk takes 2⁸⁰ steps."""

    def events(place, _):
        return [(0.5, to, (to % 80) ** 0.5 - place**0.5, to == 80) for to in (place + 1, 0)]

    with pytest.raises(SolveError, match="too long"):
        solve(MDP.from_events(0, lambda _: [0], events), gamma=1)


@pytest.mark.parametrize("middle", [50, 400])
@pytest.mark.parametrize("odds", [[0.7], [0.7, 0.71, 0.2]])
def test_a_walk_that_keeps_falling_back(middle, odds):
    """Both ends are equally hard to reach, so the first step's odds decide."""

    def events(place, down):
        if place == middle:
            return [(down, place - 1, 0, False), (1 - down, place + 1, 0, False)]
        out = place + (1 if place > middle else -1)
        return [(0.5, out, float(out == 0), out in (0, 2 * middle)), (0.5, middle, 0, False)]

    result = solve(
        MDP.from_events(middle, lambda place: odds if place == middle else odds[:1], events), gamma=1
    )
    assert abs(result.value(middle) - max(odds)) <= result.error_bound + 1e-15 <= 1e-6
    assert result.policy(middle) == max(odds)


def test_a_named_method_starts_from_the_rewards_alone():
    """News of the destination travels one step with each improvement, with or without a discount."""
    counts = [solve("Taxi-v4", gamma=g, method="policy-iteration").details["iterations"] for g in (0.99, 1)]
    assert min(counts) >= 14 and abs(counts[0] - counts[1]) <= 3


def test_where_nothing_is_at_stake_the_policy_still_finishes():
    result = solve(
        table("a", a={"stay": ("a", 0), "go": ("b", 0)}, b={"back": ("a", 0), "out": (None, 0)}), gamma=1
    )
    assert (result.policy("a"), result.policy("b"), result.v.any()) == ("go", "out", False)


def protocol(rng, kind, size=900):
    """Mostly forward moves, with retries, idle loops, traps and two endings. The indices are shuffled."""
    back = rng.random((size, 2, 2)) < rng.choice([0.02, 0.2, 0.4])
    moves = np.where(back, -rng.integers(0, rng.choice([3, 40]), back.shape), rng.integers(1, 12, back.shape))
    after = (np.arange(size)[:, None, None] + moves).clip(0, size - 1)
    certain = rng.random((size, 2)) < 0.6
    after[certain] = after[certain][:, :1]
    after[rng.random(back.shape) < 0.01] = size - 2
    after[-2:], order = np.array([size - 2, size - 1])[:, None, None], rng.permutation(size)
    P = sparse_model(after, (0.3, 0.7))
    R = (P[:, [size - 1]].toarray() if kind == "chance" else -rng.integers(3, size=(2 * size, 1))).reshape(
        -1, 2
    )
    R[-2:] = 0
    return P[(2 * order[:, None] + (0, 1)).ravel()][:, order], R[order], order.argsort()[-1]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["chance", "cost"])
@pytest.mark.bounds
def test_models_of_many_components(kind, seed):
    """With rewards of one sign, plain value iteration from 0 tends to the optimum."""
    P, R, goal = protocol(np.random.default_rng(seed), kind)
    mdp = MDP.from_arrays(P, R, start=np.arange(len(R)) == goal)
    result, v = solve(mdp, gamma=1), np.zeros(len(R))
    for _ in range(3000):
        v, earlier = (R + (P @ v).reshape(R.shape)).max(axis=1), v
    v[(v - earlier < -1e-6) | (v < -1000)] = -np.inf
    for found in (result.v, policy_values(mdp, result.policy, 1)):
        np.testing.assert_allclose(found, v, rtol=0, atol=result.error_bound + 1e-9)


@pytest.mark.parametrize(
    "name",
    [
        "consensus4-4.disagree",
        "consensus4-4.steps_max",
        "csma3-2.time_max",
        "echoring2.MaxOffline1",
        "firewire36.time_max",
        "wlan2.cost_max",
        "zeroconf2.correct_max",
    ],
)
def test_published_values(name, monkeypatch):
    path = Path(os.environ.get("TABRL_TEST_DATA", "."), "qvbs", f"{name}.npz")
    if not path.exists():
        pytest.skip("TABRL_TEST_DATA does not hold the benchmark models")
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.protocols import published

    model = published(path)
    result = solve(mdp := model.mdp())
    assert result.error_bound <= 1e-6
    for found in (result.estimate.value, evaluate(mdp, result).value):
        assert found == pytest.approx(model.reference, abs=result.error_bound + 1e-13 * model.reference)
        assert found == pytest.approx(model.reference, rel=1e-6)
