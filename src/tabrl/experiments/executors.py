"""Where batches run: threads, processes, or the user's executor."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

import numpy as np

from tabrl.errors import SettingError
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
    pool = _Processes(min(workers, len(tasks)))
    try:
        # A run that kills its process loses all that were submitted, so those are kept few.
        _despite_crashes(jobs, tasks, pool.submit, receive, workers + 1)
    finally:
        pool.close()


def in_executor(jobs: Jobs, tasks: list[Task], executor: Executor | Cluster, receive: Receive) -> None:
    pool: Any = executor.get_executor() if hasattr(executor, "get_executor") else executor
    submit: Callable[..., Future[Any]] = pool.submit
    if type(pool).__name__ == "ClientExecutor":
        # Dask's adapter can leave a future unanswered when a worker dies, so use its client's own futures.
        submit = partial(pool._client.submit, **pool._kwargs | {"pure": False})
    _despite_crashes(jobs, tasks, submit, receive, len(tasks))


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


class _Processes:
    """A pool that starts anew after a crash.

    Unlike the standard pool, loky neither forks a threaded process nor runs the user's script again.
    """

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._pool: Any = None

    def submit(self, *call: Any) -> Future[Any]:
        from loky import ProcessPoolExecutor

        while True:
            self._pool = self._pool or ProcessPoolExecutor(
                self._workers, initializer=_serve, initargs=(os.getpid(),)
            )
            try:
                with _ctrl_c_held():  # a worker inherits this, and so is deaf from its first moment
                    inner = self._pool.submit(*call)
            except BrokenExecutor:
                self.close()
                continue
            # loky prints a traceback if it shuts down with a cancelled future, so hand out another.
            outer: Future[Any] = Future()
            outer.set_running_or_notify_cancel()
            inner.add_done_callback(partial(_pass_on, outer))
            return outer

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(kill_workers=True)


def _pass_on(outer: Future[Any], inner: Future[Any]) -> None:
    if error := inner.exception():
        outer.set_exception(error)
    else:
        outer.set_result(inner.result())


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """It takes effect afterwards. Windows has no way to hold it."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting this helper lets go of the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
