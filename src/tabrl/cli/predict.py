"""`tabrl predict`."""

from functools import partial
from typing import Annotated, Any, cast

import typer

from tabrl.cli import logs, observing, options, output, runs, sources


@logs.with_log_columns
def predict(
    source: sources.Source,
    columns: logs.Columns,
    policy: runs.PolicyName = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="td (the default), monte-carlo, n-step-td or td-lambda."),
    ] = None,
    gamma: options.Gamma = None,
    steps: runs.Steps = None,
    episodes: runs.Episodes = None,
    seed: options.Seed = None,
    alpha: runs.Alpha = None,
    initial: runs.Initial = None,
    visits: runs.Visits = None,
    others: runs.Settings = None,
    observe: observing.Observe = None,
    actions: observing.Actions = None,
    track: runs.Track = None,
    points: runs.Points = None,
    resume: runs.Resume = None,
    arguments: options.Arguments = None,
    trust: options.Trust = False,
    out: options.Out = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Learn each state's value under a policy, or under a log's.

    The policy is uniform unless one is given.
    """
    from tabrl.verbs import learning

    output.check_paths(out, plot, source, policy)
    texts = runs.settings(others, alpha=alpha, initial=initial, visits=visits)
    verb = partial(
        learning.predict,
        sources.read(source, columns, arguments, trust),
        runs.policy(policy),
        runs.agent(method, "td", "predict", texts),
        gamma=gamma,
        steps=options.whole("steps", steps),
        episodes=options.whole("episodes", episodes),
        seed=seed,
        track=cast(Any, track),
        points=options.whole("points", points),
        resume=resume,
        observe=observing.observe(observe),
        actions=observing.bins("--actions", actions),
    )
    runs.run(verb, out, plot, as_json)
