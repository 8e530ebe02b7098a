"""Where batches run: threads, processes, or the user's executor."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

import numpy as np

from tabrl.errors import SettingError
from tabrl.experiments import pools
from tabrl.experiments.batches import Batch, failed
from tabrl.experiments.jobs import Job
from tabrl.experiments.pickling import Pickled

_FEW = 8  # suspects, which are quicker to try one by one than to narrow down


class Task(NamedTuple):
    job: int
    seeds: np.ndarray


class Cluster(Protocol):
    """A Dask client."""

    def get_executor(self) -> Executor: ...


Receive = Callable[[int, Batch], None]
Submit = Callable[[Task], Future[Any]]
Jobs = Pickled[Sequence[Job]]


class _Stopped(BaseException):
    """Ends a worker thread's batch once the sweep is over."""


def in_threads(jobs: Sequence[Job], tasks: list[Task], workers: int, receive: Receive) -> None:
    if min(workers, len(tasks)) <= 1:
        for job, seeds in tasks:
            receive(job, jobs[job].run(seeds))
        return
    over = threading.Event()

    def tick() -> None:
        if over.is_set():
            raise _Stopped

    with ThreadPoolExecutor(workers) as pool:
        try:
            _collect(
                tasks, lambda task: pool.submit(jobs[task.job].run, task.seeds, tick), receive, 4 * workers
            )
        finally:
            over.set()


def in_processes(jobs: Jobs, tasks: list[Task], workers: int, receive: Receive) -> None:
    with pools.Processes(min(workers, len(tasks))) as pool:
        # A run that kills its process loses all that were submitted, so those are kept few.
        _despite_crashes(jobs, tasks, pool.submit, receive, workers + 1)


def in_executor(jobs: Jobs, tasks: list[Task], executor: Executor | Cluster, receive: Receive) -> None:
    given = executor.get_executor() if hasattr(executor, "get_executor") else executor
    with pools.Dask(given) if type(given).__name__ == "ClientExecutor" else nullcontext(given) as pool:
        _despite_crashes(jobs, tasks, pool.submit, receive, len(tasks))


def _run(jobs: Jobs, job: int, seeds: np.ndarray) -> object:
    return jobs.for_home(jobs.open()[job].run(seeds))


def _despite_crashes(
    jobs: Jobs, tasks: list[Task], submit: Callable[..., Future[Any]], receive: Receive, at_once: int
) -> None:
    """A crash takes other runs with it. So a run has failed only if its worker dies with it alone."""

    def attempt(tasks: list[Task], at_once: int) -> list[tuple[Task, Exception]]:
        return _collect(tasks, lambda task: submit(_run, jobs, *task), receive, at_once, jobs.at_home)

    def singly(lost: list[tuple[Task, Exception]]) -> list[Task]:
        return [Task(job, seeds[i : i + 1]) for (job, seeds), _ in lost for i in range(len(seeds))]

    suspects = singly(attempt(tasks, at_once))
    if len(suspects) > _FEW:
        suspects = singly(attempt(suspects, at_once))
    for (job, seeds), error in attempt(suspects, 1):
        receive(job, failed(seeds, error))


def _collect(
    tasks: list[Task],
    submit: Submit,
    receive: Receive,
    at_once: int,
    unpack: Callable[[Any], Batch] = lambda b: b,
) -> list[tuple[Task, Exception]]:
    """Pass on batches as they finish, and return the tasks that were lost with their worker."""
    waiting, lost = deque(tasks), []
    running: dict[Future[Any], Task] = {}
    finished: SimpleQueue[Future[Any]] = SimpleQueue()
    try:
        while waiting or running:
            try:
                if waiting and len(running) < at_once:
                    future = submit(task := waiting.popleft())
                    running[future] = task
                    future.add_done_callback(finished.put)
                    continue
                task = running.pop(future := finished.get())
                batch = unpack(future.result())
            except SettingError:
                raise
            except Exception as error:
                if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
                    lost.append((task, error))
                    continue
                batch = failed(task.seeds, error)
            receive(task.job, batch)
    finally:
        for future in running:
            future.cancel()
    return lost
