"""`tabrl learn`."""

from functools import partial
from typing import Annotated

import typer

from tabrl.cli import games, observing, options, output, runs

AGENTS = (
    "model-based (the default, which needs no settings), q-learning, sarsa, monte-carlo, expected-sarsa, "
    "double-q-learning, n-step-sarsa, sarsa-lambda, q-lambda, off-policy-monte-carlo, dyna-q, "
    "prioritized-sweeping or differential-q-learning; or your own, as file.py:name."
)


def learn(
    problem: options.ProblemName,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help=AGENTS)] = None,
    players: games.Players = None,
    gamma: options.Gamma = None,
    steps: runs.Steps = None,
    episodes: runs.Episodes = None,
    stable: runs.Stable = None,
    seed: options.Seed = None,
    alpha: runs.Alpha = None,
    epsilon: runs.Epsilon = None,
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
    """Learn a policy by interacting with a problem.

    Unless told otherwise, it takes a million steps (100,000 of a Python environment) at the problem's own
    gamma, or else 0.99. Ctrl-C keeps what was learned, and --resume goes on from there. In a game, every
    seat gets the --agent, or its own --player, for ten million steps.
    """
    from tabrl.verbs import learning

    output.check_paths(out, plot, problem)
    texts = runs.settings(others, alpha=alpha, epsilon=epsilon, initial=initial, visits=visits)
    source, is_game = games.as_game(options.problem(problem, arguments, trust), players)
    verb = partial(
        learning.learn,
        source,
        games.lineup(source, agent, players, texts)
        if is_game
        else runs.agent(agent, "model-based", "learn", texts),
        gamma=gamma,
        steps=options.whole("steps", steps),
        episodes=options.whole("episodes", episodes),
        stable=options.whole("stable", stable),
        seed=seed,
        track=track,
        points=options.whole("points", points),
        resume=resume,
        observe=observing.observe(observe),
        actions=observing.bins("--actions", actions),
    )
    runs.run(verb, out, plot, as_json)
