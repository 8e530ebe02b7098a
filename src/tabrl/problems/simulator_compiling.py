"""Handing a simulator's functions to Numba, and saying briefly why one was refused."""

from __future__ import annotations

import inspect
import linecache
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import is_jitted

from tabrl.errors import ProblemError
from tabrl.kernels import simulators
from tabrl.kernels.compiling import users
from tabrl.problems.fingerprints import names_in
from tabrl.problems.labels import Labels, Product

if TYPE_CHECKING:
    from tabrl.problems.simulator import Simulator

_REMEDY = "Change that, or pass compile=False to Simulator to run it uncompiled."


def compile_step(simulator: Simulator) -> Any:
    done: dict[Any, Any] = {}
    step, reset = _jitted(simulator.step, done), _jitted(simulator.reset, done)
    with _explained(list(done)):
        return simulators.on_indices(step, reset, _counts(simulator.states), _counts(simulator.actions))


def tabulate_legal(simulator: Simulator) -> np.ndarray:
    legal, states, actions = simulator.legal, simulator.states, simulator.actions
    assert legal is not None
    if not simulator.compile:
        return np.array([[legal(state, action) for action in actions] for state in states], dtype=bool)
    table = np.zeros((states.size, actions.size), bool)
    done: dict[Any, Any] = {}
    jitted = _jitted(legal, done)
    with _explained(list(done)):
        simulators.fill_legal(jitted, _counts(states), _counts(actions), table)
    return table


def _counts(labels: Labels) -> simulators.Counts:
    return tuple(part.size for part in labels.parts) if isinstance(labels, Product) else labels.size


def _jitted(function: Any, done: dict[Any, Any]) -> Any:
    """A jitted copy of `function`, in which the user's plain helper functions are jitted too."""
    function = function.py_func if is_jitted(function) else function
    if not inspect.isfunction(function):
        raise ProblemError(f"Only plain functions can be compiled, not {function!r}. {_REMEDY}")
    if function not in done:
        scope, cells = dict(function.__globals__), tuple(CellType() for _ in function.__closure__ or ())
        scope.setdefault("float", np.float64)  # Numba's own refuses `float(won)`, a common reward
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        done[function] = users(copy)
        for name in set(names_in(function.__code__)) & set(scope):
            scope[name] = _usable(scope[name], done)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = _usable(original.cell_contents, done)
    return done[function]


def _usable(value: Any, done: dict[Any, Any]) -> Any:
    """A value that a function refers to, in a form that Numba can take as a constant."""
    if inspect.isfunction(value) and not (value.__module__ or "").startswith(("numpy", "numba")):
        return _jitted(value, done)
    if isinstance(value, list) and value and all(isinstance(item, int | float) for item in value):
        return np.array(value)
    return value


@contextmanager
def _explained(functions: list[Callable]) -> Iterator[None]:
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError) as error:
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        raise ProblemError(
            f"Numba cannot compile {_place(text, functions)}: {_cause(text)} {_REMEDY}"
        ) from None


def _cause(text: str) -> str:
    own = re.search(r"A state must be .*", text)
    if own:
        return own.group()
    if re.search("wrong tuple length|failed to unpack", text) and "simulators.py" in text:
        return "step must return (next_state, reward, terminated)."
    call = re.findall(r">>> (.*)", text)
    if call:
        return f"it does not support {call[0][:200]}."
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    return lines[0][:200].rstrip(":.") + "."


def _place(text: str, functions: list[Callable]) -> str:
    """The first line of the user's that Numba's long report names."""
    files = {function.__code__.co_filename for function in functions}
    for shown, number in re.findall(r'File "(.+?)", line (\d+)', text):
        for file in files:
            if file.endswith(shown.lstrip("./")):
                source = linecache.getline(file, int(number)).strip()
                return f"line {number} of {file}" + (f" (`{source}`)" if source else "")
    code = functions[0].__code__
    return f"{code.co_name} (line {code.co_firstlineno} of {code.co_filename})"
