"""How kernels are compiled and cached. The only module that uses Numba's private names."""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.extending import overload, register_jitable

from tabrl.errors import FileError
from tabrl.files import replacing

F = TypeVar("F", bound=Callable[..., Any])

# Without the runtime, kernels cannot allocate, and so pay for no reference counts on their arrays.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """An entry point for Python: serial, free of the GIL, cached on disk. It cannot allocate."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    family = f"kernels/{function.__module__.split('.')[2]}"
    cache_on_disk(dispatcher, f"{function.__module__}.{function.__qualname__}", family)
    return cast(F, dispatcher)


def inline(function: F) -> F:
    """A piece that is compiled into the kernels that call it. From Python it runs uncompiled."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def by_type(function: F) -> F:
    """Compile `name(thing, ...)` to the method `name` of `thing`'s NamedTuple class, if it has one.

    Otherwise the decorated function is the default. Choosing by type keeps the composed loop cacheable;
    passing functions or closures would not.
    """

    def choose(thing: Any, *rest: Any) -> Any:
        assert isinstance(thing, types.BaseNamedTuple)
        return getattr(thing.instance_class, function.__name__, function)

    overload(function, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(choose)
    return function


def cache_on_disk(dispatcher: Any, name: str, *folders: str) -> None:
    """Keep what `dispatcher` compiles under `name`, for as long as these folders of tabrl stay the same."""
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = _DiskCache(name, folders)


def entry_address(dispatcher: Any) -> int:
    """Where the machine code of a dispatcher's only specialisation starts."""
    (compiled,) = dispatcher.overloads.values()
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@cache
def _sources(folders: tuple[str, ...]) -> str:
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


class _DiskCache(NullCache):
    """One file per specialisation, named by its contents' key, so that processes share no index.

    Numba's cache-locator hook only chooses the folder and the stamp. It would keep the shared index, in
    which two processes that compile at once can each get the other's code.
    """

    def __init__(self, name: str, folders: tuple[str, ...]) -> None:
        self._name, self._folders = name, folders

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(f"{signature} {codegen.magic_tuple()}".encode()).hexdigest()
        return cache_folder() / _sources(self._folders) / f"{self._name}-{key[:20]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = b""
        with suppress(OSError):
            stored = self._path(signature, context.codegen()).read_bytes()
        if hashlib.sha256(stored[32:]).digest() != stored[:32]:
            logging.getLogger("tabrl.compiling").info("Compiling %s", self._name)
            return None
        return CompileResult._rebuild(context, *pickle.loads(stored[32:]))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses in this process
            return
        path = self._path(signature, compiled.codegen)
        code = dumps(compiled._reduce())
        with suppress(OSError, FileError):  # with nowhere to write, each process compiles for itself
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(hashlib.sha256(code).digest() + code)
