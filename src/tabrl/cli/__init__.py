"""The `tabrl` command. Its modules import the library only when a verb runs, to keep `--help` quick."""

import gc
import io
import sys

import typer

from tabrl import __version__, text
from tabrl.cli import (
    apply,
    compare,
    evaluate,
    fit,
    learn,
    occupancy,
    play,
    predict,
    problems,
    progress,
    show,
    solve,
    sweep,
    watch,
)
from tabrl.errors import TabrlError

INTERRUPTED = 130


def build() -> typer.Typer:
    app = typer.Typer(
        help="Find good decisions from a simulator, a log or a model, and see how good they are.",
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for verb in (
        learn.learn,
        predict.predict,
        evaluate.evaluate,
        solve.solve,
        occupancy.occupancy,
        fit.fit,
        apply.apply,
        compare.compare,
        sweep.sweep,
        play.play,
        show.show,
        watch.watch,
        problems.problems,
    ):
        app.command(short_help=(verb.__doc__ or "").splitlines()[0])(verb)
    return app


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        print(f"tabrl {__version__}")
        return 0
    gc.set_threshold(100_000)  # importing and compiling make many objects, and little garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=text.narrow_encodings())
    try:
        with progress.compiling_told():
            return build()(arguments or ["--help"], prog_name="tabrl", standalone_mode=False) or 0
    except TabrlError as error:
        message = str(error)
    except typer.TyperException as error:
        message = f"{error.format_message().rstrip('.')}. See --help."
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    print("tabrl:", text.printable(" ".join(message.splitlines())), file=sys.stderr)
    return 2
