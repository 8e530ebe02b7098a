"""A short text that changes whenever the code or the data behind an object does."""

import hashlib
import inspect
import sysconfig
from functools import partial
from types import CodeType, ModuleType
from typing import Any

import numpy as np


def digest(thing: object) -> str:
    """32 hexadecimal digits, the same for equal things in any process."""
    return hashlib.sha256(repr(_essence(thing, set())).encode()).hexdigest()[:32]


def is_installed(thing: Any) -> bool:
    """Whether a module, class or function is part of Python or a package, and not the user's own."""
    module = inspect.getmodule(thing)
    if module is None or module.__name__ == "__main__":
        return False
    file = getattr(module, "__file__", None)
    own = module.__name__.partition(".")[0] == "tabrl"
    return own or file is None or "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))


def names_in(code: CodeType) -> list[str]:
    """The global and attribute names that the code uses, those of its inner functions too."""
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in names_in(part)]
    return [*code.co_names, *inner]


def _essence(thing: Any, inside: set[int]) -> Any:
    """Nested plain data that is the same for equal things in any process."""
    if thing is None or isinstance(thing, int | float | str | bytes | range | np.generic):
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
