"""The `tabrl` command. Its modules import the library only when a verb runs, to keep `--help` quick."""

import sys

import typer

from tabrl.errors import TabrlError


def build() -> typer.Typer:
    from tabrl.cli import learning, showing

    app = typer.Typer(
        help="Find good decisions from a simulator, a log or a model, and see how good they are.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for verb in (learning.learn, showing.show):
        app.command()(verb)
    return app


def main() -> None:
    try:
        build()()
    except TabrlError as error:
        print(f"tabrl: {error}", file=sys.stderr)
        sys.exit(2)
