"""The verb `fit`, and the options with which any verb reads a log."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabrl.cli import options, output
from tabrl.errors import SettingError

if TYPE_CHECKING:
    from tabrl.logs.log import Log
    from tabrl.results.result import Result

Columns = dict[str, Any]  # the reading options that were given, as `read_log` and `read_model` take them

_OPTIONS = {
    "state": ("COLUMNS", "The columns that describe the situation, separated by commas."),
    "action": ("COLUMNS", "The columns that hold the decision."),
    "reward": ("COLUMN", "What each step earned."),
    "next_state": ("COLUMNS", "The situation afterwards; in a log, by default that of the next row."),
    "episode": ("COLUMNS", "What the rows of one history share, such as a flight or a customer."),
    "time": ("COLUMN", "Numbers or dates that rise through an episode; by default the file's order."),
    "done": ("COLUMN", "Whether the episode truly ended with this step."),
    "ends": (
        "HOW",
        "Without --done: terminal if last rows are true endings, cutoff if the record just stops.",
    ),
    "propensity": ("COLUMN", "The probability with which each action was taken."),
    "probability": ("COLUMN", "The probability of each outcome."),
    "bins": ("COLUMN=N|EDGES", "Group a numeric column, as in age=5 or age=18,40,65. May be repeated."),
    "time_format": ("FORMAT", "How dates are written, such as %d/%m/%Y."),
    "decimal": ("MARK", "The decimal mark, where the file leaves it in doubt."),
    "encoding": ("NAME", "The text's encoding, if it is not UTF-8."),
    "sheet": ("NAME", "The sheet of a workbook."),
}
_MODEL = ("state", "action", "next_state", "probability", "reward", "done", "decimal", "encoding", "sheet")
_SHOWN = 10  # changes


def _with_columns(verb: Callable[..., None], names: list[str]) -> Callable[..., None]:
    """The verb with an option for each name in place of its parameter `columns`, which gets those given."""

    def option(name: str) -> inspect.Parameter:
        metavar, text = _OPTIONS[name]
        about = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        kind: Any = Annotated[list[str] | None, about] if name == "bins" else Annotated[str | None, about]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)

    @wraps(verb)
    def command(**given: Any) -> None:
        texts = {name: given.pop(name) for name in names}
        verb(columns={name: _setting(name, text) for name, text in texts.items() if text}, **given)

    parameters: list[inspect.Parameter] = []
    for own in inspect.signature(verb, eval_str=True).parameters.values():
        parameters += map(option, names) if own.name == "columns" else [own.replace(kind=own.KEYWORD_ONLY)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def with_log_columns(verb: Callable[..., None]) -> Callable[..., None]:
    return _with_columns(verb, [name for name in _OPTIONS if name != "probability"])


def with_model_columns(verb: Callable[..., None]) -> Callable[..., None]:
    return _with_columns(verb, list(_MODEL))


def _setting(name: str, text: Any) -> Any:
    if name == "bins":
        pairs = options.named_values("--bins", text).items()
        return {column: None if how.lower() == "none" else options.literal(how) for column, how in pairs}
    return [part.strip() for part in text.split(",")] if _OPTIONS[name][0] == "COLUMNS" else text


def is_table(source: str) -> bool:
    """Whether an argument names a table, rather than a problem."""
    suffixes = ".csv .tsv .txt .gz .parquet .pq .xlsx .xlsm .xlsb .xls .ods"
    return Path(source).suffix.lower() in suffixes.split()


def read(source: str | Path, columns: Columns) -> Log:
    from tabrl.logs.reading import read_log

    if "reward" not in columns:
        raise SettingError("Name the log's columns: at least --reward, and usually --state and --action.")
    return read_log(source, **columns)


@with_log_columns
def fit(
    source: Annotated[
        Path, typer.Argument(metavar="LOG", help="Past decisions, a row each: CSV, TSV, Parquet or xlsx.")
    ],
    columns: Columns,
    gamma: options.Gamma = None,
    method: Annotated[str | None, typer.Option(help="safe (the default), model or q-learning.")] = None,
    caution: Annotated[float | None, typer.Option(help="safe: how much evidence a change needs; 2.")] = None,
    min_count: Annotated[int | None, typer.Option(help="safe: the fewest tries of a new choice; 3.")] = None,
    steps: Annotated[str | None, typer.Option(metavar="N", help="q-learning: rows to replay.")] = None,
    seed: options.Seed = None,
    out: options.Out = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Find a better policy in a log of past decisions, and estimate the gain."""
    from tabrl import checks
    from tabrl.logs import fitting

    gamma = checks.discount(gamma)
    output.check_paths(out, plot, source)
    result = fitting.fit(
        read(source, columns),
        gamma=gamma,
        method=method,
        seed=seed,
        caution=caution,
        min_count=min_count,
        steps=options.whole("steps", steps),
    )
    output.write(result, out, plot)
    if as_json:
        output.print_json(result.summary())
        return
    _describe(result)
    output.print_written(out, plot)


def _describe(result: Result) -> None:
    import polars as pl

    gain, changed = result.scores["gain"], result.details["changed_states"]
    counting = "" if result.gamma == 1 else f", each step counting {result.gamma:g} times the one before"
    print(
        f"{result.problem}: {result.steps:,} decisions in {result.episodes:,} episodes "
        f"({result.details['cut_off']:,} cut off), "
        f"{result.states.size:,} states, {result.actions.size:,} actions\n\n"
        f"Total reward per episode{counting}\n"
        f"  as logged    {result.logged}\n  recommended  {result.estimate}\n  gain         {gain}\n"
    )
    if math.isnan(gain.value):
        print("This log cannot tell whether the recommended policy is better.")
    elif gain.low > 0:
        print(
            "The recommended policy is better than what was done, if nothing unrecorded drove the decisions."
        )
    elif gain.high < 0:
        print("The recommended policy did worse on the rows that checked it. Keep to what was done.")
    else:
        print("No gain is shown: the difference could be chance.")
    print(f"It picks one action in {changed:,} states, and goes on as before in the others.")
    if changed:
        table = result.to_frame()
        # The user's own columns come first and may have the same names as these.
        *_, flag, _, _, weight = table.columns
        table = table.filter(pl.col(flag)).sort(weight, descending=True, maintain_order=True)
        print("\nThe changes that would apply most often:")
        output.print_table(table.head(_SHOWN).drop(flag, weight))
    print(f"\n{result.method}, seed {result.seed}")
