"""Results as text and HTML."""

from __future__ import annotations

from dataclasses import asdict
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl.results import tables
from tabrl.results.estimate import short

if TYPE_CHECKING:
    from tabrl.results.result import Result

_SCORES = {"estimate": "policy value", "logged": "logged value"}


def _facts(result: Result) -> dict[str, Any]:
    facts = {"states": result.states.size, "actions": result.actions.size}
    facts |= {name: getattr(result, name) for name in ("gamma", "steps", "episodes", "seed", "error_bound")}
    return {name: value for name, value in (facts | result.details).items() if value is not None}


def summary(result: Result) -> dict[str, Any]:
    scores = {name: asdict(score) for name, score in result.scores.items()}
    return {"method": result.method, "problem": result.problem, **_facts(result), **scores}


def _lines(result: Result) -> dict[str, str]:
    lines = {name.replace("_", " "): _plain(name, value) for name, value in _facts(result).items()}
    for name, score in result.scores.items():
        terms = ""
        if "time_limit" in score.details:
            limit = score.details["time_limit"]
            terms = f" at gamma {score.details['gamma']}, " + (
                f"within {limit:,} steps" if limit else "no time limit"
            )
        if "per" in score.details:
            terms = f" per {score.details['per']}"
        lines[_SCORES.get(name, name.replace("_", " "))] = f"{score}{terms}"
    return lines


def _plain(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) and name != "seed":
        return f"{value:,}"
    return short(value) if isinstance(value, float) and name != "gamma" else str(value)


def text(result: Result) -> str:
    lines = _lines(result)
    width = max(map(len, lines))
    return "\n".join(
        [f"{result.method} on {result.problem}", *(f"  {k:{width}}  {v}" for k, v in lines.items())]
    )


def arrows(result: Result) -> str | None:
    """The policy on the problem's map, if it has one."""
    grid = result.grid
    if grid is None or result.policy is None:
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
    facts = "".join(
        f"<tr><th style='text-align:left'>{escape(name)}</th><td style='text-align:left'>{escape(value)}</td></tr>"
        for name, value in _lines(result).items()
    )
    picture = arrows(result) if result.states.size <= 2500 else None
    policy = f"<pre>{escape(picture)}</pre>" if picture else tables.of_result(result, rows=10)._repr_html_()
    return f"<div><b>{escape(f'{result.method} on {result.problem}')}</b><table>{facts}</table>{policy}</div>"
