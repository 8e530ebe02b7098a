"""Logs that break what an estimate assumes. True values come from the worlds that made them."""

import math
import os
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/logs_assumptions.py"))
read, trials = STUDY["read"], STUDY["trials"]


def found(result):
    return result.checks.filter("matters")["check"].to_list()


@pytest.mark.bounds
def test_ageing_inside_a_bin_is_no_standing_still():
    log, gamma, true_gain = STUDY["machine"]().trial(np.random.default_rng(0), 100, bins=4)
    result = tabrl.fit(log, gamma=gamma, seed=0)
    assert result.gain.low <= true_gain(result) <= result.gain.high and true_gain(result) > -1
    assert "bins of state" in found(result) and "Use more bins for state" in " ".join(repr(result).split())
    never = tabrl.evaluate(log, lambda _: 0, gamma=gamma, seed=0)  # worth -γ / (1 - γ)² = -380
    assert not never.low > -380


def test_a_policy_is_chosen_again_on_finer_bins():
    log, gamma, true_gain = STUDY["wear"]().trial(np.random.default_rng(0), 300, bins=3)
    result = tabrl.fit(log, gamma=gamma, seed=0)
    assert 0 < result.gain.low < true_gain(result) < result.gain.high


@pytest.mark.skipif("TABRL_TEST_DATA" not in os.environ, reason="TABRL_TEST_DATA is not set")
def test_bus_engines_in_bins():
    """John Rust's 1987 records, group 4, from OpenSourceEconomics/zurcher-data (MIT)."""
    cost = pl.when(pl.col("decision") == 1).then(-10.075).otherwise(-0.002293 * pl.col("state"))
    frame = pl.read_csv(Path(os.environ["TABRL_TEST_DATA"], "buses/group4.csv")).with_columns(reward=cost)
    columns = {"state": "mileage", "episode": "Bus_ID", "time": "period", "bins": {"mileage": 10}}
    log = read(frame.rename({"decision": "action"}), "cutoff", **columns)
    for seed in range(3):
        result = tabrl.fit(log, gamma=0.9999, seed=seed)
        assert not result.gain.low > 0 and not result.estimate.low > -1675
        assert "bins of mileage" in found(result)


@pytest.mark.parametrize("method", ["safe", "model", "q-learning"])
@pytest.mark.bounds
def test_propensities_reveal_a_hidden_segment(method):
    rows = [("A", 10, 0.9)] * 900 + [("B", 12, 0.1)] * 100 + [("A", 0, 0.1)] * 100 + [("B", 2, 0.9)] * 900
    log = read(pl.DataFrame(rows, ["action", "reward", "p"], orient="row"), propensity="p")
    result = tabrl.fit(log, gamma=1, method=method, seed=0)
    assert result.policy(0) == "B" and result.logged.value == pytest.approx(6) and result.gain.low > 0
    assert result.estimate.value == pytest.approx(7, abs=0.1) and found(result) == ["propensities"]
    table = tabrl.compare(log, {"A": lambda _: "A", "as it was": lambda _: None}, seed=0)
    assert table["value"].to_list() == pytest.approx([5, 6], abs=0.1) and table["gain_high"][1] == 0


def test_an_action_that_never_had_a_chance_in_a_segment_gets_no_number():
    log = read({"action": ["A", "B"] * 500, "reward": [10, 2] * 500, "p": [1.0] * 1000}, propensity="p")
    assert math.isnan(tabrl.fit(log, gamma=1).gain.value)
    assert tabrl.evaluate(log, lambda _: "A").details["outside"] == pytest.approx(0.5)


@pytest.mark.parametrize(("name", "size"), [("episodes", 12), ("clusters", 30)])
def test_rows_of_one_store_are_not_independent(name, size):
    family, _ = STUDY["HARMFUL"][f"dependent rows: stores as {name}"]
    assert trials(family, size, 100)["claims"] <= 0.05


def test_a_trial_by_customers_keeps_its_gain():
    rng, who = np.random.default_rng(0), np.arange(2000).repeat(10)
    action = rng.integers(2, size=2000)[who]
    reward = rng.normal(size=2000)[who] + 0.4 * action + rng.normal(size=len(who))
    gain = tabrl.fit(
        read({"who": who, "action": action, "reward": reward}, "cutoff", episode="who"), gamma=0.5
    ).gain
    assert gain.low > 0 and gain.value == pytest.approx(0.4, abs=0.15)


def test_as_logged_is_what_the_episodes_earned():
    log = tabrl.read_log(
        {"e": np.arange(5000) // 10, "r": np.arange(5000) % 10 == 9}, episode="e", reward="r", ends="terminal"
    )
    result = tabrl.fit(log, gamma=0.9, seed=0)
    assert result.logged.value == result.estimate.value == pytest.approx(0.9**9)
    assert tabrl.evaluate(log, None, gamma=0.9).value == pytest.approx(0.9**9)
    assert "step number" in result.checks.filter(check="returns")["advice"].item()


@pytest.mark.parametrize(
    ("name", "size", "check"),
    [
        ("memory: two-step task", 20, "previous visit"),
        ("memory: discounts", 300, "previous action"),
        ("drift", 5_000, "time"),
        ("hidden segment, without propensities", 600, "habit"),
    ],
)
@pytest.mark.bounds
def test_no_gain_is_claimed_beyond_the_true_one(name, size, check):
    family, _ = STUDY["HARMFUL"][name]
    for seed in range(3):
        log, gamma, true_gain = family(np.random.default_rng(seed), size)
        result = tabrl.fit(log, gamma=gamma, seed=seed)
        assert not result.gain.low > max(true_gain(result), 0) and check in found(result)


def test_a_switch_from_one_action_to_another_cannot_be_told_from_time():
    rng, time = np.random.default_rng(0), np.arange(4000)
    log = read(
        {"t": time, "action": time >= 2000, "reward": (time >= 2000) + rng.normal(size=4000)}, time="t"
    )
    result = tabrl.fit(log, gamma=1, seed=0)
    assert math.isnan(result.gain.value) and "time" in found(result)


def test_drift_can_hide_a_gain():
    log, _, true_gain = STUDY["drift"](np.random.default_rng(0), 20_000, trend=-1.0, effect=0.2)
    result = tabrl.fit(log, gamma=1, seed=0)
    assert result.policy(0) == 1 and 0 < result.gain.low < true_gain(result) < result.gain.high


@pytest.mark.parametrize("name", STUDY["HARMLESS"])
def test_a_harmless_breach_costs_no_claim(name):
    family, sizes = STUDY["HARMLESS"][name]
    assert trials(family, 2 * sizes[-1], 3)["claims"] == 1


@pytest.mark.parametrize("method", ["safe", "model"])
def test_equal_actions_gain_nothing_on_average(method):
    gains = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        frame = {"s": rng.integers(1000, size=20_000), "action": rng.integers(3, size=20_000)}
        log = read(frame | {"reward": rng.random(20_000) < 0.15}, state="s")
        gains.append(tabrl.fit(log, gamma=1, method=method, seed=seed).gain.value)
    assert abs(np.mean(gains)) < 0.003


@pytest.mark.parametrize("seed", range(5))
def test_an_interval_stays_within_what_rewards_and_lengths_explain(seed):
    rng = np.random.default_rng(seed)
    frame = {"e": np.arange(120) // 3, "s": rng.integers(5, size=120), "action": rng.integers(3, size=120)}
    reward = 1000 + 10 * rng.normal(size=120) + 20 * frame["s"]
    result = tabrl.fit(read(frame | {"reward": reward}, state="s", episode="e"), gamma=1, seed=seed)
    assert 3 * reward.min() <= result.estimate.low <= result.estimate.high <= 3 * reward.max()
    assert result.gain.high - result.gain.low <= 6 * np.ptp(reward)


def test_a_policy_may_outlast_every_logged_episode():
    """Going on pays 1 and survives with chance 0.98. At random, hardly an episode lasts 20 steps."""
    world = tabrl.MDP.from_events(
        0,
        lambda _: (0, 1),
        lambda _, go: [(0.98, 0, 1.0, False), (0.02, 0, 1.0, True)] if go else [(1.0, 0, 0.0, True)],
    )
    estimate = tabrl.fit(tabrl.record(world, episodes=50_000, seed=0), gamma=1, seed=0).estimate
    assert 30 < estimate.low < 50 < estimate.high


def test_it_says_how_large_an_unseen_loss_would_undo_the_gain():
    result = tabrl.fit(read({"action": ["insure", "skip"] * 100, "reward": [-1, 0] * 100}), gamma=1, seed=0)
    # Skipping the other half of the time gains 1/2, and 100 tries leave a chance of 3 in 100: 1/2 = 0.015 L.
    assert result.gain.low > 0 and "A loss of 33.33 that rare" in " ".join(repr(result).split())


def test_noise_does_not_flatter_a_saved_or_exported_policy(tmp_path):
    rng = np.random.default_rng(0)
    frame = {
        "s": rng.integers(100, size=3000),
        "action": rng.integers(3, size=3000),
        "reward": rng.normal(size=3000),
    }
    result = tabrl.fit(read(frame, state="s"), gamma=1, method="model", seed=0)
    result.save(tmp_path / "fit.npz")
    log = read(frame, state="s")
    for policy in (tabrl.load(tmp_path / "fit.npz").policy, result.to_frame()):
        estimate = tabrl.evaluate(log, policy, seed=0)
        assert estimate.low < 0 < estimate.high
    assert "also chose" in tabrl.evaluate(log, result.policy, method="weighted").note


def test_large_chains_agree_with_the_planner():
    log = tabrl.record(tabrl.make("airline"), episodes=3000, seed=0)
    result, model = tabrl.fit(log, gamma=0.95, method="model", seed=0), log.to_mdp()
    best = tabrl.solve(model, gamma=0.95)
    assert result.v[~model.terminal] == pytest.approx(best.v[~model.terminal], rel=1e-5)
    assert result.columns["gain"].sum() == pytest.approx(
        model.start @ np.nan_to_num(best.v - result.columns["logged_value"]), rel=0.01
    )


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    st.integers(0, 2**32),
    st.sampled_from([30, 300, 2000]),
    st.sampled_from([1, 3, 40, 2000]),
    st.sets(st.sampled_from(["time", "cluster", "propensity", "bins", "next_state", "cutoff", "sticky"])),
    st.sampled_from([0, 0.9, 1]),
)
@pytest.mark.bounds
@pytest.mark.filterwarnings("error")
def test_any_mixture_of_columns_gives_ordered_intervals(tmp_path_factory, seed, rows, length, given, gamma):
    rng, row = np.random.default_rng(seed), np.arange(rows)
    x = np.round(rng.normal(size=rows + 1).cumsum() % 9, int("bins" in given))
    y = rng.integers(rng.integers(1, 4), size=rows + 1)
    action = (rng.random(rows) < 0.1).cumsum() % 3 if "sticky" in given else rng.integers(3, size=rows)
    reward = (x[1:] * action + row / rows * rng.integers(20) + np.roll(action, 1)) * (
        rng.random(rows) < rng.random()
    )
    frame = {"x": x[:-1], "y": y[:-1], "x2": x[1:], "y2": y[1:], "e": row // length, "t": row}
    frame |= {"action": action, "reward": reward, "c": row // length % 7, "p": rng.uniform(0.1, 0.6, rows)}
    named = {"time": "t", "cluster": "c", "propensity": "p", "bins": {"x": 3}, "next_state": ["x2", "y2"]}
    cutoff = "cutoff" in given and gamma < 1 and (length > 1 or "next_state" in given)
    options = {name: value for name, value in named.items() if name in given}
    log = read(frame, "cutoff" if cutoff else "terminal", state=["x", "y"], episode="e", **options)
    result = tabrl.fit(log, gamma=gamma, seed=0)
    for score in [*result.scores.values(), tabrl.evaluate(log, lambda _: 0, gamma=gamma, seed=0)]:
        assert score.note if math.isnan(score.value) else score.low <= score.value <= score.high
    if not math.isnan(result.gain.value):
        assert result.gain.value == pytest.approx(result.estimate.value - result.logged.value, abs=1e-6)
    result.save(path := tmp_path_factory.mktemp("fit") / "fit.npz")
    assert repr(tabrl.load(path)) == repr(result)
    assert result.recommend(frame)["recommended"].null_count() == 0
