import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl.errors import LabelError, LogError, SettingError


def log_of(*episodes, ends="terminal", **options):
    """Each step is (state, action, reward)."""
    rows = [(number, *step, 0.5) for number, episode in enumerate(episodes) for step in episode]
    frame = pl.DataFrame(rows, list("esarp"), orient="row", infer_schema_length=None)
    return tabrl.read_log(frame, episode="e", state="s", action="a", reward="r", ends=ends, **options)


def values(log, method, gamma=1):
    result = tabrl.predict(log, method=method, gamma=gamma)
    return [result.value(state) for state in log.states]


def test_example_6_4():
    log = log_of([("A", 0, 0), ("B", 0, 0)], *[[("B", 0, 1)]] * 6, [("B", 0, 0)])
    assert values(log, tabrl.TD()) == pytest.approx([0.75, 0.75])
    assert values(log, tabrl.MonteCarlo()) == pytest.approx([0, 0.75])
    assert tabrl.solve(log.to_mdp(), gamma=1).v == pytest.approx([0.75, 0.75])


@pytest.mark.bounds
def test_first_and_every_visit():
    log = log_of([("s", 0, 1), ("s", 0, 1)])
    assert values(log, tabrl.MonteCarlo(visits="first")) == pytest.approx([2])
    assert values(log, tabrl.MonteCarlo(visits="every")) == pytest.approx([1.5])


STEPS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(-5, 5)), min_size=1, max_size=8)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(STEPS, min_size=1, max_size=30), st.sampled_from([0, 0.5, 1]))
def test_batch_values_leave_no_error_to_learn_from(episodes, gamma):
    log = log_of(*episodes)
    td, mc = (tabrl.predict(log, method=m, gamma=gamma) for m in ("td", tabrl.MonteCarlo(visits="every")))
    errors = np.zeros((2, 4))
    for episode in episodes:
        total = ahead = 0
        for state, _, reward in reversed(episode):
            total = reward + gamma * total
            errors[:, state] += reward + gamma * ahead - td.value(state), total - mc.value(state)
            ahead = td.value(state)
    assert errors == pytest.approx(0, abs=1e-8)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(STEPS, min_size=1, max_size=40),
    st.sampled_from([("terminal", 1), ("terminal", 0), ("terminal", 0.9), ("cutoff", 0.9)]),
    st.sampled_from(["safe", "model"]),
)
@pytest.mark.bounds
def test_any_log_gives_a_policy_of_seen_actions(episodes, how, method):
    episodes = [episodes[0] * 2, *episodes[1:]]
    result = tabrl.fit(log_of(*episodes, ends=how[0]), gamma=how[1], method=method, seed=0)
    seen = {step[:2] for episode in episodes for step in episode}
    for state, _ in seen:
        assert all((state, action) in seen for action, p in result.policy.probabilities(state).items() if p)
    for score in result.scores.values():
        assert score.note if math.isnan(score.value) else score.low <= score.value <= score.high


@pytest.mark.parametrize("method", ["safe", "model", "q-learning"])
def test_unseen_pairs_are_not_worth_zero(method):
    result = tabrl.fit(log_of([("A", "left", -1)], [("B", "right", -1)]), gamma=1, method=method)
    assert (result.policy("A"), result.q_value("A", "left")) == ("left", pytest.approx(-1))
    assert math.isnan(result.q_value("A", "right"))
    assert "too small" in str(result.gain)
    with pytest.raises(LabelError):
        result.policy("C")


def test_a_lucky_try_changes_nothing():
    log = log_of(*[[("s", "usual", n % 3)] for n in range(99)], [("s", "rare", 50)])
    assert tabrl.fit(log, gamma=1).policy.probabilities("s") == pytest.approx({"usual": 0.99, "rare": 0.01})
    greedy = tabrl.fit(log, gamma=1, method="model")
    assert greedy.policy("s") == "rare"
    assert math.isnan(greedy.gain.value)


def test_of_equally_usual_actions_the_better_is_named():
    assert tabrl.fit(log_of([("s", "a", 0)], [("s", "b", 1)]), gamma=1).policy("s") == "b"


def test_a_cut_off_is_no_ending():
    log = log_of([(state, 0, -1) for state in "ABABABC"], ends="cutoff")
    for method in ("td", "monte-carlo"):
        assert values(log, method, 0.9)[:2] == pytest.approx([-10, -10])
    assert tabrl.solve(log.to_mdp(), gamma=0.9).v == pytest.approx([-10] * 3)
    for method in ("safe", "q-learning"):
        assert tabrl.fit(log, gamma=0.9, method=method).value("A") == pytest.approx(-10, abs=0.01)
    with pytest.raises(LogError, match="gamma below 1"):
        tabrl.fit(log, gamma=1)


def test_cut_off_steps_do_not_make_endings_likelier():
    # Two steps at most, and half of all steps end: 2 steps on average without the limit.
    data = {"e": [0, 1, 2, 2, 3, 3], "d": [1, 1, 0, 1, 0, 0], "r": [1] * 6}
    assert values(tabrl.read_log(data, episode="e", done="d", reward="r"), "td") == pytest.approx([2])


@pytest.mark.parametrize("method", ["safe", "model"])
def test_a_paying_loop_is_not_followed_for_ever(method):
    result = tabrl.fit(log_of(*[[("s", "stay", 1), ("s", "exit", 0)]] * 50), gamma=1, method=method)
    assert result.policy.probabilities("s")["exit"] > 0
    assert result.estimate.value == pytest.approx(1)


def test_replayed_q_learning_reaches_the_models_optimum():
    log = tabrl.record("forest", steps=5000, seed=0)
    best = tabrl.solve(log.to_mdp(), gamma=0.9)
    assert tabrl.fit(log, gamma=0.9, method="model").q == pytest.approx(best.q, abs=1e-5)
    assert tabrl.fit(log, gamma=0.9, method=tabrl.QLearning(), seed=0).q == pytest.approx(best.q, rel=0.03)


@pytest.mark.bounds
def test_importance_sampling_with_episodes_of_different_lengths():
    episodes = [("s", 0, 1)], [("u", 0, 0), ("v", 0, 2)], [("s", 1, 0)]
    log = log_of(*episodes, propensity="p")
    for method, value in {"importance": 10 / 3, "weighted": 5 / 3, "per-decision": 10 / 3}.items():
        estimate = tabrl.evaluate(log, lambda _: 0, gamma=1, method=method)
        assert estimate.value == pytest.approx(value)
        assert estimate.details["effective_sample_size"] == pytest.approx(6**2 / (2**2 + 4**2))
    # By frequency, only s has a choice: the weights are 2, 1 and 0.
    assert tabrl.evaluate(log_of(*episodes), lambda _: 0, method="importance").value == pytest.approx(4 / 3)


def test_per_decision_weights_stop_at_each_reward():
    log = log_of([("s", 0, 1), ("u", 1, 5)], [("s", 0, 1), ("u", 0, 2)], propensity="p")
    assert tabrl.evaluate(log, lambda _: 0, gamma=0.5, method="per-decision").value == (2 + 2 + 4) / 2


@pytest.mark.parametrize("method", [None, "importance"])
def test_a_policy_outside_the_data_gets_no_number(method):
    log = log_of(*[[("A", "left", 1)], [("B", "right", 0)]] * 50)
    for policy in (lambda _: "left", {"A": "left"}, {"A": "left", "B": "up"}):
        estimate = tabrl.evaluate(log, policy, method=method)
        assert math.isnan(estimate.value)
        assert estimate.details["outside"] == pytest.approx(0.5)


def test_importance_sampling_refuses_cut_off_episodes():
    log = tabrl.record("forest", steps=50, seed=0)
    assert "cut off" in tabrl.evaluate(log, "uniform", gamma=1, method="weighted").note


def test_evaluating_a_given_policy():
    best = tabrl.solve("airline").policy
    logs = (tabrl.record("airline", episodes=5000, seed=seed) for seed in range(10))
    estimates = [tabrl.evaluate(log, best, seed=0) for log in logs]
    assert sum(e.low < 1645.348306 < e.high < e.low + 100 for e in estimates) >= 8


def test_a_log_does_not_flatter_the_policy_it_chose(tmp_path):
    log = tabrl.record("airline", episodes=300, seed=0)
    result = tabrl.fit(log, seed=0)
    result.save(tmp_path / "fit.npz")
    for policy in (result.policy, tabrl.load(tmp_path / "fit.npz")):
        assert tabrl.evaluate(log, policy) == result.estimate
    assert result.logged.value == pytest.approx(log.reward.sum() / 300)
    assert result.gain.value == pytest.approx(result.estimate.value - result.logged.value)
    assert tabrl.fit(log, seed=0).gain == result.gain


def test_many_states():
    state = np.arange(400_000) // 4
    data = {"s": state, "r": np.ones(len(state)), "e": np.arange(len(state)) // 8, "a": state % 3}
    result = tabrl.fit(
        tabrl.read_log(data, state="s", action="a", reward="r", episode="e", ends="terminal"), gamma=1
    )
    assert (result.states.size, result.logged.value) == (100_000, pytest.approx(8))


def test_bad_settings():
    log = log_of([("s", 0, 1)])
    for options in (
        {},
        {"gamma": 1, "method": "save"},
        {"gamma": 1, "method": tabrl.Sarsa()},
        {"gamma": 1, "steps": 9},
    ):
        with pytest.raises(SettingError):
            tabrl.fit(log, **options)
    with pytest.raises(LogError, match="read_log"):
        tabrl.fit("sales.csv", gamma=1)
