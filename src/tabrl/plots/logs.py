"""The picture of a fit: what it gains, and how much data stands behind it."""

import math
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tabrl.results.estimate import short
from tabrl.results.fitted import Fitted

_LOGGED, _NEW = "tab:gray", "tab:blue"
_COUNTS = {"1–4": 1, "5–19": 5, "20–99": 20, "100–999": 100, "1,000+": 1000}


def draw_fit(result: Fitted) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    axes = figure.subplot_mosaic([["values", "coverage"], ["gain", "coverage"]], height_ratios=[2, 1])
    _intervals(axes["values"], result, {"logged": ("as logged", _LOGGED), "estimate": ("recommended", _NEW)})
    axes["values"].set_title("Return per episode, with 95% intervals")
    _intervals(axes["gain"], result, {"gain": ("gain", _NEW)})
    if not math.isnan(result.scores["gain"].value):
        axes["gain"].axvline(0, color="black", linewidth=0.8)
    _coverage(axes["coverage"], result)
    figure.suptitle(f"{result.method} on {result.problem}", parse_math=False)
    return figure


def _intervals(axes: Any, result: Fitted, rows: dict[str, tuple[str, str]]) -> None:
    for height, (name, (_, colour)) in enumerate(rows.items()):
        score = result.scores[name]
        if math.isnan(score.value):
            axes.text(
                0.02, height, fill(str(score), 65), transform=axes.get_yaxis_transform(), va="center", size=9
            )
            continue
        axes.plot([score.low, score.high], [height, height], color=colour, linewidth=3)
        axes.plot(score.value, height, "o", color=colour, markersize=8)
        axes.annotate(
            short(score.value), (score.value, height), (0, 9), textcoords="offset points", ha="center"
        )
    axes.set_yticks(range(len(rows)), [label for label, _ in rows.values()])
    axes.set_ylim(len(rows) - 0.4, -0.7)
    axes.margins(x=0.1)
    if not axes.lines:
        axes.set_xticks([])


def _coverage(axes: Any, result: Fitted) -> None:
    """The policy's decisions, by how often the log shows the recommended action in that state."""
    counts, changed = result.columns["action_visits"], result.columns["changed"]
    shares = 100 * result.columns["expected_visits"] / (result.columns["expected_visits"].sum() or 1)
    group = (np.searchsorted(list(_COUNTS.values()), counts, side="right") - 1).clip(min=0)
    kept, new = (np.bincount(group, shares * part, len(_COUNTS)) for part in (~changed, changed))
    axes.bar(list(_COUNTS), kept, color=_LOGGED, label="goes on as before")
    axes.bar(list(_COUNTS), new, bottom=kept, color=_NEW, label="picks one action")
    axes.set_ylim(0, 1.25 * max((kept + new).max(), 1))
    axes.set_title("Data behind the recommendations")
    axes.set_xlabel("times the action was logged in that state")
    axes.set_ylabel("% of the policy's decisions")
    axes.legend(ncols=2, loc="upper center", frameon=False)
