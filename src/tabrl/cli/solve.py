"""`tabrl solve`."""

from typing import TYPE_CHECKING, Annotated, cast

import typer

from tabrl.cli import logs, options, output

if TYPE_CHECKING:
    from tabrl.planning.api import MethodName, TerminalValues
    from tabrl.problems.resolution import ProblemLike


@logs.with_model_columns
def solve(
    problem: options.ProblemName,
    columns: logs.Columns,
    gamma: options.Gamma = None,
    horizon: Annotated[str | None, typer.Option(metavar="N", help="Plan for this many steps only.")] = None,
    terminal_values: Annotated[
        str | None,
        typer.Option(
            metavar="VALUES",
            help="What each state is worth when time is up: a number, a list, a dict, a saved solution, "
            "a table with the state's columns and `value`, or a function as module:name.",
        ),
    ] = None,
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
    track: Annotated[
        bool, typer.Option("--track", help="Record and show each iteration. --plot then draws them.")
    ] = False,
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
    from tabrl.verbs import planning

    output.check_paths(out, plot, problem, terminal_values)
    model = model_named(problem, columns, arguments, trust)
    result = planning.solve(
        model,
        gamma=gamma,
        horizon=options.whole("horizon", horizon),
        terminal_values=None if terminal_values is None else _values(terminal_values, model),
        method=cast("MethodName | None", method),
        track=track,
        tol=tol,
        max_iterations=options.whole("max_iterations", max_iterations),
        steps=options.whole("steps", steps),
        epsilon=epsilon,
        initial=initial,
        seed=seed,
    )
    if track and as_json:
        output.write(result, out, plot)
        output.print_json(result.summary() | {"curve": result.curve.to_dict(as_series=False)})
        return
    if track:
        output.print_table(result.curve)
        print()
    output.report(result, out, plot, as_json)


def model_named(name: str, columns: logs.Columns, arguments: list[str] | None, trust: bool) -> "ProblemLike":
    """The problem that the command line names, which may be a table of outcomes."""
    if logs.is_table(name):
        from tabrl.logs.transitions import read_model

        return read_model(name, **columns)
    options.refuse_columns(name, columns)
    return cast("ProblemLike", options.problem(name, arguments, trust))


def _values(text: str, problem: "ProblemLike") -> "TerminalValues":
    from tabrl.problems.importing import imported
    from tabrl.results.io import load_result

    if logs.is_table(text):
        return _tabulated_values(text, problem)
    given = options.literal(text)
    if isinstance(given, str):
        given = imported(text) if ":" in text and not text.endswith(".npz") else load_result(text)
    return cast("TerminalValues", given)


def _tabulated_values(path: str, problem: "ProblemLike") -> "TerminalValues":
    import numpy as np

    from tabrl.problems.resolution import model_of
    from tabrl.problems.spaces.columns import Combinations
    from tabrl.tables import cases, numerals, sources

    states = model_of(problem).states
    columns = Combinations.of(states)
    table = sources.read_table(path, [*columns.names, "value"])
    found = columns.indices(np.column_stack([cases.matched(table, part) for part in columns.parts]))
    if (found < 0).any():
        raise table.fault(int(found.argmin()), columns.names[0], "the problem has no such state.")
    values: dict[object, float] = {}
    for row, (index, value) in enumerate(zip(found.tolist(), numerals.numbers(table, "value"), strict=True)):
        if values.setdefault(states.key(index), value) != value:
            raise table.fault(row, "value", "an earlier row gives this state another value.")
    return values
