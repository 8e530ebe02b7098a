"""Facts, estimates and policies as text and HTML."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl.problems.spaces.grid import Grid
from tabrl.results.estimate import Estimate, short
from tabrl.results.policy import Policy
from tabrl.text import printable

if TYPE_CHECKING:
    import polars as pl

_LARGEST_MAP = 2500
_SCORES = {"estimate": "policy value", "logged": "logged value"}


def lines(facts: dict[str, Any], scores: dict[str, Estimate]) -> dict[str, str]:
    texts = {name: _plain(name, value) for name, value in facts.items()}
    texts |= {_SCORES.get(name, name): _with_terms(score) for name, score in scores.items()}
    return {name.replace("_", " "): text for name, text in texts.items()}


def _with_terms(score: Estimate) -> str:
    number, semicolon, note = str(score).partition("; ")
    return f"{number}{_terms(score)}{semicolon}{note}"


def _terms(score: Estimate) -> str:
    """What a value is measured by, without which it cannot be compared."""
    if "per" in score.details:
        return f" per {score.details['per']}"
    if "time_limit" not in score.details:
        return ""
    limit = score.details["time_limit"]
    return f" at gamma {score.details['gamma']}, " + (f"within {limit:,} steps" if limit else "no time limit")


def estimate_text(score: Estimate) -> str:
    said = ("per",) if "per" in score.details else ("gamma", "time_limit") if _terms(score) else ()
    others = {
        name.replace("_", " "): _plain(name, fact) for name, fact in score.details.items() if name not in said
    }
    return listed(_with_terms(score), others)


def _plain(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) and name != "seed":
        return f"{value:,}"
    return short(value) if isinstance(value, float) and name != "gamma" else str(value)


def listed(title: str, lines: dict[str, str]) -> str:
    width = max(map(len, lines), default=0)
    return "\n".join(map(printable, [title, *(f"  {name:{width}}  {line}" for name, line in lines.items())]))


def arrows(grid: Grid | None, policy: Policy | None) -> str | None:
    """The policy on the problem's map, if it has one that fits a screen."""
    if grid is None or policy is None or policy.states.size > _LARGEST_MAP:
        return None
    choices = iter(np.atleast_2d(policy.choices)[0].tolist())
    return "\n".join(
        " ".join(
            printable(cell if cell in grid.blocked or choice < 0 else grid.arrows[choice])
            for cell, choice in zip(row, choices, strict=False)
        )
        for row in grid.rows
    )


def html(title: str, lines: dict[str, str], policy: str | pl.DataFrame) -> str:
    left = "style='text-align:left'"
    facts = "".join(
        f"<tr><th {left}>{escape(name)}</th><td {left}>{escape(value)}</td></tr>"
        for name, value in lines.items()
    )
    shown = f"<pre>{escape(policy)}</pre>" if isinstance(policy, str) else policy._repr_html_()
    return f"<div><b>{escape(title)}</b><table>{facts}</table>{shown}</div>"
