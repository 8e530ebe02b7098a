"""`tabrl solve`."""

from typing import Annotated

import typer

from tabrl.cli import logs, options, output


@logs.with_model_columns
def solve(
    problem: options.ProblemName,
    columns: logs.Columns,
    gamma: options.Gamma = None,
    horizon: Annotated[str | None, typer.Option(metavar="N", help="Plan for this many steps only.")] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="value-iteration, policy-iteration, modified-policy-iteration, backward-induction, "
            "approximate-dp or relative-value-iteration. By default a fast one is chosen."
        ),
    ] = None,
    tol: Annotated[
        float | None, typer.Option(help="The largest error in the values; by default 1e-6.")
    ] = None,
    max_iterations: Annotated[str | None, typer.Option(metavar="N", help="Give up after this many.")] = None,
    steps: Annotated[str | None, typer.Option(metavar="N", help="approximate-dp: steps to simulate.")] = None,
    epsilon: Annotated[float | None, typer.Option(help="approximate-dp: how often to explore.")] = None,
    initial: Annotated[float | None, typer.Option(help="approximate-dp: the values to start from.")] = None,
    seed: options.Seed = None,
    arguments: options.Arguments = None,
    trust: options.Trust = False,
    out: options.Out = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Find the best policy for a problem whose probabilities are known.

    The problem may also be a table with a row for each outcome: state, action, next_state, probability,
    reward and perhaps done.
    """
    from tabrl.planning import api

    output.check_paths(out, plot, problem)
    if logs.is_table(problem):
        from tabrl.logs.transitions import read_model

        model = read_model(problem, **columns)
    else:
        options.refuse_columns(problem, columns)
        model = options.problem(problem, arguments, trust)
    result = api.solve(
        model,
        gamma=gamma,
        horizon=options.whole("horizon", horizon),
        method=method,
        tol=tol,
        max_iterations=options.whole("max_iterations", max_iterations),
        steps=options.whole("steps", steps),
        epsilon=epsilon,
        initial=initial,
        seed=seed,
    )
    output.report(result, out, plot, as_json)
