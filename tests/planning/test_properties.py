"""Every method against a linear program or an enumeration of all policies, on small random models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning.references import discounted_values, limit, linear_program, models, total_values

from tabrl import Policy, evaluate, occupancy, solve
from tabrl.errors import SolveError
from tabrl.planning.long_run import optimal_reward_per_step
from tabrl.planning.policy_evaluation import policy_values

METHODS = (None, "value-iteration", "policy-iteration", "modified-policy-iteration")
thorough = settings(derandomize=True, deadline=None, database=None, max_examples=120)


@thorough
@given(models(), st.sampled_from([0.0, 0.5, 0.95]), st.sampled_from([None, 0.1]))
def test_discounted_values_and_policies_are_within_the_bound(model, gamma, tol):
    best = linear_program(model, gamma)
    q = np.where(model.legal, model.R + gamma * model.P @ best, -np.inf)
    for method in METHODS:
        result = solve(model.mdp(), gamma=gamma, method=method, tol=tol)
        assert result.error_bound <= (tol or 1e-6)
        achieved = discounted_values(*model.chain(result.policy.choices), gamma)
        for found, expected in ((result.v, best), (achieved, best), (result.q, q)):
            np.testing.assert_allclose(found, expected, rtol=0, atol=result.error_bound + 1e-11)


@thorough
@given(models())
def test_a_discount_near_one(model):
    best = np.max([discounted_values(*model.chain(policy), 0.9999) for policy in model.policies()], axis=0)
    result = solve(model.mdp(), gamma=0.9999)
    assert result.error_bound <= 1e-6
    np.testing.assert_allclose(result.v, best, rtol=0, atol=result.error_bound + 1e-7)


@pytest.mark.parametrize(
    "rewards", [(-2, -1, 0, 0, 0, 1, 3), (-1, 0, 0), (0, 0, 0, 0, 1), (-3, -2, -2, 1), (-1, -1, 0, 1)]
)
@thorough
@given(data=st.data())
def test_total_reward_is_solved_or_refused_for_the_right_reason(rewards, data):
    model = data.draw(models(rewards))
    chains = [model.chain(policy) for policy in model.policies()]
    values = np.array([total_values(P, r) for P, r in chains])
    best = np.where(np.isnan(values), -np.inf, values).max(axis=0)
    refused = best[0] == -np.inf
    for P, r in chains:  # a loop that gains, or one that cancels and averages more than the best total
        shares = limit(P)
        for loop in shares[shares.diagonal() > 1e-9]:
            worth = loop[loop > 1e-9] @ best[loop > 1e-9] if abs(loop @ r) < 1e-9 else 0
            refused |= loop @ r > 1e-9 or worth < -1e-9
    mdp = model.mdp(start=np.eye(len(best))[0])
    for method in METHODS:
        if refused:
            with pytest.raises(SolveError, match=r"unbounded|undefined"):
                solve(mdp, gamma=1, method=method)
            continue
        result = solve(mdp, gamma=1, method=method)
        assert result.error_bound <= 1e-6
        for found in (result.v, result.q.max(axis=1), total_values(*model.chain(result.policy.choices))):
            np.testing.assert_allclose(found, best, rtol=0, atol=2 * result.error_bound + 1e-12)


@thorough
@given(models(), st.integers(1, 6), st.sampled_from([0.9, 1.0]))
def test_backward_induction(model, horizon, gamma):
    best = np.zeros(len(model.R))
    for _ in range(horizon):
        best = np.where(model.legal, model.R + gamma * model.P @ best, -np.inf).max(axis=1)
    mdp = model.mdp()
    result = solve(mdp, gamma=gamma, horizon=horizon)
    np.testing.assert_allclose(result.v, best, atol=1e-12)
    np.testing.assert_allclose(policy_values(mdp, result.policy, gamma, horizon), best, atol=1e-12)


def restarted(model, start):
    """The model in which entering the terminal state leads to the start instead."""
    P = model.P.copy()
    if model.ends:
        P[..., -1] = 0
        P += model.P[..., -1:] * start
    return model._replace(P=P)


@thorough
@given(models(), st.integers(1, 2))
def test_the_reward_per_step_is_found_or_differs_between_starts(model, origins):
    start = np.arange(len(model.R)) < min(origins, len(model.R) - model.ends)
    mdp, endless = model.mdp(start := start / start.sum()), restarted(model, start)
    best = np.max([limit(P) @ r for P, r in map(endless.chain, model.policies())], axis=0)
    assert optimal_reward_per_step(mdp) == pytest.approx(start @ best, abs=1e-9)
    if np.ptp(best[start > 0]) > 1e-9:
        with pytest.raises(SolveError, match="multichain"):
            solve(mdp, method="relative-value-iteration")
        return
    result = solve(mdp, method="relative-value-iteration")
    P, r = endless.chain(result.policy.choices)
    assert result.error_bound <= 1e-6
    assert result.details["reward_per_step"] == pytest.approx(start @ best, abs=result.error_bound + 1e-12)
    np.testing.assert_allclose(limit(P) @ r, best, rtol=0, atol=result.error_bound + 1e-12)


@thorough
@given(models(), st.booleans(), st.randoms())
def test_the_long_run_of_any_policy(model, mixed, random):
    weights = model.legal * np.reshape([random.randint(1, 3) for _ in model.R.flat], model.R.shape)
    weights = weights if mixed else np.eye(weights.shape[1])[weights.argmax(axis=1)]
    weights = weights / weights.sum(axis=1, keepdims=True)
    start = np.arange(len(model.R)) < min(2, len(model.R) - model.ends)
    mdp, r = model.mdp(start := start / start.sum()), (weights * model.R).sum(axis=1)
    P, endless = (np.einsum("sa,sat->st", weights, m.P) for m in (model, restarted(model, start)))
    assert evaluate(mdp, weights, per_step=True).value == pytest.approx(start @ limit(endless) @ r, abs=1e-9)
    expected = start @ limit(P)
    if model.ends and expected[-1] > 1e-9:
        passing = limit(P).diagonal() < 1e-9
        visits = np.linalg.solve((np.eye(len(r)) - P * passing[:, None]).T, start)
        expected = np.append(np.where(expected > 1e-9, np.inf, visits)[:-1], 0)
    np.testing.assert_allclose(occupancy(mdp, weights), expected, atol=1e-9)


@thorough
@given(models(), st.booleans(), st.sampled_from([0.8, 1.0]), st.sampled_from([None, 3, 700]), st.randoms())
def test_the_values_of_any_policy(model, mixed, gamma, steps, random):
    weights = model.legal * np.reshape([random.randint(1, 3) for _ in model.R.flat], model.R.shape)
    weights = weights if mixed else np.eye(weights.shape[1])[weights.argmax(axis=1)]
    weights = weights / weights.sum(axis=1, keepdims=True)
    P, r = np.einsum("sa,sat->st", weights, model.P), (weights * model.R).sum(axis=1).round(14)
    expected = np.zeros(len(r))
    for _ in range(steps or 0):
        expected = r + gamma * P @ expected
    if steps is None:
        expected = discounted_values(P, r, gamma) if gamma < 1 else total_values(P, r)
    mdp = model.mdp(start=np.eye(len(r))[0])
    policy = Policy(mdp.states, mdp.actions, weights.argmax(axis=1), weights if mixed else None)
    if np.isnan(expected[0]):
        with pytest.raises(SolveError, match="no total"):
            policy_values(mdp, policy, gamma, steps)
    else:
        np.testing.assert_allclose(policy_values(mdp, policy, gamma, steps), expected, atol=1e-9)


@settings(thorough, max_examples=30)
@given(models(), st.sampled_from([10, 5000]))
def test_approximate_dp_claims_no_more_than_is_true(model, steps):
    mdp = model.mdp()
    result = solve(mdp, gamma=0.9, method="approximate-dp", steps=steps, seed=0)
    np.testing.assert_allclose(result.v, linear_program(model, 0.9), rtol=0, atol=result.error_bound + 1e-11)
    achieved = discounted_values(*model.chain(result.policy.choices), 0.9)
    assert result.estimate.value == pytest.approx(mdp.start @ achieved)
