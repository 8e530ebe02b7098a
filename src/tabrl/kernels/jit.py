"""How kernels are compiled and cached."""

import hashlib
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba import types
from numba.extending import overload, register_jitable

from tabrl.kernels.internals import DiskCache

F = TypeVar("F", bound=Callable[..., Any])

# Without the runtime, kernels cannot allocate, and so pay for no reference counts on their arrays.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINED = {"forceinline": True, **_OPTIONS}
ALLOCATING = {"forceinline": True, "_nrt": True}  # for pieces of the user's code, which may format errors


def kernel(function: F) -> F:
    """An entry point for Python: serial, free of the GIL, cached on disk. It cannot allocate."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    family = f"kernels/{function.__module__.split('.')[2]}"
    cache_on_disk(dispatcher, f"{function.__module__}.{function.__qualname__}", family)
    return cast(F, dispatcher)


def inline(function: F) -> F:
    """A piece that is compiled into the kernels that call it. From Python it runs uncompiled."""
    return cast(F, register_jitable(**INLINED)(function))


def by_type(function: F) -> F:
    """Compile `name(thing, ...)` to the method `name` of `thing`'s NamedTuple class, if it has one.

    Otherwise the decorated function is the default. Choosing by type keeps the composed loop cacheable;
    passing functions or closures would not.
    """

    def choose(thing: Any, *rest: Any) -> Any:
        assert isinstance(thing, types.BaseNamedTuple)
        return getattr(thing.instance_class, function.__name__, function)

    overload(function, jit_options=INLINED, strict=False)(choose)
    return function


def cache_on_disk(dispatcher: Any, name: str, *folders: str) -> None:
    """Keep what `dispatcher` compiles under `name`, for as long as these folders of tabrl stay the same."""
    if not numba.config.DISABLE_JIT:
        DiskCache(dispatcher, name, lambda: cache_folder() / source_digest(folders))


@cache
def source_digest(folders: tuple[str, ...]) -> str:
    """A digest of what these folders' code can call: Numba alone would miss a callee in another file."""
    versions = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(versions).encode())
    root = Path(__file__).parents[1]
    inside = (source for folder in folders for source in (root / folder).rglob("*.py"))
    for source in sorted({*root.glob("kernels/*.py"), *inside}):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


def cache_folder() -> Path:
    chosen = os.environ.get("TABRL_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("tabrl"))
