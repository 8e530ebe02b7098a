"""One kernel over a range of states, shared among the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from tabrl.kernels.planning.tiers import tier

T = TypeVar("T")

WORK_PER_THREAD = 120_000  # states, pairs and outcomes; less does not pay for waking a thread
MOST_THREADS = 8  # backups are bound by memory well before this


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def shared(kernel: Callable[..., T], size: int, work: int, *arguments: object) -> list[T]:
    """`kernel(begin, end, *arguments)` on stretches that cover `size`."""
    kernel = tier(kernel, work)
    if work < 2 * WORK_PER_THREAD:
        return [kernel(0, size, *arguments)]
    parts = min(cores(), work // WORK_PER_THREAD, MOST_THREADS)
    cuts = [size * part // parts for part in range(parts + 1)]
    pool = _pool(os.getpid())
    others = [pool.submit(kernel, cuts[part], cuts[part + 1], *arguments) for part in range(1, parts)]
    return [kernel(0, cuts[1], *arguments), *(other.result() for other in others)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(MOST_THREADS)
