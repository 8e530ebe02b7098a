"""The verbs that take more than one kind of source: a problem, a game or a log."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal, cast, overload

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


@overload
def learn(problem: ProblemLike, agent: Agent | str | None = None, **settings: Any) -> Learned: ...
@overload
def learn(problem: Game, agent: Lineup = None, **settings: Any) -> GameResult: ...
def learn(  # type: ignore[misc]
    problem: Game | ProblemLike,
    agent: Lineup = None,
    *,
    gamma: Discounts = None,
    steps: float | None = None,
    episodes: float | None = None,
    stable: float | None = None,
    seed: int | None = None,
    track: str | None = None,
    points: int | None = None,
    resume: Result | GameResult | PathLike | None = None,
    progress: Progress | None = None,
    observe: Observe | list[Observe] = None,
    actions: Bins | None = None,
) -> Learned | GameResult:
    """Learn a policy by interaction. With no `agent`, `ModelBased` does, which needs no tuning.

    `gamma` defaults to the problem's own, or 0.99. The run stops after `steps` or `episodes`, whichever
    comes first; the default is a million steps, or 100,000 of a Python environment. The curve has `points`
    rows, by default at most 200. Where there is a model, `track="greedy"` or `"exploring"` adds that
    policy's exact value to it. `resume` continues a result, with its settings, for the budget given.
    `observe` is a `Bins`, or a function from an observation to a hashable state; `actions` is a `Bins` for a
    continuous action. Without them, tabrl chooses bins where they are needed, and the result says which.
    `progress(done, total)` is called a few times a second. Ctrl-C raises `Interrupted`, with a `.result`.

    On a `Game` or a PettingZoo environment, `agent` is a list with an agent or a fixed policy for each
    player, or one of which each gets a copy, and `gamma` and `observe` may be lists too. The default is then
    a `QLearning` that suits changing rivals, for ten million steps, and the result is a `GameResult`.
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
    track: str | None = None,
    points: int | None = None,
    resume: Result | PathLike | None = None,
    progress: Progress | None = None,
    observe: Observe = None,
    actions: Bins | None = None,
) -> Result:
    """Learn the state values of `policy` (default: uniform) by `method` (default: `TD()`).

    On a log, the batch form of the method gives the values of the behaviour that was logged. `gamma` is
    needed unless the problem has its own. Where there is a model, `track="error"` adds the root mean square
    error of the values to the curve. The other settings are those of `learn`.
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
    """The return that `policy` earns from the start: exact from a model, or else with a 95% interval.

    By default it is the return as the problem pays it: undiscounted or at the problem's own `gamma`, and
    within its time limit, which `time_limit=None` lifts. Without a model, `episodes` are simulated; by
    default, as many as take a few seconds. On a log, `method` can choose importance sampling.

    With `per_step`, it is the long-run reward per step, which needs a model. Each ending then leads to the
    next episode, and there is no discount, and no time limit unless one is given as a number.

    On a game, `policy` is a list with one for each player, and so is the answer.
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
