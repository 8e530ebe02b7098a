"""Refusing statements that Numba would compile to something else."""

import dis
import random
from itertools import pairwise
from types import CodeType, FunctionType

import numpy as np
from numba.core.errors import TypingError

from tabrl.kernels.internals import ir

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


def codes(code: CodeType) -> list[CodeType]:
    """The code, and that of its inner functions and comprehensions."""
    return [code, *(one for part in code.co_consts if isinstance(part, CodeType) for one in codes(part))]


def has_powers(code: CodeType) -> bool:
    names = (one.argrepr for part in codes(code) for one in dis.get_instructions(part))
    return any(name in ("**", "**=") or "pow" in name for name in names)


def refuse_statements(function: FunctionType) -> None:
    outer = function.__code__
    cells = zip(outer.co_freevars, function.__closure__ or (), strict=True)
    scope = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
    for code in codes(outer):
        for one, following in pairwise(dis.get_instructions(code)):
            reads = one.opname == "LOAD_GLOBAL" or (
                one.opname == "LOAD_DEREF" and one.argval in outer.co_freevars
            )
            cause = None
            if reads and _is_random(scope.get(one.argval), following.argval):
                cause = "it draws from a global generator. Use `rng`, so that the seed fixes the run."
            elif one.opname == "STORE_GLOBAL" or (
                one.opname == "STORE_DEREF" and one.argval in outer.co_freevars
            ):
                cause = f"it changes `{one.argval}`, and compiled code keeps nothing between calls."
            elif reads and one.argval in ("isinstance", "type") and one.argval not in scope:
                cause = "a compiled variable has one type, which may not be the one that Python would find."
            elif one.opname == "GET_YIELD_FROM_ITER":
                cause = "it has no `yield from`. Loop over the items, and yield each."
            elif one.opname == "PUSH_EXC_INFO":
                cause = "compiled code cannot handle an exception as Python does. Test with `if` instead."
            elif one.opname == "LOAD_CONST" and getattr(one.argval, "co_name", None) == "<genexpr>":
                cause = "it has no generator expressions. Put [ ] around this one, to make it a list."
            if cause:
                line = (one.positions and one.positions.lineno) or code.co_firstlineno
                raise TypingError(f"tabrl: {cause}", loc=ir.Loc(code.co_filename, line))


def _is_random(used: object, attribute: object) -> bool:
    """Numba compiles `np.random` and `random`, but no seed of tabrl's reaches them."""
    if used is random or used is np.random or (used is np and attribute == "random"):
        return True
    return isinstance(getattr(used, "__self__", used), _GENERATORS)
