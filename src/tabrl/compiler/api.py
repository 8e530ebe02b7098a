"""From a closure over the user's functions to machine code, which is kept on disk."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from types import FunctionType
from typing import Any, cast

import numba

from tabrl.compiler.ambiguities import Ambiguities
from tabrl.compiler.bytecode import has_powers
from tabrl.compiler.program import Jit, Program
from tabrl.compiler.reports import explained
from tabrl.compiler.stages import Stages
from tabrl.errors import ProblemError, TabrlError
from tabrl.kernels.calls import LINKED
from tabrl.kernels.internals import UNCACHED, entry_address
from tabrl.kernels.jit import cache_on_disk, source_digest


@dataclass(frozen=True)
class Compiled:
    """Machine code, which stays valid for the life of the process."""

    call: Callable[..., Any]  # from Python
    address: int  # for `kernels.calls.caller`
    digest: str  # of the code, and of all the data that it reads


_compiled: dict[tuple[str, str], tuple[Compiled, Program]] = {}
_lock = threading.RLock()


def compile_closure(
    entry: Callable[..., object],
    signature: object,
    remedy: str,
    error: type[TabrlError] = ProblemError,
    listings: Mapping[object, object] | None = None,
) -> Compiled:
    """Compile `entry`, a function of tabrl's that calls the user's plain functions, for one signature.

    `entry` has Numba's own arithmetic, and may call what `tabrl.kernels` has registered with Numba. Every
    other function that it reaches is the user's. Calling this again costs only a digest, unless code or
    data has changed. What Numba refuses is raised as `error`, which ends in `remedy`. To word a refusal
    yourself, raise `TypingError("tabrl: ...")` in an overload. `listings` has an example item for each of the
    user's functions whose result `entry` only loops over; those may then return any mix of sequences.
    """
    program = Program(cast(FunctionType, entry))
    key = program.digest, str(signature)
    with _lock:
        if key not in _compiled:
            with explained(program.functions[1:], remedy, error):
                dispatcher: Any = program.jitted(_jit_for(program, listings or {}))
                if not program.doubts:
                    cache_on_disk(dispatcher, f"{entry.__name__}-{program.digest}", "kernels", "compiler")
                dispatcher.compile(signature)
            dispatcher.disable_compile()
            _compiled[key] = Compiled(dispatcher, entry_address(dispatcher), program.digest), program
        return _compiled[key][0]


def link(function: FunctionType, remedy: str, error: type[TabrlError]) -> object:
    """A value through which a kernel can `invoke` the user's function, with no call left between them.

    Its type is named by the digest, so the kernel is compiled and cached anew for each version of the code.
    """
    program = Program(cast(FunctionType, lambda: function))
    name = f"{UNCACHED if program.doubts else source_digest(('kernels', 'compiler'))}_{program.digest}"

    def compiled_for(kinds: tuple[object, ...]) -> object:
        with explained(program.functions[1:], remedy, error):
            entry: Any = program.jitted(_jit_for(program, {}))
            dispatcher = entry.py_func()
            dispatcher.compile(kinds)
        return dispatcher

    LINKED.setdefault(name, cache(compiled_for))
    return numba.types.Opaque(name)


def _jit_for(program: Program, listings: Mapping[object, object]) -> Jit:
    ambiguities, powers = Ambiguities(), any(has_powers(one.__code__) for one in program.functions[1:])

    def jit(function: FunctionType, original: object, depth: int) -> object:
        if depth == 0:
            return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
        item = listings.get(original) if depth == 1 else None
        return Stages(ambiguities, powers, depth == 1, item).jit(function)

    return jit
