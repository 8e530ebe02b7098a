"""Workers in other processes, behind futures that always get an answer, even if a worker dies."""

import os
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from typing import Any

from tabrl.errors import TabrlError


def _relayed(inner: Any) -> Future[Any]:
    """A future with the outcome of loky's or Dask's, which cannot be cancelled."""
    outer: Future[Any] = Future()
    outer.set_running_or_notify_cancel()

    def relay(done: Any) -> None:
        try:
            outer.set_result(done.result())
        except Exception as error:
            outer.set_exception(error)

    inner.add_done_callback(relay)
    return outer


class Processes(Executor):
    """A pool that starts anew after a crash.

    Unlike the standard pool, loky neither forks a threaded process nor runs the user's script again.
    """

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._pool: Any = None

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        from loky import ProcessPoolExecutor

        while True:
            if self._pool is None:
                self._pool = ProcessPoolExecutor(self._workers, initializer=_serve, initargs=(os.getpid(),))
            try:
                with _ctrl_c_held():  # a worker inherits this, and so is deaf from its first moment
                    # loky prints a traceback if it shuts down with one of its own futures cancelled.
                    return _relayed(self._pool.submit(function, *arguments))
            except BrokenExecutor:
                self.shutdown()

    def shutdown(self, wait: bool = True, **_: Any) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.shutdown(kill_workers=True)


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


class Dask(Executor):
    """A Dask cluster on which a task is begun only once. `adapter` is what `Client.get_executor` gives.

    Dask itself sends a task that killed its worker to three more, blames the tasks queued beside it, and
    gives up on a worker that is down too often. A cluster can lose all of its workers that way.
    """

    def __init__(self, adapter: Any) -> None:
        self._client, self._options = adapter._client, adapter._kwargs | {"pure": False}
        self._pending: dict[str, Any] = {}  # Dask's futures, by the names of their marks
        self._over, self._deserted = threading.Event(), False
        if size := len(getattr(self._client.cluster, "worker_spec", ())):
            threading.Thread(target=self._watch, args=(self._client.cluster, size), daemon=True).start()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        if self._deserted:
            raise TabrlError("The cluster has lost all of its workers.")
        mark = f"tabrl-{uuid.uuid4().hex}"
        self._pending[mark] = self._client.submit(_once, mark, function, *arguments, **self._options)
        future = _relayed(self._pending[mark])
        future.add_done_callback(partial(self._forget, mark))
        return future

    def _forget(self, mark: str, _: object) -> None:
        from distributed import Event

        self._pending.pop(mark, None)
        with suppress(Exception):  # the client may have closed, and a mark that stays does no harm
            Event(mark, self._client).clear()

    def _watch(self, cluster: Any, size: int) -> None:
        """A cluster that has given up on all of its workers would keep the sweep waiting for ever."""
        from distributed import LocalCluster

        staffed = bool(cluster.workers)
        while not self._over.wait(1):
            staffed |= bool(cluster.workers)
            if cluster.workers or getattr(cluster, "_adaptive", None):
                continue
            if isinstance(cluster, LocalCluster) and cluster.status.name == "running":
                cluster.scale(size)  # elsewhere, more workers would be the user's to ask and to pay for
            elif staffed:
                self._deserted = True
                self._cancel("The cluster has lost all of its workers.")

    def _cancel(self, why: str) -> None:
        if pending := list(self._pending.values()):
            self._client.cancel(pending, msg=why)

    def shutdown(self, wait: bool = True, **_: Any) -> None:
        """The cluster is the user's, and goes on."""
        self._over.set()
        self._cancel("The sweep is over.")


def _once(mark: str, function: Callable[..., Any], *arguments: Any) -> Any:
    from distributed import Event

    begun = Event(mark)
    if begun.is_set():
        raise BrokenExecutor("The worker died while it had this run.")
    begun.set()
    return function(*arguments)
