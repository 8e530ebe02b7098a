"""Values and policies laid out over the states."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tabrl.problems.spaces.labels import Labels
from tabrl.results.result import Result

_LARGEST_LETTERED = 2500  # cells


def grid(result: Result) -> Figure:
    assert result.grid is not None
    cells = np.array([list(row) for row in result.grid.rows])
    height, width = cells.shape
    blocked = np.isin(cells, list(result.grid.blocked))
    figure, (axes,) = canvas(result, 1, (7.5, min(7, max(2.6, 6 * height / width + 0.6))))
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
        for (row, column), choice in np.ndenumerate(first_choices(result).reshape(cells.shape)):
            mark = cells[row, column] if blocked[row, column] or choice < 0 else result.grid.arrows[choice]
            axes.text(column, row, mark, ha="center", va="center", size=size)
    return figure


def values(result: Result) -> Figure:
    figure, panels = canvas(result, 1 if result.policy is None else 2, (10, 4))
    dots = {"marker": ".", "linestyle": "", "rasterized": len(result.v) > 5000}
    panels[0].plot(result.v, **dots)
    panels[0].set(ylabel="value")
    if result.policy is not None:
        panels[1].plot(np.where(first_choices(result) < 0, np.nan, first_choices(result)), **dots)
        panels[1].set(ylabel="action")
        name_ticks(panels[1].yaxis, result.actions)
    for axes in panels:
        axes.set(xlabel="state")
        name_ticks(axes.xaxis, result.states, most=6)
    return figure


def canvas(result: Result, panels: int, size: tuple[float, float], rows: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=size, layout="compressed" if result.grid and panels == 1 else "constrained")
    figure.suptitle(f"{result.method} on {result.problem}, γ = {result.gamma:g}")
    return figure, figure.subplots(rows, panels, squeeze=False).ravel()


def first_choices(result: Result) -> np.ndarray:
    choices: np.ndarray = np.atleast_2d(result.policy.choices)[0]
    return choices


def name_ticks(axis: Any, names: Labels | list[Any], most: int = 10) -> None:
    def name(place: float, _: Any) -> str:
        known = place == int(place) and 0 <= place < len(names)
        return str(names[int(place)]).replace("$", r"\$") if known else ""

    axis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(name))
    axis.get_major_ticks()[0].label1.set_parse_math(True)  # later ticks copy the first, and honour the escape
