"""The verbs that take more than one kind of source: a problem, a game or a log."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast, overload

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.files import PathLike
from tabrl.games.resolution import built, is_game
from tabrl.problems.resolution import ProblemLike, model_of, opened
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.view import Observe, View
from tabrl.results.estimate import Estimate
from tabrl.results.result import Result
from tabrl.results.seating import table_for

if TYPE_CHECKING:
    import numpy as np

    from tabrl.games.game import Game
    from tabrl.games.lineups import Discounts, Lineup
    from tabrl.games.result import GameResult
    from tabrl.learning.agents.agent import Agent
    from tabrl.learning.runtime.session import Progress
    from tabrl.logs.log import Log
    from tabrl.problems.mdp.model import MDP
    from tabrl.problems.protocol import Problem
    from tabrl.results.learned import Learned

Track = Literal["greedy", "exploring", "regret"]


class _Settings(TypedDict, total=False):
    gamma: Discounts
    steps: float | None
    episodes: float | None
    stable: float | None
    seed: int | None
    track: Track | None
    points: int | None
    resume: Result | GameResult | PathLike | None
    progress: Progress | None
    observe: Observe | list[Observe]
    actions: Bins | None


@overload
def learn(
    problem: ProblemLike, agent: Agent | str | None = None, **settings: Unpack[_Settings]
) -> Learned: ...
@overload
def learn(problem: Game, agent: Lineup = None, **settings: Unpack[_Settings]) -> GameResult: ...
def learn(
    problem: Game | ProblemLike,
    agent: Lineup = None,
    *,
    gamma: Discounts = None,
    steps: float | None = None,
    episodes: float | None = None,
    stable: float | None = None,
    seed: int | None = None,
    track: Track | None = None,
    points: int | None = None,
    resume: Result | GameResult | PathLike | None = None,
    progress: Progress | None = None,
    observe: Observe | list[Observe] = None,
    actions: Bins | None = None,
) -> Learned | GameResult:
    """Learn a policy by trial and error.

    Parameters
    ----------
    problem : str, environment, MDP, Simulator or Game
        A name that `make` knows, the thing itself, or a function that builds it. A PettingZoo environment
        is a game.
    agent : agent or str, optional
        The method, such as `QLearning(alpha=0.1)` or "sarsa". The default, `ModelBased`, needs no tuning.
        In long runs on bins or pictures, the default is an agent with traces, and the result says so.
        For a game it is a list with an agent or a fixed policy for each player, or one agent of which each
        gets a copy; the default there is `QLearning()`.
    gamma : float, optional
        The discount, from 0 to 1. By default the problem's own, or 0.99. A game takes a list too.
    steps, episodes : int, optional
        The budget, which ends at whichever comes first. By default it is a million steps; 100,000 of a Python
        environment; or ten million of a game, or of compiled code behind bins.
    stable : int, optional
        Stop once no state's greedy action has been overtaken for this many steps. The budget is then a cap,
        and `details["stopped_by"]` says which ended the run.
    seed : int, optional
        Fixes all randomness. The result records the one that was drawn otherwise.
    track : {"greedy", "exploring", "regret"}, optional
        Where there is a model, add to the curve that policy's exact value, or the running sum of
        V*(s) − Q*(s, a) over the steps taken.
    points : int, optional
        The rows of the curve; by default at most 200.
    resume : result or path, optional
        Continue this run, with its settings, for the budget given.
    progress : callable, optional
        Called as `progress(done, total)` a few times a second.
    observe : Bins or callable, optional
        What the learner sees: an observation's bins, or whatever hashable state the function makes of it.
        Where bins are needed and not given, tabrl chooses them, and the result says which. A game takes a
        list too.
    actions : Bins, optional
        Bins for a continuous action.

    Returns
    -------
    Learned or GameResult

    Raises
    ------
    Interrupted
        On Ctrl-C, with what was learned as its `.result`.

    Examples
    --------
    >>> result = tabrl.learn("CliffWalking-v1", gamma=1, steps=50_000, seed=0)
    >>> result.estimate
    Estimate(value=-13, exact=True)
    """
    from tabrl.learning.api import learn_problem

    run: dict[str, Any] = {"gamma": gamma, "steps": steps, "episodes": episodes, "stable": stable}
    run |= {"seed": seed, "track": track, "points": points, "resume": resume, "progress": progress}
    source, chosen = built(problem), cast(Any, agent)
    if not is_game(source):
        return learn_problem(source, chosen, View(cast(Observe, observe), actions), **run)
    from tabrl.games.learning import learn_game

    return learn_game(source, chosen, observe=observe, actions=actions, **run)


def predict(
    problem_or_log: ProblemLike | Log,
    policy: Any = None,
    method: Agent | str | None = None,
    *,
    gamma: float | None = None,
    steps: float | None = None,
    episodes: float | None = None,
    seed: int | None = None,
    track: Literal["error"] | None = None,
    points: int | None = None,
    resume: Result | PathLike | None = None,
    progress: Progress | None = None,
    observe: Observe = None,
    actions: Bins | None = None,
) -> Result:
    """Learn what each state is worth under a policy.

    Parameters
    ----------
    problem_or_log : problem or Log
        On a log, the batch form of the method gives the values of the behaviour that was logged.
    policy : policy, optional
        In any form that `evaluate` takes. By default it is uniform.
    method : agent or str, optional
        `TD` (the default), `MonteCarlo`, `NStepTD`, `TDLambda` or `Custom`.
    gamma : float, optional
        The discount. It is needed unless the problem has its own.
    track : {"error"}, optional
        Where there is a model, add the root mean square error of the values to the curve.
    steps, episodes, seed, points, resume, progress, observe, actions
        As for `learn`.

    Returns
    -------
    Learned

    Examples
    --------
    >>> coin = tabrl.MDP.from_events(0, lambda s: [0], lambda s, a: [(0.5, 0, r, True) for r in (0, 1)])
    >>> round(tabrl.predict(coin, gamma=1, seed=0).value(0), 2)
    0.5
    """
    from tabrl.learning.agents.agent import Agent
    from tabrl.learning.agents.names import as_agent
    from tabrl.learning.api import predict_problem

    if isinstance(policy, Agent) and method is None:
        policy, method = None, policy
    run: dict[str, Any] = {
        "steps": steps,
        "episodes": episodes,
        "track": track,
        "points": points,
        "resume": resume,
        "observe": observe,
        "actions": actions,
    }
    source: Any = problem_or_log
    if not is_log(source):
        return predict_problem(source, policy, method, gamma=gamma, seed=seed, progress=progress, **run)
    from tabrl.logs.batch_values import predict_log

    refuse("predict on a log, which values what was logged", policy=policy, **run)
    return predict_log(source, as_agent(method or "td", "predict"), gamma)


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


def is_log(source: Any) -> bool:
    """Asked without importing Polars: if logs were never imported, this is not one."""
    module = sys.modules.get("tabrl.logs.log")
    return module is not None and isinstance(source, module.Log)


def refuse(case: str, **settings: Any) -> None:
    for name, value in settings.items():
        if value is not None:
            raise SettingError(f"{name} does not apply to {case}.")
