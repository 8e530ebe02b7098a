"""Every verb on tiny, usual and large inputs: warm in Python, and whole as a command"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import product
from pathlib import Path

import gymnasium as gym

import tabrl
from benchmarks.common import header, row, seconds
from benchmarks.custom import q_learning
from benchmarks.planning import random_sparse

COLUMNS = {
    "state": ["seats", "period"],
    "action": "price",
    "reward": "reward",
    "episode": "episode",
    "done": "done",
}
# A child inherits its parent's peak memory, so the command reports its own.
COMMAND = "import sys, tabrl.cli; s = tabrl.cli.main(); print(open('/proc/self/status').read()); sys.exit(s)"


def step(state, action, rng):
    return (state + action + rng.integers(0, 3)) % 1000, rng.random() - action * 0.1, rng.random() < 0.01


def walk():
    return tabrl.Simulator(step, lambda rng: 0, states=1000, actions=3)


def stepped():
    return gym.Wrapper(gym.make("FrozenLake-v1"))


def cases():
    """Each is a title, a Python call, and the words of the same command."""
    for size, shape in {"1e3": (1000, 4, 3), "1e5": (100_000, 4, 3), "1e6": (1_000_000, 4, 3)}.items():
        model, file = tabrl.MDP.from_arrays(*random_sparse(*shape)[:2], gamma=0.95), f"m{size}.npz"
        model.save(file)
        states = f"{shape[0]:,} states"
        yield f"solve, {states}", lambda m=model: tabrl.solve(m), f"solve {file} --out s{size}.npz"
        best = tabrl.solve(model).policy
        yield (
            f"evaluate, {states}",
            lambda m=model, p=best: tabrl.evaluate(m, p),
            f"evaluate {file} s{size}.npz",
        )
        yield (
            f"show as CSV, {states}",
            lambda size=size: tabrl.load(f"s{size}.npz").to_frame().write_csv("t.csv"),
            f"show s{size}.npz --out t.csv",
        )
        for agent in ("q-learning", "model-based"):
            call = lambda m=model, a=agent: tabrl.learn(m, a, steps=3e6, seed=0).scores  # noqa: E731
            yield (
                f"learn, {agent}, 3 million steps, {states}",
                call,
                f"learn {file} --agent {agent} --steps 3e6",
            )
        yield (
            f"predict, 3 million steps, {states}",
            lambda m=model: tabrl.predict(m, steps=3e6).scores,
            f"predict {file} --steps 3e6",
        )
    wide = tabrl.MDP.from_arrays(*random_sparse(100, 2000, 3)[:2])
    wide.save("wide.npz")
    others = {
        "10 steps": ("FrozenLake-v1", "FrozenLake-v1", "q-learning", 10),
        "10⁷ steps, 2,000 actions": (wide, "wide.npz", "q-learning", 1e7),
        "Monte Carlo, 10⁷ steps of one episode": ("inventory", "inventory", "monte-carlo", 1e7),
        "10⁷ steps of a simulator": (walk(), "benchmarks.width:walk", "q-learning", 1e7),
        "10⁵ steps of an environment": (stepped(), "benchmarks.width:stepped", "model-based", 1e5),
    }
    for title, (problem, name, agent, steps) in others.items():
        call = lambda p=problem, a=agent, n=steps: tabrl.learn(p, a, steps=n).scores  # noqa: E731
        yield f"learn, {title}", call, f"learn {name} --agent {agent} --steps {steps}"
    own = tabrl.Custom(q_learning, alpha=0.1)
    yield (
        "learn, 10⁷ steps of a custom rule",
        lambda: tabrl.learn("Taxi-v4", own, steps=1e7).scores,
        "learn Taxi-v4 --agent benchmarks.custom:q_learning --alpha 0.1 --steps 1e7",
    )
    for name, steps in product(("CartPole-v1", "tic-tac-toe"), (1000, 10**6, 10**7)):
        call = lambda p=name, n=steps: tabrl.learn(p, steps=n, seed=0).summary()  # noqa: E731
        yield f"learn, {name}, {steps:,} steps", call, f"learn {name} --steps {steps} --seed 0"
    for seeds in (2, 100, 1000):
        yield (
            f"sweep, {seeds:,} seeds × 10⁵ steps",
            lambda n=seeds: tabrl.sweep("Taxi-v4", ["sarsa"], seeds=n, steps=1e5).ranking(),
            f"sweep Taxi-v4 --agent sarsa --seeds {seeds} --steps 1e5",
        )
    yield (
        "sweep, 100 seeds × 10⁵ steps, tracked",
        lambda: tabrl.sweep("FrozenLake8x8-v1", ["sarsa"], seeds=100, steps=1e5, track="greedy").ranking(),
        "sweep FrozenLake8x8-v1 --agent sarsa --seeds 100 --steps 1e5 --track greedy",
    )
    for rows in (1000, 300_000, 3_000_000):
        tabrl.record("airline", steps=rows, seed=1).to_frame().rename({"action": "price"}).write_csv(
            "log.csv"
        )
        words = " ".join(f"--{k} {v if isinstance(v, str) else ','.join(v)}" for k, v in COLUMNS.items())
        call = lambda: tabrl.fit(tabrl.read_log("log.csv", **COLUMNS), gamma=1)  # noqa: E731
        yield f"fit, {rows:,} rows", call, f"fit log.csv {words} --gamma 1 --out fit.npz"
        fitted = call()
        yield (
            f"apply, {rows:,} rows",
            lambda r=fitted: r.recommend("log.csv"),
            "apply fit.npz log.csv --out t.csv",
        )
        yield (
            f"compare, {rows:,} rows",
            lambda: tabrl.compare(tabrl.read_log("log.csv", **COLUMNS), {"even": "uniform"}, gamma=1),
            f"compare log.csv {words} --gamma 1 --policy uniform",
        )


def command(words):
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", COMMAND, *words.split()], env=variables, capture_output=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - began, int(done.stdout.split(b"VmHWM:")[1].split()[0]) // 1024


def main():
    header("Job", "Python, s", "Command, s", "Peak, MB")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for title, call, words in cases():
            (warm,) = seconds(call, repeats=1)
            warm = seconds(call, repeats=2 if warm < 5 else 1)[0]  # the first call may have compiled
            whole, peak = command(words)
            row(title, f"{warm:.2g}", f"{whole:.2g}", peak)
