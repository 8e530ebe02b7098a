"""What the verbs that run an agent share: its options, and keeping what an interrupted run learned."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabrl.cli import logs, options, output, progress
from tabrl.errors import Interrupted

if TYPE_CHECKING:
    from tabrl.games.result import GameResult
    from tabrl.results.result import Result

_SCHEDULE = "a number, or a schedule such as 'Linear(1,0.1,over=1e5)' or 'Power(0.5)'."
Steps = Annotated[str | None, typer.Option(metavar="N", help="The budget in steps, such as 1e6.")]
Episodes = Annotated[str | None, typer.Option(metavar="N", help="The budget in episodes.")]
Stable = Annotated[
    str | None, typer.Option(metavar="N", help="Stop once no greedy action has changed for N steps.")
]
Points = Annotated[str | None, typer.Option(metavar="N", help="Points on the curve; by default at most 200.")]
Alpha = Annotated[str | None, typer.Option(metavar="X", help=f"The step size: {_SCHEDULE}")]
Epsilon = Annotated[str | None, typer.Option(metavar="X", help=f"How often to explore: {_SCHEDULE}")]
Initial = Annotated[str | None, typer.Option(metavar="X", help="The value that estimates start from.")]
Visits = Annotated[str | None, typer.Option(metavar="WHICH", help="monte-carlo: first or every.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Any other setting, such as lam=0.9 or 'exploration=UCB(2)'."
    ),
]
Track = Annotated[
    str | None,
    typer.Option(
        metavar="WHAT",
        help="For the curve: the greedy or exploring policy's exact value, regret, or a prediction's error.",
    ),
]
Resume = Annotated[Path | None, typer.Option(metavar="FILE", help="Continue this result, with its settings.")]
PolicyName = Annotated[
    str | None,
    typer.Option(
        "--policy",
        metavar="POLICY",
        help="A saved result, a policy's table, uniform, or yours as module:name.",
    ),
]


def settings(others: list[str] | None, **named: str | None) -> dict[str, str]:
    texts = {name.replace("-", "_"): text for name, text in options.named_values("--set", others).items()}
    return {name: text for name, text in named.items() if text is not None} | texts


def named_agent(name: str) -> Any:
    """A built-in agent's name as it is; or at `file.py:name`, an agent or a `Custom` one's update."""
    if ":" not in name or "(" in name:
        return name
    from tabrl.learning.agents.custom import Custom
    from tabrl.problems.importing import imported

    found = imported(name)
    return Custom(found) if inspect.isfunction(found) else found


def agent(name: str | None, default: str, verb: str, texts: dict[str, str]) -> Any:
    """The agent named, with the settings given; None if neither was."""
    from tabrl.learning.agents.names import as_agent
    from tabrl.learning.agents.settings import from_text

    if name is None and not texts:
        return None
    return as_agent(named_agent(name or default), verb).replaced(
        {key: from_text(text) for key, text in texts.items()}
    )


def policy(name: str | None, observe: Any = None) -> Any:
    if name is None or name == "uniform" or logs.is_table(name):
        return name
    from tabrl.problems.importing import imported
    from tabrl.results.io import load_result, observing

    return (
        imported(name) if ":" in name and not Path(name).exists() else observing(load_result(name), observe)
    )


def run(verb: Callable[..., Result | GameResult], out: Path | None, plot: Path | None, as_json: bool) -> None:
    """Run the verb and report its result, even after Ctrl-C."""
    result = None
    try:
        with progress.bar("Learning") as show:
            result = verb(progress=show)
        _ = result.summary()  # its exact figures can take a while
    except KeyboardInterrupt as stop:
        result = stop.result if isinstance(stop, Interrupted) else result
        if result is None:
            raise
        result.skip_scores()
        out = out or Path(f"interrupted-{result.seed}-{result.steps}.npz")
        output.report(result, out, None, as_json)
        print(f"tabrl: interrupted. What was learned is in {out}.", file=sys.stderr)
        raise typer.Exit(130) from None
    output.report(result, out, plot, as_json)
