"""What tracking and measuring add to a sweep, on one core"""

from functools import partial

import tabrl
from benchmarks.common import GAMMA, SETTINGS, built_in, environments, header, row, seconds
from tabrl.problems.resolution import resolve

AGENT = tabrl.QLearning(**SETTINGS)


def swept(model, agent, seeds, steps, gamma=GAMMA, **settings):
    return partial(tabrl.sweep, model, [agent], seeds=seeds, steps=steps, gamma=gamma, workers=1, **settings)


def slowdown(*run, tracks=("greedy",)):
    """Each tracked sweep's time over the plain one's. The first of the repeats compiles."""
    plain, *tracked = seconds(swept(*run), *(swept(*run, track=track) for track in tracks))
    return [time / plain for time in tracked]


def main():
    models = {name: resolve(env) for name, env in environments().items()} | built_in()
    print("Time with `track=` over time without, with the default number of points (200).\n")
    header(
        "Problem", "greedy, 10⁶ steps", "regret", "greedy, 10⁵ steps", "regret", "Default agent: greedy, 10⁶"
    )
    for name, model in models.items():
        both = ("greedy", "regret")
        ratios = slowdown(model, AGENT, 8, 10**6, tracks=both) + slowdown(
            model, AGENT, 32, 10**5, tracks=both
        )
        row(name, *ratios, *(slowdown(model, "model-based", 1, 10**6) if "64" not in name else [""]))
    for name in ("Cliff", "Blackjack"):
        row(
            f"{name}, γ = 1",
            *slowdown(models[name], AGENT, 8, 10**6, 1),
            "",
            *slowdown(models[name], AGENT, 32, 10**5, 1),
            "",
            "",
        )

    print()
    header("Problem", "Milliseconds that `measure=` adds to a run")
    for name in ("FrozenLake 4×4", "Taxi"):
        run = models[name], AGENT, 200, 20_000
        plain, measured = seconds(swept(*run), swept(*run, measure=lambda result: {"top": result.v.max()}))
        row(name, (measured - plain) / 200 * 1000)
