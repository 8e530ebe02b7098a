"""Results as text and HTML."""

from __future__ import annotations

from dataclasses import asdict
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl.results import frames
from tabrl.results.estimate import Estimate, short

if TYPE_CHECKING:
    from tabrl.results.result import Result

_LARGEST_MAP = 2500
_SCORES = {"estimate": "policy value", "logged": "logged value"}


def _facts(result: Result) -> dict[str, Any]:
    facts = {"states": result.states.size, "actions": result.actions.size}
    facts |= {name: getattr(result, name) for name in ("gamma", "steps", "episodes", "seed", "error_bound")}
    return {name: value for name, value in (facts | result.details).items() if value is not None}


def summary(result: Result) -> dict[str, Any]:
    scores = {name: asdict(score) for name, score in result.scores.items()}
    return {"method": result.method, "problem": result.problem, **_facts(result), **scores}


def _lines(result: Result) -> dict[str, str]:
    lines = {name: _plain(name, value) for name, value in _facts(result).items()}
    lines |= {_SCORES.get(name, name): f"{score}{_terms(score)}" for name, score in result.scores.items()}
    return {name.replace("_", " "): line for name, line in lines.items()}


def _terms(score: Estimate) -> str:
    """What a value is measured by, without which it cannot be compared."""
    if "per" in score.details:
        return f" per {score.details['per']}"
    if "time_limit" not in score.details:
        return ""
    limit = score.details["time_limit"]
    return f" at gamma {score.details['gamma']}, " + (f"within {limit:,} steps" if limit else "no time limit")


def estimate_text(score: Estimate) -> str:
    said = ("gamma", "time_limit") if _terms(score) else ()
    others = {
        name.replace("_", " "): _plain(name, fact) for name, fact in score.details.items() if name not in said
    }
    return _listed(f"{score}{_terms(score)}", others)


def _plain(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) and name != "seed":
        return f"{value:,}"
    return short(value) if isinstance(value, float) and name != "gamma" else str(value)


def _listed(title: str, lines: dict[str, str]) -> str:
    width = max(map(len, lines), default=0)
    return "\n".join([title, *(f"  {name:{width}}  {line}" for name, line in lines.items())])


def text(result: Result) -> str:
    return _listed(f"{result.method} on {result.problem}", _lines(result))


def arrows(result: Result) -> str | None:
    """The policy on the problem's map, if it has one that fits a screen."""
    grid = result.grid
    if grid is None or result.policy is None or result.states.size > _LARGEST_MAP:
        return None
    choices = iter(np.atleast_2d(result.policy.choices)[0].tolist())
    return "\n".join(
        " ".join(
            cell if cell in grid.blocked or choice < 0 else grid.arrows[choice]
            for cell, choice in zip(row, choices, strict=False)
        )
        for row in grid.rows
    )


def html(result: Result) -> str:
    left = "style='text-align:left'"
    facts = "".join(
        f"<tr><th {left}>{escape(name)}</th><td {left}>{escape(value)}</td></tr>"
        for name, value in _lines(result).items()
    )
    picture = arrows(result)
    policy = f"<pre>{escape(picture)}</pre>" if picture else frames.of_result(result, rows=10)._repr_html_()
    return f"<div><b>{escape(f'{result.method} on {result.problem}')}</b><table>{facts}</table>{policy}</div>"
