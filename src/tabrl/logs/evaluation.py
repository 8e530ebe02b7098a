"""`evaluate` on a log: the value of any policy, from what another one did."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import PolicyError
from tabrl.kernels.logs.passes import importance
from tabrl.logs.counts import share
from tabrl.logs.estimation import doubly_robust as estimation
from tabrl.logs.estimation.doubly_robust import MOST_OUTSIDE, DoublyRobustTerms, PolicyModel
from tabrl.logs.estimation.folds import Folds
from tabrl.logs.log import Log, checked
from tabrl.logs.model import Model, PairPolicy
from tabrl.problems.spaces.labels import Listed
from tabrl.results.coercion import as_policy
from tabrl.results.estimate import Estimate
from tabrl.results.policy import Policy
from tabrl.results.result import Result

METHODS = ("doubly-robust", "importance", "weighted", "per-decision")
_FEW_EPISODES = 20  # effective ones, below which an importance-sampling interval means little


def evaluate_log(
    log: Log, policy: Any, *, gamma: float | None, method: str | None = None, seed: int | None = None
) -> Estimate:
    """The policy's value from the log's first states. `None` stands for the logged behaviour.

    The default method is that of `fit`. The others are importance sampling: plain, weighted or per-decision,
    with the logged propensities or else each state's action frequencies. `details` has the effective sample
    size, and how much of the policy lies `outside` the data.
    """
    gamma = checks.discount(gamma, 1.0 if checked(log).gamma is None else log.gamma)
    method = checks.choice("method", method or METHODS[0], METHODS)
    fitted = _own_estimate(log, policy)
    if fitted is not None and (gamma, method) == (fitted[0], METHODS[0]):
        return fitted[1]
    if policy is None:
        weights, missing = log.outcomes.behaviour, np.zeros(log.states.size)
    else:
        weights = _weights(log, policy)
        missing = PairPolicy(weights).rest(log.outcomes)
    if method == METHODS[0]:
        rule = PairPolicy(weights * (policy is not None) * (log.outcomes.support > 0))
        unknown = missing if policy is None else rule.rest(log.outcomes)
        estimate = _doubly_robust(log, rule, unknown, gamma, checks.seed(seed))
    else:
        estimate = _importance(log, None if policy is None else weights, missing, gamma, method)
    estimate = replace(estimate, details={"method": method, **estimate.details})
    if fitted is not None and not np.isnan(estimate.value):
        return replace(estimate, note="too hopeful, because this log also chose the policy")
    return estimate


def _own_estimate(log: Log, policy: Any) -> tuple[float, Estimate] | None:
    """If `fit` chose the policy on this log, its gamma and the estimate that allows for that."""
    if isinstance(policy, Result) and policy.gain is not None and policy.estimate is not None:
        visits = log.outcomes.table(log.outcomes.visits)
        if (
            policy.visits is not None
            and np.array_equal(policy.visits, visits)
            and policy.states == log.states
        ):
            return policy.gamma, policy.estimate
    return log.fitted.get(policy) if isinstance(policy, Policy) else None


def _weights(log: Log, policy: Any) -> np.ndarray:
    """The probability that the policy gives to each logged pair."""
    seen = log.outcomes
    policy = policy.policy if isinstance(policy, Result) and policy.policy is not None else policy
    named: list[Any] = []
    if isinstance(policy, Policy):
        named = list(policy.actions)
    elif isinstance(policy, Mapping) or callable(policy):
        policy = policy if isinstance(policy, Mapping) else _answers(log, policy)
        for answer in policy.values():
            named += answer if isinstance(answer, Mapping) and log.actions.find(answer) < 0 else [answer]
    # An action that the log never shows is no mistake: that part of the policy lies outside the data.
    try:
        others = list(dict.fromkeys(action for action in named if log.actions.find(action) < 0))
    except TypeError as error:
        raise PolicyError(f"The policy does not answer with one of the actions {log.actions}.") from error
    actions = Listed([*map(log.actions.key, range(log.actions.size)), *others]) if others else log.actions
    checks.table_size(log.states.size, actions.size)
    allowed = seen.table(seen.visits > 0) if isinstance(policy, str) else None
    table = as_policy(policy, log.states, actions, allowed=allowed)
    if table.horizon is not None:
        raise PolicyError(
            "A log can only judge a policy that does not depend on time. Put time in the state."
        )
    if table.weights is not None:
        return table.weights[seen.state, seen.action]
    return (table.choices[seen.state] == seen.action).astype(float)


def _answers(log: Log, policy: Any) -> dict[Any, Any]:
    answers = {}
    for state in np.unique(log.outcomes.state).tolist():
        with suppress(LookupError):  # a look-up need not cover every state
            answers[log.states.key(state)] = policy(log.states.native(state))
    return answers


def _doubly_robust(log: Log, rule: PairPolicy, missing: np.ndarray, gamma: float, seed: int) -> Estimate:
    folds = Folds(log, seed)
    if why := estimation.obstacle(folds):
        return Estimate.unsupported(why)
    outlook = PolicyModel(Model.of(log, gamma), rule, folds.start)
    outside = outlook.pooled + float(outlook.occupancy @ missing)
    if outside > MOST_OUTSIDE:
        return estimation.beyond(outside)
    evidence = DoublyRobustTerms.blank(folds)
    for fold in folds.split(gamma):
        if not fold.model.solvable:
            return Estimate.unsupported(estimation.TOO_FEW_ENDINGS)
        evidence.add(folds, fold, rule)
    # With enough data the model and the held rows agree, so their difference shows what is lacking.
    doubt = outlook.doubt(outside) + abs(folds.start @ outlook.v[:-1] - evidence.value)
    return evidence.estimate(
        folds, below=doubt, above=doubt, outside=outside, effective_sample_size=evidence.effective_steps
    )


def _importance(
    log: Log, weights: np.ndarray | None, missing: np.ndarray, gamma: float, method: str
) -> Estimate:
    seen, count = log.outcomes, log.episodes
    pair = seen.pair[seen.of_row]
    frequency = share(seen.visits, seen.by_state(seen.visits)[seen.state])
    propensity = frequency[pair] if log.propensity is None else log.propensity
    ratio = np.ones(len(log)) if weights is None else weights[pair] / propensity
    weight, total, stepwise, unseen = np.empty((4, count))
    # The chance of leaving the data is the return of a reward for doing so, weighted up to the step before.
    before = np.roll(ratio, 1)
    before[log.first[:-1]] = 1
    importance(log.first, before, missing[log.state], gamma, weight, total, unseen)
    importance(log.first, ratio, log.reward, gamma, weight, total, stepwise)
    outside = float(unseen.mean())
    if log.propensity is not None:  # pairs that were possible but not drawn are made up for by the weights
        outside = min(outside, max(1 - float(weight.mean()), 0.0))
    if outside > MOST_OUTSIDE:
        return estimation.beyond(outside)
    lengths = np.diff(log.first)[~log.finished]
    if (gamma**lengths).sum() > 0.001 * count:
        return Estimate.unsupported(
            f"{log.cut_off:,} episodes are cut off, and importance sampling needs whole ones"
        )
    if count < 2 or not 0 < weight.sum() < 1e150:
        return Estimate.unsupported("too few episodes follow the policy", outside=outside)
    if method == "weighted":
        value = weight @ total / weight.sum()
        terms = weight * (total - value) / weight.sum()
    else:
        samples = weight * total if method == "importance" else stepwise
        value, terms = samples.mean(), (samples - samples.mean()) / count
    size = float(1 / ((weight / weight.sum()) ** 2).sum())
    radius = estimation.student_radius(terms) + outside * np.ptp(total) if size > 1.01 else np.inf
    propensities = "estimated" if log.propensity is None else "logged"
    estimate = estimation.around(
        value, radius, radius, outside=outside, effective_sample_size=size, propensities=propensities
    )
    return (
        replace(estimate, note=f"it rests on only {size:.1f} effective episodes")
        if size < _FEW_EPISODES
        else estimate
    )
