"""All that a function reaches: the user's helper functions, and the data that they read."""

import enum
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType

import numpy as np
from numba.core.errors import TypingError
from numba.extending import is_jitted

from tabrl.compiler.bytecode import codes, refuse_statements
from tabrl.digests import digest, names_in, operands
from tabrl.kernels.users.conversions import EXACT
from tabrl.kernels.users.sequences import SHARED_BYTES, FrozenList, shared

# From a copy of a function, the function, and its depth: 0 for the entry, 1 below it, and 2 for helpers.
Jit = Callable[[FunctionType, object, int], object]
_IMPLEMENTED = (
    "builtins",
    "math",
    "cmath",
    "operator",
    "_operator",
    "heapq",
    "_heapq",
    "random",
    "numpy",
    "numba",
)
_Number = bool | int | float | np.bool_ | np.integer | np.floating


class Program:
    """`entry` and what it reaches. Compiling freezes exactly what `digest` covers.

    Unlike `tabrl.digests`, this looks into installed packages, since their functions are compiled in too.
    """

    def __init__(self, entry: FunctionType) -> None:
        self.functions: list[FunctionType] = []  # `entry`, then the user's
        self.doubts: list[object] = []  # what `digest` knows only by its identity in this process
        own = Path(entry.__code__.co_filename)
        self.digest = digest((self._describe_function(entry), own.is_file() and own.read_bytes()))

    def _describe_function(self, function: FunctionType) -> object:
        if function in self.functions:
            return self.functions.index(function)
        self.functions.append(function)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        read = [*_globals(function).items(), *(function.__kwdefaults__ or {}).items()]
        names = frozenset(names_in(function.__code__))
        return _instructions(function.__code__), self._describe((read, cells, function.__defaults__), names)

    def _describe(self, value: object, names: frozenset[str]) -> object:
        """`names` are the attributes that may be asked of a module."""
        if isinstance(value, enum.Enum):
            return value.name, self._describe(type(value), names)
        if value is None or isinstance(value, int | float | str | range | np.generic | np.ndarray | np.dtype):
            return type(value).__name__, value
        if isinstance(value, list) and set(map(type, value)) <= {bool, int, float}:
            return "list", repr(value)
        if isinstance(value, tuple | list):
            items = [self._describe(item, names) for item in value]
            return type(value).__name__, getattr(value, "_fields", None), items
        if function := _users_function(value):
            return self._describe_function(function)
        if _is_implemented(value):
            closure = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
            return _home(value), getattr(value, "__name__", None), digest(closure) if closure else None
        if isinstance(value, ModuleType):
            members = _members(value, names)
            return [(name, self._describe(member, names - {name})) for name, member in members.items()]
        if isinstance(value, enum.EnumType):
            return value.__name__, issubclass(value, int), repr(list(value))
        if isinstance(value, type) and hasattr(value, "_field_defaults"):
            return value.__name__, list(inspect.signature(value).parameters), repr(value._field_defaults)
        self.doubts.append(value)
        return id(value), digest(value)

    def jitted(self, jit: Jit) -> object:
        """The entry's dispatcher, over copies of the functions, whose names end in the digest.

        The linker knows code by name, so without that two cached programs could call each other's parts.
        """
        dispatchers: dict[tuple[FunctionType, int], object] = {}

        def frozen(value: object, names: frozenset[str], depth: int) -> object:
            if function := _users_function(value):
                return dispatcher(function, min(depth + 1, 2))
            if isinstance(value, list | range):
                return _frozen_list(list(value), lambda item: frozen(item, names, depth))
            if isinstance(value, tuple):
                items = [frozen(item, names, depth) for item in value]
                return value._make(items) if hasattr(value, "_make") else tuple(items)
            if isinstance(value, ModuleType) and not _is_implemented(value):
                copy = ModuleType(f"{value.__name__}_{self.digest}")
                for name, member in _members(value, names).items():
                    setattr(copy, name, frozen(member, names - {name}, depth))
                return copy
            if callable(value) and not (
                isinstance(value, type) or _is_implemented(value) or _is_numbas(value)
            ):
                raise TypingError(f"tabrl: only plain functions can be compiled, not {value!r:.100}.")
            return _kept(value.copy()) if isinstance(value, np.ndarray) else value

        def dispatcher(function: FunctionType, depth: int) -> object:
            if (function, depth) not in dispatchers:
                if depth:
                    refuse_statements(function)
                names = frozenset(names_in(function.__code__))
                scope: dict[str, object] = {"__name__": __name__}
                cells = tuple(CellType() for _ in function.__closure__ or ())
                copy = FunctionType(_renamed(function.__code__, self.digest), scope, None, None, cells)
                copy.__defaults__ = (
                    tuple(frozen(one, names, depth) for one in function.__defaults__ or ()) or None
                )
                copy.__kwdefaults__ = function.__kwdefaults__
                dispatchers[function, depth] = jit(copy, function, depth)
                scope |= {name: frozen(value, names, depth) for name, value in _globals(function).items()}
                for cell, original in zip(cells, function.__closure__ or (), strict=True):
                    cell.cell_contents = frozen(original.cell_contents, names, depth)
            return dispatchers[function, depth]

        return dispatcher(self.functions[0], 0)


def _globals(function: FunctionType) -> dict[str, object]:
    names = sorted(set(operands(function.__code__, "LOAD_GLOBAL")) & function.__globals__.keys())
    return {name: function.__globals__[name] for name in names}


def _members(module: ModuleType, names: frozenset[str]) -> dict[str, object]:
    return {name: vars(module)[name] for name in sorted(names & vars(module).keys())}


def _home(value: object) -> str:
    return value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or "numpy"


def _is_implemented(value: object) -> bool:
    """Whether Numba has its own version of this, or tabrl has registered one."""
    home = _home(value)
    if home.startswith("tabrl.kernels") or home == "tabrl.errors":
        return True
    named = getattr(sys.modules.get(home), str(getattr(value, "__name__", "")), None) is value
    return home.partition(".")[0] in _IMPLEMENTED and (named or isinstance(value, ModuleType))


def _is_numbas(value: object) -> bool:
    """Whether this is a type of Numba's, or a function that it has vectorised or compiled for C."""
    return _home(type(value)).startswith("numba")


def _users_function(value: object) -> FunctionType | None:
    function = getattr(value, "py_func", None) if is_jitted(value) else value
    return function if inspect.isfunction(function) and not _is_implemented(function) else None


def _frozen_list(items: list[object], freeze: Callable[[object], object]) -> object:
    """Numbers as a `FrozenList`, and the rest as a tuple. Rows share a type, so that any can be indexed."""
    if not all(isinstance(item, _Number) for item in items):
        frozen = [freeze(item) for item in items]
        rows = [row for row in frozen if isinstance(row, FrozenList)]
        if len(rows) < len(frozen):
            return tuple(frozen)
        kind = np.result_type(*{row.dtype for row in rows if len(row)} or {np.dtype(int)})
        return tuple(_converted(list(item), kind) for item in items)  # type: ignore[call-overload]
    return _converted(items, np.array(items or [0]).dtype)


def _converted(items: list[object], kind: np.dtype[np.generic]) -> np.ndarray:
    if kind.kind not in "bi" and any(isinstance(item, int) and abs(item) > EXACT for item in items):
        raise TypingError("tabrl: a global list holds an integer that is too large for the others' type.")
    array = np.array(items, kind).view(FrozenList)
    array.holds_numpy_scalars = any(isinstance(item, np.generic) for item in items)
    return _kept(array)


def _kept(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    if array.nbytes > SHARED_BYTES:
        shared(array)  # now, since code from the cache may need it
    return array


def _instructions(function: CodeType) -> object:
    """With the line numbers, which messages give."""
    return [
        (
            (code.co_code, code.co_exceptiontable, code.co_argcount, code.co_kwonlyargcount, code.co_flags),
            (code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars),
            [None if isinstance(part, CodeType) else repr(part) for part in code.co_consts],
            list(code.co_lines()),
        )
        for code in codes(function)
    ]


def _renamed(code: CodeType, suffix: str) -> CodeType:
    parts = tuple(_renamed(part, suffix) if isinstance(part, CodeType) else part for part in code.co_consts)
    return code.replace(co_qualname=f"{code.co_qualname}_{suffix}", co_consts=parts)
