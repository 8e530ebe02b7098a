"""How a solve converged."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tabrl import checks
from tabrl.results.result import Result

_TITLES = {
    "delta": "largest change in a value",
    "policy_changes": "states whose action changed",
    "seconds": "seconds",
}


def convergence(result: Result, metric: str | None) -> Figure:
    """A panel for the values and one for the policy, or just that of `metric`."""
    names = [checks.choice("metric", metric, _TITLES)] if metric else ["delta", "policy_changes"]
    figure = Figure(figsize=(7.5, 1.8 + 2.2 * len(names)), layout="constrained")
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    x = result.history["iteration"]
    for axes, name in zip(panels, names, strict=True):
        y = result.history[name]
        axes.plot(x, y, marker="o" if len(x) <= 60 else "", markersize=4, clip_on=False)
        if name == "delta" and (y > 0).any() and y.max() > 10 * y[y > 0].min():
            axes.set_yscale("log", nonpositive="mask")
            if len(zeros := x[y == 0]):  # a logarithmic axis has no place for 0
                lowest = np.zeros(len(zeros))
                edge = axes.get_xaxis_transform()
                axes.plot(zeros, lowest, "v", color="C0", transform=edge, clip_on=False, label="no change")
                axes.legend(loc="lower left")
        else:
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=name == "policy_changes"))
        axes.set_ylabel(_TITLES[name])
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    panels[0].set_title(f"{result.method} on {result.problem}")
    panels[-1].set_xlabel("iteration")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure
