"""How format 1 told problems apart. Runs that were saved in it continue under this check, so it is frozen."""

import hashlib
import inspect
from functools import partial
from types import CodeType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from tabrl.digests import is_installed, names_in
from tabrl.problems.gym.environment import Stepped
from tabrl.problems.mdp.model import MDP
from tabrl.problems.protocol import Seat


def matches(marks: list[str], problem: Seat) -> bool:
    """The marks are a model's checksum, or else the problem's name and its arguments."""
    if (model := problem.model) is None:
        spec = problem.env.unwrapped.spec if isinstance(problem, Stepped) else None
        return marks == [problem.name, *([_hashed(_essence(spec.kwargs, set()))] if spec else [])]
    if marks == [model.checksum] or model.rebuild is None:
        return marks == [model.checksum]
    # Format 1 summed the outcomes as the user listed them, before those that repeat were merged.
    return (
        marks == [MDP.of(model.rebuild(False)).checksum]
        and MDP.of(model.rebuild(True)).checksum == model.checksum
    )


def _hashed(essence: object) -> str:
    return hashlib.sha256(repr(essence).encode()).hexdigest()[:16]


def _essence(thing: Any, inside: set[int]) -> Any:
    """Nested plain data that is the same for equal things in any process."""
    if thing is None or isinstance(thing, int | float | str | bytes | range | np.generic | gymnasium.Space):
        return repr(thing)
    if isinstance(thing, np.ndarray) and thing.dtype != object:
        return thing.shape, str(thing.dtype), hashlib.sha256(thing.tobytes()).hexdigest()
    if id(thing) in inside or isinstance(thing, np.random.Generator | np.random.RandomState):
        return None
    within = partial(_essence, inside=inside | {id(thing)})
    thing = getattr(thing, "py_func", thing)
    if isinstance(thing, list | tuple | np.ndarray):
        return list(map(within, thing))
    if isinstance(thing, set | frozenset):
        return sorted(map(repr, map(within, thing)))
    if isinstance(thing, dict):
        return [(within(key), within(value)) for key, value in thing.items()]
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_names, within(thing.co_consts)
    if isinstance(thing, partial):
        return within((thing.func, thing.args, thing.keywords))
    if inspect.ismethod(thing):
        return within((thing.__func__, thing.__self__))
    if isinstance(thing, ModuleType):
        return thing.__name__
    if (inspect.isroutine(thing) or inspect.isclass(thing)) and is_installed(thing):
        return getattr(thing, "__qualname__", None)
    if inspect.isfunction(thing):
        names = names_in(thing.__code__)
        used = [thing.__globals__[name] for name in names if name in thing.__globals__]
        own = [vars(value) for value in used if isinstance(value, ModuleType) and not is_installed(value)]
        used += [scope[name] for scope in own for name in names if name in scope]
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return within((thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, used))
    if inspect.isclass(thing):
        members = {
            name: value for name, value in vars(thing).items() if name == "__init__" or name[:2] != "__"
        }
        members.pop("_abc_impl", None)
        return within((thing.__bases__, members))
    try:  # what pickling would keep: this also reaches the contents of frames, dates and the like
        return within((type(thing), thing.__reduce_ex__(2)[1:3]))
    except TypeError:
        return within(type(thing))
