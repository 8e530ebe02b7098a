"""Learning curves, and how they vary with the settings."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.results.estimate import short
from tabrl.results.result import Result

if TYPE_CHECKING:
    from tabrl.experiments.sweep import Sweep

_TITLES = {
    "mean_return": "return per episode while learning",
    "reward_per_step": "reward per step while learning",
    "td_error": "mean absolute TD error",
    "value": "exact value of the policy",
    "value_error": "RMS error of the values",
    "regret": "regret so far",
}
_STYLES = ("-", "--", ":", "-.")


def of_result(result: Result, metric: str | None) -> Figure:
    history = result.history
    known = [name for name in _TITLES if name in history]
    earned = "td_error" if result.q is None else "mean_return" if result.episodes else "reward_per_step"
    metric = checks.choice("metric", metric or (known[-1] if len(known) > 3 else earned), known)
    figure, axes = canvas(f"{result.method} on {result.problem}", "steps", metric, result.gamma)
    line(axes, history["steps"], history[metric])
    # An optimum is drawn only where it is on the curve's own terms.
    best = result.optimum if metric == "value" else result.scores.get("best_score", result.optimum)
    if best and (metric == "value" or (metric == "mean_return" and best.details.get("gamma") == 1)):
        _optimum(axes, best.value)
        axes.legend()
    return figure


def of_sweep(sweep: Sweep, metric: str | None) -> Figure:
    if metric in (*sweep.measures, "steps", "episodes"):  # a run has one of these, and no curve
        return ranking(sweep, metric)
    metric = sweep.metric(metric, curve=True)
    title = f"{sweep.problem}: means over seeds, with 95% bands"
    figure, axes = canvas(title, sweep.clock, metric, sweep.gamma)
    for place, ((name,), rows) in enumerate(sweep.means(metric).group_by("agent", maintain_order=True)):
        if sweep.budget.stable != checks.MAX_COUNT:  # the last few runs to end do not speak for the agent
            rows = rows.filter(2 * rows["runs"] >= rows["runs"].max())
        x, mean, low, high = (rows[column].to_numpy() for column in (sweep.clock, "mean", "low", "high"))
        drawn = line(axes, x, mean, label=name, linestyle=_STYLES[place // 10 % len(_STYLES)])
        axes.fill_between(x, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)
    _optimum(axes, sweep.optimum(metric))
    if len(sweep.entries) <= 6:
        axes.legend(fontsize="small")
    else:
        figure.set_figwidth(11)
        figure.legend(loc="outside right upper", fontsize="x-small", ncols=math.ceil(len(sweep.entries) / 25))
    return figure


def heatmap(sweep: Sweep, metric: str | None) -> Figure:
    metric, varied = sweep.metric(metric), sweep.varied()
    if len(varied) != 2 or len(set(zip(*varied.values(), strict=True))) < len(sweep.entries):
        raise SettingError(
            f"A heat map needs one kind of agent with exactly two settings that vary, not {list(varied)}."
        )
    (across, xs), (up, ys) = ((name, list(dict.fromkeys(values))) for name, values in varied.items())
    figure = Figure(figsize=(7, 4.8), layout="constrained")
    axes = figure.subplots()
    cells = np.full((len(ys), len(xs)), np.nan)
    for row in sweep.ranking(metric).to_dicts():
        x, y, leading = xs.index(row[across]), ys.index(row[up]), "1" in row["tied_with"].split(", ")
        cells[y, x] = np.nan if row["mean"] is None else row["mean"]
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "boxstyle": "round,pad=0.2"}
        weight = "bold" if leading or row["rank"] == 1 else "normal"
        axes.text(x, y, short(cells[y, x]), ha="center", va="center", size=9, weight=weight, bbox=backing)
    figure.colorbar(axes.imshow(cells, origin="lower", aspect="auto"), label=_label(sweep, metric))
    axes.set_xticks(range(len(xs)), map(str, xs))
    axes.set_yticks(range(len(ys)), map(str, ys))
    title = f"{sweep.problem} (bold: the {sweep.best(metric)}, and any tied with it)"
    axes.set(xlabel=across, ylabel=up, title=title)
    return figure


def ranking(sweep: Sweep, metric: str | None) -> Figure:
    rows = sweep.ranking(metric)
    mean, low, high = (rows[column].to_numpy() for column in ("mean", "low", "high"))
    figure = Figure(figsize=(8, min(1.4 + 0.3 * len(rows), 30)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(rows))
    axes.hlines(places, low, high)
    axes.plot(mean, places, "o")
    axes.set_yticks(places, rows["agent"].to_list(), fontsize="small")
    axes.set(xlabel=_label(sweep, sweep.metric(metric)), ylim=(len(rows) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.suptitle(f"{sweep.problem}: means over seeds, with 95% intervals")
    return figure


def _label(sweep: Sweep, metric: str) -> str:
    return metric if metric in sweep.measures else _TITLES.get(metric, metric)


def canvas(title: str, clock: str, metric: str, gamma: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    terms = f" at γ = {gamma:g}" if metric.startswith("value") else ""
    axes.set(title=title, xlabel=clock, ylabel=_TITLES.get(metric, metric) + terms)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def line(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> Line2D:
    known = np.isfinite(y)
    return axes.plot(x[known], y[known], marker="o" if known.sum() < 3 else "", **style)[0]


def _optimum(axes: Axes, value: float) -> None:
    if math.isfinite(value):
        axes.axhline(value, color="black", linestyle="--", linewidth=1, label=f"optimum, {short(value)}")
