"""From Python functions to a proven answer, and a simulator's first and later runs"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tabrl

CAPACITY = 10  # of each day's order
DEMAND = [math.exp(-9) * 9**count / math.factorial(count) for count in range(24)]
DEMAND.append(1 - sum(DEMAND))


def orders(stock):
    return range(CAPACITY + 1)


def sell(units, wanted):
    sold = min(units, wanted)
    return units - sold, wanted - sold


def day(stock, order, demand):
    """Goods keep for five days and the oldest sell first. The state is the stock of each age."""
    spoiled, wanted = sell(stock[0], demand)
    first, wanted = sell(stock[1], wanted)
    second, wanted = sell(stock[2], wanted)
    third, wanted = sell(stock[3], wanted)
    fourth, wanted = sell(stock[4], wanted)
    held = first + second + third + fourth
    reward = 5.0 * (demand - wanted) - 2 * order - 0.1 * held - spoiled - wanted
    return (first, second, third, fourth, order), reward


def events(stock, order):
    for demand, chance in enumerate(DEMAND):
        following, reward = day(stock, order, demand)
        yield chance, following, reward, False


def step(stock, order, rng):
    following, reward = day(stock, order, rng.poisson(9))
    return following, reward, False


def solve(compile):
    """Without `compile`, this also runs on release 0.1.0."""
    model = tabrl.MDP.from_events((0,) * 5, orders, events, **{"compile": True} if compile else {})
    return tabrl.solve(model, gamma=0.95).value((0,) * 5)


def learn():
    shop = tabrl.Simulator(step, lambda rng: (0, 0, 0, 0, 0), states=(11,) * 5, actions=11, gamma=0.95)
    return tabrl.learn(shop, tabrl.QLearning(), steps=1000, seed=0).steps


def in_new_process(call, cache):
    """Seconds from the start of Python to the answer, and the answer."""
    command = [sys.executable, "-c", f"from benchmarks.building import *; print({call})"]
    began = time.perf_counter()
    answer = subprocess.check_output(command, env=os.environ | {"TABRL_CACHE_DIR": cache}, text=True)
    return time.perf_counter() - began, float(answer)


def forget_users_code(cache):
    for file in Path(cache).glob("*/*"):
        if not file.name.startswith("tabrl."):
            file.unlink()


def main():
    from benchmarks.common import header, row

    with tempfile.TemporaryDirectory() as cache:
        runs = {"Compiled, with an empty cache": in_new_process("solve(True)", cache)}
        forget_users_code(cache)
        runs["Compiled, after an edit"] = in_new_process("solve(True)", cache)
        runs["Compiled, again"] = in_new_process("solve(True)", cache)
        runs["Not compiled"] = slow, _ = in_new_process("solve(False)", cache)
        header("A perishable inventory of 161,051 states", "Seconds", "Speed-up", "Value")
        for name, (seconds, value) in runs.items():
            row(name, seconds, slow / seconds, f"{value:.6f}")

        print()
        header("The same shop as a simulator, 1,000 steps", "Seconds")
        row("With an empty cache", in_new_process("learn()", cache)[0])
        forget_users_code(cache)
        row("After an edit", in_new_process("learn()", cache)[0])
        row("Again", in_new_process("learn()", cache)[0])
