"""The exact worth of a learned policy, where there is a model."""

import math
from collections.abc import Callable

from tabrl.errors import PolicyError, SolveError
from tabrl.planning.long_run import optimal_reward_per_step, reward_per_step
from tabrl.planning.policy_evaluation import exact_value, optimal_value
from tabrl.problems.mdp.model import MDP
from tabrl.results.estimate import Estimate
from tabrl.results.policy import Policy


def _exactly(compute: Callable[[], float], **terms: object) -> Estimate:
    try:
        return Estimate.exactly(compute(), **terms)
    except (SolveError, PolicyError) as error:
        return Estimate.unsupported(str(error))


def value(mdp: MDP, policy: Policy, gamma: float | None) -> Estimate:
    """The policy's value from the start, with no time limit; with `gamma` None, its reward per step."""
    if gamma is None:
        return _exactly(lambda: reward_per_step(mdp, policy), per="step")
    return _exactly(lambda: exact_value(mdp, policy, gamma), gamma=gamma, time_limit=None)


def optimum(mdp: MDP, gamma: float | None) -> Estimate:
    """The best possible `value`."""
    if gamma is None:
        return _exactly(lambda: optimal_reward_per_step(mdp), per="step")
    return _exactly(lambda: optimal_value(mdp, gamma), gamma=gamma, time_limit=None)


def scores(mdp: MDP, policy: Policy, gamma: float | None, control: bool) -> dict[str, Estimate]:
    found = {"estimate": value(mdp, policy, gamma)}
    if control:
        found["optimum"] = optimum(mdp, gamma)
    if control and mdp.time_limit is not None:
        paid, limit = 1.0 if mdp.gamma is None else mdp.gamma, mdp.time_limit
        found["score"] = _exactly(lambda: exact_value(mdp, policy, paid, limit), gamma=paid, time_limit=limit)
        found["best_score"] = _exactly(lambda: optimal_value(mdp, paid, limit), gamma=paid, time_limit=limit)
    return found


def best_possible(mdp: MDP, metric: str, gamma: float | None) -> float:
    """The optimum of a curve's column, on that column's own terms; NaN if it has none."""
    if metric == "mean_return":
        return _exactly(lambda: optimal_value(mdp, 1.0, mdp.time_limit)).value
    if metric == "reward_per_step" and mdp.landing is None and mdp.time_limit is None:
        return optimum(mdp, None).value
    return optimum(mdp, gamma).value if metric == "value" else math.nan
