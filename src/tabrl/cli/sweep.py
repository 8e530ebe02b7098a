"""`tabrl sweep`."""

import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from tabrl.cli import games, learn, observing, options, output, progress, runs
from tabrl.errors import Interrupted, SettingError
from tabrl.text import printable

if TYPE_CHECKING:
    from tabrl.experiments.sweep import Sweep

Best = Annotated[str | None, typer.Option(metavar="END", help="Which ranks first: highest or lowest.")]


def sweep(
    problem: options.ProblemName,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help=f"One or several of {learn.AGENTS}")
    ] = None,
    players: games.Players = None,
    seeds: Annotated[str, typer.Option(metavar="N", help="How many, or a list such as 3,5,8.")] = "20",
    gamma: options.Gamma = None,
    steps: runs.Steps = None,
    episodes: runs.Episodes = None,
    stable: runs.Stable = None,
    alpha: runs.Alpha = None,
    epsilon: runs.Epsilon = None,
    initial: runs.Initial = None,
    visits: runs.Visits = None,
    others: runs.Settings = None,
    policy: runs.PolicyName = None,
    observe: observing.Observe = None,
    actions: observing.Actions = None,
    track: runs.Track = None,
    points: runs.Points = None,
    measure: Annotated[
        str | None,
        typer.Option(metavar="FILE.py:NAME", help="Your function from a run's result to a dict of numbers."),
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Store each run's result too. It needs --out.")
    ] = False,
    workers: Annotated[int | None, typer.Option(help="By default, one for each core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    arguments: options.Arguments = None,
    trust: options.Trust = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Store runs here, and skip those already stored.")
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option("--runs", metavar="FILE", help="Write a row for each run (.csv or .parquet)."),
    ] = None,
    plot: options.Plot = None,
    kind: options.Kind = None,
    metric: options.Metric = None,
    best: Best = None,
    as_json: options.Json = False,
) -> None:
    """Compare agents and settings over many seeds.

    A setting takes a list, as in --alpha 0.1,0.5, and every combination is run.
    """
    from tabrl import checks
    from tabrl.experiments import api
    from tabrl.learning.agents.settings import from_text
    from tabrl.learning.runtime.metrics import COLUMNS
    from tabrl.problems.importing import imported
    from tabrl.results.frames import check_table_path

    output.check_paths(None, plot, problem, policy)
    if table:
        check_table_path(table)
    checks.choice("--kind", kind or "curve", ("curve", "heatmap", "ranking"))
    checks.choice("--best", best or "highest", ("highest", "lowest"))
    source, is_game = games.as_game(options.problem(problem, arguments, trust), players)
    if metric and not measure:  # a misspelling should not cost the whole sweep
        known = [
            "mean_return",
            "reward_per_step",
            "td_error",
            "steps",
            "episodes",
            COLUMNS.get(track or "", "value_error"),
            *(["converged", "profit_gain"] if is_game else []),
        ]
        checks.choice("--metric", metric.rstrip("0123456789").removesuffix("_"), known)
    if keep and not out:
        raise SettingError("--keep needs --out, the folder to keep the results in.")
    if measure and ":" not in measure:
        raise SettingError(f"--measure names a function, as in study.py:measure, not {measure!r}.")
    texts = runs.settings(others, alpha=alpha, epsilon=epsilon, initial=initial, visits=visits)
    lists = {name: from_text(f"[{text}]") for name, text in texts.items()}
    names = [part for name in agent or [] for part in ([name] if "(" in name else name.split(","))]
    agents = (
        games.lineups(source, names, players, lists) if is_game else _agents(names or ["model-based"], lists)
    )
    try:
        with ExitStack() as stack, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* runs failed")  # said below, in full
            result = api.sweep(
                source,
                agents,
                seeds=options.literal(seeds),
                gamma=gamma,
                steps=options.whole("steps", steps),
                episodes=options.whole("episodes", episodes),
                stable=options.whole("stable", stable),
                measure=imported(measure) if measure else None,
                observe=observing.observe(observe),
                actions=observing.bins("--actions", actions),
                keep=keep,
                workers=workers,
                executor=stack.enter_context(_cluster(scheduler)) if scheduler else None,
                out=out,
                policy=runs.policy(policy),
                track=cast(Any, track),
                points=options.whole("points", points),
                progress=stack.enter_context(progress.bar("Runs", at_once=True)),
            )
    except Interrupted as stop:
        print(stop.result, file=sys.stderr if as_json else sys.stdout)
        kept = (
            "The same command completes the rest." if out else "With --out, a sweep can be completed later."
        )
        print(f"tabrl: interrupted. {kept}", file=sys.stderr)
        raise typer.Exit(130) from None
    report(result, table, plot, kind, metric, best, as_json, stored=out)
    for name, seed, error in result.failures.head(1).rows():
        lines = [f"tabrl: {len(result.failures):,} runs failed. {name}, seed {seed}:", *error.splitlines()]
        print(*map(printable, lines), sep="\n", file=sys.stderr)
        raise typer.Exit(1)


def report(
    found: "Sweep",
    table: Path | None,
    plot: Path | None,
    kind: str | None,
    metric: str | None,
    best: Any,
    as_json: bool,
    stored: Path | None = None,
) -> None:
    from tabrl import plots
    from tabrl.results.frames import write_table

    if table:
        write_table(found.runs(), table)
    if as_json:
        output.print_json(found.summary(metric, best) | {"table": found.runs().to_dicts()})
    else:
        print(found.describe(metric, best))
        if others := [name for name in found.measures if name != found.metric(metric)]:
            print("\n" + printable(f"To rank by a measure, add --metric with one of: {', '.join(others)}."))
    if plot:
        plots.plot(found, plot, kind=cast(Any, kind), metric=metric)
    if not as_json:
        output.print_written(stored, table, plot)


def _agents(names: list[str], lists: dict[str, list[Any]]) -> list[Any]:
    """Each agent varies the settings that it has. One that none has is a mistake."""
    from tabrl.experiments.api import variations
    from tabrl.learning.agents.names import as_agent

    bases = [as_agent(runs.named_agent(name)) for name in names]
    known = {name for base in bases for name in base.settings()}
    return [
        agent
        for base in bases
        for agent in variations(
            base, **{k: v for k, v in lists.items() if k in base.settings() or k not in known}
        )
    ]


def _cluster(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise SettingError("--scheduler needs Dask: install tabrl with its extra, as tabrl[dask].") from error
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(f"No Dask scheduler answers at {address}: {error}") from error
