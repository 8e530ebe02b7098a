"""`Bins`: how the user asks for numbers to be cut into states or actions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.problems.spaces import automatic
from tabrl.problems.spaces.intervals import Intervals, levels

MAX_BINS = 1_000_000  # in one dimension

Bound = float | Sequence[float | None] | np.ndarray | None
Sample = Callable[[], np.ndarray]  # (steps, dimensions): what random play observed


@dataclass(frozen=True, init=False, repr=False)
class Bins:
    """Cuts each dimension of a continuous observation into bins, whose combinations are the states.

    Give it as `observe=` to `learn`, `predict`, `sweep`, `record` or `Simulator`. Values beyond the range
    fall in the end bins. As `actions=`, it gives a continuous action that many evenly spaced levels from
    `low` to `high`, both included; a list then holds the levels themselves.

    Parameters
    ----------
    counts : int, or list
        The number of equal bins in every dimension. Or an entry for each dimension: a number of bins, or a
        rising list of the edges between bins, where k edges make k + 1 bins.
    low, high : float or list of float, optional
        The range to cut, in all dimensions or in each. By default it is that of the environment's space.
        Where that is unbounded, it is the range that a short spell of random play covers.

    Examples
    --------
    >>> bins = tabrl.Bins([1, 1, [0.0], 4], low=-2, high=2)
    >>> result = tabrl.learn("CartPole-v1", "q-learning", observe=bins, steps=1000, seed=0)
    >>> result.states.size
    8
    """

    counts: int | tuple[int | tuple[float, ...], ...]
    low: float | tuple[float | None, ...] | None
    high: float | tuple[float | None, ...] | None

    def __init__(
        self,
        counts: int | Sequence[int | Sequence[float] | np.ndarray] | np.ndarray,
        low: Bound = None,
        high: Bound = None,
    ) -> None:
        checked = tuple(map(_entry, counts)) if _is_list(counts) else _count(counts)  # type: ignore[arg-type]
        vars(self).update(counts=checked, low=_bound("low", low), high=_bound("high", high))
        lists = [len(given) for given in (self.counts, self.low, self.high) if isinstance(given, tuple)]
        for entry, *ends in self._by_dimension(lists[0] if lists else 1, "the others have"):
            if None not in ends and isinstance(entry, int):
                _check_range(*ends)

    def for_states(self, low: np.ndarray, high: np.ndarray, sample: Sample) -> list[Intervals]:
        """The bins of an observation with these bounds, which may be infinite."""
        parts = []
        for place, (entry, *given) in enumerate(self._by_dimension(len(low), "the observation has")):
            if isinstance(entry, tuple):
                parts.append(Intervals.between(entry))
                continue
            ends = [
                own if end is None else end for end, own in zip(given, (low[place], high[place]), strict=True)
            ]
            if entry == 1 or not all(map(automatic.is_bound, ends)):
                ends = automatic.completed(ends, None if entry == 1 else sample()[:, place])
            parts.append(Intervals.even(1, 0, 1) if ends[0] == ends[1] else _even(entry, *ends))
        return parts

    def for_actions(self, low: np.ndarray, high: np.ndarray) -> list[Intervals]:
        """The levels of an action with these bounds."""
        parts = []
        for place, (entry, *given) in enumerate(self._by_dimension(len(low), "the action has")):
            own = float(low[place]), float(high[place])
            ends = [bound if end is None else end for end, bound in zip(given, own, strict=True)]
            if isinstance(entry, tuple) or own[0] == own[1]:
                part = Intervals.around(entry if isinstance(entry, tuple) else own[:1])
            elif all(map(automatic.is_bound, ends)):
                part = levels(entry, *_check_range(*ends))
            else:
                raise SettingError("The action space is unbounded. Give actions=Bins(count, low, high).")
            slack = 1e-6 * max(map(abs, part.points))  # a space keeps its bounds in single precision
            if part.points[0] < own[0] - slack or part.points[-1] > own[1] + slack:
                raise SettingError(f"{self} goes beyond the actions, from {own[0]:g} to {own[1]:g}.")
            parts.append(part)
        return parts

    def _by_dimension(self, dimensions: int, holder: str) -> list[tuple[Any, Any, Any]]:
        columns = []
        for name, given in vars(self).items():
            if isinstance(given, tuple) and len(given) != dimensions:
                raise SettingError(
                    f"Bins has {len(given)} entries in {name}, but {holder} {dimensions}. "
                    "Give one number, or an entry for each dimension."
                )
            columns.append(given if isinstance(given, tuple) else (given,) * dimensions)
        return list(zip(*columns, strict=True))

    def __repr__(self) -> str:
        ends = [
            f", {name}={end}" for name, end in (("low", self.low), ("high", self.high)) if end is not None
        ]
        return f"Bins({self.counts}{''.join(ends)})"


def _even(count: int, low: float, high: float) -> Intervals:
    return Intervals.even(count, *_check_range(low, high))


def _check_range(low: float, high: float) -> tuple[float, float]:
    if not low < high:
        raise SettingError(f"Bins needs low below high, not {low:g} and {high:g}.")
    return float(low), float(high)


def _is_list(given: object) -> bool:
    return isinstance(given, list | tuple | range) or (isinstance(given, np.ndarray) and given.ndim > 0)


def _count(given: object) -> int:
    try:
        return checks.count("A count of bins", given, high=MAX_BINS)
    except SettingError as error:
        raise SettingError(f"{error} Edges go in a list for their dimension, as in [[-0.5, 0.5]].") from None


def _entry(given: Any) -> int | tuple[float, ...]:
    if not _is_list(given):
        return _count(given)
    # Infinite edges at the ends say what holds anyway.
    edges = tuple(checks.number("An edge", edge) for edge in given if edge not in (-math.inf, math.inf))
    if not edges or not all(a < b for a, b in pairwise(edges)):
        raise SettingError(f"A list of edges needs at least one, and they must rise: {list(given)!r:.80}.")
    return edges


def _bound(name: str, given: Any) -> float | tuple[float | None, ...] | None:
    def one(end: Any) -> float | None:
        return (
            None if end is None or (isinstance(end, Real) and math.isinf(end)) else checks.number(name, end)
        )

    return tuple(map(one, np.ravel(np.array(given, object)))) if _is_list(given) else one(given)
