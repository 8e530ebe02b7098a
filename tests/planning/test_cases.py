"""Small models whose right answers are known, most of which break other solvers."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from gymnasium import make
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from planning.references import table
from scipy import sparse

from tabrl import MDP, load, solve
from tabrl.errors import SettingError, SolveError
from tabrl.planning.policy_evaluation import exact_value

exact_methods = pytest.mark.parametrize(
    "method", [None, "value-iteration", "policy-iteration", "modified_policy_iteration"]
)


@exact_methods
def test_a_tie_with_a_free_loop_is_broken_toward_finishing(method):
    result = solve(table("s", s={"stay": ("s", 0), "exit": (None, 1)}), gamma=1, method=method)
    assert result.q_value("s", "stay") == result.q_value("s", "exit") == pytest.approx(1)
    assert result.best_actions("s") == ["stay", "exit"]
    assert result.policy("s") == "exit"


@pytest.mark.parametrize(("reward", "action"), [(0, "exit"), (-1, "stay")])
def test_resting_is_chosen_only_if_it_is_better(reward, action):
    result = solve(table("s", s={"stay": ("s", 0), "exit": (None, reward)}), gamma=1)
    assert (result.value("s"), result.policy("s")) == (0, action)


@exact_methods
def test_the_large_lake_is_really_crossed(method):
    lake = MDP.from_gymnasium("FrozenLake8x8-v1")
    result = solve(lake, gamma=1, method=method)
    assert result.value(0) == pytest.approx(1, abs=1e-6)
    assert exact_value(lake, result.policy, 1, 2000) == pytest.approx(1, abs=1e-6)


def test_a_lake_where_tied_actions_can_dawdle_for_ages():
    lake = MDP.from_gymnasium(make("FrozenLake-v1", desc=generate_random_map(32, 0.9, seed=0)))
    result = solve(lake, gamma=1)
    assert result.error_bound <= 1e-6
    assert result.value(0) == pytest.approx(exact_value(lake, result.policy, 1), abs=result.error_bound)
    assert result.value(0) > 1 - 1e-6  # and no probability is above 1


@exact_methods
def test_a_costly_loop_is_left(method):
    result = solve(table("s", s={"stay": ("s", -1), "exit": (None, -1)}), gamma=1, method=method)
    assert (result.value("s"), result.policy("s")) == (pytest.approx(-1), "exit")


@exact_methods
@pytest.mark.parametrize(
    ("there", "back", "message"), [(1, 0, "unbounded"), (3, -1, "unbounded"), (1, -1, "undefined")]
)
def test_a_loop_without_a_total_is_named(method, there, back, message):
    mdp = table(
        "in", **{"in": {"go": ("a", 0)}}, a={"go": ("b", there), "exit": (None, 0)}, b={"go": ("a", back)}
    )
    with pytest.raises(SolveError, match=f"{message}.*state '[ab]'"):
        solve(mdp, gamma=1, method=method)


def test_a_trap_is_avoided_but_cannot_be_the_start():
    moves = {"s": {"in": ("trap", 5), "out": (None, 1)}, "trap": {"in": ("trap", -1)}}
    result = solve(table("s", **moves), gamma=1)
    assert (result.policy("s"), result.value("trap")) == ("out", -np.inf)
    with pytest.raises(SolveError, match="'trap' is unbounded below"):
        solve(table("trap", **moves), gamma=1)


def test_a_trap_that_pays_at_times_is_judged_by_its_balance():
    def trap(pay):
        return table("s", s={"in": ("a", 0), "out": (None, 1)}, a={"in": ("b", pay)}, b={"in": ("a", -2)})

    assert solve(trap(1), gamma=1).policy("s") == "out"
    with pytest.raises(SolveError, match="pays for ever"):
        solve(trap(3), gamma=1)


def test_a_fair_gamble_is_a_free_loop():
    mdp = MDP.from_events(
        0, lambda _: [0], lambda *_: [(0.1, 0, 7, False), (0.7, 0, -1, False), (0.2, 0, 0, False)]
    )
    assert solve(mdp, gamma=1).value(0) == 0


@exact_methods
@pytest.mark.parametrize("gamma", [0.99, 0.9999, 1 - 2**-40])
def test_values_are_not_only_right_up_to_a_constant(method, gamma):
    result = solve(table("s", s={"stay": ("s", 1)}), gamma=gamma, method=method)
    assert abs(result.value("s") - 1 / (1 - gamma)) <= result.error_bound <= max(1e-6, 1e-13 / (1 - gamma))


@pytest.mark.parametrize("leak", [1e-6, 1e-12])
@pytest.mark.parametrize("length", [1, 3])
def test_slow_leaks(leak, length):
    def events(state, _):
        return [(1 - leak, (state + 1) % length, 0, False), (leak, "out", 1, True)]

    result = solve(MDP.from_events(0, lambda _: [0], events), gamma=1)
    assert abs(result.value(0) - 1) <= result.error_bound <= 1e-6


def test_money_sized_and_tiny_rewards():
    for scale in (1e12, 1e-12):
        mdp = table("a", a={"stay": ("a", scale), "go": ("b", 0)}, b={"stay": ("b", 3 * scale)})
        result = solve(mdp, gamma=0.999, method="modified-policy-iteration")
        assert result.policy("a") == "go"
        assert result.value("a") == pytest.approx(0.999 * 3 * scale / (1 - 0.999), rel=1e-8, abs=0)


def test_a_solver_never_stops_short_in_silence():
    with pytest.raises(SolveError, match="after 5 iterations"):
        solve("FrozenLake-v1", gamma=0.99, method="value-iteration", max_iterations=5)
    with pytest.raises(SolveError, match="Rounding"):
        solve("airline", tol=1e-20)


def test_policy_iteration_stops_despite_ties():
    assert solve("FrozenLake-v1", gamma=0.99, method="policy-iteration").details["iterations"] < 10


def test_ending_belongs_to_the_transition():
    assert solve("CliffWalking-v1", gamma=0.9).value(36) == pytest.approx(-7.458134, abs=1e-6)


def test_memory_follows_the_non_zeros():
    P, R = sparse.eye_array(100_000, format="csr"), np.ones((100_000, 1))
    solve(MDP.from_arrays(P, R), gamma=0.9)  # the compiler's own memory is not the subject
    tracemalloc.start()
    result = solve(MDP.from_arrays(P, R), gamma=0.9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * P.nnz
    np.testing.assert_allclose(result.v, 10, atol=1e-6)


def test_the_reward_per_step_of_a_periodic_chain():
    mdp = table("a", a={"go": ("b", 4), "stay": ("a", 1)}, b={"go": ("a", 0)})
    result = solve(mdp, method="relative-value-iteration")
    assert result.details["reward_per_step"] == pytest.approx(2, abs=1e-6)
    assert result.value("a") - result.value("b") == pytest.approx(2, abs=1e-5)


@pytest.mark.parametrize(
    ("problem", "gamma", "best"), [("FrozenLake-v1", 1, 14 / 17), ("forest", 0.9, 26.244)]
)
def test_approximate_dp_finds_the_optimum_given_time(problem, gamma, best):
    one, again = (solve(problem, gamma=gamma, method="approximate-dp", seed=1) for _ in range(2))
    assert one.value(0) == pytest.approx(best, abs=1e-5) == one.estimate.value
    assert np.array_equal(one.v, again.v)
    with pytest.raises(SolveError, match="not proved"):
        solve(problem, gamma=gamma, method="approximate-dp", steps=10, tol=1e-6, seed=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "gamma is needed"),
        ({"gamma": 1.1}, "gamma"),
        ({"gamma": 1, "tol": 0}, "tol"),
        ({"gamma": 1, "method": "value-itration"}, "Did you mean 'value-iteration'"),
        ({"gamma": 1, "method": "backward-induction"}, "needs a horizon"),
        ({"gamma": 1, "method": "policy-iteration", "horizon": 3}, "takes no horizon"),
        ({"gamma": 1, "horizon": 10**9}, "too large"),
        ({"gamma": 1, "steps": 5}, "approximate-dp"),
        ({"gamma": 0.9, "method": "relative-value-iteration"}, "does not discount"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(SettingError, match=message):
        solve("FrozenLake-v1", **settings)


@pytest.mark.parametrize("settings", [{"horizon": 4}, {"method": "approximate-dp", "steps": 100, "seed": 0}])
def test_results_can_be_saved(settings, tmp_path):
    result = solve("airline", **settings)
    result.save(tmp_path / "result.npz")
    assert load(tmp_path / "result.npz").summary() == result.summary()


def test_a_small_model_needs_neither_numba_nor_scipy():
    code = "import sys, tabrl; [tabrl.solve(name) for name in ('forest', 'inventory', 'gridworld')]; "
    code += "print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
