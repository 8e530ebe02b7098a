"""The options with which any verb reads a log."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabrl.cli import options

if TYPE_CHECKING:
    from tabrl.logs.log import Log

Columns = dict[str, Any]  # the reading options that were given, as `read_log` and `read_model` take them

_OPTIONS = {
    "state": ("COLUMNS", "The columns that describe the situation, separated by commas."),
    "action": ("COLUMNS", "The columns that hold the decision."),
    "reward": ("COLUMN", "What each step earned."),
    "cost": ("COLUMN", "In place of --reward: what each step cost."),
    "next_state": ("COLUMNS", "The situation afterwards; in a log, by default that of the next row."),
    "episode": ("COLUMNS", "What the rows of one history share, such as a flight or a customer."),
    "time": ("COLUMNS", "Numbers or dates that rise through an episode; by default the file's order."),
    "done": ("COLUMN", "Whether the episode truly ended with this step."),
    "truncated": ("COLUMN", "Whether the record stops here, although more could have happened."),
    "ends": (
        "HOW",
        "Without --done: terminal if last rows are true endings, cutoff if the record just stops.",
    ),
    "propensity": ("COLUMN", "The probability with which each action was taken."),
    "cluster": ("COLUMNS", "What rows share that are not independent, such as a store or a patient."),
    "probability": ("COLUMN", "The probability of each outcome."),
    "start": ("STATE", "Where episodes begin, with commas between columns; by default anywhere."),
    "bins": ("COLUMN=N|EDGES", "Group a numeric column, as in age=5 or age=18,40,65. May be repeated."),
    "missing": ("HOW", "What to do with a row that lacks a value: refuse (the default) or drop."),
    "keep": ("LABEL", "A real label that looks like a missing value or a slip, such as NA. May be repeated."),
    "text": ("COLUMNS", "Columns whose labels stay as they are written, so that 1.10 is not 1.1."),
    "time_format": ("FORMAT", "How dates are written, such as %d/%m/%Y."),
    "decimal": ("MARK", "The decimal mark, where the file leaves it in doubt."),
    "encoding": ("NAME", "The text's encoding, if it is not UTF-8."),
    "sheet": ("NAME", "The sheet of a workbook."),
}
_REPEATED = ("bins", "keep")
_FILE = ["decimal", "encoding", "sheet"]
_MODEL = ["state", "action", "next_state", "probability", "reward", "cost", "done", "start", "keep", "text"]
_MODEL += _FILE


def _with_columns(verb: Callable[..., None], names: list[str]) -> Callable[..., None]:
    """The verb with an option for each name in place of its parameter `columns`, which gets those given."""

    def option(name: str) -> inspect.Parameter:
        metavar, text = _OPTIONS[name]
        about = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        kind: Any = Annotated[list[str] | None, about] if name in _REPEATED else Annotated[str | None, about]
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
    return _with_columns(verb, [name for name in _OPTIONS if name not in ("probability", "start")])


def with_model_columns(verb: Callable[..., None]) -> Callable[..., None]:
    return _with_columns(verb, _MODEL)


def with_file_options(verb: Callable[..., None]) -> Callable[..., None]:
    """For a verb that knows its columns already."""
    return _with_columns(verb, _FILE)


def _setting(name: str, text: Any) -> Any:
    if name == "bins":
        pairs = options.named_values("--bins", text).items()
        return {column: None if how.lower() == "none" else options.literal(how) for column, how in pairs}
    return [part.strip() for part in text.split(",")] if _OPTIONS[name][0] == "COLUMNS" else text


def is_table(source: str) -> bool:
    """Whether an argument names a table, rather than a problem."""
    suffixes = ".csv .tsv .txt .gz .parquet .pq .feather .arrow .jsonl .ndjson .xlsx .xlsm .xlsb .xls .ods"
    dataset = source.startswith("minari:") or os.path.isfile(os.path.join(source, "data", "metadata.json"))
    return dataset or Path(source).suffix.lower() in suffixes.split()


def read(source: str | Path, columns: Columns) -> Log:
    from tabrl.logs.reader import read_log

    log = read_log(source, **columns)
    if log.dropped:
        print(
            f"{log.dropped:,} of {log.dropped + len(log):,} rows were dropped for missing values.",
            file=sys.stderr,
        )
    return log
