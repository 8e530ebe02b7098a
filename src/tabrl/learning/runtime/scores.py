"""The exact worth of a learned policy, where there is a model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tabrl.errors import PolicyError, SolveError
from tabrl.planning.policy_evaluation import exact_value, optimal_value
from tabrl.problems.mdp.model import MDP
from tabrl.problems.mdp.sampling import resting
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
        return _exactly(lambda: _reward_per_step(mdp, policy), per="step")
    return _exactly(lambda: exact_value(mdp, policy, gamma), gamma=gamma, time_limit=None)


def optimum(mdp: MDP, gamma: float | None) -> Estimate:
    """The best possible `value`."""
    if gamma is None:
        return _exactly(lambda: _reward_per_step(mdp, None), per="step")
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


def _reward_per_step(mdp: MDP, policy: Policy | None) -> float:
    from tabrl.planning.api import solve

    if "restarting" not in mdp.derived:
        mdp.derived["restarting"] = mdp if mdp.landing is None else _restarting(mdp)
    model = mdp.derived["restarting"]
    if policy is not None:
        weights = np.where(resting(mdp)[:, None], mdp.allowed, policy.to_weights())
        model = _averaged(model, weights / weights.sum(axis=1, keepdims=True))
    return solve(model, method="relative-value-iteration").details["reward_per_step"]


def _matrix(mdp: MDP) -> Any:
    """(S * A, S + 1) probabilities; the last column is of ending."""
    from scipy import sparse

    shape = (mdp.reward.size, mdp.states.size + 1)
    return sparse.csr_array((mdp.probability, mdp.successor, mdp.first), shape, copy=True)


def _restarting(mdp: MDP) -> MDP:
    """The problem as an average-reward learner meets it: an ending leads to the next episode's start."""
    from scipy import sparse

    moves = _matrix(mdp)
    moves = moves[:, :-1] + moves[:, -1:] @ sparse.csr_array(mdp.start[None])
    return MDP.from_arrays(moves, mdp.reward, start=mdp.start, legal=mdp.allowed)


def _averaged(mdp: MDP, weights: np.ndarray) -> MDP:
    """The chain that a policy makes of an endless problem, as a model with one action."""
    from scipy import sparse

    states, actions = weights.shape
    mixing = sparse.csr_array((weights.ravel(), np.arange(weights.size), np.arange(states + 1) * actions))
    reward = (weights * mdp.reward).sum(axis=1, keepdims=True)
    return MDP.from_arrays(mixing @ _matrix(mdp)[:, :-1], reward, start=mdp.start)
