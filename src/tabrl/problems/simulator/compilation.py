"""Handing a simulator's functions to Numba, and saying briefly why one was refused."""

from __future__ import annotations

import dis
import inspect
import linecache
import math
import random
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from types import CellType, CodeType, FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import is_jitted

from tabrl.errors import ProblemError
from tabrl.kernels.jit import users
from tabrl.kernels.users import simulators
from tabrl.problems.fingerprints import names_in
from tabrl.problems.spaces.labels import Labels, Product

if TYPE_CHECKING:
    from tabrl.problems.simulator.simulator import Simulator

COMPARED_STEPS = 200
_REMEDY = "Change that, or pass compile=False to Simulator to run it uncompiled."


def compile_step(simulator: Simulator) -> Any:
    done: dict[Any, Any] = {}
    step, reset = _jitted(simulator.step, done), _jitted(simulator.reset, done)
    with _explained(list(done)):
        compiled = simulators.on_indices(step, reset, _counts(simulator.states), _counts(simulator.actions))
    _compare_with_python(simulator, compiled)
    return compiled


def _compare_with_python(simulator: Simulator, compiled: Any) -> None:
    """Take some steps both ways, since Numba's arithmetic is not quite Python's: its 2**-1 is 0."""
    ours, theirs, picker = np.random.SFC64(0), np.random.SFC64(0), np.random.default_rng(0)
    address, rng, allowed = ours.ctypes.bit_generator.value, np.random.Generator(theirs), simulator.allowed
    states, actions, state = simulator.states, simulator.actions, -1
    for _ in range(COMPARED_STEPS):
        try:
            if state < 0:
                state = compiled(-1, 0, address)[0]
            action = int(picker.choice(actions.size if allowed is None else np.flatnonzero(allowed[state])))
            theirs.state = ours.state
            successor, reward, _ = compiled(state, action, address)
            reached, paid, terminated = simulator.step(states[state], actions[action], rng)
        except Exception:  # the run itself reports faults, where they matter
            return
        alike = successor == (~states.find(reached) if terminated else states.find(reached))
        same_draws = np.array_equal(ours.state["state"]["state"], theirs.state["state"]["state"])
        if same_draws and not (alike and math.isclose(reward, paid, rel_tol=1e-5, abs_tol=1e-9)):
            raise ProblemError(
                f"step({states[state]!r}, {actions[action]!r}) gives {reached!r} and {paid!r} in Python, but "
                f"{states[max(successor, ~successor)]!r} and {reward!r} compiled. Compiled, whole numbers "
                f"have 64 bits and no negative powers, and global lists act as arrays. {_REMEDY}"
            )
        state = successor


def _refuse_global_randomness(code: CodeType, scope: dict[str, Any]) -> None:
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
        _refuse_global_randomness(function.__code__, scope)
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
