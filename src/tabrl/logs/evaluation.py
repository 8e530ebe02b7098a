"""`evaluate` and `compare` on a log: the value of any policy, from what another one did."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tabrl import checks
from tabrl.errors import PolicyError
from tabrl.logs.api import fit, log_fingerprint
from tabrl.logs.assessment import assess
from tabrl.logs.borrowing import Grouping, groupings
from tabrl.logs.counts import Outcomes
from tabrl.logs.estimation.doubly_robust import Target
from tabrl.logs.estimation.importance import importance_sampling
from tabrl.logs.log import Log, checked
from tabrl.logs.model import PairPolicy
from tabrl.logs.steps import Steps
from tabrl.problems.spaces.labels import Listed
from tabrl.results.coercion import as_policy, is_table
from tabrl.results.estimate import Estimate
from tabrl.results.fitted_policy import FittedPolicy
from tabrl.results.policy import Policy
from tabrl.results.result import Result

METHODS = ("doubly-robust", "importance", "weighted", "per-decision")
_THIN, _MOSTLY_THICK = 5, 0.95  # rows for each action in a state; the share of rows in states that have them


class _Rule(NamedTuple):
    """A given policy. What a state's shares leave over is for actions that the log never shows."""

    weights: np.ndarray  # (S, A)
    as_logged: np.ndarray  # (S,)

    def on(self, seen: Outcomes, possible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its weight on each `possible` pair, and what is missing in each state."""
        weights = self.weights[seen.state, seen.action] * possible
        missing = PairPolicy(weights).rest(seen) - self.as_logged
        return weights, np.where(missing < 1e-9, 0.0, missing)


def evaluate_log(
    log: Log, policy: Any, *, gamma: float | None, method: str | None = None, seed: int | None = None
) -> Estimate:
    """The policy's value from the log's first states. `None` stands for the logged behaviour.

    The default method is that of `fit`. The others are importance sampling: plain, weighted or per-decision,
    with the logged propensities or else each state's action frequencies. `details` has the effective sample
    size, and how much of the policy lies `outside` the data.
    """
    return scores_on_log(log, policy, gamma, method, seed, partial=False)["estimate"]


def scores_on_log(
    log: Log, policy: Any, gamma: float | None, method: str | None, seed: int | None, *, partial: bool
) -> Mapping[str, Estimate]:
    """A `partial` policy goes on as logged in the states for which it has no answer."""
    gamma = checks.discount(gamma, 1.0 if checked(log).gamma is None else log.gamma)
    method, seed = checks.choice("method", method or METHODS[0], METHODS), checks.seed(seed)
    policy = policy.policy if isinstance(policy, Result) and policy.policy is not None else policy
    policy = as_policy(policy, log.states, log.actions) if is_table(policy) else policy
    rule = _tabulated(log, policy, partial)
    chosen_here = isinstance(policy, FittedPolicy) and log_fingerprint(log).startswith(
        policy.origin.fingerprint
    )
    if chosen_here and method == METHODS[0] and (own := _own_scores(log, policy, rule, gamma, seed)):
        return own
    if method == METHODS[0]:
        scores = _doubly_robust(log, rule, gamma, seed)
    else:
        weights, missing = rule.on(log.outcomes, log.outcomes.visits > 0)
        scores = {"estimate": importance_sampling(log, weights, rule.as_logged, missing, gamma, method)}
    scores["estimate"] = replace(scores["estimate"], details={"method": method, **scores["estimate"].details})
    if chosen_here and method == METHODS[0]:
        why = "this log also chose the policy, and would flatter it. Judge it on other rows"
        scores |= dict.fromkeys(("estimate", "gain"), Estimate.unsupported(why))
    elif chosen_here and not np.isnan(scores["estimate"].value):
        scores["estimate"] = replace(
            scores["estimate"], note="too hopeful, because this log also chose the policy"
        )
    return scores


def _own_scores(
    log: Log, policy: FittedPolicy, rule: _Rule, gamma: float, seed: int
) -> Mapping[str, Estimate]:
    """Those of `fit`, which allow for its choosing. A table does not hold them, so it is fitted again."""
    if policy.origin.scores and (policy.origin.gamma == gamma or not log.outcomes.goes_on):
        return policy.origin.scores
    for method in ("safe", "model"):
        again = fit(log, gamma=gamma, method=method, seed=seed)
        if np.allclose(again.policy.to_weights(), rule.weights):
            return again.scores
    return {}


def _tabulated(log: Log, policy: Any, partial: bool) -> _Rule:
    seen, width = log.outcomes, log.actions.size
    if policy is None:
        return _Rule(np.zeros((seen.size, width)), np.ones(seen.size))
    named: list[Any] = []
    if isinstance(policy, Policy):
        named = list(policy.actions)
    elif isinstance(policy, Mapping) or callable(policy):
        policy = policy.copy().__getitem__ if hasattr(policy, "__missing__") else policy
        policy = policy if isinstance(policy, Mapping) else _answers(log, policy)
        for answer in policy.values():
            named += answer if isinstance(answer, Mapping) and log.actions.find(answer) < 0 else [answer]
    # An action that the log never shows is no mistake: that part of the policy lies outside the data.
    try:
        others = list(dict.fromkeys(action for action in named if log.actions.find(action) < 0))
    except TypeError as error:
        raise PolicyError(f"The policy does not answer with one of the actions {log.actions}.") from error
    actions = Listed([*map(log.actions.key, range(width)), *others]) if others else log.actions
    checks.table_size(log.states.size, actions.size)
    allowed = seen.table(seen.visits > 0) if isinstance(policy, str) else None
    if (
        allowed is not None and (coarser := _coarser(log)) is not None
    ):  # a thin state shows few of its actions
        by_group = np.zeros((coarser.size, width), bool)
        by_group[coarser.group[seen.state], seen.action] = True
        allowed = by_group[coarser.group]
    table = as_policy(policy, log.states, actions, allowed=allowed)
    if table.horizon is not None:
        raise PolicyError(
            "A log can only judge a policy that does not depend on time. Put time in the state."
        )
    weights = table.to_weights()
    as_logged = 1.0 * (partial & (table.choices < 0))
    if any(other is None for other in others):
        as_logged += weights[:, actions.find(None)]
    return _Rule(weights[:, :width], as_logged)


def _answers(log: Log, policy: Any) -> dict[Any, Any]:
    answers = {}
    for state in np.unique(log.outcomes.state).tolist():
        label = log.states.native(state)
        try:
            with suppress(LookupError):  # a look-up need not cover every state
                answers[log.states.key(state)] = policy(label)
        except TypeError as error:
            if not log.raw:
                raise
            raise PolicyError(
                f"The policy fails on the state {label!r} ({error}). It is given a bin's label: "
                "choose edges at the policy's own thresholds, and compare labels."
            ) from error
    return answers


def _coarser(log: Log) -> Grouping | None:
    """The states by the columns that matter, if the log's own are too thin to judge by."""
    visits = log.outcomes.by_state(log.outcomes.visits)
    if visits[visits >= _THIN * log.actions.size].sum() > _MOSTLY_THICK * len(log):
        return None
    found = groupings(log)
    return found[0] if found else None


def _doubly_robust(log: Log, rule: _Rule, gamma: float, seed: int) -> dict[str, Estimate]:
    steps: Steps = log
    seen = log.outcomes
    if (grouping := _coarser(log)) is not None:  # states stay apart where the policy tells them apart
        answers = np.column_stack(rule).round(9) @ np.random.default_rng(0).random(log.actions.size + 1)
        grouping = grouping.divided(np.unique(answers.round(12), return_inverse=True)[1])
        example = np.unique(grouping.group, return_index=True)[1]
        steps, rule = grouping.of(log), _Rule(rule.weights[example], rule.as_logged[example])
        seen = Outcomes(steps)
    weights, unknown = rule.on(seen, seen.support > 0)
    target = Target(lambda *_: PairPolicy(weights), False, unknown, rule.as_logged < 1)
    return assess(steps, seen, gamma, target, log.bins, seed).scores
