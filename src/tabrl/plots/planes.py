"""Values and policies over two dimensions of the state."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from tabrl.errors import SettingError
from tabrl.plots.maps import canvas, first_choices, name_ticks
from tabrl.problems.spaces.columns import Combinations
from tabrl.results.result import Result

Dimension = int | str  # a place or a name among the state's columns
_LARGEST = 10_000_000  # cells
_MOST_ROWS = 3  # a third dimension with this few values gets a row of pictures for each


class _Axis(NamedTuple):
    name: str
    levels: list[Any]
    places: np.ndarray  # each state's, among the levels


def dimensions_of(result: Result) -> list[int]:
    """How many values each dimension has, or nothing if the states do not make a plane."""
    if not isinstance(result.states[0], tuple | dict):
        return []
    sizes = [len(set(column)) for column in result.states.columns("state").values()]
    return sizes if len(sizes) > 1 and math.prod(sorted(sizes)[-2:]) <= _LARGEST else []


def is_whole(sizes: list[int]) -> bool:
    """Whether every state has a cell of its own."""
    return len(sizes) == 2 or (len(sizes) == 3 and min(sizes) <= _MOST_ROWS)


def draw(
    result: Result, dimensions: Sequence[Dimension] | None, at: Mapping[Dimension, Any] | None, actions: bool
) -> Figure:
    """The value in each cell, and with `actions` the policy beside it.

    Where states share a cell, it shows their mean value and their commonest action, weighted by visits.
    """
    axes = [_axis(*column) for column in result.states.columns("state").items()]
    fixed = {_place(axes, name): value for name, value in (at or {}).items()}
    up, across, others = _arranged(axes, dimensions, set(fixed))
    weights = _weights(result) * _matching(result, fixed)
    if not weights.any() and fixed:
        raise SettingError(f"No state at {dict(at or {})} was seen.")
    split = others[0] if len(others) == 1 and len(others[0].levels) <= _MOST_ROWS else None
    rows = [("", weights)]
    if split is not None:
        rows = [
            (f", {split.name} = {_text(v)}", weights * (split.places == k))
            for k, v in enumerate(split.levels)
        ]
    remark = "".join(f", {axes[place].name} = {value}" for place, value in fixed.items())
    remark += ", over the other dimensions" if others and split is None else ""

    figure, panels = canvas(
        result, 1 + actions, (5.5 * (1 + actions) + 1.5 * (not actions), 4.4 * len(rows) ** 0.8), len(rows)
    )
    cells, shape = up.places * len(across.levels) + across.places, (len(up.levels), len(across.levels))
    choices = first_choices(result) if actions else np.zeros(len(weights), int)
    taken = np.unique(choices[weights > 0])
    values = [_means(cells, result.v, shown, shape) for _, shown in rows]
    low, high = (np.nanmin(values), np.nanmax(values)) if weights.any() else (0, 1)
    for (label, shown), means, row in zip(rows, values, panels.reshape(len(rows), -1), strict=True):
        style: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
        if actions:
            count = max(len(taken), 1)
            votes = _commonest(cells, np.searchsorted(taken, choices), shown, shape)
            colours = colormaps["viridis"].resampled(count)
            bar = figure.colorbar(row[0].imshow(votes, cmap=colours, vmin=-0.5, vmax=count - 0.5, **style))
            name_ticks(bar.ax.yaxis, [_text(result.actions[int(action)]) for action in taken], most=12)
            row[0].set_title(f"action{label}{remark}")
        figure.colorbar(row[-1].imshow(means, cmap="YlGn", vmin=low, vmax=high, **style))
        row[-1].set_title(f"value{label}{remark}")
        for panel in row:
            name_ticks(
                panel.xaxis, list(map(_text, across.levels)), most=5 if result.states.open_ended else 10
            )
            name_ticks(panel.yaxis, list(map(_text, up.levels)))
            panel.set(xlabel=across.name, ylabel=up.name, facecolor="0.93")
            panel.set(xlim=_span(across.places[weights > 0]), ylim=_span(up.places[weights > 0]))
    return figure


def _axis(name: str, column: Any) -> _Axis:
    """Numbers are in rising order, and other values as they come."""
    entries = column.tolist() if isinstance(column, np.ndarray) else column
    levels = list(dict.fromkeys(entries))
    if all(isinstance(level, int | float) for level in levels):
        levels.sort()
    places = {level: place for place, level in enumerate(levels)}
    return _Axis(name, levels, np.array([places[entry] for entry in entries]))


def _place(axes: list[_Axis], dimension: Dimension) -> int:
    names = [axis.name for axis in axes]
    if dimension in names:
        return names.index(str(dimension))
    if isinstance(dimension, int) and 0 <= dimension < len(axes):
        return dimension
    raise SettingError(f"The state has no dimension {dimension!r}. Give a number from 0, or one of {names}.")


def _arranged(
    axes: list[_Axis], dimensions: Sequence[Dimension] | None, fixed: set[int]
) -> tuple[_Axis, _Axis, list[_Axis]]:
    """The vertical axis, the horizontal one and the rest. By default, the two with the most values."""
    free = [place for place in range(len(axes)) if place not in fixed]
    if dimensions is None:
        chosen = sorted(sorted(free, key=lambda place: -len(axes[place].levels))[:2])
    else:
        listed = dimensions if isinstance(dimensions, list | tuple) else []
        chosen = [_place(axes, dimension) for dimension in listed][::-1]
    if len(chosen) != 2 or len(set(chosen) - fixed) != 2:
        raise SettingError("A picture needs two different dimensions that `at` does not fix, as in (0, 1).")
    return axes[chosen[0]], axes[chosen[1]], [axes[place] for place in free if place not in chosen]


def _weights(result: Result) -> np.ndarray:
    """0 where nothing was seen, or nothing is decided."""
    shown = np.isfinite(result.v)
    if result.policy is not None and result.q is not None:
        shown &= (first_choices(result) >= 0) & np.nan_to_num(result.q, neginf=0).any(axis=1)
    visits = 1.0 if result.visits is None else result.visits.reshape(len(shown), -1).sum(axis=1)
    return np.asarray(shown * visits, float)


def _matching(result: Result, fixed: dict[int, Any]) -> np.ndarray:
    """Which states have the `fixed` values; in a binned dimension, any number in the bin will do."""
    matching = np.ones(result.states.size, bool)
    if fixed:
        states = Combinations.of(result.states)
        for place, value in fixed.items():
            matching &= states.codes[:, place] == states.parts[place].find(value)
    return matching


def _span(places: np.ndarray) -> tuple[float, float] | None:
    """Leaves out the margins that are empty, such as the sums that no hand of cards has."""
    return (places.min() - 0.5, places.max() + 0.5) if len(places) else None


def _means(cells: np.ndarray, v: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    totals = np.bincount(cells, weights, math.prod(shape))
    sums = np.bincount(cells, weights * np.where(weights > 0, v, 0), len(totals))
    means: np.ndarray = np.divide(sums, totals, out=np.full(len(sums), np.nan), where=totals > 0)
    return means.reshape(shape)


def _commonest(
    cells: np.ndarray, shades: np.ndarray, weights: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    used, width = weights > 0, int(shades.max()) + 1
    pairs, inverse = np.unique(cells[used] * width + shades[used], return_inverse=True)
    pairs = pairs[np.argsort(np.bincount(inverse, weights[used]), kind="stable")]
    votes = np.full(math.prod(shape), np.nan)
    votes[pairs // width] = pairs % width  # of those for one cell, the last and heaviest stays
    return votes.reshape(shape)


def _text(level: Any) -> str:
    if isinstance(level, tuple) and all(isinstance(part, float) for part in level):
        return ", ".join(map(_text, level))
    return f"{float(f'{level:.3g}'):g}" if isinstance(level, float) and level % 1 else str(level)
