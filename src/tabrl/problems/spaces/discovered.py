"""States that are numbered in the order in which a run first meets them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from tabrl.errors import LabelError
from tabrl.problems.spaces import serialization
from tabrl.problems.spaces.intervals import Binned, Intervals
from tabrl.problems.spaces.keys import MISFITS, Coded, Keys, Observed, Parts, Plain
from tabrl.problems.spaces.labels import Columns, Labels, Listed, Product, Range


class Discovered(Labels):
    """The states met so far, each known by the key that `by` makes of an observation.

    A run adds to a `copy`, so a problem's or a result's own never change.
    """

    open_ended = grows = True

    def __init__(self, by: Keys, met: Iterable[Hashable] = (), loaded: bool = False) -> None:
        self.by, self.met = by, list(met)
        self._loaded = loaded  # then the user's own objects are there only as their text

    @property
    def size(self) -> int:  # type: ignore[override]
        return len(self.met)

    @cached_property
    def indices(self) -> dict[Hashable, int]:
        return dict(zip(self.met, range(self.size), strict=True))

    @property
    def function(self) -> Callable[[Any], Hashable] | None:
        """The user's function from an observation to its key, if that is how keys are made."""
        return self.by.required() if isinstance(self.by, Observed) else None

    def copy(self, by: Keys | None = None) -> "Discovered":
        return Discovered(by or self.by, self.met, self._loaded)

    def place_of(self, key: Hashable) -> int:
        """The index of a key, or -1."""
        found = self.indices.get(key, -1)
        return serialization.place_of(key, self.indices) if found < 0 and self._loaded else found

    def add(self, key: Hashable) -> int:
        """The index of a key that `indices` lacks, which it has from now on."""
        index = self.place_of(key)
        if index < 0:
            index = self.size
            self.met.append(key)
        self.indices[key] = index
        return index

    def __getitem__(self, index: int) -> Any:
        return self.by.label(self.met[index])

    def key(self, index: int) -> Hashable:
        return Plain().of(self[index])

    def find(self, label: Any) -> int:
        try:
            return self.place_of(self.by.of(label))
        except MISFITS:
            return -1

    def locate(self, observation: Any) -> int:
        """Here -1 means a state that was never met. What could not be a state at all is an error."""
        function = self.function
        seen = function(observation) if function else observation
        try:
            return self.place_of(self.by.of(seen))
        except MISFITS:
            raise LabelError(f"{seen!r:.80} does not have the form of these states.") from None

    def columns(self, name: str) -> Columns:
        return self.by.columns(self.met, name)

    def to_json(self) -> dict[str, Any]:
        return {"by": self.by.to_json(), "met": serialization.encode_all(self.met)}

    @staticmethod
    def from_json(by: Keys, met: Sequence[Any]) -> "Discovered":
        return Discovered(by, serialization.decode_all(met), loaded=isinstance(by, Observed | Plain))

    def __repr__(self) -> str:
        return f"the {self.size:,} that were met"


class DiscoveredRows(Discovered):
    """Integers or tuples of them, which compiled code adds as the first `count[0]` of `rows`.

    A million of them become Python objects only if someone asks for one.
    """

    def __init__(self, by: Keys, rows: np.ndarray, count: np.ndarray, tuples: bool) -> None:
        self.by, self.rows, self.count, self.tuples, self._loaded = by, rows, count, tuples, False

    @property
    def size(self) -> int:  # type: ignore[override]
        return int(self.count[0])

    @property
    def met(self) -> list[Hashable]:  # type: ignore[override]
        rows = self.rows[: self.size]
        return list(zip(*rows.T.tolist(), strict=True)) if self.tuples else rows[:, 0].tolist()

    def __getitem__(self, index: int) -> Any:
        row = self.rows[: self.size][index].tolist()
        return self.by.label(tuple(row) if self.tuples else row[0])

    def columns(self, name: str) -> Columns:
        if not isinstance(self.by, Plain):
            return super().columns(name)
        names = Listed([self[0]]).columns(name)
        return dict(zip(names, self.rows[: self.size].T, strict=True))

    def to_json(self) -> dict[str, Any]:
        rows = self.rows[: self.size]
        return {"by": self.by.to_json(), "met": (rows if self.tuples else rows[:, 0]).tolist()}


def form_of(labels: Labels) -> dict[str, Any]:
    """What makes labels the same kind, whichever states were met."""
    return labels.by.to_json() if isinstance(labels, Discovered) else labels.to_json()


def binned_in(labels: Labels) -> Binned | None:
    """The bins of states that are nothing but bins, whether laid out or met on first sight."""
    inner = labels.by.labels if isinstance(labels, Discovered) and isinstance(labels.by, Coded) else labels
    return inner if isinstance(inner, Binned) else None


def extends(labels: Labels, earlier: Labels) -> bool:
    """Whether every index of `earlier` stands for the same among `labels`."""
    if labels is earlier or not (isinstance(labels, Discovered) and isinstance(earlier, Discovered)):
        return labels == earlier
    return form_of(labels) == form_of(earlier) and labels.met[: earlier.size] == earlier.met


def observing(states: Labels) -> dict[str, object]:
    """The user's function behind these states, if any, as one of a problem's `sources`."""
    function = states.function if isinstance(states, Discovered) else None
    return {} if function is None else {"observe": function}


def intervals_behind(labels: Labels) -> list[Intervals]:
    """The binned dimensions, in order."""
    return [leaf for leaf in _leaves(labels) if isinstance(leaf, Intervals)]


def intervals_by_column(labels: Labels) -> dict[int, Intervals]:
    """The bins behind the labels' columns, by place, as far as each column is known to be one dimension."""
    leaves = takewhile(lambda leaf: isinstance(leaf, Intervals | Range), _leaves(labels))
    return {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, Intervals)}


def _leaves(nest: Labels | Keys) -> list[Labels | Keys]:
    if isinstance(nest, Discovered | Coded):
        return _leaves(nest.by if isinstance(nest, Discovered) else nest.labels)
    return (
        [leaf for part in nest.parts for leaf in _leaves(part)]
        if isinstance(nest, Product | Parts)
        else [nest]
    )
