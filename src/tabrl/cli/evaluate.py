"""`tabrl evaluate`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from tabrl.cli import games, logs, observing, options, output, runs, sources
from tabrl.errors import SettingError


@logs.with_log_columns
def evaluate(
    source: sources.Source,
    columns: logs.Columns,
    named: Annotated[str | None, typer.Argument(metavar="POLICY", help="The same as --policy.")] = None,
    policy: runs.PolicyName = None,
    players: games.Players = None,
    gamma: options.Gamma = None,
    time_limit: Annotated[
        str, typer.Option(metavar="N", help="Steps per episode, none, or the problem's own.")
    ] = "own",
    episodes: Annotated[
        str | None, typer.Option(metavar="N", help="To simulate, if there is no model.")
    ] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="On a log, the estimator.")] = None,
    per_step: Annotated[
        bool, typer.Option("--per-step", help="The long-run reward per step, from a model.")
    ] = False,
    observe: observing.Function = None,
    seed: options.Seed = None,
    arguments: options.Arguments = None,
    trust: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Say what a policy earns: exactly, or with a 95% interval.

    That is undiscounted, or at the problem's own gamma, and within its time limit, unless told otherwise.
    """
    from tabrl.verbs import evaluation

    if sum(given is not None for given in (named, policy, players)) != 1:
        raise SettingError(
            "Name one policy with --policy: a saved result, uniform, or module:name. "
            "In a game, you may instead give --player for each seat."
        )
    limits: dict[str, Any] = {"own": "own", "none": None}
    problem, is_game = games.as_game(sources.read(source, columns, arguments, trust), players)
    function = observing.observe(observe)
    estimate: Any = evaluation.evaluate(
        games.observed(problem, function) if is_game else problem,
        games.policies(players or named or policy, function)
        if is_game
        else runs.policy(named or policy, function),
        gamma=gamma,
        time_limit=limits[time_limit.lower()]
        if time_limit.lower() in limits
        else options.whole("time_limit", time_limit),
        episodes=options.whole("episodes", episodes),
        method=method,
        per_step=per_step,
        seed=seed,
    )
    if is_game:
        games.print_estimates(estimate, as_json)
    elif as_json:
        output.print_json(asdict(estimate))
    else:
        output.print_estimate(estimate)
