"""One setting of a sweep, run for a batch of seeds, in whatever thread or process it lands."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabrl.errors import SettingError
from tabrl.experiments.pickled_problem import PickledProblem
from tabrl.kernels.learning.loop import TOTALS
from tabrl.learning.agents.agent import Agent
from tabrl.learning.runtime import curves
from tabrl.learning.runtime.curves import Budget
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.metrics import COLUMNS
from tabrl.learning.runtime.runner import Run
from tabrl.learning.runtime.session import Session
from tabrl.problems.gym.environment import Stepped
from tabrl.problems.protocol import Problem

Curves = dict[str, np.ndarray]  # each column as (runs, points)


@dataclass(frozen=True)
class Job:
    problem: PickledProblem
    agent: Agent
    gamma: float
    budget: Budget
    track: str | None
    policy: Any  # None for control


@dataclass
class Batch:
    """The seeds that finished, with their curves, and why the others did not."""

    seeds: np.ndarray
    curves: Curves
    failures: dict[int, str] = field(default_factory=dict)
    error: Exception | None = None  # the first failure itself, if any process can rebuild its kind


def run_batch(job: Job, seeds: np.ndarray, tick: Callable[[], None] | None = None) -> Batch:
    try:
        return Batch(seeds, _curves(job, seeds, tick))
    except Exception as error:
        if isinstance(error, SettingError):
            raise
        if len(seeds) == 1:
            return failed(seeds, error, keep=type(error).__module__ in ("builtins", "tabrl.errors"))
    return joined([run_batch(job, seeds[index : index + 1], tick) for index in range(len(seeds))])


def failed(seeds: np.ndarray, error: Exception, keep: bool = True) -> Batch:
    report = "".join(traceback.format_exception(error))
    return Batch(seeds[:0], {}, dict.fromkeys(seeds.tolist(), report), error if keep else None)


def joined(batches: list[Batch]) -> Batch:
    """All of the batches, by rising seed and with no seed twice."""
    seeds, firsts = np.unique(
        np.concatenate([np.empty(0, np.int64), *(b.seeds for b in batches)]), return_index=True
    )
    filled = [batch.curves for batch in batches if len(batch.seeds)]
    columns = {name: np.concatenate([part[name] for part in filled])[firsts] for name in (filled or [{}])[0]}
    failures = {seed: report for batch in batches for seed, report in batch.failures.items()}
    return Batch(seeds, columns, failures, next((batch.error for batch in batches if batch.error), None))


def _curves(job: Job, seeds: np.ndarray, tick: Callable[[], None] | None) -> Curves:
    def player(problem: Problem) -> Player:
        return Player(
            problem, job.agent, job.gamma, None if job.policy is None else FixedPolicy(problem, job.policy)
        )

    problem = job.problem.open()
    stops = job.budget.stops()
    if job.track is None and not problem.stateful:
        return curves.columns(
            Run(problem, [player(problem)], seeds, stable=job.budget.stable).go(stops, tick)[..., 0]
        )

    totals = np.zeros((len(seeds), len(stops)), TOTALS)
    values = np.empty(totals.shape)
    for index, seed in enumerate(seeds.tolist()):
        problem = job.problem.open() if index else problem
        session = Session(problem, [player(problem)], seed, job.budget, job.track)
        session.complete(session.start(), tick and (lambda *_: tick()))
        totals[index], values[index] = session.totals[:, 0], session.values
        if isinstance(problem, Stepped):
            problem.env.close()
    return curves.columns(totals) | ({COLUMNS[job.track]: values} if job.track else {})
