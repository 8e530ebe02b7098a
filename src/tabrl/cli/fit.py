"""`tabrl fit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from tabrl.cli import logs, options, output


@logs.with_log_columns
def fit(
    source: Annotated[
        Path, typer.Argument(metavar="LOG", help="Past decisions, a row each: CSV, TSV, Parquet or xlsx.")
    ],
    columns: logs.Columns,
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
    from tabrl.logs import api

    gamma = checks.discount(gamma)
    output.check_paths(out, plot, source)
    result = api.fit(
        logs.read(source, columns),
        gamma=gamma,
        method=cast(Any, method),
        seed=seed,
        caution=caution,
        min_count=min_count,
        steps=options.whole("steps", steps),
    )
    output.write(result, out, plot)
    if as_json:
        output.print_json(result.summary())
        return
    print(result)
    output.print_written(out, plot)
