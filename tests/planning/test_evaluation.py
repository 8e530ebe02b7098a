"""Policies that are incomplete, illegal or endless, and limits that are huge."""

import numpy as np
import pytest

from tabrl import MDP, Policy, solve
from tabrl.errors import PolicyError
from tabrl.planning.policy_evaluation import exact_value, optimal_value, policy_values
from tabrl.problems.resolution import model_of

STAY, GO, NONE = 0, 1, -1


def corridor(rent=0.0):
    """0 → 1 → 2 → the end, paying 1 a move. Staying pays `rent`, and is illegal in state 2."""

    def events(state, action):
        return [(1, state + 1, 1, state == 2)] if action == GO else [(1, state, rent, False)]

    return MDP.from_events(0, lambda state: [GO] if state == 2 else [STAY, GO], events)


def policy(mdp, choices):
    return Policy(mdp.states, mdp.actions, np.array(choices))


@pytest.mark.parametrize(("rent", "value"), [(0, 1), (-1, -np.inf), (1, np.inf)])
def test_a_policy_that_never_finishes(rent, value):
    mdp = corridor(rent)
    staying = policy(mdp, [GO, STAY, GO, NONE])
    assert exact_value(mdp, staying, 1) == value
    assert exact_value(mdp, staying, 1, 10**15) == 1 + rent * (10**15 - 1)


@pytest.mark.parametrize(
    ("fault", "message"), [(NONE, "no action for state 2"), (STAY, "action 0 in state 2")]
)
def test_a_fault_matters_only_where_it_can_be_met(fault, message):
    mdp = corridor()
    np.testing.assert_equal(
        policy_values(mdp, policy(mdp, [STAY, GO, fault, NONE]), 0.9), [0, np.nan, np.nan, 0]
    )
    for walking in (policy(mdp, [GO, GO, fault, NONE]), policy(mdp, [[GO, GO, fault, NONE]] * 3)):
        assert exact_value(mdp, walking, 1, 2) == 2
        with pytest.raises(PolicyError, match=message):
            exact_value(mdp, walking, 1, 3)


def test_a_random_policy_may_not_risk_an_illegal_action():
    mdp = corridor()
    with pytest.raises(PolicyError, match="action 0 in state 2"):
        exact_value(mdp, Policy(mdp.states, mdp.actions, weights=np.tile([0.1, 0.9], (4, 1))), 0.9)


def test_a_policy_for_a_horizon_must_cover_the_episode():
    mdp = corridor()
    assert exact_value(mdp, solve(mdp, gamma=0.5, horizon=3).policy, 1) == 3
    with pytest.raises(PolicyError, match="time_limit=2"):
        exact_value(mdp, solve(mdp, gamma=1, horizon=2).policy, 1)


def test_masked_actions_are_run_as_given():
    taxi = model_of("Taxi-v4")
    assert exact_value(taxi, policy(taxi, [5] * 500), 1, 200) == pytest.approx(-10 * 200)


def test_huge_limits():
    lake = model_of("FrozenLake-v1")
    assert optimal_value(lake, 1, 10**18) == pytest.approx(14 / 17)
    assert exact_value(lake, solve(lake, gamma=1).policy, 1, 10**18) == pytest.approx(14 / 17)
    assert optimal_value(model_of("forest"), 1, 10**12) == pytest.approx(4 * 0.9**2 * 10**12)
    assert optimal_value(corridor(rent=2), 1, 10**12) == pytest.approx(2e12, rel=1e-13)
