"""`solve`: the best policy for a known model."""

from functools import partial
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.planning.bellman import SparseModel
from tabrl.planning.bounds import Method, check_bound, check_finite, proven
from tabrl.planning.policy_evaluation import exact_value, from_start
from tabrl.planning.solvers import iteration
from tabrl.planning.solvers.average_reward import relative_value_iteration
from tabrl.planning.solvers.backward_induction import backward_induction
from tabrl.planning.solvers.default import automatic
from tabrl.planning.total_reward.solver import total_reward
from tabrl.problems.mdp.model import MDP
from tabrl.results.estimate import Estimate
from tabrl.results.policy import Policy
from tabrl.results.solution import SampledSolution, Solution

_EXACT: dict[str, Method] = {
    "value-iteration": iteration.value_iteration,
    "policy-iteration": iteration.policy_iteration,
    "modified-policy-iteration": iteration.modified_policy_iteration,
}
METHODS = (*_EXACT, "backward-induction", "approximate-dp", "relative-value-iteration")


def solve(
    problem: Any,
    *,
    gamma: float | None = None,
    horizon: int | None = None,
    method: str | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    steps: int | None = None,
    epsilon: float | None = None,
    initial: float | None = None,
    seed: int | None = None,
) -> Solution:
    """The optimal values and policy of a problem that has a model.

    `error_bound` is a proven bound on the error of the values, and is at most `tol`, or the call raises.
    `tol` defaults to 1e-6, or to what rounding allows where values are large. There is no time limit unless
    `horizon` is given, and then the policy depends on time.

    `method` is by default chosen from the model's structure. It may be "value-iteration", "policy-iteration",
    "modified-policy-iteration", "backward-induction", "relative-value-iteration" (for the long-run reward per
    step, with no `gamma`) or "approximate-dp". The last takes `steps`, `epsilon`, `initial` and `seed`, and
    meets no tolerance unless one is given.
    """
    if method is not None:
        method = checks.choice("method", str(method).replace("_", "-"), METHODS)
    tol = None if tol is None else checks.number("tol", tol, 0, above=True)
    effort = iteration.Effort()
    if max_iterations is not None:
        effort.limit = checks.count("max_iterations", max_iterations)
    sampling = {"steps": steps, "epsilon": epsilon, "initial": initial, "seed": seed}
    given: dict[str, Any] = {name: value for name, value in sampling.items() if value is not None}
    if given and method != "approximate-dp":
        raise SettingError(f"{next(iter(given))} is a setting of method='approximate-dp' only.")
    if method is not None and (method == "backward-induction") != (horizon is not None):
        raise SettingError(
            "backward-induction needs a horizon."
            if horizon is None
            else f"{method} takes no horizon. Leave the method out, or use backward-induction."
        )
    mdp = _model(problem)
    if method == "relative-value-iteration":
        return _average(mdp, gamma, tol, effort)
    gamma = checks.discount(gamma, mdp.gamma)
    if horizon is not None:
        return _finite(mdp, gamma, checks.count("horizon", horizon), tol)
    if method == "approximate-dp":
        return _approximate(mdp, gamma, tol, given)
    run = automatic if method is None else _EXACT[method]
    with np.errstate(over="ignore", invalid="ignore"):  # values that overflow are refused with a message
        proof = (
            proven(SparseModel.of(mdp), gamma, tol, run, effort)
            if gamma < 1
            else total_reward(mdp, tol, run, effort)
        )
    return _result(
        mdp,
        method or effort.route,
        gamma,
        proof.v[:-1],
        proof.q,
        mdp.pair_action[proof.policy],
        from_start(mdp, proof.v[:-1]),
        error_bound=proof.bound,
        details={"iterations": effort.iterations},
    )


def _model(problem: Any) -> MDP:
    if isinstance(problem, MDP):  # which spares importing Gymnasium
        return problem
    from tabrl.problems.resolution import model_of

    return model_of(problem)


def _finite(mdp: MDP, gamma: float, horizon: int, tol: float | None) -> Solution:
    values, choices, q, bound = backward_induction(SparseModel.of(mdp), mdp.pair_action, gamma, horizon)
    check_finite(values)
    check_bound(bound, tol or np.inf, values)  # this method's only error is rounding
    fields = {"v_by_time": values, "error_bound": bound, "details": {"horizon": horizon}}
    v = values[0].copy()
    return _result(mdp, "backward-induction", gamma, v, q, choices, from_start(mdp, v), **fields)


def _average(mdp: MDP, gamma: float | None, tol: float | None, effort: iteration.Effort) -> Solution:
    if gamma not in (None, 1):
        raise SettingError("relative-value-iteration does not discount. Leave gamma out.")
    proof, gain = relative_value_iteration(mdp, tol, effort)
    fields = {
        "error_bound": proof.bound,
        "details": {"reward_per_step": gain, "iterations": effort.iterations},
    }
    choices = mdp.pair_action[proof.policy]
    return _result(mdp, "relative-value-iteration", 1.0, proof.v[:-1], proof.q, choices, None, **fields)


def _approximate(mdp: MDP, gamma: float, tol: float | None, settings: dict[str, Any]) -> Solution:
    from tabrl.planning.solvers.approximate_dp import approximate_dp

    v, q, policy, fields = approximate_dp(mdp, gamma, tol, **settings)
    choices = mdp.pair_action[policy]
    value = exact_value(mdp, Policy(mdp.states, mdp.actions, choices), gamma)
    return _result(mdp, "approximate-dp", gamma, v[:-1], q, choices, value, **fields)


def _result(
    mdp: MDP,
    method: str,
    gamma: float,
    v: np.ndarray,
    q: np.ndarray,
    choices: np.ndarray,
    value: float | None,
    **fields: Any,
) -> Solution:
    policy = Policy(mdp.states, mdp.actions, choices)
    scores = (
        {} if value is None else {"estimate": Estimate.exactly(value, gamma=gamma, time_limit=policy.horizon)}
    )
    return (SampledSolution if method == "approximate-dp" else Solution)(
        method=method,
        problem=mdp.name,
        gamma=gamma,
        states=mdp.states,
        actions=mdp.actions,
        v=v,
        q=mdp.dense(q, -np.inf),
        policy=policy,
        grid=mdp.grid,
        scoring=partial(dict, scores),
        **fields,
    )
