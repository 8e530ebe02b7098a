"""`sweep`: many agents and seeds on one problem."""

from collections.abc import Iterable, Mapping, Sized
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import PolicyError, SettingError, SolveError
from tabrl.experiments.copies import Build, Copies
from tabrl.experiments.executors import Cluster
from tabrl.experiments.jobs import Job, Measure
from tabrl.experiments.lineups import Lineup, Solo, numbered
from tabrl.experiments.scheduling import carry_out
from tabrl.experiments.seatings import GameMeasure, seatings
from tabrl.experiments.sweep import Sweep
from tabrl.files import PathLike
from tabrl.games.game import Game
from tabrl.games.learning import game_budget
from tabrl.games.resolution import Prebuilt, built, is_game, viewed
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.names import as_agent
from tabrl.learning.api import budget_for, checked_track, control_gamma
from tabrl.learning.runtime.curves import Budget
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.metrics import Track
from tabrl.learning.runtime.session import Progress
from tabrl.learning.views import view_for
from tabrl.planning.policy_evaluation import policy_values
from tabrl.planning.threads import cores
from tabrl.problems.protocol import Playable, Problem
from tabrl.problems.resolution import ProblemLike, is_builder, opened, resolve
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.view import Observe, View

MAX_ROWS = 100_000_000  # runs × points
AgentLike = Agent | type[Agent] | str


def variations(agent: AgentLike, **settings: object) -> list[Agent]:
    """The agent with every combination of some settings.

    Parameters
    ----------
    agent : agent, its class or its name
        What to vary. Its other settings stay as they are.
    **settings : list
        The values to try for each setting.

    Examples
    --------
    >>> tabrl.variations(tabrl.Sarsa, alpha=[0.1, 0.5], epsilon=0.2)
    [Sarsa(alpha=0.1, epsilon=0.2), Sarsa(alpha=0.5, epsilon=0.2)]
    """
    base = as_agent(agent)
    lists = [v if isinstance(v, Iterable) and not isinstance(v, str) else [v] for v in settings.values()]
    return [base.replaced(dict(zip(settings, values, strict=True))) for values in product(*lists)]


def sweep(
    problem: ProblemLike | Game,
    agents: Iterable[object] | Mapping[str, object] | AgentLike | None,
    *,
    seeds: int | Iterable[int],
    gamma: float | None = None,
    steps: float | None = None,
    episodes: float | None = None,
    stable: float | None = None,
    track: Track | None = None,
    points: int | None = None,
    policy: Any = None,
    observe: Observe = None,
    actions: Bins | None = None,
    measure: Measure | None = None,
    keep: bool = False,
    workers: int | None = None,
    executor: Executor | Cluster | None = None,
    out: PathLike | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Repeat `learn` for each agent and seed, with the same results, on all cores or on a cluster.

    A run that fails is listed in `.failures`, and the others go on. Ctrl-C raises `Interrupted`, whose
    `.result` has the finished runs.

    Parameters
    ----------
    problem : problem or game
        As for `learn`. Each run gets its own copy of an environment, or calls the function that builds it.
    agents : list, or dict by name
        What to compare; see `variations`. On a game each is a lineup, as `learn` takes it, and `.runs()`
        also has `converged` and, where the game has benchmarks, `profit_gain`.
    seeds : int or list of int
        The seeds, or a count for 0, 1, 2 and so on.
    gamma, steps, episodes, stable, track, points, observe, actions
        As for `learn`. Bins that tabrl chooses are the same in every run.
    policy : policy, optional
        With a policy, or an agent that only predicts, the sweep repeats `predict`.
    measure : function, optional
        Takes a run's result and returns a dict of numbers, which become columns of `.runs()` and metrics.
    keep : bool
        Keep each run's result, for `.result(agent, seed)`.
    workers : int, optional
        Threads, or processes for a problem that is stepped from Python. By default, one for each core.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Run there instead.
    out : path, optional
        A folder in which runs are stored as they finish. Those found there are not made again, if the
        settings, the code, the data and a short replay are all unchanged.
    progress : function, optional
        Called with the runs done and their total.

    Examples
    --------
    >>> agents = tabrl.variations(tabrl.QLearning, epsilon=[0.1, 0.5])
    >>> found = tabrl.sweep("forest", agents, seeds=3, steps=1000, measure=lambda r: {"top": r.v.max()})
    >>> found.runs().columns
    ['agent', 'epsilon', 'seed', 'steps', 'episodes', 'top']
    """
    workers = cores() if workers is None else checks.count("workers", workers, high=4096)
    if executor is not None and not (hasattr(executor, "submit") or hasattr(executor, "get_executor")):
        raise SettingError(f"executor must be a concurrent.futures executor, not {executor!r}.")
    if measure is not None and not callable(measure):
        raise SettingError(f"measure must be a function of a run's result, not {measure!r:.60}.")
    if not isinstance(keep, bool | np.bool_):
        raise SettingError(f"keep must be True or False, not {keep!r}.")

    def run(
        resolved: Playable, lineups: Mapping[str, Lineup], budget: Budget, build: Build, **job: Any
    ) -> Sweep:
        wanted = _seeds(seeds, MAX_ROWS // (len(budget.stops()) * len(lineups)))
        copies = Copies(
            resolved, build if is_builder(problem) and not isinstance(problem, Prebuilt) else None
        )
        jobs = {name: Job(copies, lineup, budget, keep=bool(keep), **job) for name, lineup in lineups.items()}
        return carry_out(resolved, jobs, wanted, workers, executor, out, progress)

    source = built(problem)
    if is_game(source):
        if track is not None or policy is not None:
            raise SettingError("track and policy do not apply to a game. Put a fixed policy in a lineup.")
        game, build = viewed(source, observe, actions), partial(_game, problem, observe, actions)
        budget = game_budget(game, steps, episodes, points, stable)
        return run(game, seatings(game, agents, gamma), budget, build, measure=GameMeasure(measure))

    view = View(observe, actions) if policy is None else view_for(policy, observe, actions)
    with opened(source, view) as resolved:
        lineups = _solos(resolved, agents, gamma, policy)
        predicts = next(iter(lineups.values())).policy is not None
        track = checked_track(resolved, track, "predict" if predicts else "learn")  # type: ignore[assignment]
        # A prediction is ranked by its error, so that is found even if its curve was not asked for.
        final_only = track is None and predicts and _has_true_values(resolved, next(iter(lineups.values())))
        budget = budget_for(resolved, steps, episodes, points, stable)
        view = replace(view, known_states=resolved.states)  # which spares each copy the pilot
        job = {"track": "error" if final_only else track, "measure": measure, "final_only": final_only}
        return run(resolved, lineups, budget, partial(resolve, problem, view), **job)


def _game(builder: object, observe: Observe, actions: Bins | None) -> Playable:
    return viewed(built(builder), observe, actions)


def _solos(problem: Problem, agents: object, gamma: float | None, policy: object) -> dict[str, Solo]:
    named = _named(agents)
    if policy is None and all(agent.controls for agent in named.values()):
        return {name: Solo(agent, control_gamma(problem, agent, gamma)) for name, agent in named.items()}
    gamma, fixed = checks.discount(gamma, problem.gamma), FixedPolicy(problem, policy)
    if fixed.policy.horizon is not None:
        raise PolicyError(
            "A prediction needs a policy that does not depend on time. Use evaluate for this one."
        )
    return {name: Solo(as_agent(agent, "predict"), gamma, fixed.portable) for name, agent in named.items()}


def _has_true_values(problem: Problem, solo: Solo) -> bool:
    if problem.model is None:
        return False
    try:
        policy_values(problem.model, FixedPolicy(problem, solo.policy).policy, solo.gamma)
    except (SolveError, PolicyError):
        return False
    return True


def _named(agents: object) -> dict[str, Agent]:
    if isinstance(agents, Mapping):
        named = {str(name): as_agent(agent) for name, agent in agents.items()}
    else:
        listed = agents if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents]
        chosen = list(map(as_agent, listed))
        named = dict(zip(numbered(list(map(repr, chosen))), chosen, strict=True))
    if not named:
        raise SettingError("agents is empty: give at least one.")
    return named


def _seeds(seeds: int | Iterable[int], most: int) -> np.ndarray:
    counted = not isinstance(seeds, Iterable) or isinstance(seeds, str)
    given: Any = range(checks.count("seeds", seeds)) if counted else seeds
    given = given if isinstance(given, Sized) else list(given)
    if len(given) > most:
        raise SettingError(
            f"The sweep is too large: runs × points may be at most {MAX_ROWS:,}. Use fewer of either."
        )
    if counted:
        return np.arange(len(given))
    listed = np.array([checks.count("A seed", seed, 0, 2**63 - 1) for seed in given], np.int64)
    if not len(listed) or len(np.unique(listed)) < len(listed):
        raise SettingError("seeds must list at least one seed, and none twice.")
    return np.sort(listed)
