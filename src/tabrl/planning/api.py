"""`solve`, the best policy for a known model, and `occupancy`, where a policy spends its time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.planning.average_reward.solver import average_reward
from tabrl.planning.bellman import SparseModel
from tabrl.planning.bounds import Method, Proof, check_bound, check_finite
from tabrl.planning.effort import Effort, History
from tabrl.planning.long_run import state_occupancy
from tabrl.planning.optimum import optimum
from tabrl.planning.policy_evaluation import exact_value, from_start
from tabrl.planning.solvers import iteration
from tabrl.planning.solvers.approximate_dp import approximate_dp
from tabrl.planning.solvers.backward_induction import backward_induction
from tabrl.planning.solvers.default import automatic
from tabrl.problems.mdp.model import MDP
from tabrl.results.estimate import Estimate
from tabrl.results.policy import Policy
from tabrl.results.seating import table_for
from tabrl.results.solution import SampledSolution, Solution

if TYPE_CHECKING:
    from tabrl.problems.resolution import ProblemLike

MethodName = Literal[
    "value-iteration",
    "policy-iteration",
    "modified-policy-iteration",
    "backward-induction",
    "approximate-dp",
    "relative-value-iteration",
]
TerminalValues = ArrayLike | Mapping[Any, float] | Callable[[Any], float] | Solution

_EXACT: dict[str, Method] = {
    "value-iteration": iteration.value_iteration,
    "policy-iteration": iteration.policy_iteration,
    "modified-policy-iteration": iteration.modified_policy_iteration,
}


def solve(
    problem: ProblemLike,
    *,
    gamma: float | None = None,
    horizon: int | None = None,
    terminal_values: TerminalValues | None = None,
    method: MethodName | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    track: bool = False,
    steps: int | None = None,
    epsilon: float | None = None,
    initial: float | None = None,
    seed: int | None = None,
) -> Solution:
    """The optimal values and policy of a problem that has a model, with a proven bound on their error.

    Parameters
    ----------
    problem : MDP, str or gymnasium.Env
        A model, the name of a built-in problem, or an environment whose table can be trusted. For a
        zero-sum `Game` of turns between two players, the solution is minimax: each state's value is that of
        the player to move, the policy serves both, and only `gamma`, `tol` and `max_iterations` apply.
    gamma : float, optional
        The discount, from 0 to 1. It is needed unless the problem has its own.
    horizon : int, optional
        Plan for this many steps, with a policy that depends on time. By default there is no time limit.
    terminal_values : array, mapping, function, number or Solution, optional
        With a horizon, what each state is worth when time is up; by default 0, as is a state that a mapping
        leaves out. An episode that has already ended gets nothing more.
    method : str, optional
        "value-iteration", "policy-iteration", "modified-policy-iteration", "backward-induction",
        "relative-value-iteration" (for the long-run reward per step, with no `gamma`) or "approximate-dp".
        By default a fast one is chosen from the model's structure.
    tol : float, optional
        The largest `error_bound` to accept. By default 1e-6, or what rounding allows where values are large.
        "approximate-dp" meets no tolerance unless one is given.
    max_iterations : int, optional
        Raise an error after this many iterations; by default a million.
    track : bool
        Keep a row of `curve` for each iteration: `iteration`, `delta` (the largest change in a value),
        `policy_changes` (the states whose action changed) and `seconds` (since the start).
    steps, epsilon, initial, seed : optional
        For "approximate-dp": the steps to simulate (a million), how often to explore (0.1), the values to
        start from (optimistic ones), and the seed.

    Returns
    -------
    Solution

    Examples
    --------
    >>> result = tabrl.solve("forest")
    >>> round(result.value(0), 3), result.policy(0)
    (26.244, 'wait')
    >>> tabrl.solve("forest", method="policy-iteration", track=True).curve["policy_changes"].to_list()
    [1, 0]
    """
    name = method and checks.choice("method", str(method).replace("_", "-"), get_args(MethodName))
    tol = None if tol is None else checks.number("tol", tol, 0, above=True)
    if not isinstance(track, bool | np.bool_):
        raise SettingError(f"In solve, track is True or False, not {track!r}.")
    sampling = {"steps": steps, "epsilon": epsilon, "initial": initial, "seed": seed}
    given: dict[str, Any] = {setting: value for setting, value in sampling.items() if value is not None}
    if given and name != "approximate-dp":
        raise SettingError(f"{next(iter(given))} is a setting of method='approximate-dp' only.")
    if name is not None and (name == "backward-induction") != (horizon is not None):
        raise SettingError(
            "backward-induction needs a horizon."
            if horizon is None
            else f"{name} takes no horizon. Leave the method out, or use backward-induction."
        )
    if terminal_values is not None and horizon is None:
        raise SettingError("terminal_values are paid when time is up, so they need a horizon.")
    mdp = _model(problem)
    effort = Effort(history=History() if track else None)
    if max_iterations is not None:
        effort.limit = checks.count("max_iterations", max_iterations)
    if name == "relative-value-iteration":
        return _average(mdp, gamma, tol, effort)
    gamma = checks.discount(gamma, mdp.gamma)
    if horizon is not None:
        return _finite(mdp, gamma, checks.count("horizon", horizon), terminal_values, tol, effort)
    if name == "approximate-dp":
        return _approximate(mdp, gamma, tol, effort, given)
    proof = optimum(mdp, gamma, tol, automatic if name is None else _EXACT[name], effort)
    value, details = from_start(mdp, proof.v[:-1]), {"iterations": effort.iterations}
    return _result(mdp, name or effort.route, gamma, proof, value, effort, details=details)


def occupancy(problem: ProblemLike, policy: Any = "uniform") -> np.ndarray:
    """Where a policy spends its time, from the start and with no discount or time limit.

    Parameters
    ----------
    problem : MDP, str or gymnasium.Env
        A problem that has a model, as for `solve`.
    policy : Policy, Result, function, mapping, array or "uniform"
        What to do in each state, as for `evaluate`.

    Returns
    -------
    ndarray of shape (S,)
        If the policy never finishes, each state's long-run share of the steps; these sum to 1. Otherwise the
        expected number of steps taken in each state in one episode, which sum to the episode's length. That
        is 0 for a terminal state, and infinite in a loop from which the policy never escapes.

    Examples
    --------
    >>> tabrl.occupancy("forest", lambda age: "wait").round(2).tolist()
    [0.1, 0.09, 0.81]
    >>> tabrl.occupancy("random-walk").round(2).tolist()
    [0.0, 1.0, 2.0, 3.0, 2.0, 1.0, 0.0]
    """
    mdp = _model(problem)
    return state_occupancy(mdp, table_for(mdp, policy))


def _model(problem: ProblemLike) -> MDP:
    if isinstance(problem, MDP):  # which spares importing Gymnasium
        return problem
    from tabrl.problems.resolution import model_of

    return model_of(problem)


def _finite(
    mdp: MDP, gamma: float, horizon: int, given: TerminalValues | None, tol: float | None, effort: Effort
) -> Solution:
    last = np.zeros(mdp.states.size) if given is None else _terminal_values(mdp, given)
    effort.limit = horizon
    values, choices, q, bound = backward_induction(
        SparseModel.of(mdp), mdp.pair_action, gamma, horizon, last, effort
    )
    check_finite(values)
    check_bound(bound, tol or np.inf, values)  # this method's only error is rounding
    proof, value = Proof(np.append(values[0], 0.0), q, choices, bound), from_start(mdp, values[0])
    return _result(
        mdp, "backward-induction", gamma, proof, value, effort, v_by_time=values, details={"horizon": horizon}
    )


def _terminal_values(mdp: MDP, given: TerminalValues) -> np.ndarray:
    states = mdp.states
    listed: object = given
    if isinstance(given, Solution):
        listed = given.v if given.states == states else [given.value(state) for state in states]
    elif isinstance(given, Mapping):
        by_index = {states.index(state): value for state, value in given.items()}
        listed = [by_index.get(states.find(state), 0.0) for state in states]  # two states can share a label
    elif callable(given):
        listed = [0.0 if over else given(states.native(index)) for index, over in enumerate(mdp.terminal)]
    try:
        values: np.ndarray = np.ma.filled(np.ma.asarray(listed, float), np.nan)
    except (TypeError, ValueError) as error:
        raise SettingError(f"terminal_values must be numbers ({error}).") from error
    if values.shape not in ((), (states.size,)):
        raise SettingError(
            f"terminal_values must have the shape {(states.size,)}, one for each state, not {values.shape}."
        )
    ended = np.where(mdp.terminal, 0.0, values)
    if not np.isfinite(ended).all():
        state = int(np.isfinite(ended).argmin())
        raise SettingError(
            f"terminal_values must be finite, but state {states[state]!r} has {ended[state]}. "
            "To rule a state out, give it a large cost."
        )
    if values.ndim and values.any() and not ended.any() and np.ptp(values) > 0:
        paid = int(values.nonzero()[0][0])
        raise SettingError(
            f"terminal_values gives a value only to terminal states, such as {states[paid]!r}, where the "
            "episode has ended before time is up. Put that reward on the step that leads there."
        )
    return ended


def _average(mdp: MDP, gamma: float | None, tol: float | None, effort: Effort) -> Solution:
    if gamma not in (None, 1):
        raise SettingError("relative-value-iteration does not discount. Leave gamma out.")
    proof, gain = average_reward(mdp, tol, effort)
    details = {"reward_per_step": gain, "iterations": effort.iterations}
    return _result(mdp, "relative-value-iteration", 1.0, proof, None, effort, details=details)


def _approximate(
    mdp: MDP, gamma: float, tol: float | None, effort: Effort, settings: dict[str, Any]
) -> Solution:
    v, policy, fields = approximate_dp(mdp, gamma, tol, effort, **settings)
    value = exact_value(mdp, Policy(mdp.states, mdp.actions, mdp.pair_action[policy]), gamma)
    return _result(mdp, "approximate-dp", gamma, Proof(v, None, policy, np.inf), value, effort, **fields)


def _result(
    mdp: MDP, method: str, gamma: float, proof: Proof, value: float | None, effort: Effort, **fields: Any
) -> Solution:
    """A policy that depends on time is already one of actions; any other is one of pairs."""
    choices = proof.policy if proof.policy.ndim == 2 else mdp.pair_action.take(proof.policy)
    if mdp.states.open_ended:  # in a model of bins, the terminal ones are those that were never acted in
        choices = np.where(mdp.terminal, -1, choices)
    policy = Policy(mdp.states, mdp.actions, choices)
    scores = (
        {} if value is None else {"estimate": Estimate.exactly(value, gamma=gamma, time_limit=policy.horizon)}
    )
    q = SparseModel.of(mdp).backup(gamma, proof.v).q if proof.q is None else proof.q
    if len(q) == mdp.states.size * mdp.actions.size:
        fields["q"] = mdp.dense(q, -np.inf)
    else:
        fields["pairs"] = {"state_indptr": mdp.state_indptr, "action": mdp.pair_action, "q": q}
    fields.setdefault("error_bound", proof.bound)
    return (SampledSolution if method == "approximate-dp" else Solution)(
        method=method,
        problem=mdp.name,
        gamma=gamma,
        states=mdp.states,
        actions=mdp.actions,
        v=proof.v[:-1],
        policy=policy,
        grid=mdp.grid,
        history=effort.history.columns() if effort.history else {},
        scoring=partial(dict, scores),
        **fields,
    )
