"""`evaluate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

from tabrl import checks
from tabrl.games.resolution import built, is_game
from tabrl.problems.resolution import ProblemLike, model_of, opened
from tabrl.results.estimate import Estimate
from tabrl.results.seating import table_for
from tabrl.verbs.sources import is_log, refuse

if TYPE_CHECKING:
    import numpy as np

    from tabrl.games.game import Game
    from tabrl.logs.log import Log
    from tabrl.problems.mdp.model import MDP
    from tabrl.problems.protocol import Problem


@overload
def evaluate(problem_or_log: ProblemLike | Log, policy: Any, **settings: Any) -> Estimate: ...
@overload
def evaluate(problem_or_log: Game, policy: Any, **settings: Any) -> list[Estimate]: ...
def evaluate(  # type: ignore[misc]
    problem_or_log: Game | ProblemLike | Log,
    policy: Any,
    *,
    gamma: float | None = None,
    time_limit: int | Literal["own"] | None = "own",
    episodes: float | None = None,
    method: str | None = None,
    per_step: bool = False,
    seed: int | None = None,
) -> Estimate | list[Estimate]:
    """What a policy earns from the start: exactly where there is a model, or else with a 95% interval.

    Parameters
    ----------
    problem_or_log : problem, Game or Log
        Where to follow the policy.
    policy : Policy, Result, callable, mapping, array or "uniform"
        A function or mapping gives a state's action, or a mapping of actions to probabilities. An array holds
        (S,) action indices or (S, A) probabilities. A game takes a list, with a policy for each player.
    gamma : float, optional
        The discount. By default the problem's own, or else 1.
    time_limit : int, None or "own"
        The most steps of an episode. None lifts the problem's own limit.
    episodes : int, optional
        How many to simulate where there is no model. By default, as many as take a few seconds.
    method : {"doubly-robust", "importance", "weighted", "per-decision"}, optional
        On a log, the estimator. All but the default are kinds of importance sampling.
    per_step : bool
        Give the long-run reward per step, which needs a model. Each ending then leads to the next episode,
        and there is no discount, and no time limit unless one is given as a number.
    seed : int, optional
        Fixes the simulation, or how a log is split.

    Returns
    -------
    Estimate, or for a game a list with one for each player

    Examples
    --------
    >>> tabrl.evaluate("FrozenLake-v1", tabrl.solve("FrozenLake-v1", gamma=1), time_limit=None)
    Estimate(value=0.8235, exact=True)
    """
    source = built(problem_or_log)
    if is_log(source):
        from tabrl.logs.evaluation import evaluate_log

        refuse(
            "a log",
            per_step=per_step or None,
            episodes=episodes,
            time_limit=None if time_limit == "own" else time_limit,
        )
        return evaluate_log(source, policy, gamma=gamma, method=method, seed=seed)
    refuse("a problem, only to a log", method=method)
    if is_game(source):
        from tabrl.games.evaluation import evaluate_game

        return evaluate_game(
            source,
            policy,
            gamma=gamma,
            time_limit=time_limit,
            episodes=episodes,
            per_step=per_step,
            seed=seed,
        )
    if per_step:
        refuse("the reward per step", gamma=None if gamma == 1 else gamma, episodes=episodes)
        return _per_step(model_of(source), policy, None if time_limit == "own" else time_limit)
    from tabrl.learning.views import view_for

    with opened(source, view_for(policy, drawn=True, blind=True)) as problem:
        return value_on(problem, policy, gamma, time_limit, episodes, seed)


def value_on(
    problem: Problem,
    policy: Any,
    gamma: float | None,
    time_limit: int | Literal["own"] | None,
    episodes: float | None,
    seed: int | None,
    kept: list[np.ndarray] | None = None,
) -> Estimate:
    gamma = checks.discount(gamma, 1.0 if problem.gamma is None else problem.gamma)
    limit = problem.time_limit if time_limit == "own" else time_limit
    limit = None if limit is None else checks.count("time_limit", limit)
    if problem.model is None:
        from tabrl.learning.simulation import simulate

        return simulate(
            problem, policy, gamma, limit, episodes, seed, own_limit=time_limit == "own", kept=kept
        )
    from tabrl.planning.policy_evaluation import exact_value

    value = exact_value(problem.model, table_for(problem.model, policy), gamma, limit)
    return Estimate.exactly(value, gamma=gamma, time_limit=limit)


def _per_step(mdp: MDP, policy: Any, time_limit: int | None) -> Estimate:
    from tabrl.planning.long_run import reward_per_step

    limit = {} if time_limit is None else {"time_limit": checks.count("time_limit", time_limit)}
    return Estimate.exactly(reward_per_step(mdp, table_for(mdp, policy), **limit), per="step", **limit)
