"""`tabrl occupancy`."""

from pathlib import Path
from typing import Annotated

import typer

from tabrl.cli import logs, options, output, runs, solve


@logs.with_model_columns
def occupancy(
    problem: options.ProblemName,
    columns: logs.Columns,
    named: Annotated[str | None, typer.Argument(metavar="POLICY", help="The same as --policy.")] = None,
    policy: runs.PolicyName = None,
    arguments: options.Arguments = None,
    trust: options.Trust = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table (.csv or .parquet).")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Say where a policy spends its time, on a problem whose probabilities are known.

    That is each state's long-run share of the steps, or where episodes end, its expected visits in one.
    """
    import numpy as np

    from tabrl.planning import api
    from tabrl.problems.resolution import model_of
    from tabrl.results import frames

    output.check_paths(out, None, problem, named, policy)
    model = model_of(solve.model_named(problem, columns, arguments, trust))
    found = api.occupancy(model, runs.policy(named or policy or "uniform"))
    states = frames.labelled(model.states, "state", np.arange(len(found)))
    table = frames.beside(states, frames.frame({"occupancy": found}))
    if out is not None:
        frames.write_table(table, out)
    if as_json:
        output.print_json(table.to_dict(as_series=False))
    else:
        output.print_table(table)
        output.print_written(out)
