"""`learn` and `predict`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast, overload

from tabrl.files import PathLike
from tabrl.games.resolution import built, is_game
from tabrl.problems.resolution import ProblemLike
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.view import Observe, View
from tabrl.results.result import Result
from tabrl.verbs.sources import is_log, refuse

if TYPE_CHECKING:
    from tabrl.games.game import Game
    from tabrl.games.lineups import Discounts, Lineup
    from tabrl.games.result import GameResult
    from tabrl.learning.agents.agent import Agent
    from tabrl.learning.runtime.session import Progress
    from tabrl.logs.log import Log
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
        The method, such as `QLearning(alpha=0.1)` or "sarsa". The default, `ModelBased`, needs no tuning. In
        long runs on bins or pictures, an agent with traces takes its place, and the result says so.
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
