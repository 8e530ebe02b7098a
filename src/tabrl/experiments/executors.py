"""Where batches run: threads, processes, or the user's executor."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

import numpy as np

from tabrl.errors import SettingError
from tabrl.experiments.jobs import Batch, Job, failed, run_batch

Task = tuple[int, Job, np.ndarray]  # which agent, its job, and the seeds
Receive = Callable[[int, Batch], None]


class _Stopped(BaseException):
    """Ends a worker thread's batch once the sweep is over."""


def in_threads(tasks: list[Task], workers: int, receive: Receive) -> None:
    if workers == 1:
        for agent, job, seeds in tasks:
            receive(agent, run_batch(job, seeds))
        return
    over = threading.Event()

    def tick() -> None:
        if over.is_set():
            raise _Stopped

    with ThreadPoolExecutor(workers) as pool:
        try:
            in_executor(tasks, pool, receive, tick)
        finally:
            over.set()


def in_processes(tasks: list[Task], workers: int, receive: Receive) -> None:
    """A run that kills its process breaks the pool, so what was left is then tried in halves."""
    with _process_pool(min(workers, len(tasks))) as pool:
        lost = _collect(tasks, pool, receive)
    if len(tasks) == 1 and len(tasks[0][2]) == 1:
        for (agent, _, seeds), error in lost:
            receive(agent, failed(seeds, error))
        return
    runs = [(agent, job, seeds[i : i + 1]) for (agent, job, seeds), _ in lost for i in range(len(seeds))]
    for half in (runs[: len(runs) // 2], runs[len(runs) // 2 :]):
        if half:
            in_processes(half, workers, receive)


@contextmanager
def _process_pool(workers: int) -> Iterator[Executor]:
    # Unlike the standard pool, loky neither forks a threaded process nor runs the user's script again.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    import signal
    import time

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def in_executor(tasks: list[Task], executor: Executor, receive: Receive, *extra: Any) -> None:
    for (agent, _, seeds), error in _collect(tasks, executor, receive, *extra):
        receive(agent, failed(seeds, error))


def _collect(
    tasks: list[Task], executor: Executor, receive: Receive, *extra: Any
) -> list[tuple[Task, Exception]]:
    """Pass on batches as they finish, and return the tasks that the executor itself lost."""
    futures: dict[Future, Task] = {}
    lost: list[tuple[Task, Exception]] = []
    try:
        for task in tasks:
            try:
                futures[executor.submit(run_batch, *task[1:], *extra)] = task
            except BrokenExecutor as error:
                lost.append((task, error))
        for future in as_completed(futures):
            task = futures.pop(future)
            try:
                batch = future.result()
            except SettingError:
                raise
            except Exception as error:
                lost.append((task, error))
            else:
                receive(task[0], batch)
    finally:
        for future in futures:
            future.cancel()
    return lost
