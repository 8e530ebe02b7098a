"""The user's names for states and actions, and the indices that stand for them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tabrl.errors import LabelError
from tabrl.problems.spaces import serialization

Columns = dict[str, Any]  # column name → array or list


class Labels(ABC):
    """A finite, ordered set of states or actions."""

    size: int
    open_ended = False  # they stand for more observations than can be listed, as bins do
    grows = False  # they are numbered as a run meets them

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self.size))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Labels) and self.to_json() == other.to_json())

    def index(self, label: Any, what: str = "state") -> int:
        found = self.locate(label)
        if found < 0:
            raise LabelError(f"Unknown {what} {label!r:.200}: the {what}s are {self}.")
        return found

    def locate(self, observation: Any) -> int:
        """The index of the label that a raw observation falls under, or -1."""
        return self.find(observation)

    def key(self, index: int) -> Hashable:
        """The label in a form that can key a dict."""
        label: Hashable = self[index]
        return label

    def native(self, index: int) -> Any:
        """The label as an environment takes it."""
        return self[index]

    def __repr__(self) -> str:
        if self.size <= 6:
            return ", ".join(map(repr, self))
        return f"{self[0]!r}, {self[1]!r}, ..., {self[self.size - 1]!r} ({self.size:,} in all)"

    @abstractmethod
    def __getitem__(self, index: int) -> Any: ...

    @abstractmethod
    def find(self, label: Any) -> int:
        """The label's index, or -1."""

    @abstractmethod
    def columns(self, name: str) -> Columns:
        """All labels as table columns, one for each part. `name` heads those without a name of their own."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...


class Range(Labels):
    """The integers from `start`."""

    def __init__(self, size: int, start: int = 0) -> None:
        self.size, self.start = int(size), int(start)

    def __getitem__(self, index: int) -> int:
        return self.start + int(index)

    def find(self, label: Any) -> int:
        try:
            index = int(label) - self.start
        except (TypeError, ValueError, OverflowError):
            return -1
        return index if 0 <= index < self.size and index + self.start == label else -1

    def columns(self, name: str) -> Columns:
        return {name: np.arange(self.start, self.start + self.size)}

    def to_json(self) -> dict[str, Any]:
        return {"size": self.size, "start": self.start}


class Product(Labels):
    """Every combination of the parts, the last varying fastest.

    Labels are tuples, or dicts where `keys` is given. With `array`, a shape and a dtype, an environment
    gives and takes them as arrays.
    """

    def __init__(
        self,
        parts: Sequence[Labels],
        keys: Sequence[Any] | None = None,
        array: tuple[Sequence[int], str] | None = None,
    ) -> None:
        self.parts = list(parts)
        self.keys = None if keys is None else list(keys)
        self.array: Any = None if array is None else [list(array[0]), array[1]]
        self.size = math.prod(part.size for part in self.parts)
        self.open_ended = any(part.open_ended for part in self.parts)

    def _split(self, index: int) -> list[tuple[Labels, int]]:
        places = []
        for part in reversed(self.parts):
            index, place = divmod(int(index), part.size)
            places.append((part, place))
        return places[::-1]

    def _join(self, values: Sequence[Any]) -> Any:
        return tuple(values) if self.keys is None else dict(zip(self.keys, values, strict=True))

    def __getitem__(self, index: int) -> Any:
        return self._join([part[place] for part, place in self._split(index)])

    def __iter__(self) -> Iterator[Any]:
        return map(self._join, product(*self.parts))

    def key(self, index: int) -> Hashable:
        return tuple(part.key(place) for part, place in self._split(index))

    def native(self, index: int) -> Any:
        values = [part.native(place) for part, place in self._split(index)]
        if self.array is None:
            return self._join(values)
        shape, dtype = self.array
        return np.array(values, dtype).reshape(shape)

    def find(self, label: Any) -> int:
        if type(label) is not tuple:
            if self.keys is not None and isinstance(label, Mapping) and len(label) == len(self.keys):
                label = [label.get(key) for key in self.keys]
            elif isinstance(label, np.ndarray):
                label = label.ravel().tolist()
            elif not isinstance(label, list | tuple):
                return -1
        if len(label) != len(self.parts):
            return -1
        index = 0
        for part, value in zip(self.parts, label):  # noqa: B905 (checked above, and this is a hot path)
            place = part.find(value)
            if place < 0:
                return -1
            index = index * part.size + place
        return index

    def columns(self, name: str) -> Columns:
        names = self.keys or range(len(self.parts))
        columns, outer = {}, 1
        for key, part in zip(names, self.parts, strict=True):
            for title, values in part.columns(f"{name}_{key}").items():
                columns[title] = np.tile(np.repeat(values, self.size // (outer * part.size)), outer)
            outer *= part.size
        return columns

    def to_json(self) -> dict[str, Any]:
        return {"parts": [part.to_json() for part in self.parts], "keys": self.keys, "array": self.array}


class Listed(Labels):
    """Any distinct hashable values. `names` heads their columns: one name, or one per part of a tuple."""

    def __init__(self, values: Sequence[Hashable], names: Sequence[str] | None = None) -> None:
        self.values = list(values)
        self.size = len(self.values)
        self.names = list(names or getattr(next(iter(self.values), None), "_fields", ())) or None

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        return dict(zip(self.values, range(self.size), strict=True))

    def __getitem__(self, index: int) -> Any:
        return self.values[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def find(self, label: Any) -> int:
        try:
            return self._indices[label]
        except (KeyError, TypeError):  # an array or list, or an object that was saved as its text
            return serialization.place_of(label, self._indices)

    def columns(self, name: str) -> Columns:
        widths = {len(value) if isinstance(value, tuple) else 0 for value in self.values}
        if len(widths) > 1 or widths == {0}:
            return {self.names[0] if self.names and len(self.names) == 1 else name: _column(self.values)}
        parts = list(zip(*self.values, strict=True))
        names = self.names or [f"{name}_{place}" for place in range(len(parts))]
        return {title: _column(part) for title, part in zip(names, parts, strict=True)}

    def to_json(self) -> dict[str, Any]:
        return {"values": serialization.encode_all(self.values), "names": self.names}


def _column(values: Sequence[Any]) -> list[Any]:
    """Values of one plain type, as a table column needs: as they are if they allow it, else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int, float}:
        return [None if value is None else float(value) for value in values]
    if len(kinds) == 1 and kinds <= serialization.COLUMN_TYPES:
        return list(values)
    if kinds and all(issubclass(kind, np.number) for kind in kinds):
        return list(np.array(values).tolist())
    return [str(value) for value in values]
