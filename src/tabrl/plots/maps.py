"""Values and policies laid out over the states."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tabrl.problems.spaces.labels import Labels
from tabrl.results.result import Result

_LARGEST_LETTERED = 2500  # cells
_LARGEST_MAP = 10_000_000


def grid(result: Result) -> Figure:
    assert result.grid is not None
    cells = np.array([list(row) for row in result.grid.rows])
    height, width = cells.shape
    blocked = np.isin(cells, list(result.grid.blocked))
    figure, (axes,) = _canvas(result, 1, (7.5, min(7, max(2.6, 6 * height / width + 0.6))))
    heat = np.ma.masked_invalid(np.where(blocked, np.nan, result.v.reshape(cells.shape)))
    colours = colormaps["YlGn"].with_extremes(bad="0.8")
    low, high = (heat.min(), heat.max()) if heat.count() else (0, 1)
    # The darkest greens are left out, so that black arrows stay legible.
    bar = figure.colorbar(
        axes.imshow(heat, cmap=colours, vmin=low, vmax=high + 0.35 * (high - low)), label="value"
    )
    if high > low:
        bar.ax.set_ylim(low, high)
    axes.set(xticks=[], yticks=[])
    if cells.size <= _LARGEST_LETTERED:
        size = min(22, 230 / max(height, width))
        for (row, column), choice in np.ndenumerate(_choices(result).reshape(cells.shape)):
            mark = cells[row, column] if blocked[row, column] or choice < 0 else result.grid.arrows[choice]
            axes.text(column, row, mark, ha="center", va="center", size=size)
    return figure


def has_two_parts(result: Result) -> bool:
    first = result.states[0]
    if result.policy is None or not isinstance(first, tuple | dict):
        return False
    columns = result.states.columns("state")
    return len(columns) == 2 and math.prod(len(set(part)) for part in columns.values()) <= _LARGEST_MAP


def policy(result: Result) -> Figure:
    """The action and the value in each state, with one part of the state on each axis."""
    (up, rows), (across, columns) = result.states.columns("state").items()
    (ys, y), (xs, x) = _levels(rows), _levels(columns)
    choices = _choices(result)
    acts = choices >= 0
    if result.q is not None:  # leave out where nothing was seen, or nothing is decided
        acts &= np.nan_to_num(result.q, neginf=0).any(axis=1)
    if result.visits is not None:
        acts &= result.visits.reshape(len(acts), -1).any(axis=1)
    taken, shades = np.unique(choices[acts], return_inverse=True)
    figure, panels = _canvas(result, 2, (11, 4.4))
    colours = colormaps["viridis"].resampled(max(len(taken), 1))
    styles: dict[str, dict[str, Any]] = {
        "action": {"cmap": colours, "vmin": -0.5, "vmax": max(len(taken), 1) - 0.5},
        "value": {"cmap": "YlGn"},
    }
    for axes, shown, (title, style) in zip(panels, (shades, result.v[acts]), styles.items(), strict=True):
        cells = np.full((len(ys), len(xs)), np.nan)
        cells[y[acts], x[acts]] = shown
        image = axes.imshow(cells, origin="lower", aspect="auto", interpolation="nearest", **style)
        bar = figure.colorbar(image, ax=axes)
        if title == "action":
            _name_ticks(bar.ax.yaxis, [result.actions[int(action)] for action in taken], most=12)
        _name_ticks(axes.xaxis, xs)
        _name_ticks(axes.yaxis, ys)
        axes.set(title=title, xlabel=across, ylabel=up)
    return figure


def values(result: Result) -> Figure:
    figure, panels = _canvas(result, 1 if result.policy is None else 2, (10, 4))
    dots = {"marker": ".", "linestyle": "", "rasterized": len(result.v) > 5000}
    panels[0].plot(result.v, **dots)
    panels[0].set(ylabel="value")
    if result.policy is not None:
        panels[1].plot(np.where(_choices(result) < 0, np.nan, _choices(result)), **dots)
        panels[1].set(ylabel="action")
        _name_ticks(panels[1].yaxis, result.actions)
    for axes in panels:
        axes.set(xlabel="state")
        _name_ticks(axes.xaxis, result.states, most=6)
    return figure


def _canvas(result: Result, panels: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    figure = Figure(figsize=size, layout="compressed" if panels == 1 else "constrained")
    figure.suptitle(f"{result.method} on {result.problem}, γ = {result.gamma:g}")
    return figure, figure.subplots(1, panels, squeeze=False)[0]


def _choices(result: Result) -> np.ndarray:
    return np.atleast_2d(result.policy.choices)[0]


def _levels(column: Any) -> tuple[list[Any], np.ndarray]:
    """The distinct values, numbers in rising order and others as they come, and each entry's place."""
    entries = column.tolist() if isinstance(column, np.ndarray) else column
    levels = list(dict.fromkeys(entries))
    if all(isinstance(level, int | float) for level in levels):
        levels.sort()
    places = {level: place for place, level in enumerate(levels)}
    return levels, np.array([places[entry] for entry in entries])


def _name_ticks(axis: Any, names: Labels | list[Any], most: int = 10) -> None:
    def name(place: float, _: Any) -> str:
        known = place == int(place) and 0 <= place < len(names)
        return str(names[int(place)]).replace("$", r"\$") if known else ""

    axis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(name))
    axis.get_major_ticks()[0].label1.set_parse_math(True)  # later ticks copy the first, and honour the escape
