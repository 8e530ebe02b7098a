"""The argument of the verbs that take a problem or a log."""

from typing import Annotated, Any

import typer

from tabrl.cli import logs, options

Source = Annotated[
    str, typer.Argument(metavar="PROBLEM_OR_LOG", help="A problem, as for learn, or a log with its columns.")
]


def read(name: str, columns: logs.Columns, arguments: list[str] | None, trust: bool) -> Any:
    if logs.is_table(name):
        return logs.read(name, columns)
    options.refuse_columns(name, columns)
    return options.problem(name, arguments, trust)
