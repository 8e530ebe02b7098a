"""`tabrl apply`."""

from pathlib import Path
from typing import Annotated

import typer

from tabrl.cli import logs, options, output
from tabrl.errors import FileError


@logs.with_file_options
def apply(
    saved: Annotated[Path, typer.Argument(metavar="RESULT", help="What tabrl fit --out NAME.npz saved.")],
    cases: Annotated[
        Path, typer.Argument(metavar="CASES", help="A row for each case, with the state's columns.")
    ],
    columns: logs.Columns,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the cases with their answers (.csv or .parquet)."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Recommend an action for each new case, by a policy that was fitted to a log."""
    import polars as pl

    from tabrl.results import frames
    from tabrl.results.fitted import Fitted
    from tabrl.results.io import load_result

    output.check_paths(out, None, saved, cases)
    result = None if logs.is_table(str(saved)) else load_result(saved)
    if not isinstance(result, Fitted):
        raise FileError(f"{saved} is not a saved fit. Make one with tabrl fit ... --out fit.npz.")
    table = result.recommend(cases, **columns)
    unanswered = table["recommended"].null_count()
    if isinstance(table.schema["recommended"], pl.Struct):  # an action of several columns
        table = table.unnest("recommended", separator="_")
    if out is not None:
        frames.write_table(table, out)
    if as_json:
        output.print_json({"cases": table.height, "unanswered": unanswered, "table": table.to_dicts()})
        return
    output.print_table(table)
    if unanswered:
        print(f"\nThe log has no answer for {unanswered:,} of {table.height:,} cases, new or incomplete.")
    output.print_written(out)
