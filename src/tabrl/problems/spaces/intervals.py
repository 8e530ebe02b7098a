"""Numbers as labels: each stands for the bin that it falls in."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.problems.spaces.labels import Columns, Labels, Product

LAID_OUT = 10_000_000  # pairs; where combinations make more, few of them are ever met


class Intervals(Labels):
    """Bin i runs from edge i - 1 up to, but not including, edge i. Its label is `points[i]`, inside it."""

    open_ended = True

    def __init__(self, edges: Sequence[float] | np.ndarray, points: Sequence[float] | np.ndarray) -> None:
        self.edges, self.points = list(map(float, edges)), list(map(float, points))
        self.size = len(self.points)
        if self.size != len(self.edges) + 1 or not all(a < b for a, b in pairwise(self.edges)):
            raise ValueError("the edges of its bins do not rise")

    @classmethod
    def even(cls, count: int, low: float, high: float) -> "Intervals":
        """Equal bins over a range, the end bins reaching beyond it."""
        marks = _spaced(2 * count + 1, low, high)
        return cls(marks[2:-1:2], marks[1::2])

    @classmethod
    def between(cls, edges: Sequence[float]) -> "Intervals":
        """The end bins have no middle, and are labelled as if they were as wide as their neighbours."""
        widths = np.diff(edges) if len(edges) > 1 else [max(abs(edges[0]), 1.0)]
        ends = [edges[0] - widths[0], *edges, edges[-1] + widths[-1]]
        return cls(edges, _middles(ends))

    @classmethod
    def around(cls, points: Sequence[float] | np.ndarray) -> "Intervals":
        """Each number belongs to the nearest of `points`."""
        return cls(_middles(points), points)

    def __getitem__(self, index: int) -> float:
        return self.points[index]

    def find(self, label: Any) -> int:
        try:
            return -1 if math.isnan(label) else bisect_right(self.edges, float(label))
        except (TypeError, OverflowError):
            return -1

    def columns(self, name: str) -> Columns:
        return {name: np.array(self.points)}

    def to_json(self) -> dict[str, Any]:
        return {"edges": self.edges, "points": self.points}


class Binned(Product):
    """Every combination of a bin for each entry of an array or tuple. `names` heads their columns."""

    parts: list[Intervals]  # type: ignore[assignment]

    def __init__(
        self,
        parts: Sequence[Intervals],
        array: tuple[Sequence[int], str] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(parts, None, array)
        self.names = None if names is None else list(names)

    def finder(self, otherwise: Callable[[Any], int]) -> Callable[[Any], int]:
        """A quick `find` for every step of a run. It leaves all but flat, finite arrays to `otherwise`."""
        # NaN sorts after the infinity that closes each list of edges, where there is no offset to take.
        edges, sizes = [[*part.edges, math.inf] for part in self.parts], [part.size for part in self.parts]
        strides = [math.prod(sizes[place + 1 :]) for place in range(len(sizes))]
        offsets = [list(range(0, size * by, by)) for size, by in zip(sizes, strides, strict=True)]
        places, count = range(len(sizes)), len(sizes)

        def find(label: Any) -> int:
            try:
                values, index = label.tolist(), 0
                if len(values) == count:
                    for place in places:
                        index += offsets[place][bisect_right(edges[place], values[place])]
                    return index
            except (AttributeError, TypeError, IndexError):
                pass
            return otherwise(label)

        return find

    def find(self, label: Any) -> int:
        if type(label) is tuple:
            return super().find(label)
        try:
            return super().find(np.asarray(label))
        except ValueError:  # it is ragged
            return -1

    def columns(self, name: str) -> Columns:
        columns = super().columns(name)
        names = self.names or ([name] if len(columns) == 1 else columns)
        return dict(zip(names, columns.values(), strict=True))

    def to_json(self) -> dict[str, Any]:
        bins = [[part.edges, part.points] for part in self.parts]
        return {"bins": bins, "array": self.array, "names": self.names}

    def __repr__(self) -> str:
        counts = " × ".join(str(part.size) for part in self.parts)
        return f"{len(self.parts)} number{'s' * (len(self.parts) > 1)} in {counts} bins"


def laid_out(states: Labels, actions: int) -> bool:
    """Whether a table gets a row for each of the states, and not only for those met."""
    return states.size * actions <= (LAID_OUT if isinstance(states, Product) else checks.MAX_PAIRS)


def levels(count: int, low: float, high: float) -> Intervals:
    """Evenly spaced actions. They include both ends, since the best control is often the strongest."""
    return Intervals.around(_spaced(count, low, high) if count > 1 else _middles([low, high]))


def _spaced(count: int, low: float, high: float) -> np.ndarray:
    """Without rounding noise, so that the middle of a symmetric range is 0 and labels print short."""
    marks: np.ndarray = np.linspace(low, high, count).round(12 - math.ceil(math.log10(high - low)))
    marks += 0.0  # so that none is written as −0
    return marks


def _middles(marks: Sequence[float] | np.ndarray) -> list[float]:
    return [(low + high) / 2 for low, high in pairwise(marks)]
