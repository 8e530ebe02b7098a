"""Observations as hashable keys, for states that are numbered on first sight.

Equal observations get equal keys, whatever container or number type they come in. `of` raises one of
`MISFITS` for an observation of another form.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from tabrl.errors import SettingError
from tabrl.problems.spaces.intervals import Binned
from tabrl.problems.spaces.labels import Columns, Labels, Listed

MISFITS = (TypeError, ValueError, LookupError, OverflowError)
_WIDEST = 16  # a larger array is shown in one column


class Keys(ABC):
    @abstractmethod
    def of(self, observation: Any) -> Hashable: ...

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...

    def label(self, key: Any) -> Any:
        """The key as the user knows it, from which `of` gives the key again."""
        return key

    def columns(self, keys: Sequence[Any], name: str) -> Columns:
        return Listed(list(map(self.label, keys))).columns(name)


class Plain(Keys):
    """Text, numbers, and any nest of containers around them."""

    def of(self, observation: Any) -> Hashable:
        if type(observation) is str or type(observation) is int:
            return observation
        if isinstance(observation, np.ndarray | np.generic):
            observation = observation.tolist()
        if isinstance(observation, Mapping):
            observation = sorted(observation.items())
        if isinstance(observation, list | tuple):
            return tuple(map(self.of, observation))
        return frozenset(observation) if isinstance(observation, set) else observation

    def to_json(self) -> dict[str, Any]:
        return {"kind": "plain"}


class Observed(Keys):
    """What the user's `function` returns. It is None in what was loaded, since files hold no code."""

    def __init__(self, function: Callable[[Any], Hashable] | None, name: str = "") -> None:
        self.function = function
        self.name = name or getattr(function, "__name__", type(function).__name__)

    def of(self, observation: Any) -> Hashable:
        """Takes what the function returned."""
        return cast(Hashable, observation)

    def required(self) -> Callable[[Any], Hashable]:
        if self.function is None:
            raise SettingError(
                f"These states came from the function {self.name}, and files hold no code. "
                f"Give it again, as in load(path, observe={self.name}) or --observe."
            )
        return self.function

    def to_json(self) -> dict[str, Any]:
        return {"kind": "function", "name": self.name}


class Arrays(Keys):
    """Integer arrays by their bytes. Labels are flat tuples."""

    def __init__(self, shape: Sequence[int], dtype: Any) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        if self.dtype.kind not in "biu":
            raise ValueError(f"{self.dtype} is not a type of integer")

    def of(self, observation: Any) -> bytes:
        given = observation
        if type(given) is np.ndarray and given.dtype is self.dtype and given.shape == self.shape:
            return given.tobytes()
        given = np.asarray(given)
        with np.errstate(invalid="ignore"):
            cast = given.astype(self.dtype)
        if given.size != math.prod(self.shape) or not (cast == given).all():
            raise ValueError
        return cast.tobytes()

    def label(self, key: bytes) -> tuple[int, ...]:
        return tuple(np.frombuffer(key, self.dtype).tolist())

    def columns(self, keys: Sequence[bytes], name: str) -> Columns:
        entries = np.frombuffer(b"".join(keys), self.dtype).reshape(len(keys), math.prod(self.shape))
        if entries.shape[1] > _WIDEST:
            return {name: [" ".join(map(str, row)) for row in entries.tolist()]}
        return {f"{name}_{place}": column.astype(np.int64) for place, column in enumerate(entries.T)}

    def to_json(self) -> dict[str, Any]:
        return {"kind": "array", "shape": list(self.shape), "dtype": str(self.dtype)}


class Coded(Keys):
    """The index among finite labels, of which there may be far too many to lay out."""

    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        self._find = labels.finder(labels.find) if isinstance(labels, Binned) else labels.find

    def __reduce__(self) -> tuple[Any, ...]:
        return Coded, (self.labels,)

    def of(self, observation: Any) -> int:
        index = self._find(observation)
        if index < 0:
            raise ValueError
        return index

    def label(self, key: int) -> Any:
        return self.labels[key]

    def columns(self, keys: Sequence[int], name: str) -> Columns:
        return Listed(list(map(self.labels.key, keys)), getattr(self.labels, "names", None)).columns(name)

    def to_json(self) -> dict[str, Any]:
        return {"kind": "coded", "labels": self.labels.to_json()}


class Parts(Keys):
    """A tuple of its parts' keys. Observations are tuples, or dicts where `names` is given."""

    def __init__(self, parts: Sequence[Keys], names: Sequence[Any] | None = None) -> None:
        self.parts, self.names = list(parts), None if names is None else list(names)
        self._places = list(zip(self.names or range(len(parts)), parts, strict=True))

    def of(self, observation: Any) -> tuple[Hashable, ...]:
        if len(observation) != len(self.parts):
            raise ValueError
        return tuple([part.of(observation[place]) for place, part in self._places])

    def label(self, key: tuple[Any, ...]) -> Any:
        labels = [part.label(inner) for part, inner in zip(self.parts, key, strict=True)]
        return tuple(labels) if self.names is None else dict(zip(self.names, labels, strict=True))

    def columns(self, keys: Sequence[tuple[Any, ...]], name: str) -> Columns:
        columns: Columns = {}
        for index, (place, part) in enumerate(self._places):
            columns |= part.columns([key[index] for key in keys], f"{name}_{place}")
        return columns

    def to_json(self) -> dict[str, Any]:
        return {"kind": "parts", "parts": [part.to_json() for part in self.parts], "names": self.names}


def keys_from_json(saved: Mapping[str, Any], labels_from_json: Callable[[Any], Labels]) -> Keys:
    builders: dict[str, Callable[[], Keys]] = {
        "plain": Plain,
        "function": lambda: Observed(None, saved["name"]),
        "array": lambda: Arrays(saved["shape"], saved["dtype"]),
        "coded": lambda: Coded(labels_from_json(saved["labels"])),
        "parts": lambda: Parts([keys_from_json(p, labels_from_json) for p in saved["parts"]], saved["names"]),
    }
    return builders[saved["kind"]]()
