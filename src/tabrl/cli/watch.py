"""`tabrl watch`."""

from pathlib import Path
from typing import Annotated

import typer

from tabrl.cli import observing, options, output, runs


def watch(
    problem: options.ProblemName,
    policy: Annotated[
        str, typer.Argument(metavar="POLICY", help="A saved result, uniform, or yours as module:name.")
    ] = "uniform",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a .gif, and open no window.")
    ] = None,
    episodes: Annotated[int, typer.Option(help="How many to play.")] = 1,
    steps: Annotated[int, typer.Option(help="The most steps to play in all.")] = 1000,
    observe: observing.Function = None,
    seed: options.Seed = None,
    arguments: options.Arguments = None,
) -> None:
    """Watch a policy play, in a window or as a GIF."""
    from tabrl.plots import animation

    if arguments:
        arguments = [f"render_mode={'rgb_array' if out else 'human'}", *arguments]
    followed = runs.policy(policy, observing.observe(observe))
    source = options.problem(problem, arguments, trust=False)
    paid = animation.watch(source, followed, out, episodes=episodes, steps=steps, seed=seed)
    print("Paid:", ", ".join(f"{total:g}" for total in paid))
    output.print_written(out)
