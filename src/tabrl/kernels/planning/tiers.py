"""Planning's kernels are plain Python, and are compiled only once there is enough work to pay for it.

Importing Numba takes far longer than solving a textbook model. So the kernels' modules do not import it, and
each kernel is interpreted until it has spent a fraction of that time. Both tiers give the same bits.
"""

import sys
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

INTERPRETED = 200_000  # states, pairs and outcomes that a kernel visits before it is compiled
INTERPRETED_BESIDE_NUMBA = 30_000  # the same once Numba has been imported anyway
INTERPRETED_ONCE_WARM = 1_000  # ... and once the disk cache has served another kernel, when loading is quick

_visited: Counter[Callable[..., Any]] = Counter()
_unregistered: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Callable[..., Any]] = {}
_lock = Lock()


def tier(function: F, work: int) -> F:
    """The kernel in the form that suits a call which visits about `work` entries."""
    return cast(F, partial(_interpret, function) if waiting(function, work) else _compiled[function])


def waiting(function: Callable[..., Any], work: int) -> bool:
    """Whether the kernel is still not worth compiling, with this much more work done without it."""
    if function not in _compiled:
        _visited[function] += work
        if _visited[function] <= _patience():
            return True
        _compile(function)
    return False


def helper(function: F) -> F:
    """A piece that is compiled into the kernels that call it."""
    _unregistered.append(function)
    return function


def u(index: Any) -> Any:
    """When compiled, an unsigned index, which spares Numba its check for a negative one."""
    return index


def signed(index: Any) -> Any:
    """When compiled, a 64-bit integer, whatever the array's type."""
    return index


def either(condition: bool, if_true: Any, if_false: Any) -> Any:
    """When compiled, a choice of integers that takes no branch."""
    return if_true if condition else if_false


def prefetch(array: Any, index: Any) -> None:
    """When compiled, start loading an entry into the cache. Any index is safe."""


def _patience() -> int:
    if any(hasattr(kernel, "stats") and kernel.stats.cache_hits for kernel in list(_compiled.values())):
        return INTERPRETED_ONCE_WARM
    return INTERPRETED_BESIDE_NUMBA if "numba" in sys.modules else INTERPRETED


def _interpret(function: Callable[..., Any], *arguments: Any) -> Any:
    """A memoryview yields Python's own numbers, which are several times quicker here than NumPy's."""
    return function(*(a.data if isinstance(a, np.ndarray) and a.ndim == 1 else a for a in arguments))


def _compile(function: Callable[..., Any]) -> None:
    from tabrl.kernels import jit

    with _lock:
        _register_primitives()
        while _unregistered:
            jit.inline(_unregistered.pop())
        _compiled.setdefault(function, jit.kernel(function))


@cache
def _register_primitives() -> None:
    from numba.extending import overload

    from tabrl.kernels import intrinsics

    forced = {"forceinline": True}
    overload(u, jit_options=forced, strict=False)(lambda index: lambda index: np.uint64(index))
    overload(signed, jit_options=forced, strict=False)(lambda index: lambda index: np.int64(index))
    overload(either, jit_options=forced, strict=False)(
        lambda condition, if_true, if_false: (
            lambda condition, if_true, if_false: intrinsics.either(condition, if_true, if_false)
        )
    )
    overload(prefetch, jit_options=forced, strict=False)(
        lambda array, index: lambda array, index: intrinsics.prefetch(array, index)
    )
