"""`sweep`: many agents and seeds on one problem."""

import hashlib
import math
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import Interrupted, SettingError, TabrlError
from tabrl.experiments import executors as places
from tabrl.experiments.jobs import Batch, Job, joined
from tabrl.experiments.pickled_problem import PickledProblem
from tabrl.experiments.store import Store
from tabrl.experiments.sweep import Sweep
from tabrl.files import PathLike
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.names import as_agent, with_settings
from tabrl.learning.api import budget_for, checked_track, control_gamma
from tabrl.learning.runtime.curves import Budget
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.session import Progress
from tabrl.planning.threads import cores
from tabrl.problems.fingerprints import fingerprint
from tabrl.problems.gym.environment import Stepped
from tabrl.problems.mdp.model import MDP
from tabrl.problems.protocol import Problem
from tabrl.problems.resolution import ProblemLike, resolve
from tabrl.problems.simulator.simulator import Simulator

MAX_ROWS = 100_000_000  # runs × points
CLUSTER_SHARES = 32  # an executor does not say how many workers it has
BATCH_STEPS = 2_500_000  # enough to hide the cost of a batch, and little to lose to a kill


def variations(agent: Agent | type[Agent] | str, **settings: Iterable[Any]) -> list[Agent]:
    """The agent with every combination of the settings: `variations(Sarsa, alpha=[0.1, 0.5])`."""
    base = as_agent(agent)
    lists = [v if isinstance(v, Iterable) and not isinstance(v, str) else [v] for v in settings.values()]
    return [with_settings(base, dict(zip(settings, values, strict=True))) for values in product(*lists)]


def sweep(
    problem: ProblemLike,
    agents: Iterable[Agent | str] | Mapping[str, Agent | str],
    *,
    seeds: int | Iterable[int],
    gamma: float | None = None,
    steps: float | None = None,
    episodes: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    out: PathLike | None = None,
    policy: Any = None,
    track: str | None = None,
    points: int | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Repeat `learn` for each agent and seed, with the same results, on all cores or on `executor`.

    `agents` is a list, or a dict by name. `seeds` is a list, or a count for 0, 1, 2 and so on. With the
    folder `out`, runs are stored as they finish and are not made twice. With a `policy`, or an agent that
    only predicts, it repeats `predict`. A run that fails is listed in `.failures`, and the others go on.
    """
    resolved = resolve(problem)
    named = _named(agents)
    verb = "learn" if policy is None and all(agent.controls for agent in named.values()) else "predict"
    named = {name: as_agent(agent, verb) for name, agent in named.items()}
    budget, track = budget_for(resolved, steps, episodes, points), checked_track(resolved, track, verb)
    width = len(budget.stops())
    wanted = _seeds(seeds, MAX_ROWS // (width * len(named)))
    workers = cores() if workers is None else checks.count("workers", workers, high=4096)
    if executor is not None and hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor()
    if executor is not None and not hasattr(executor, "submit"):
        raise SettingError(f"executor must be a concurrent.futures executor, not {executor!r}.")

    interpreted = isinstance(resolved, Stepped) or (isinstance(resolved, Simulator) and not resolved.compile)
    if isinstance(resolved, Simulator) and resolved.compile:
        _ = resolved.compiled, resolved.allowed  # once, here, and not in a race between threads
    sent = PickledProblem(problem if callable(problem) and isinstance(resolved, Stepped) else resolved)
    if executor or (interpreted and workers > 1):
        _ = sent.pickled  # so that a problem that cannot travel is refused now
    if verb == "predict":
        following = FixedPolicy(resolved, policy)
        policy = "uniform" if following.uniform else following.policy
    jobs = [
        Job(sent, agent, _gamma(resolved, agent, gamma, verb), budget, track, policy)
        for agent in named.values()
    ]
    stores = [] if out is None else _stores(out, resolved, jobs, width)
    batches = [[store.read(wanted)] for store in stores] or [[] for _ in jobs]
    missing = [np.setdiff1d(wanted, found[0].seeds) if found else wanted for found in batches]
    sharing, slow = CLUSTER_SHARES if executor else workers, interpreted or bool(track)
    tasks = [
        (index, jobs[index], part)
        for index, left in enumerate(missing)
        for part in _batches(left, budget, sharing, slow)
    ]
    total = len(wanted) * len(jobs)
    done = total - sum(map(len, missing))

    def receive(index: int, batch: Batch) -> None:
        nonlocal done
        batches[index].append(batch)
        if stores:
            stores[index].write(batch)
        done += len(batch.seeds) + len(batch.failures)
        if progress:
            progress(done, total)

    def so_far() -> Sweep:
        runs = {name: joined(found) for name, found in zip(named, batches, strict=True)}
        local = dict(zip(named, jobs, strict=True))
        return Sweep(resolved.name, resolved if isinstance(resolved, MDP) else None, local, runs)

    try:
        if executor:
            places.in_executor(tasks, executor, receive)
        elif interpreted and min(workers, len(tasks)) > 1:
            places.in_processes(tasks, workers, receive)
        else:
            places.in_threads(tasks, max(1, min(workers, len(tasks))), receive)
    except KeyboardInterrupt:
        raise Interrupted(so_far()) from None
    return _with_failures_told(so_far(), total)


def _gamma(problem: Problem, agent: Agent, gamma: float | None, verb: str) -> float:
    return control_gamma(problem, agent, gamma) if verb == "learn" else checks.discount(gamma, problem.gamma)


def _named(agents: Any) -> dict[str, Agent]:
    if isinstance(agents, Mapping):
        named = {str(name): as_agent(agent) for name, agent in agents.items()}
    else:
        listed = agents if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents]
        named = {}
        for agent in map(as_agent, listed):
            name, copy = repr(agent), 1
            while name in named:
                copy += 1
                name = f"{agent!r} #{copy}"
            named[name] = agent
    if not named:
        raise SettingError("agents is empty: give at least one.")
    return named


def _seeds(seeds: Any, most: int) -> np.ndarray:
    count = checks.count("seeds", seeds) if isinstance(seeds, Real | str) or seeds is None else None
    if count is None and not hasattr(seeds, "__len__"):
        seeds = list(seeds)
    if (count or len(seeds)) > most:
        raise SettingError(
            f"The sweep is too large: runs × points may be at most {MAX_ROWS:,}. Use fewer of either."
        )
    if count:
        return np.arange(count)
    listed = np.array([checks.count("A seed", seed, 0, 2**63 - 1) for seed in seeds], np.int64)
    if not len(listed) or len(np.unique(listed)) < len(listed):
        raise SettingError("seeds must list at least one seed, and none twice.")
    return np.sort(listed)


def _batches(seeds: np.ndarray, budget: Budget, workers: int, slow: bool) -> list[np.ndarray]:
    """Even batches, as many for each worker. Guessing the cost wrongly changes no result."""
    steps = len(seeds) * min(budget.steps, 30 * budget.episodes) * (200 if slow else 1)
    count = min(len(seeds), workers * math.ceil(steps / BATCH_STEPS / workers))
    return np.array_split(seeds, count) if count else []


def _stores(out: PathLike, problem: Problem, jobs: list[Job], points: int) -> list[Store]:
    """Everything that a run's result depends on, other than its seed, goes into its folder's name."""
    policy = jobs[0].policy
    if hasattr(policy, "to_weights"):
        policy = hashlib.sha256(policy.to_weights().tobytes()).hexdigest()[:16]
    shared = {
        "problem": problem.name,
        "fingerprint": fingerprint(problem),
        "policy": policy,
        "track": jobs[0].track,
    }
    shared |= {
        name: None if value == checks.MAX_COUNT else value
        for name, value in jobs[0].budget._asdict().items()
        if name != "stable"
    }
    return [Store(out, shared | {"agent": job.agent.text(), "gamma": job.gamma}, points) for job in jobs]


def _with_failures_told(result: Sweep, total: int) -> Sweep:
    reports = [report for batch in result.runs.values() for report in batch.failures.values()]
    if len(reports) == total:
        error = next((batch.error for batch in result.runs.values() if batch.error), None)
        raise error or TabrlError(f"Every run failed. The first:\n{reports[0]}")
    if reports:
        first = reports[0].strip().splitlines()[-1]
        warnings.warn(
            f"{len(reports):,} of {total:,} runs failed; see .failures. The first: {first}", stacklevel=3
        )
    return result
