"""Every agent at its defaults: millions of steps a second, and time over constant-step Q-learning"""

from functools import partial
from statistics import geometric_mean

import tabrl
from benchmarks.common import GAMMA, SETTINGS, built_in, environments, header, row, seconds
from tabrl.learning.agents.names import BY_NAME

STEPS = 3_000_000
PROBLEMS = ("FrozenLake 4×4", "FrozenLake 8×8", "Taxi, rainy", "Cliff", "Airline")


def main():
    models = {name: tabrl.MDP.from_gymnasium(env) for name, env in environments().items()} | built_in()
    base = partial(tabrl.learn, agent=tabrl.QLearning(**SETTINGS))
    cases = {"q-learning, constant steps": base}
    cases["sarsa, constant steps"] = partial(tabrl.learn, agent=tabrl.Sarsa(**SETTINGS))
    cases["q-learning, Power(0.7)"] = partial(tabrl.learn, agent=tabrl.QLearning(alpha=tabrl.Power(0.7)))
    cases |= {name: partial(tabrl.learn, agent=name) for name, kind in BY_NAME.items() if kind.controls}
    cases |= {
        f"{name}, predicting": partial(tabrl.predict, method=name)
        for name, kind in BY_NAME.items()
        if kind.predicts
    }
    for exploration in (tabrl.Softmax(), tabrl.UCB()):
        cases[f"q-learning, {exploration}"] = partial(
            tabrl.learn, agent=tabrl.QLearning(exploration=exploration)
        )
    header("Agent", *PROBLEMS, "Time, mean", "Time, worst")
    for name, verb in cases.items():
        verb(models["Cliff"], gamma=GAMMA, steps=1)
        times = [
            seconds(
                *(partial(run, models[key], gamma=GAMMA, steps=STEPS, seed=0) for run in (verb, base)),
                repeats=2,
            )
            for key in PROBLEMS
        ]
        ratios = [ours / theirs for ours, theirs in times]
        row(name, *(f"{STEPS / ours / 1e6:.3g}" for ours, _ in times), geometric_mean(ratios), max(ratios))
