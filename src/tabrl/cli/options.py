"""Options that several verbs share, and how their text is read."""

import ast
import atexit
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from tabrl import checks
from tabrl.errors import SettingError

ProblemName = Annotated[
    str,
    typer.Argument(
        metavar="PROBLEM",
        help="A Gymnasium id, a built-in problem or game, a saved model, or yours as module:name.",
    ),
]
Arguments = Annotated[
    list[str] | None,
    typer.Option(
        "--arg", metavar="NAME=VALUE", help="An argument of the problem, such as is_slippery=false."
    ),
]
Gamma = Annotated[float | None, typer.Option(help="The discount, from 0 to 1.")]
Seed = Annotated[int | None, typer.Option(help="Fixes all randomness.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Save the result (.npz), or write its table (.csv or .parquet)."),
]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a picture (.png, .svg or .pdf).")]
Kind = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="What --plot draws: curve, heatmap, ranking, grid, policy, values, fit or deviation.",
    ),
]
Metric = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="mean_return, reward_per_step, td_error, a tracked one, or a measure."),
]
Trust = Annotated[bool, typer.Option("--trust", help="Believe the environment's table P, and use it.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def literal(text: str) -> Any:
    """A number, truth value, list or the like, in Python's or JSON's spelling; anything else is text."""
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text.lower() if text.lower() in ("true", "false") else text)
        except (ValueError, SyntaxError):
            continue
    return text


def named_values(option: str, pairs: list[str] | None) -> dict[str, str]:
    values = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise SettingError(f"{option} takes NAME=VALUE, not {pair!r}.")
        values[name.strip()] = value
    return values


def whole(name: str, text: str | None) -> int | None:
    """A count, which may be written 1e6."""
    return None if text is None else checks.count(name, literal(text))


def problem(name: str, arguments: list[str] | None, trust: bool) -> Any:
    from tabrl.problems.mdp.model import MDP
    from tabrl.verbs.loading import make

    texts = named_values("--arg", arguments)
    for key, text in texts.items():
        if text.lower() in ("yes", "no", "on", "off"):  # as text, each of them would count as true
            raise SettingError(
                f"Write --arg {key}=true or {key}=false; or for the word itself, {key}='\"{text}\"'."
            )
    values = {key: literal(text) for key, text in texts.items()}
    made = make(name, **values) if values or trust else name
    if hasattr(made, "close"):  # the verb takes it for the user's own, and would leave it open
        atexit.register(made.close)
    return MDP.from_gymnasium(made, trust=True) if trust and hasattr(made, "unwrapped") else made


def refuse_columns(name: str, columns: dict[str, Any]) -> None:
    for option in columns:
        raise SettingError(
            f"--{option.replace('_', '-')} is for a table, such as a .csv file, and {name} is not one."
        )
