"""Copies of the user's objects, for another run or another process.

cloudpickle copies functions together with the variables that they use, which `deepcopy` does not. But it must
never rebuild a class in the process that defined it, since it would put frozen copies of the methods on the
user's own class. So whatever stays at home, or comes back there, names its classes by reference.
"""

import copyreg
import importlib
import io
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from types import FunctionType, ModuleType
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import cloudpickle

from tabrl import __version__
from tabrl.digests import Survey, is_installed
from tabrl.errors import ProblemError, SettingError
from tabrl.problems.sameness.fingerprint import in_words

T = TypeVar("T")
_CACHED = type(lru_cache(len))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc, unused-ignore]
    """With `whole`, an environment is copied as it is, and not rebuilt from its arguments by `EzPickle`."""

    def __init__(self, whole: bool) -> None:
        self.file, self._whole = io.BytesIO(), whole
        self.code: list[object] = []  # the classes and functions met
        super().__init__(self.file)

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type | FunctionType):
            self.code.append(thing)
        elif isinstance(thing, _CACHED) and not is_installed(thing.__wrapped__):
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        elif isinstance(thing, cached_property):
            return cached_property, (thing.func,), {"attrname": thing.attrname}
        elif self._whole and type(thing).__dictoffset__ and "_ezpickle_args" in vars(thing):
            return copyreg.__newobj__, (type(thing),), vars(thing), None, None, _fill  # type: ignore[attr-defined]
        return super().reducer_override(thing)


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)


def _fill(thing: object, state: dict[str, object]) -> None:
    vars(thing).update(state)


class _Referring(_Pickler):
    """Writes only the place of an object among `known`. With `grows`, classes and modules join those."""

    def __init__(self, known: list[object], whole: bool, grows: bool) -> None:
        super().__init__(whole)
        self._known, self._grows = known, grows
        self._places = {id(thing): place for place, thing in enumerate(known)}

    def persistent_id(self, thing: object) -> int | None:
        if self._grows and isinstance(thing, type | ModuleType) and id(thing) not in self._places:
            self._places[id(thing)] = len(self._known)
            self._known.append(thing)
        return self._places.get(id(thing))


class _Resolving(pickle.Unpickler):
    def __init__(self, pickled: bytes, known: Sequence[object]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._known = known

    def persistent_load(self, place: int) -> object:
        return self._known[place]


def _own_modules(survey: Survey) -> list[ModuleType]:
    code = (one for one in survey.objects if isinstance(one, type | FunctionType | ModuleType))
    modules = {one if isinstance(one, ModuleType) else sys.modules.get(one.__module__) for one in code}
    return [one for one in modules if one and sys.modules.get(one.__name__) is one and not is_installed(one)]


@contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    added = [one for one in modules if one.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def copier(thing: T, whole: bool) -> Callable[[], T]:
    """A function that gives a new copy of the thing, as it is now."""
    known: list[object] = []
    pickler = _Referring(known, whole, grows=True)
    with _by_value(_own_modules(Survey(thing))):
        pickler.dump(thing)
    pickled = pickler.file.getvalue()
    return lambda: _Resolving(pickled, known).load()


class Pickled(Generic[T]):
    """`thing`, ready to be sent with the user's own modules, since a worker may not have their files.

    What a worker sends back names the objects in `common`, and all code, by reference.
    """

    def __init__(self, thing: T, common: Sequence[object], whole: bool) -> None:
        self._token, self._home = uuid.uuid4().hex, os.getpid()
        survey = Survey(thing)
        modules = _own_modules(survey)
        # A worker imports what a function imports as it runs, and modules that cannot be pickled.
        imports = [
            one.__name__ for one in modules if any(f".import {one.__name__}" in p for p in survey.parts)
        ]
        for sent in (modules, []):
            pickler = _Pickler(whole)
            try:
                with _by_value(sent):
                    pickler.dump(thing)
                    known = [*common, *pickler.code]
                    parts = {name: part for name, part in survey.parts.items() if name not in survey.doubts}
                    pickler.dump((known, imports, parts if imports or sent != modules else {}))
                break
            except Exception as error:
                if not sent:
                    raise ProblemError(
                        f"The problem, an agent or the measure cannot be sent to a worker ({error}). "
                        "If it is the problem, give sweep a function that builds it. Or use workers=1."
                    ) from error
        self._opened: tuple[T, list[object]] | None = thing, known
        self._bytes = pickler.file.getvalue()
        _HERE[self._token] = self

    def __reduce__(self) -> tuple[object, ...]:
        return _arrive, (self._token, self._home, __version__, self._bytes)

    def open(self) -> T:
        return self._contents()[0]

    def _contents(self) -> tuple[T, list[object]]:
        return self._opened or _unpickled(self._bytes)

    def for_home(self, answer: object) -> object:
        """What a worker returns in place of `answer`."""
        if os.getpid() == self._home and self._opened:
            return answer
        pickler = _Referring(self._contents()[1], whole=True, grows=False)
        pickler.dump(answer)
        return pickler.file.getvalue()

    def at_home(self, answer: object) -> Any:
        """The inverse of `for_home`."""
        return _Resolving(answer, self._contents()[1]).load() if isinstance(answer, bytes) else answer


_HERE: WeakValueDictionary[str, Pickled[Any]] = WeakValueDictionary()


def _arrive(token: str, home: int, version: str, pickled: bytes) -> Pickled[Any]:
    if (original := _HERE.get(token)) is not None:
        return original
    if version != __version__:
        raise SettingError(
            f"A worker has tabrl {__version__}, but the sweep is from {version}. Install the same."
        )
    arrived = Pickled.__new__(Pickled)
    vars(arrived).update(_token=token, _home=home, _bytes=pickled, _opened=None)
    return arrived


@lru_cache(maxsize=2)  # so that a problem is prepared once in each worker
def _unpickled(pickled: bytes) -> tuple[Any, list[object]]:
    reader = pickle.Unpickler(io.BytesIO(pickled))
    thing, (known, imports, at_home) = reader.load(), reader.load()
    for module in imports:
        with suppress(ImportError):  # the run says so, if it does need the module
            importlib.import_module(module)
    here = Survey(thing).parts if at_home else {}
    if other := [name for name, part in here.items() if at_home.get(name, part) != part]:
        raise SettingError(
            f"A worker imported your code for itself, and there {in_words(other)} is not as it is here. "
            "Set it in its own file, or use workers=1."
        )
    return thing, known
