"""Stepping the user's own objects, and leaving them as they were."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tabrl.digests import Survey, attributes, is_installed, operands
from tabrl.problems.sameness import chance

Undo = Callable[[], object]


@contextmanager
def rolled_back(survey: Survey) -> Iterator[None]:
    """Afterwards, what the survey met holds what it held, except for state that Python cannot set."""
    undoing = [undo for thing in survey.objects for undo in _undoing(thing)]
    try:
        for thing in survey.objects:
            if hasattr(type(thing), "unwrapped") and vars(thing).get("render_mode") == "human":
                vars(thing)["render_mode"] = None  # it would draw each step, a few a second
        with chance.kept(chance.generators_of(survey)):
            yield
    finally:
        for undo in undoing:
            undo()


def _undoing(thing: object) -> Iterator[Undo]:
    if isinstance(thing, list | deque | bytearray):
        yield partial(_refill, thing, thing.extend, list(thing))
    elif isinstance(thing, dict | set):
        yield partial(_refill, thing, thing.update, thing.copy())
    elif isinstance(thing, np.ndarray) and thing.flags.writeable and not isinstance(thing, np.memmap):
        yield partial(np.copyto, thing, thing.copy())

    kind = type(thing)
    if isinstance(thing, FunctionType):
        scope = thing.__globals__
        stored = operands(thing.__code__, "STORE_GLOBAL") if not is_installed(thing) else ()
        yield partial(scope.update, {name: scope[name] for name in stored if name in scope})
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # it is empty
                yield partial(setattr, cell, "cell_contents", cell.cell_contents)
    if isinstance(thing, type | ModuleType | FunctionType):
        yield partial(_reset, thing, dict(vars(thing)), setattr, delattr)
    elif kind is SimpleNamespace or not _is_machinery(kind):
        yield partial(_reset, thing, attributes(thing), _set, _delete)


def _is_machinery(kind: type) -> bool:
    """Python's own threads, queues and files keep their state in step with the system, so are left alone."""
    return is_installed(kind) and kind.__module__.partition(".")[0] in sys.stdlib_module_names


def _refill(container: Any, add: Callable[[Any], None], contents: Any) -> None:
    """One that has not changed is left alone, since another thread may be reading it."""
    if _identities(container) != _identities(contents):
        container.clear()
        add(contents)


def _identities(container: Any) -> list[int]:
    return list(map(id, [*container, *(container.values() if isinstance(container, dict) else ())]))


def _reset(
    thing: object, held: dict[str, object], put: Callable[..., None], drop: Callable[..., None]
) -> None:
    now = attributes(thing)
    for name in now.keys() - held.keys():
        drop(thing, name)
    for name, value in held.items():
        if name not in now or now[name] is not value:
            put(thing, name, value)


def _set(thing: object, name: str, value: object) -> None:
    """Around any property or `__setattr__`."""
    if name in getattr(thing, "__dict__", ()):
        vars(thing)[name] = value
    else:
        object.__setattr__(thing, name, value)


def _delete(thing: object, name: str) -> None:
    if name in getattr(thing, "__dict__", ()):
        del vars(thing)[name]
    else:
        object.__delattr__(thing, name)
