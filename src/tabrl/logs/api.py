"""`fit`: a better policy from a log, and what it would gain."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError, suggestion
from tabrl.logs.assessment import Assessment, assess
from tabrl.logs.assumptions import findings
from tabrl.logs.borrowing import Grouping, groupings
from tabrl.logs.counts import Outcomes, share
from tabrl.logs.estimation.doubly_robust import Chooser, Target
from tabrl.logs.improvement import Improvement
from tabrl.logs.log import Log, checked
from tabrl.logs.model import PairPolicy, PolicyModel
from tabrl.logs.threads import side_by_side
from tabrl.results.fitted import Fitted
from tabrl.results.fitted_policy import ANY, fingerprint
from tabrl.results.policy import NO_ACTION, Policy

if TYPE_CHECKING:
    from tabrl.learning.agents.agent import Agent

Method = Literal["safe", "model", "q-learning", "double-q-learning"]
CAUTION, MIN_COUNT = 2.0, 3
_METHODS = ("safe", "model", "q-learning", "double-q-learning")
_AS_GOOD = 0.05  # the share of the gain that finer states may cost, and still be preferred
_OWN_ROWS = 10  # from which a pair that borrows its decision still shows its own mean


class _Candidate(NamedTuple):
    grouping: Grouping | None  # None for the log's own states
    found: Assessment


def fit(
    log: Log,
    *,
    gamma: float | None = None,
    method: Method | Agent | None = None,
    seed: int | None = None,
    caution: float | None = None,
    min_count: int | None = None,
    steps: float | None = None,
) -> Fitted:
    """Find a better policy in a log, estimate its gain, and test what that estimate assumes.

    Parameters
    ----------
    log : Log
        From `read_log` or `record`.
    gamma : float, optional
        The discount. It is needed unless the log was recorded from a problem that has its own.
    method : {"safe", "model", "q-learning", "double-q-learning"} or an agent, optional
        "safe", the default, keeps the logged mix of actions in a state unless one action is clearly better,
        and lets thin states borrow from coarser ones. "model" takes the best policy of the maximum-likelihood
        model, noise included. The others, or an agent such as `QLearning(alpha=0.1)`, replay random rows.
    seed : int, optional
        Fixes how the log is split for checking.
    caution : float, optional
        For "safe": how much evidence a change needs. The default is 2.
    min_count : int, optional
        For "safe": how often an action must have been tried before it is chosen. The default is 3.
    steps : int, optional
        For a replay: how many rows to draw.

    Returns
    -------
    Fitted
        The `policy`, its `estimate`, the `logged` value, the `gain`, and the `checks`.

    Examples
    --------
    >>> log = tabrl.record("airline", episodes=2000, seed=0)
    >>> result = tabrl.fit(log, seed=0)
    >>> result.gain.low > 400
    True
    """
    gamma, seed = checks.discount(gamma, checked(log).gamma), checks.seed(seed)
    name, choose = _chooser(log, method, seed, caution, min_count, steps)
    log.outcomes.refuse_empty(log.name)
    candidates = _candidates(log, gamma, choose, seed)
    return _result(log, name, seed, candidates[: _best(candidates) + 1], getattr(choose, "q", None))


def _candidates(log: Log, gamma: float, choose: Chooser, seed: int) -> list[_Candidate]:
    """The fits of coarser states, from the coarsest on, and last that of the log's own."""

    def fitted(grouping: Grouping | None) -> _Candidate:
        steps = log if grouping is None else grouping.of(log)
        seen = log.outcomes if grouping is None else Outcomes(steps)
        return _Candidate(grouping, assess(steps, seen, gamma, Target(choose, True), log.bins, seed))

    if not (isinstance(choose, Improvement) and choose.caution):
        return [fitted(None)]
    if len(log) <= 2 * log.states.size:  # states that hardly ever recur have nothing to say one by one
        return [fitted(grouping) for grouping in groupings(log)] or [fitted(None)]
    own = fitted(None)
    return [own] if _complete(log, own.found) else [*map(fitted, groupings(log)), own]


def _complete(log: Log, found: Assessment) -> bool:
    """Whether there is nothing to borrow for: the gain is sure, and nearly every case has its own answer."""
    seen, gain = log.outcomes, found.scores["gain"]
    decided = seen.by_state(seen.visits) @ seen.by_state(found.policy.weights) / len(log)
    if not (gain.low > (1 - _AS_GOOD) * gain.value > 0 and decided > 1 - _AS_GOOD):
        return False
    return math.prod(part.size for part in log.combinations.parts) <= seen.size


def log_fingerprint(log: Log) -> str:
    seen = log.outcomes
    return fingerprint(seen.visits, seen.by_pair(seen.sums[:, 1]))


def _chooser(
    log: Log,
    method: Agent | str | None,
    seed: int,
    caution: float | None,
    min_count: int | None,
    steps: float | None,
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
        return "Maximum-likelihood model", Improvement(0.0, 1)
    price = checks.number("caution", CAUTION if caution is None else caution, 0)
    fewest = checks.count("min_count", MIN_COUNT if min_count is None else min_count)
    return "Safe improvement", Improvement(price, fewest)


def _best(candidates: list[_Candidate]) -> int:
    """The finest whose assured gain is about as high as any."""
    gains = [candidate.found.scores["gain"] for candidate in candidates]
    lows = [-math.inf if math.isnan(gain.low) else gain.low for gain in gains]
    enough = max(lows) - _AS_GOOD * max(max(lows), 0.0)
    return max(place for place, low in enumerate(lows) if low >= enough)


def _weights(seen: Outcomes, policy: PairPolicy, q: np.ndarray) -> np.ndarray:
    """(S, A). Of equally likely actions, the one that looks best gets the last binary digit more."""
    weights = policy.completed(seen, seen.behaviour)
    first = seen.best(weights)
    likeliest = weights == weights[first[seen.state]]
    best = seen.best(np.where(likeliest, q, -np.inf))
    tied = best[best != first]
    weights[tied] = np.nextafter(weights[tied], 1)
    return seen.table(weights)


def _coarser(log: Log, candidates: list[_Candidate]) -> dict[str, np.ndarray]:
    parts: dict[str, list[np.ndarray]] = {}
    for grouping, found in reversed(candidates):
        if grouping is not None:
            codes = log.combinations.codes[np.unique(grouping.group, return_index=True)[1]]
            seen, q = found.sample.seen, PolicyModel(found.sample.model, found.policy, found.start).q
            kept = np.isin(np.arange(codes.shape[1]), grouping.columns)
            parts.setdefault("codes", []).append(np.where(kept, codes, ANY))
            parts.setdefault("weights", []).append(_weights(seen, found.policy, q))
            parts.setdefault("changed", []).append(found.policy.rest(seen) < 1)
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _result(log: Log, name: str, seed: int, candidates: list[_Candidate], own_q: np.ndarray | None) -> Fitted:
    """The last of the `candidates` is the one chosen."""
    grouping, (policy, sample, start, scores, found) = candidates[-1]
    seen, model, own = sample.seen, sample.model, log.outcomes
    both = (model, policy), (sample.past, PairPolicy.of(seen))
    new, old = side_by_side([partial(PolicyModel, *one, start, fine=True) for one in both], len(log))
    weights = _weights(seen, policy, new.q)
    choices = np.where(weights.any(axis=1), weights.argmax(axis=1), NO_ACTION)
    changed = policy.rest(seen) < 1
    # The gain is the sum, over the new policy's visits, of its advantage under the old values.
    advantage = model.look_ahead(old.v)[0] - old.v[seen.state]
    gain = new.occupancy * seen.by_state(
        policy.completed(seen, seen.behaviour) * advantage * (model.count > 0)
    )
    learned = np.where(new.holes[seen.state] | (model.count == 0), np.nan, new.q if own_q is None else own_q)
    v = new.v[:-1] if own_q is None else learned[seen.best(np.nan_to_num(learned, nan=-np.inf))]
    behind = seen.table(seen.visits.astype(np.int64))[np.arange(seen.size), choices] * (choices >= 0)

    group = np.arange(own.size) if grouping is None else grouping.group
    rows = own.by_state(own.visits)
    portion = 1.0 if grouping is None else share(rows, seen.by_state(seen.visits)[group])
    weights, q, v = weights[group], seen.table(learned, np.nan)[group], np.where(new.holes, np.nan, v)[group]
    logged = np.where(old.holes, np.nan, old.v[:-1])[group]
    if grouping is not None and not own.goes_on and sample.weights is None:
        # A column can raise or lower every action's reward without bearing on which is best.
        paid, thick = own.by_pair(own.sums[:, 1]), own.visits >= _OWN_ROWS
        q[own.state[thick], own.action[thick]] = (paid / own.visits)[thick]
        v = np.nansum(weights * q, axis=1)
        logged = np.where(own.by_state(thick) > 0, share(own.by_state(paid), rows), logged)
    if grouping is not None:
        left_out = [
            part for place, part in enumerate(log.combinations.names) if place not in grouping.columns
        ]
        found = [*found, findings.of_columns(left_out)]
    certain = bool(np.isin(weights, (0, 1)).all())
    return Fitted(
        method=name,
        problem=log.name,
        gamma=sample.gamma,
        states=log.states,
        actions=log.actions,
        v=v,
        q=q,
        policy=Policy(log.states, log.actions, choices[group], None if certain else weights),  # type: ignore[arg-type]
        visits=own.table(own.visits.astype(np.int64)),
        seed=seed,
        steps=len(log),
        episodes=log.episodes,
        details={"cut_off": log.cut_off, "changed_states": int(changed[group].sum())},
        action_columns={"usual": np.append(seen.action, NO_ACTION)[seen.best(seen.visits)][group]},
        columns={
            "changed": changed[group],
            "borrowed": np.bincount(group)[group] > 1,
            "action_visits": behind[group],
            "logged_value": logged,
            "expected_visits": new.occupancy[group] * portion,
            "gain": gain[group] * portion,
        },
        scoring=partial(dict, scores),
        findings=found,
        coarser=_coarser(log, candidates),
        fingerprint=log_fingerprint(log),
        costs=log.costs,
    )
