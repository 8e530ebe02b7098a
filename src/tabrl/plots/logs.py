"""The picture of a fit: what it changes, what that gains, and how much data stands behind it."""

import math
from textwrap import fill, shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tabrl.results.estimate import short
from tabrl.results.fitted import Fitted

_LOGGED, _NEW = "tab:gray", "tab:blue"
_SHOWN = 10  # changes
_COUNTS = {"1–4": 1, "5–19": 5, "20–99": 20, "100–999": 100, "1,000+": 1000}


def draw_fit(result: Fitted) -> Figure:
    figure = Figure(figsize=(12, 6.4), layout="constrained")
    rows = [["changes", name] for name in ("values", "gain", "coverage")]
    axes = figure.subplot_mosaic(rows, height_ratios=[2, 1, 3])  # type: ignore[arg-type]
    _changes(axes["changes"], result)
    _intervals(axes["values"], result, {"logged": ("as logged", _LOGGED), "estimate": ("recommended", _NEW)})
    axes["values"].set_title("Return per episode, with 95% intervals")
    _intervals(axes["gain"], result, {"gain": ("gain", _NEW)})
    if not math.isnan(result.gain.value):
        axes["gain"].axvline(0, color="black", linewidth=0.8)
    _coverage(axes["coverage"], result)
    found = ", ".join(finding.check for finding in result.findings if finding.matters)
    notes = f"{result.verdict}{f' Allowed for: {found}.' * bool(found)}"
    figure.suptitle(f"{result.method} on {result.problem}\n{fill(notes, 130)}", parse_math=False)
    return figure


def _changes(axes: Axes, result: Fitted) -> None:
    """A bar for each of the states that gain most. An older result has only the rows behind each."""
    changes = result.changes()
    axes.set_title("The changes that matter most")
    if not changes.height:
        axes.text(
            0.5, 0.5, "None: it copies the logged mix of actions.", ha="center", transform=axes.transAxes
        )
        axes.set_axis_off()
        return
    shown, parts = changes.head(_SHOWN), len(result.actions.columns("action"))
    numbers = 1 + ("gain" in result.columns)
    named = shown.width - numbers - 2 * parts
    states, actions = [], []
    for row in shown.rows():
        states.append(
            ", ".join(f"{name} {value}" for name, value in zip(shown.columns[:named], row, strict=False))
        )
        new, usual = (", ".join(map(str, row[begin : begin + parts])) for begin in (named, named + parts))
        actions.append(f"always {new}" + f" (usually {usual})" * (usual != new))
    bars = axes.barh(range(shown.height), shown[:, -1], 0.55, color=_NEW)
    axes.set_yticks(range(shown.height), [fill(shorten(state or "every state", 90), 30) for state in states])
    for bar, action in zip(bars, actions, strict=True):
        axes.annotate(shorten(action, 70), (0, bar.get_y()), (3, 2), textcoords="offset points", size=9)
    axes.set_ylim(max(shown.height, 4) - 0.5, -0.8)
    more = f"; {changes.height - _SHOWN:,} more are not shown" * (changes.height > _SHOWN)
    axes.set_xlabel(
        ("share of the gain per episode, by the model" if numbers == 2 else "rows behind it") + more
    )


def _intervals(axes: Axes, result: Fitted, rows: dict[str, tuple[str, str]]) -> None:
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


def _coverage(axes: Axes, result: Fitted) -> None:
    """The policy's decisions, by how often the log shows the recommended action in that state."""
    counts, changed = result.columns["action_visits"], result.columns["changed"]
    shares = 100 * result.columns["expected_visits"] / (result.columns["expected_visits"].sum() or 1)
    group = (np.searchsorted(list(_COUNTS.values()), counts, side="right") - 1).clip(min=0)
    kept, new = (np.bincount(group, shares * part, len(_COUNTS)) for part in (~changed, changed))
    axes.bar(list(_COUNTS), kept, color=_LOGGED, label="copies the logged mix")
    axes.bar(list(_COUNTS), new, bottom=kept, color=_NEW, label="picks one action")
    axes.set_ylim(0, 1.25 * max((kept + new).max(), 1))
    axes.set_title("Data behind the recommendations")
    axes.set_xlabel("rows that show the recommended action")
    axes.set_ylabel("% of the policy's decisions")
    axes.legend(ncols=2, loc="upper center", frameon=False)
