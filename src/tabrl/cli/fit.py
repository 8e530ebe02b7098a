"""`tabrl fit`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tabrl.cli import logs, options, output

if TYPE_CHECKING:
    from tabrl.results.fitted import Fitted

_SHOWN = 10  # changes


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


def _describe(result: Fitted) -> None:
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
