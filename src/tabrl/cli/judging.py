"""`tabrl predict` and `tabrl evaluate`, which take a problem or a log."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

import typer

from tabrl.cli import logs, options, output, running
from tabrl.errors import SettingError

Source = Annotated[
    str, typer.Argument(metavar="PROBLEM_OR_LOG", help="A problem, as for learn, or a log with its columns.")
]


def _source(name: str, columns: logs.Columns, arguments: list[str] | None, trust: bool) -> Any:
    if logs.is_table(name):
        return logs.read(name, columns)
    options.refuse_columns(name, columns)
    return options.problem(name, arguments, trust)


@logs.with_log_columns
def predict(
    source: Source,
    columns: logs.Columns,
    policy: running.PolicyName = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="td (the default), monte-carlo, n-step-td or td-lambda."),
    ] = None,
    gamma: options.Gamma = None,
    steps: running.Steps = None,
    episodes: running.Episodes = None,
    seed: options.Seed = None,
    alpha: running.Alpha = None,
    initial: running.Initial = None,
    visits: running.Visits = None,
    others: running.Settings = None,
    track: running.Track = None,
    points: running.Points = None,
    resume: running.Resume = None,
    arguments: options.Arguments = None,
    trust: options.Trust = False,
    out: options.Out = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Learn each state's value under a policy, or under a log's.

    The policy is uniform unless one is given.
    """
    from tabrl import verbs

    output.check_paths(out, plot, source, policy)
    texts = running.settings(others, alpha=alpha, initial=initial, visits=visits)
    verb = partial(
        verbs.predict,
        _source(source, columns, arguments, trust),
        running.policy(policy),
        running.agent(method, "td", "predict", texts),
        gamma=gamma,
        steps=options.whole("steps", steps),
        episodes=options.whole("episodes", episodes),
        seed=seed,
        track=track,
        points=options.whole("points", points),
        resume=resume,
    )
    running.run(verb, out, plot, as_json)


@logs.with_log_columns
def evaluate(
    source: Source,
    columns: logs.Columns,
    named: Annotated[str | None, typer.Argument(metavar="POLICY", help="The same as --policy.")] = None,
    policy: running.PolicyName = None,
    gamma: options.Gamma = None,
    time_limit: Annotated[
        str, typer.Option(metavar="N", help="Steps per episode, none, or the problem's own.")
    ] = "own",
    episodes: Annotated[
        str | None, typer.Option(metavar="N", help="To simulate, if there is no model.")
    ] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="On a log, the estimator.")] = None,
    seed: options.Seed = None,
    arguments: options.Arguments = None,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Say what a policy earns: exactly, or with a 95% interval.

    That is undiscounted, or at the problem's own gamma, and within its time limit, unless told otherwise.
    """
    from tabrl import verbs

    if (named is None) == (policy is None):
        raise SettingError("Name one policy with --policy: a saved result, uniform, or module:name.")
    limits: dict[str, Any] = {"own": "own", "none": None}
    estimate = verbs.evaluate(
        _source(source, columns, arguments, trust),
        running.policy(named or policy),
        gamma=gamma,
        time_limit=limits[time_limit.lower()]
        if time_limit.lower() in limits
        else options.whole("time_limit", time_limit),
        episodes=options.whole("episodes", episodes),
        method=method,
        seed=seed,
    )
    if as_json:
        output.print_json(asdict(estimate))
    else:
        output.print_estimate(estimate)
