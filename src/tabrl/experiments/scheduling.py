"""From jobs and seeds to a `Sweep`: reusing what is stored, and sharing out the rest."""

import math
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from functools import partial

import numpy as np

from tabrl.errors import Interrupted, TabrlError
from tabrl.experiments import executors, reuse
from tabrl.experiments.batches import Batch, joined
from tabrl.experiments.executors import Cluster, Task
from tabrl.experiments.jobs import Job
from tabrl.experiments.lineups import Solo
from tabrl.experiments.pickling import Pickled
from tabrl.experiments.sweep import Entry, Sweep
from tabrl.files import PathLike
from tabrl.learning.runtime import scores
from tabrl.learning.runtime.metrics import is_noted_by_the_loop
from tabrl.learning.runtime.session import Progress
from tabrl.problems.protocol import Playable
from tabrl.text import printable

CLUSTER_SHARES = 32  # an executor does not say how many workers it has
BATCH_STEPS = 2_500_000  # enough to hide the cost of a batch, and little to lose to a kill


def carry_out(
    problem: Playable,
    named: Mapping[str, Job],
    seeds: np.ndarray,
    workers: int,
    executor: Executor | Cluster | None,
    out: PathLike | None,
    progress: Progress | None,
) -> Sweep:
    """Make each job's run for each seed. The jobs differ only in their lineups."""
    jobs = list(named.values())
    first, total = jobs[0], len(jobs) * len(seeds)
    copies, leaders = first.problem, [job.lineup.players(problem)[0] for job in jobs]
    predicts = isinstance(first.lineup, Solo) and first.lineup.policy is not None
    travels = executor is not None or (copies.interpreted and min(workers, total) > 1)
    if problem.ran_on != "table" or first.measure or first.keep:  # this also compiles, once and not in a race
        copies.check(problem, lambda one: first.trial(one)[0], travels)
    stores = [] if out is None else reuse.stored(out, problem, jobs, seeds)
    batches = [[batch] for _, batch in stores] or [[Batch()] for _ in jobs]

    tasks = []
    for index, (job, leader) in enumerate(zip(jobs, leaders, strict=True)):
        slow = copies.interpreted or not (job.track is None or is_noted_by_the_loop(job.track, leader.agent))
        missing = np.setdiff1d(seeds, batches[index][0].seeds)
        tasks += [
            Task(index, part) for part in _shares(missing, job, CLUSTER_SHARES if executor else workers, slow)
        ]
    done = total - sum(len(task.seeds) for task in tasks)

    def receive(index: int, batch: Batch) -> None:
        nonlocal done
        batches[index].append(batch)
        if stores:
            stores[index][0].write(batch)
        done += len(batch.seeds) + len(batch.failures)
        if progress:
            progress(done, total)

    def so_far() -> Sweep:
        entries = {
            name: Entry(job.lineup.text(), job.lineup.settings(), joined(parts))
            for (name, job), parts in zip(named.items(), batches, strict=True)
        }
        found = Sweep(problem.name, leaders[0].gamma, first.budget, predicts, entries)
        if (model := leaders[0].seat.model) and len({leader.criterion for leader in leaders}) == 1:
            found.best_possible = partial(scores.best_possible, model, gamma=leaders[0].criterion)
        return found

    try:
        if travels and tasks:
            seat = leaders[0].seat
            common = [] if copies.interpreted else [problem, seat, seat.states, seat.actions]
            pickled: executors.Jobs = Pickled(jobs, common, copies.whole)
            if executor is not None:
                executors.in_executor(pickled, tasks, executor, receive)
            else:
                executors.in_processes(pickled, tasks, workers, receive)
        else:
            executors.in_threads(jobs, tasks, 1 if copies.interpreted else workers, receive)
    except KeyboardInterrupt:
        raise Interrupted(so_far()) from None
    return _with_failures_told(so_far(), total)


def _shares(seeds: np.ndarray, job: Job, workers: int, slow: bool) -> list[np.ndarray]:
    """Even batches, as many for each worker. Guessing the cost wrongly changes no result."""
    budget = job.budget
    each = min(budget.steps, 30 * budget.episodes, 10 * budget.stable) * (200 if slow else 1)
    each += 50_000 * bool(job.measure or job.keep)
    count = min(len(seeds), workers * math.ceil(len(seeds) * each / BATCH_STEPS / workers))
    return np.array_split(seeds, count) if count else []


def _with_failures_told(found: Sweep, total: int) -> Sweep:
    batches = [entry.batch for entry in found.entries.values()]
    reports = [report for batch in batches for report in batch.failures.values()]
    if len(reports) == total:
        error = next((batch.error for batch in batches if batch.error), None)
        raise error or TabrlError(f"Every run failed. The first:\n{reports[0]}")
    if reports:
        first = printable(reports[0].strip().splitlines()[-1])
        warnings.warn(
            f"{len(reports):,} of {total:,} runs failed; see .failures. The first: {first}", stacklevel=5
        )
    return found
