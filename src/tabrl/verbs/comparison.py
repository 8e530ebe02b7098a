"""`compare`: several policies side by side, on a log or a problem."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tabrl import checks
from tabrl.errors import SettingError, TabrlError
from tabrl.problems.resolution import ProblemLike, opened
from tabrl.results.estimate import Estimate
from tabrl.verbs.evaluation import value_on
from tabrl.verbs.sources import is_log, refuse

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from tabrl.logs.log import Log

_Scores = Iterator[tuple[Estimate, Estimate]]  # each policy's value and gain


def compare(
    log_or_problem: Log | ProblemLike,
    policies: Mapping[str, Any],
    *,
    gamma: float | None = None,
    seed: int | None = None,
    episodes: float | None = None,
) -> pl.DataFrame:
    """What each of several policies earns, and what it gains, with paired 95% intervals.

    Parameters
    ----------
    log_or_problem : Log or problem
        On a log, gains are over what was done there. On a problem, they are over the first policy.
    policies : dict
        A name for each policy, in any form that `evaluate` takes. On a log, a rule goes on as logged in the
        states where it returns None or has no entry.
    gamma : float, optional
        The discount: by default the problem's own, or else 1.
    seed : int, optional
        Fixes all randomness. Every policy meets the same.
    episodes : int, optional
        How many to simulate for each policy, on a problem that has no model.

    Returns
    -------
    polars.DataFrame
        A row for each `policy`, with `value`, `low`, `high`, `gain`, `gain_low` and `gain_high`. Where a log
        cannot support a number, that is null and `note` says why.

    Examples
    --------
    >>> rules = {"cheap": lambda state: 50, "dear": lambda state: 150}
    >>> tabrl.compare("airline", rules)["gain"].round().to_list()
    [0.0, 977.0]
    """
    import polars as pl

    if not isinstance(policies, Mapping) or not policies:
        raise SettingError("policies must be a dict with a name for each policy, such as {'mine': rule}.")
    seed = checks.seed(seed)
    source: Any = log_or_problem
    if is_log(source):
        refuse("a log", episodes=episodes)
        scores = _on_log(source, policies, gamma, seed)
    else:
        scores = _on_problem(source, policies, gamma, seed, episodes)
    rows = []
    for name in policies:
        try:
            value, gain = next(scores)
        except TabrlError as error:
            error.args = (f"For the policy {name!r}: {error}",)
            raise
        numbers = (number for score in (value, gain) for number in (score.value, score.low, score.high))
        rows.append((str(name), *numbers, value.note or gain.note or None))
    numeric = dict.fromkeys(("value", "low", "high", "gain", "gain_low", "gain_high"), pl.Float64)
    return pl.DataFrame(rows, {"policy": pl.String, **numeric, "note": pl.String}, orient="row").fill_nan(
        None
    )


def _on_log(log: Log, policies: Mapping[str, Any], gamma: float | None, seed: int) -> _Scores:
    from tabrl.logs.evaluation import scores_on_log

    for policy in policies.values():
        scores = scores_on_log(log, policy, gamma, None, seed, partial=True)
        yield scores["estimate"], scores["gain"]


def _on_problem(
    source: ProblemLike, policies: Mapping[str, Any], gamma: float | None, seed: int, episodes: float | None
) -> _Scores:
    from tabrl.intervals import mean_interval
    from tabrl.learning.views import view_for

    first: Estimate | None = None
    returns: list[np.ndarray] = []  # of each simulated policy
    for policy in policies.values():
        with opened(source, view_for(policy, drawn=True, blind=True)) as problem:
            value = value_on(problem, policy, gamma, "own", episodes, seed, returns)
        first = first or value
        gain = 0.0 if value.value == first.value else value.value - first.value  # also if both are infinite
        if value.exact and first.exact:
            yield value, Estimate.exactly(gain)
        elif value.exact or first.exact:  # only one of them could be given the model's states
            yield value, Estimate(gain, value.low - first.high, value.high - first.low)
        else:
            episodes = len(returns[0])
            _, low, high = map(float, mean_interval(returns[-1] - returns[0]))
            yield value, Estimate(gain, low, high)
