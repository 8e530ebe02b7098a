"""`fit`: a better policy from a log, and what it would gain."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError, suggestion
from tabrl.logs.estimation import doubly_robust as estimation
from tabrl.logs.estimation.doubly_robust import MOST_OUTSIDE, DoublyRobustTerms, PolicyModel
from tabrl.logs.estimation.folds import FOLDS, Folds
from tabrl.logs.improvement import improve
from tabrl.logs.log import Log, checked
from tabrl.logs.model import KEEP, Model, PairPolicy
from tabrl.results.estimate import Estimate
from tabrl.results.fitted import Fitted
from tabrl.results.policy import NO_ACTION, Policy

CAUTION, MIN_COUNT = 2.0, 3
# A model flatters the policy that it chose. The held rows take that back, but with weights from that model,
# so a large correction is also inexact. The interval allows for this part of it being wrong.
_MISCORRECTION = 0.5
_METHODS = ("safe", "model", "q-learning", "double-q-learning")

# From a model, and the rows that it was built from if not all, to each state's pair and perhaps its own q.
Chooser = Callable[[Model, np.ndarray | None], tuple[np.ndarray, np.ndarray | None]]


def fit(
    log: Log,
    *,
    gamma: float | None = None,
    method: Any = None,
    seed: int | None = None,
    caution: float | None = None,
    min_count: int | None = None,
    steps: float | None = None,
) -> Fitted:
    """A policy of actions seen in each state, with its `estimate`, the `logged` value and the `gain`.

    The default method, "safe", goes on as logged in a state unless an action was tried `min_count` times
    there and looks better by a margin that grows with `caution`. "model" takes the best policy of the
    maximum-likelihood model, noise included. "q-learning" or `QLearning(...)` replays `steps` random rows.
    `gamma` is needed unless the log was recorded from a problem that has its own.
    """
    gamma, seed = checks.discount(gamma, checked(log).gamma), checks.seed(seed)
    name, choose = _chooser(log, method, seed, caution, min_count, steps)
    model, folds, seen = Model.of(log, gamma), Folds(log, seed), log.outcomes
    choice, q = choose(model, None)
    outlook = PolicyModel(model, PairPolicy.of(seen, choice), folds.start)
    scores = _scores(folds, outlook, choose)

    learned = np.where(outlook.holes[seen.state] | (model.count == 0), np.nan, outlook.q if q is None else q)
    v = outlook.v[:-1] if q is None else learned[seen.best(np.nan_to_num(learned, nan=-np.inf))]
    policy = _policy(log, outlook)
    visits = seen.table(seen.visits.astype(np.int64))
    usual = np.append(seen.action, NO_ACTION)[seen.best(seen.visits)]
    answered = policy.choices >= 0
    logged = model.chain(PairPolicy(np.zeros(len(seen.state))))
    log.fitted[policy] = (gamma, scores["estimate"])
    return Fitted(
        method=name,
        problem=log.name,
        gamma=gamma,
        states=log.states,
        actions=log.actions,
        v=np.where(outlook.holes, np.nan, v),
        q=seen.table(learned, np.nan),
        policy=policy,
        visits=visits,
        seed=seed,
        steps=len(log),
        episodes=log.episodes,
        details={"cut_off": log.cut_off, "changed_states": int((choice != KEEP).sum())},
        action_columns={"usual": usual},
        columns={
            "changed": choice != KEEP,
            "action_visits": visits[np.arange(seen.size), policy.choices] * answered,
            "logged_value": np.where(logged.holes, np.nan, logged.values[:-1]),
            "expected_visits": outlook.occupancy,
        },
        scoring=partial(dict, scores),
    )


def _chooser(
    log: Log, method: Any, seed: int, caution: float | None, min_count: int | None, steps: float | None
) -> tuple[str, Chooser]:
    method = "safe" if method is None else method
    if isinstance(method, str) and method not in _METHODS and "(" not in method:
        raise SettingError(
            f"method must be one of {', '.join(_METHODS)}, not {method!r}.{suggestion(method, _METHODS)}"
        )
    kind = method if isinstance(method, str) and method in ("safe", "model") else "replay"
    for setting, value, home in (
        ("caution", caution, "safe"),
        ("min_count", min_count, "safe"),
        ("steps", steps, "replay"),
    ):
        if value is not None and kind != home:
            raise SettingError(f"{setting} does not apply to the method {method!r}.")
    if kind == "replay":
        from tabrl.logs.replay import Replayer

        replayer = Replayer(log, method, steps, seed)
        return f"Replayed {replayer.agent!r}", replayer
    if kind == "model":
        return "Maximum-likelihood model", lambda model, _: (improve(model, 0.0, 1), None)
    price = checks.number("caution", CAUTION if caution is None else caution, 0)
    fewest = checks.count("min_count", MIN_COUNT if min_count is None else min_count)
    return "Safe improvement", lambda model, _: (improve(model, price, fewest), None)


def _policy(log: Log, outlook: PolicyModel) -> Policy:
    seen = log.outcomes
    weights = outlook.rule.completed(seen, seen.behaviour)
    # Of equally likely actions, the one that looks best is recommended: it gets the last binary digit more.
    likeliest = weights == weights[seen.best(weights)[seen.state]]
    best = seen.best(np.where(likeliest, outlook.q, -np.inf))
    if np.isin(weights, (0, 1)).all():
        return Policy(log.states, log.actions, np.append(seen.action, NO_ACTION)[best])
    tied = best[(seen.by_state(likeliest) > 1) & (best != seen.best(weights))]
    weights[tied] = np.nextafter(weights[tied], 1)
    return Policy(log.states, log.actions, weights=seen.table(weights))


def _scores(folds: Folds, outlook: PolicyModel, choose: Chooser) -> dict[str, Estimate]:
    """Each fold judges the policy that the same method finds without it."""
    model, seen, rule = outlook.model, outlook.model.seen, outlook.rule
    if why := estimation.obstacle(folds):
        return dict.fromkeys(("estimate", "logged", "gain"), Estimate.unsupported(why))
    as_logged = PairPolicy(np.zeros(len(seen.state)))
    new, old = DoublyRobustTerms.blank(folds), DoublyRobustTerms.blank(folds)
    value = folds.start @ outlook.v[:-1]
    drift = 0.0
    for fold in folds.split(model.gamma):
        if not fold.model.solvable:
            return dict.fromkeys(
                ("estimate", "logged", "gain"), Estimate.unsupported(estimation.TOO_FEW_ENDINGS)
            )
        own = PairPolicy.of(seen, choose(fold.model, folds.others(fold))[0]) if rule.weights.any() else rule
        new.add(folds, fold, own)
        old.add(folds, fold, as_logged)
        drift += (value - folds.start @ model.chain(own).values[:-1]) / FOLDS

    past = PolicyModel(model, as_logged, folds.start)
    doubt = past.doubt(past.pooled)
    logged = old.estimate(folds, below=doubt, above=doubt)
    # No row is left to check an action that was chosen on its only row.
    outside = outlook.pooled + outlook.occupancy @ seen.by_state(rule.weights * (seen.support < 1.5))
    if past.pooled > MOST_OUTSIDE:
        logged = estimation.beyond(past.pooled)
    if max(outside, past.pooled) > MOST_OUTSIDE:
        unsupported = estimation.beyond(max(outside, past.pooled))
        return {"estimate": unsupported, "logged": logged, "gain": unsupported}

    # The returned policy learned from more rows than those judged, which the model says is worth `drift`.
    risk = outlook.doubt(outside) + _MISCORRECTION * abs(new.corrections.sum())
    below, above = risk + max(-drift, 0), risk + max(drift, 0)
    details = {"outside": float(outside), "effective_sample_size": new.effective_steps}
    estimate = new.estimate(folds, below=below, above=above, **details)
    # Where nothing changes, the policy has the logged frequencies, which are only near the true ones.
    scatter = model.mixed((outlook.q - model.mixed(outlook.q)[seen.state]) ** 2)
    copying = (outlook.occupancy**2 * rule.rest(seen)) @ (scatter / model.visits.clip(min=1))
    gain = (new - old).estimate(folds, variance=copying, below=below + doubt, above=above + doubt)
    return {"estimate": estimate, "logged": logged, "gain": gain}
