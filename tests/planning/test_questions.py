"""What people ask after a solve: its history, terminal values, the reward per step and occupancy."""

import numpy as np
import pytest
from planning.references import table

from tabrl import MDP, evaluate, load, make, occupancy, plot, solve
from tabrl.errors import LabelError, PolicyError, SettingError

P = np.array([[[0.5, 0.5], [0.0, 1.0]], [[0.0, 1.0], [1.0, 0.0]]])
R = np.array([[5.0, 10.0], [-1.0, -3.0]])


def test_the_history_of_value_iteration():
    curve = solve(MDP.from_arrays(P, R), gamma=0.9, method="value-iteration", track=True).curve
    assert curve.columns == ["iteration", "delta", "policy_changes", "seconds"]
    v, policy, deltas, changes = np.zeros(2), np.full(2, -1), [], []
    for _ in range(len(curve)):
        q = R + 0.9 * P @ v
        deltas.append(abs(q.max(axis=1) - v).max())
        changes.append((q.argmax(axis=1) != policy).sum())
        v, policy = q.max(axis=1), q.argmax(axis=1)
    np.testing.assert_allclose(curve["delta"], deltas)
    assert curve["policy_changes"].to_list() == changes
    assert curve["seconds"].is_sorted()


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"gamma": g, "method": m}
            for g in (0.99, 1)
            for m in (None, "policy-iteration", "value-iteration")
        ),
        {"gamma": 0.99, "method": "modified-policy-iteration"},
        {"method": "relative-value-iteration"},
        {"gamma": 1, "horizon": 20},
        {"gamma": 0.9, "method": "approximate-dp", "steps": 1050, "seed": 0},
    ],
)
def test_every_method_has_a_history(settings, tmp_path):
    result = solve("FrozenLake-v1", track=True, **settings)
    plain = solve("FrozenLake-v1", **settings)
    assert np.array_equal(result.v, plain.v) and plain.curve.is_empty()
    rows = result.details.get("iterations") or settings.get("horizon") or 96
    assert result.curve["iteration"].to_list() == list(range(1, rows + 1))
    result.save(tmp_path / "result.npz")
    assert load(tmp_path / "result.npz").curve.equals(result.curve)


def test_a_history_is_drawn_first():
    result = solve("Taxi-v4", gamma=0.9, method="policy-iteration", track=True)
    values, policy = plot(result).axes
    assert np.array_equal(values.lines[0].get_ydata(), result.curve["delta"])
    assert policy.lines[0].get_ydata()[-1] == 0
    assert len(plot(result, metric="seconds").axes) == 1


@pytest.mark.parametrize("given", [[0, 20], {1: 20}, lambda state: 20 * state, np.array([0.0, 20.0])])
def test_terminal_values(given):
    result = solve(MDP.from_arrays(P, R), gamma=0.5, horizon=1, terminal_values=given)
    assert result.v_by_time.tolist() == [[20, 9], [0, 20]]


def test_the_endless_values_as_terminal_ones_change_nothing():
    endless = solve("inventory")
    np.testing.assert_allclose(solve("inventory", horizon=7, terminal_values=endless).v, endless.v, atol=2e-6)


def test_an_episode_that_has_ended_gets_no_terminal_value():
    mdp = table("s", s={"stay": ("s", 0), "exit": (None, 1)})
    assert [solve(mdp, gamma=1, horizon=3, terminal_values=last).value("s") for last in (-5, 5)] == [1, 5]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"terminal_values": 1}, "need a horizon"),
        ({"horizon": 2, "terminal_values": [1, 2]}, r"shape \(16,\)"),
        ({"horizon": 2, "terminal_values": {3: np.nan}}, "state 3 has nan"),
        ({"horizon": 2, "terminal_values": "stock"}, "must be numbers"),
        ({"horizon": 2, "terminal_values": {15: 1}}, "only to terminal states"),
        ({"horizon": 2, "terminal_values": {16: 1}}, "16"),
        ({"track": "greedy"}, "True or False"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises((SettingError, LabelError), match=message):
        solve("FrozenLake-v1", gamma=1, **settings)


def test_taxi_earns_one_fare_for_each_trip():
    """A trip of n steps pays 21 - n, so the best rate is that of the shortest trips."""
    total = solve("Taxi-v4", gamma=1).estimate.value
    best = solve("Taxi-v4", method="relative-value-iteration")
    for found in (best.details["reward_per_step"], evaluate("Taxi-v4", best, per_step=True).value):
        assert found == pytest.approx(total / (21 - total), abs=1e-6)
    assert occupancy("Taxi-v4", best).sum() == pytest.approx(21 - total)


def test_a_better_class_that_is_never_reached_does_not_count():
    mdp = MDP.from_arrays(np.eye(2)[:, None], [[1.0], [9.0]], start=[1, 0])
    assert solve(mdp, method="relative-value-iteration").details["reward_per_step"] == pytest.approx(1)
    assert evaluate(mdp, {0: 0}, per_step=True).value == 1
    assert occupancy(mdp, {0: 0}).tolist() == [1, 0]


def test_a_time_limit_counts_only_when_it_is_given():
    mdp = MDP.from_arrays([[[0, 1]], [[0, 1]]], [[0.0], [1.0]], start=[1, 0], time_limit=4)
    assert evaluate(mdp, "uniform", per_step=True).value == 1
    assert evaluate(mdp, "uniform", per_step=True, time_limit=4).value == 0.75
    with pytest.raises(SettingError, match="gamma does not apply"):
        evaluate(mdp, "uniform", per_step=True, gamma=0.9)
    with pytest.raises(PolicyError, match="depends on time"):
        occupancy(mdp, solve(mdp, gamma=1, horizon=2))


@pytest.mark.parametrize("size", [6, 2000])
def test_the_shares_of_a_river_follow_from_detailed_balance(size):
    """Swimming right, each state is seven times as likely as the one before, but for the two at the banks."""
    ratios = np.array([0.6 / 0.05, *[7.0] * (size - 3), 0.35 / 0.4])
    shares = np.append(np.cumprod(1 / ratios[::-1])[::-1], 1)
    shares /= shares.sum()
    river = make("river-swim", size=size)
    np.testing.assert_allclose(occupancy(river, lambda _: "right"), shares, atol=1e-12)
    assert evaluate(river, lambda _: "right", per_step=True).value == pytest.approx(0.6 * shares[-1])


@pytest.mark.parametrize("leak", [1e-3, 1e-13, 1e-30])
def test_visits_before_a_slow_leak(leak):
    mdp = MDP.from_events(
        0, lambda _: [0], lambda s, _: [(1 - leak, (s + 1) % 3, 0, False), (leak, 3, 1, True)]
    )
    assert occupancy(mdp).sum() == pytest.approx(1 / leak, rel=1e-9)
    assert evaluate(mdp, "uniform", per_step=True).value == pytest.approx(leak, rel=1e-9, abs=0)
