"""All that a function reaches: the user's helper functions, and the data that they read."""

import dis
import inspect
import random
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType

import numba
import numpy as np
from numba.extending import is_jitted

from tabrl.digests import digest, names_in
from tabrl.errors import ProblemError

Jit = Callable[[FunctionType], object]
# What Numba implements by itself, and what tabrl has registered with it.
_KNOWN = ("builtins", "math", "cmath", "operator", "_operator", "numpy", "numba", "tabrl.kernels")


class Program:
    """A snapshot of `entry` and of what it reaches. Compiling freezes exactly what `digest` covers."""

    def __init__(self, entry: FunctionType) -> None:
        self.entry = entry
        self.functions: list[FunctionType] = []
        self.certain = True  # whether `digest` says the same in another process
        self._copies: dict[FunctionType, FunctionType] = {}
        own = Path(entry.__code__.co_filename)
        self.digest = digest((self._describe_function(entry), own.is_file() and own.read_bytes()))

    def _describe_function(self, function: FunctionType) -> object:
        if function in self.functions:
            return self.functions.index(function)
        self.functions.append(function)
        _refuse_global_randomness(function.__code__, function.__globals__)
        code, names = function.__code__, names_in(function.__code__)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        read = [(name, function.__globals__[name]) for name in names if name in function.__globals__]
        return _instructions(code), self._describe((read, cells, function.__defaults__), names)

    def _describe(self, value: object, names: list[str]) -> object:
        if value is None or isinstance(value, bool | int | float | str | np.generic | np.ndarray):
            return type(value).__name__, value
        if isinstance(value, tuple | list):
            items = [self._describe(item, names) for item in value]
            return type(value).__name__, getattr(value, "_fields", None), items
        if function := _users_function(value):
            return self._describe_function(function)
        if _is_known(value):
            return getattr(value, "__module__", None), getattr(value, "__name__", None) or repr(value)
        self.certain = False
        return id(value)

    def jitted(self, jit_entry: Jit, jit_user: Jit) -> object:
        """The entry's dispatcher, over copies of the functions, whose names end in the digest.

        The linker knows code by name, so without that two cached programs could call each other's parts.
        """
        dispatchers: dict[FunctionType, object] = {}

        def usable(value: object) -> object:
            if function := _users_function(value):
                return dispatcher(function, jit_user)
            if isinstance(value, list) and value and all(isinstance(item, int | float) for item in value):
                return np.array(value)
            return value.copy() if isinstance(value, np.ndarray) else value

        def dispatcher(function: FunctionType, jit: Jit) -> object:
            if function not in dispatchers:
                code = _renamed(function.__code__, self.digest)
                scope = {"__name__": "tabrl.compiled", "float": np.float64}
                cells = tuple(CellType() for _ in function.__closure__ or ())
                dispatchers[function] = jit(FunctionType(code, scope, None, function.__defaults__, cells))
                for name in set(names_in(code)) & set(function.__globals__):
                    scope[name] = usable(function.__globals__[name])
                for cell, original in zip(cells, function.__closure__ or (), strict=True):
                    cell.cell_contents = usable(original.cell_contents)
            return dispatchers[function]

        return dispatcher(self.entry, jit_entry)


def _is_known(value: object) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return isinstance(value, np.ufunc | numba.types.Type) or any(
        f"{home}.".startswith(f"{known}.") for known in _KNOWN
    )


def _users_function(value: object) -> FunctionType | None:
    function = getattr(value, "py_func", None) if is_jitted(value) else value
    return function if inspect.isfunction(function) and not _is_known(function) else None


def _instructions(code: CodeType) -> object:
    constants = [_instructions(part) if isinstance(part, CodeType) else repr(part) for part in code.co_consts]
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return code.co_code, code.co_exceptiontable, code.co_argcount, code.co_flags, names, constants


def _renamed(code: CodeType, suffix: str) -> CodeType:
    constants = tuple(
        _renamed(part, suffix) if isinstance(part, CodeType) else part for part in code.co_consts
    )
    return code.replace(co_qualname=f"{code.co_qualname}_{suffix}", co_consts=constants)


def _refuse_global_randomness(code: CodeType, scope: dict[str, object]) -> None:
    """Numba compiles `np.random` and `random`, but no seed of tabrl's reaches them."""
    for one, following in pairwise(dis.get_instructions(code)):
        used = scope.get(one.argval) if one.opname == "LOAD_GLOBAL" else None
        owner = getattr(used, "__self__", None)
        if (
            any(used is module for module in (random, np.random))
            or (used is np and following.argval == "random")
            or isinstance(owner, random.Random | np.random.RandomState)
        ):
            line = one.positions and one.positions.lineno
            raise ProblemError(
                f"Line {line} of {code.co_filename} draws from a global generator. "
                "Use `rng`, so that the seed fixes the run."
            )
