"""Independent parts of a fit, side by side. Their kernels release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tabrl.planning.threads import cores

T = TypeVar("T")

_FEW_ROWS = 200_000  # too few to pay for threads
_MOST_THREADS = 4  # each holds a model as large as the log's


def side_by_side(tasks: Sequence[Callable[[], T]], rows: int) -> list[T]:
    if rows < _FEW_ROWS or cores() == 1:
        return [task() for task in tasks]
    with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
        return list(pool.map(lambda task: task(), tasks))
