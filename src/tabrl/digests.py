"""A short text that changes whenever the code or the data behind an object does.

The walk is breadth-first and meets each object once, so it takes linear time on any graph. An object that
can change stands for itself by the place where it was first met, which also records what is shared. Tuples
and code stand for themselves by value, since Python shares those as it pleases.
"""

import copyreg
import dis
import hashlib
import inspect
import io
import logging
import os
import random
import sys
import sysconfig
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)

import numpy as np

Generator = np.random.BitGenerator | np.random.RandomState | random.Random
View = Callable[[object, dict[str, object]], dict[str, object]]

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...)})
_CONTAINERS = (dict, list, tuple, set, frozenset, deque, np.ndarray, int, float, str, bytes)
_INERT = (type(threading.Lock()), type(threading.RLock()), logging.Logger, GetSetDescriptorType)
_BOOKKEEPING = frozenset(
    "__module__ __doc__ __dict__ __weakref__ __slotnames__ __annotations__ __annotate_func__ "  # noqa: SIM905
    "__annotations_cache__ __firstlineno__ __static_attributes__ __orig_bases__ __parameters__ "
    "__dataclass_fields__ __dataclass_params__ __abstractmethods__ _abc_impl".split()
)
_UNREADABLE_CALLS = frozenset({"eval", "exec", "globals", "__import__"})
_HOME = ("__file__", "__name__")  # a script is the same wherever it lies, and however it is started
_INSTALLED = sysconfig.get_path("stdlib"), Path(__file__).parent
_HEAP_TYPE = 1 << 9  # the flag of a class that was made while Python ran
_NAMED_DEPTH, _NAMED_WIDTH = 4, 100  # deeper or wider than this, an object is one part


def digest(thing: object) -> str:
    """32 hexadecimal digits, the same for equal things in any process. Installed code counts by its name."""
    return _hashed(repr(Survey(thing).parts))


def certain_digest(thing: object) -> str | None:
    """A key for a cache: it covers the releases of installed code too, and is None if anything was hidden."""
    survey = Survey(thing)
    return None if survey.doubts else _hashed(repr((survey.parts, survey.releases)))


def is_installed(thing: object) -> bool:
    """Whether a module, class or function is part of Python or a package, and not the user's own."""
    if isinstance(thing, FunctionType):
        return _is_installed_file(thing.__code__.co_filename)
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", ""))
    if module is None or module.__name__ == "__main__":
        return False
    file = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    if file is None:  # built in, made by an extension, or made by hand
        package = module.__name__.partition(".")[0]
        parent = sys.modules.get(package, module)
        return package in sys.stdlib_module_names or (parent is not module and is_installed(parent))
    return _is_installed_file(file)


@lru_cache(maxsize=4096)
def _is_installed_file(file: str) -> bool:
    path = Path(file)
    inside = any(path.is_relative_to(home) for home in _INSTALLED)
    return (
        inside or file.startswith("<frozen") or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    )


def names_in(code: CodeType) -> list[str]:
    """The global and attribute names that the code uses, those of its inner functions too."""
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in names_in(part)]
    return [*code.co_names, *inner]


@lru_cache(maxsize=4096)
def operands(code: CodeType, *operations: str) -> tuple[str, ...]:
    """The names that the code and its inner functions give to these bytecode operations."""
    own = [one.argval for one in dis.get_instructions(code) if one.opname in operations]
    inner = [operands(part, *operations) for part in code.co_consts if isinstance(part, CodeType)]
    return tuple(dict.fromkeys([*own, *(name for names in inner for name in names)]))


def attributes(thing: object) -> dict[str, object]:
    """What an object really holds, in its dict and its slots, whatever it would tell pickle."""
    held = dict(getattr(thing, "__dict__", {})) if type(thing).__dictoffset__ else {}
    for kind in type(thing).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(slot, MemberDescriptorType) and hasattr(thing, name):
                held[name] = slot.__get__(thing)
    return held


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


@lru_cache(maxsize=1024)
def _release(module: str) -> str:
    """The package's version, and the module's own text, which may be edited without a new version."""
    package = sys.modules.get(module.partition(".")[0])
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    text = file.read_bytes() if file.suffix == ".py" and file.is_file() else b""
    return f"{getattr(package, '__version__', '')} {hashlib.sha256(text).hexdigest()[:8]}"


@dataclass
class _Part:
    name: str
    depth: int
    met: int = 0
    content: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    def add(self, *tokens: str) -> None:
        self.content.update(f"{len(tokens)}:{','.join(tokens)};".encode(errors="surrogatepass"))


class Survey:
    """Everything that can be reached from `thing`, with each object's attributes passed through `view`.

    Attributes
    ----------
    parts : dict
        A digest for each attribute, global, function and class, by a name such as `Shop.step.PRICE`.
    releases : dict
        Which release of each installed module is used.
    doubts : dict
        What could not be looked into, by the name of its part.
    generators : dict
        The random generators, by place. Where they stand in their streams is not part of any digest.
    objects : list
        Every object met that can change.
    texts : set
        The strings and paths met, some of which may name files.
    folders : set
        Where the user's code is.
    """

    def __init__(self, thing: object, view: View = lambda _, held: held) -> None:
        self.releases: dict[str, str] = {}
        self.doubts: dict[str, str] = {}
        self.generators: dict[str, Generator] = {}
        self.objects: list[object] = []
        self.texts: set[str] = set()
        self.folders: set[str] = set()
        self._view = view
        self._parts: list[_Part] = []
        self._taken: Counter[str] = Counter()
        self._tokens: dict[int, tuple[str, object]] = {}  # holding the object keeps its id its own
        self._waiting: deque[tuple[object, _Part, bool]] = deque()
        self._sets: deque[tuple[Collection[object], _Part]] = deque()
        self._modules: list[tuple[dict[str, object], _Part]] = []  # the user's, with members not yet used
        self._names: set[str] = set()

        self._field("", 0, thing)
        while self._waiting or self._sets or self._take_used_members():
            if self._waiting:
                self._open_guarded(*self._waiting.popleft())
            elif self._sets:  # last, so that as many members as possible have a place to be ordered by
                members, part = self._sets.popleft()
                part.add(*(self._token(member, part) for member in sorted(members, key=self._sketch)))
        self.parts = {part.name: part.content.hexdigest()[:32] for part in self._parts}

    def _part(self, name: str, depth: int) -> _Part:
        self._taken[name] += 1
        self._parts.append(_Part(name if self._taken[name] == 1 else f"{name} #{self._taken[name]}", depth))
        return self._parts[-1]

    def _field(self, name: str, depth: int, value: object) -> None:
        part = self._part(name, depth)
        try:
            part.add(self._token(value, part, named=depth < _NAMED_DEPTH))
        except RecursionError:
            self.doubts[part.name] = "deeply nested tuples"

    def _fields(self, members: Mapping[str, object], part: _Part, named: bool) -> None:
        for name, value in members.items():
            if named:
                self._field(f"{part.name}.{name}" if part.name else name, part.depth + 1, value)
            else:
                part.add(repr(name), self._token(value, part))

    def _token(self, thing: object, part: _Part, named: bool = False) -> str:
        """What stands for the thing in `part`. If it is new and has contents, it waits to be opened."""
        kind = type(thing)
        if kind in _ATOMS:
            if isinstance(thing, str):
                self.texts.add(thing)
            return hex(thing) if type(thing) is int else repr(thing)  # repr refuses very long integers
        if id(thing) in self._tokens:
            return self._tokens[id(thing)][0]
        token = self._by_value(thing, part)
        if token is None:
            if isinstance(thing, FunctionType | type | ModuleType):
                part = self._part(getattr(thing, "__qualname__", thing.__name__), 0)
            part.met += 1
            token = f"@{part.name!r}{part.met}"
            self.objects.append(thing)
            self._waiting.append((thing, part, named))
        self._tokens[id(thing)] = token, thing
        return token

    def _by_value(self, thing: object, part: _Part) -> str | None:
        if type(thing) is tuple:
            token = f"({','.join([self._token(item, part) for item in thing])})"
            return token if len(token) < 100 else _hashed(token)
        if type(thing) is frozenset and all(map(_is_plain, thing)):
            return _hashed(",".join(sorted(self._token(item, part) for item in thing)))
        if isinstance(thing, np.generic):
            return f"{thing.dtype}:{thing.tobytes().hex()}"
        if isinstance(thing, np.dtype):
            return repr(thing)
        if isinstance(thing, CodeType):
            shape = thing.co_argcount, thing.co_posonlyargcount, thing.co_kwonlyargcount
            flags = thing.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
            names = thing.co_names, thing.co_varnames, thing.co_freevars
            body = thing.co_code, thing.co_exceptiontable, self._token(thing.co_consts, part)
            return _hashed(repr((shape, flags, names, body)))
        if isinstance(thing, MethodType):
            return "method" + self._token((thing.__func__, thing.__self__), part)
        if isinstance(thing, _INERT):
            return str(type(thing))
        if isinstance(thing, ModuleType) and is_installed(thing):
            return self._installed(thing.__name__, "")
        if isinstance(thing, BuiltinFunctionType):
            owner = None if isinstance(thing.__self__, ModuleType) else thing.__self__
            return self._installed(thing.__module__ or "", thing.__qualname__) + self._token(owner, part)
        if isinstance(thing, type) and not thing.__flags__ & _HEAP_TYPE:
            return self._installed(thing.__module__, thing.__qualname__)
        if isinstance(thing, type | FunctionType) and is_installed(thing) and _goes_by_its_name(thing):
            return self._installed(thing.__module__, thing.__qualname__)
        return None

    def _installed(self, module: str, name: str) -> str:
        self.releases[module] = _release(module)
        return f"<{module.partition('.')[0] if name else module} {name}>"  # inner modules get renamed

    def _sketch(self, member: object) -> str:
        """An order for a set's members that does not depend on their addresses or on the process."""
        if type(member) in _ATOMS:
            return repr(member)
        if isinstance(member, tuple):
            return repr([self._sketch(item) for item in member])
        if isinstance(member, frozenset):
            return repr(sorted(map(self._sketch, member)))
        if id(member) in self._tokens:
            return self._tokens[id(member)][0]
        plain = [self._sketch(value) for value in attributes(member).values() if _is_plain(value)]
        return repr(plain or (str(member) if is_installed(type(member)) else type(member).__name__))

    def _open_guarded(self, thing: object, part: _Part, named: bool) -> None:
        try:
            self._open(thing, part, named)
        except Exception:  # an object's own methods for pickling may raise anything
            self.doubts[part.name] = f"a {type(thing).__name__}"

    def _open(self, thing: object, part: _Part, named: bool) -> None:
        kind = type(thing)
        part.add(self._token(kind, part))
        if kind in _CONTAINERS or kind is MappingProxyType:
            self._contents(thing, part, named)
        elif isinstance(thing, FunctionType):
            self._function(thing, part)
        elif isinstance(thing, type):
            part.add(self._token(thing.__bases__, part))
            self._fields({name: v for name, v in vars(thing).items() if name not in _BOOKKEEPING}, part, True)
        elif isinstance(thing, ModuleType):
            self._modules.append(({name: v for name, v in vars(thing).items() if name[:2] != "__"}, part))
        elif isinstance(thing, Generator):
            self.generators[self._tokens[id(thing)][0]] = thing
        elif (inner := _stand_in(thing)) is not None:
            part.add(self._token(inner, part))
        elif is_installed(kind) and not hasattr(kind, "unwrapped"):  # environments may hide from pickle
            self._reduced(thing, part, named)
        else:
            self._attributes(self._view(thing, attributes(thing)), part, named)
            if isinstance(thing, _CONTAINERS):
                self._contents(thing, part, False)
            elif any(
                isinstance(vars(base).get("__new__"), BuiltinFunctionType) for base in kind.__mro__[:-1]
            ):
                self._reduced(thing, part, False)

    def _attributes(self, held: Mapping[str, object], part: _Part, named: bool) -> None:
        kept = {name: held[name] for name in sorted(held)}
        self._fields(kept, part, named and len(kept) <= _NAMED_WIDTH)

    def _contents(self, thing: object, part: _Part, named: bool) -> None:
        if isinstance(thing, Mapping):
            self._items(thing.keys(), part)
            if named and len(thing) <= _NAMED_WIDTH and all(type(key) is str for key in thing):
                self._fields(thing, part, True)
            else:
                self._items(thing.values(), part)
        elif isinstance(thing, set | frozenset):
            self._sets.append((thing, part))
        elif isinstance(thing, np.ndarray):
            part.add(repr(thing.shape), repr(thing.dtype))
            if thing.dtype.hasobject:
                self._items(thing.ravel().tolist(), part)
            elif thing.nbytes:
                part.content.update(np.ascontiguousarray(thing).reshape(-1).view(np.uint8).data)
        elif isinstance(thing, list | tuple | deque):
            part.add(repr(getattr(thing, "maxlen", None)))
            self._items(thing, part)
        else:
            part.add(next(base.__repr__(thing) for base in type(thing).__mro__ if base in _ATOMS))  # type: ignore[call-arg]

    def _items(self, items: Collection[object], part: _Part) -> None:
        if len(items) > _NAMED_WIDTH and set(map(type, items)) <= _ATOMS:
            part.add(repr(list(items)))
        else:
            part.add(*[self._token(item, part) for item in items])

    def _reduced(self, thing: object, part: _Part, named: bool) -> None:
        """What pickling would keep, which reaches the contents of frames, dates and the like."""
        registered = copyreg.dispatch_table.get(type(thing))
        if isinstance(thing, PurePath):
            self.texts.add(str(thing))
        reduced = registered(thing) if registered else thing.__reduce_ex__(4)
        if isinstance(reduced, str):
            part.add(self._installed(getattr(thing, "__module__", None) or "", reduced))
            return
        build, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        part.add(self._token((build, arguments, tuple(items or ()), tuple(pairs or ())), part))
        if type(state) is dict and all(type(key) is str for key in state):
            self._attributes(self._view(thing, state), part, named)
        else:
            part.add(self._token(state, part))

    def _function(self, function: FunctionType, part: _Part) -> None:
        code, scope = function.__code__, function.__globals__
        part.add(self._token((code, function.__defaults__, function.__kwdefaults__), part))
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        used = {name: cell.cell_contents for name, cell in cells if cell != CellType()}
        used |= {f"attribute {name}": value for name, value in vars(function).items()}
        if not is_installed(function):
            loaded = operands(code, "LOAD_GLOBAL", "LOAD_NAME")
            used |= {f"global {name}": scope[name] for name in loaded if name in scope and name not in _HOME}
            self.folders.add(os.path.dirname(code.co_filename))
            imported = _imported(operands(code, "IMPORT_NAME"), str(scope.get("__package__")))
            used |= {f"import {module.__name__}": module for module in imported}
            self._names.update(names_in(code))
            for name in _UNREADABLE_CALLS.intersection(loaded):
                self.doubts[part.name] = f"a call of {name}"
        self._fields(used, part, True)

    def _take_used_members(self) -> bool:
        """Of the user's own modules, only what some code names counts: the rest may be anything."""
        everything = not self._names.isdisjoint({"getattr", "vars", "__dict__"})
        before = len(self._parts)
        for members, part in self._modules:
            used = [name for name in members if everything or name in self._names]
            self._fields({name: members.pop(name) for name in used}, part, True)
        return len(self._parts) > before


def _is_plain(thing: object) -> bool:
    return type(thing) in _ATOMS or (isinstance(thing, tuple | frozenset) and all(map(_is_plain, thing)))


def _goes_by_its_name(thing: type | FunctionType) -> bool:
    """False for what installed code made for the user, such as a decorator's wrapper."""
    module = sys.modules.get(thing.__module__)
    found: object = module
    for name in thing.__qualname__.split("."):
        found = getattr(found, name, None)
    native = isinstance(thing, type) and isinstance(vars(thing).get("__new__"), BuiltinFunctionType)
    return (native or getattr(found, "__func__", found) is thing) and is_installed(module)


def _imported(names: Iterable[str], package: str) -> list[ModuleType]:
    candidates = (full for name in names for full in (name, f"{package}.{name}".rstrip(".")))
    return [sys.modules[name] for name in candidates if name in sys.modules]


def _stand_in(thing: object) -> tuple[object, ...] | None:
    """The contents of the wrappers and handles that pickle refuses, or knows only by name."""
    if isinstance(thing, property):
        return thing.fget, thing.fset, thing.fdel
    if isinstance(thing, staticmethod | classmethod):
        return (thing.__func__,)
    if isinstance(thing, cached_property):
        return (thing.func,)
    if isinstance(thing, weakref.ref):
        return (thing(),)
    if isinstance(thing, np.random.Generator):
        return (thing.bit_generator,)
    if isinstance(thing, io.IOBase) and hasattr(thing, "name"):
        return (thing.name,)
    if is_installed(type(thing)) and "__wrapped__" in (held := attributes(thing)):  # lru_cache, Numba
        return held["__wrapped__"], held.get("targetoptions")
    return None
