"""Several learners: the pricing market beside the C loop, self-play, and PettingZoo"""

import ctypes
import time
from functools import partial

import numpy as np
import pettingzoo

import tabrl
from benchmarks import peers
from benchmarks.common import header, row, seconds

ALPHA, BETA, STABLE, CAP = 0.15, 4e-6, 100_000, 10**9
RUNS = {2: 20, 3: 4, 4: 1}  # by the number of firms


def in_c(market, seed):
    """The steps of one run, stopping included."""
    payoffs, run = market.form.payoffs, peers.library("market").market
    q, last = np.empty((market.states.size, market.players, len(market.prices))), ctypes.c_int()
    run.restype = ctypes.c_int64
    return run(
        market.players,
        len(market.prices),
        payoffs.ctypes.data_as(ctypes.c_void_p),
        *map(ctypes.c_double, (ALPHA, BETA, market.gamma)),
        *map(ctypes.c_int64, (seed, STABLE, CAP)),
        q.ctypes.data_as(ctypes.c_void_p),
        ctypes.byref(last),
    )


def in_tabrl(market, seed):
    return tabrl.learn(market, market.agent(ALPHA, BETA), stable=STABLE, steps=CAP, seed=seed).steps


def markets():
    header("Firms", "C, M steps/s", "tabrl", "× C")
    for firms, runs in RUNS.items():
        market, steps = tabrl.PricingMarket(firms), {}

        def work(run, market=market, runs=runs, steps=steps):
            steps[run] = sum(run(market, seed) for seed in range(runs))

        c, ours = seconds(partial(work, in_c), partial(work, in_tabrl))
        c, ours = steps[in_c] / c / 1e6, steps[in_tabrl] / ours / 1e6
        row(firms, round(c), round(ours), ours / c)


def cores():
    header("Firms", "A sweep on one core, M steps/s", "On two", "Speed-up")
    for firms, runs in {2: 60, 3: 8, 4: 2}.items():
        market = tabrl.PricingMarket(firms)
        sweep = partial(
            tabrl.sweep, market, [market.agent(ALPHA, BETA)], seeds=runs, stable=STABLE, steps=CAP
        )
        steps = sweep().runs()["steps"].sum()
        one, two = seconds(partial(sweep, workers=1), partial(sweep, workers=2), repeats=2)
        row(firms, round(steps / one / 1e6), round(steps / two / 1e6), one / two)


def self_play(seeds=20):
    header("Game", "Steps", f"Unexploitable, of {seeds}", "Seconds a run")
    for name in ("tic-tac-toe", "nim"):
        tabrl.learn(name, steps=10)
        for steps in (10**6, 10**7):
            began = time.perf_counter()
            results = [tabrl.learn(name, steps=steps, seed=seed) for seed in range(seeds)]
            each = (time.perf_counter() - began) / seeds
            row(name, f"{steps:,}", sum(not result.gaps().any() for result in results), each)


def bare_turns(env, actions):
    moves, left = iter(actions), len(actions)
    while left:
        env.reset(seed=0 if left == len(actions) else None)
        for _ in env.agent_iter():
            env.last()
            if not left:
                break
            env.step(next(moves))
            left -= 1


def bare_parallel(env, actions):
    env.reset(seed=0)
    for action in actions:
        env.step(action)
        if not env.agents:
            env.reset()


def zoo(steps=40_000):
    header("PettingZoo environment", "Bare step, µs", "Learning, share of that rate")
    for kind, name in (
        ("aec", "tictactoe-v3"),
        ("aec", "connect_four-v3"),
        ("aec", "rps-v2"),
        ("parallel", "rps-v2"),
    ):
        # Replay the agents' own actions, so that both sides step and reset alike.
        env, spy, actions = *(pettingzoo.make(kind, f"classic/{name}") for _ in range(2)), []
        spy.step = lambda action, step=spy.step, kept=actions: kept.append(action) or step(action)
        run = partial(tabrl.learn, steps=steps, seed=0)
        run(spy)
        alone, ours = seconds(
            partial(bare_turns if kind == "aec" else bare_parallel, env, actions), partial(run, env)
        )
        row(f"{name}, {kind}", alone / steps * 1e6, alone / ours)


def main():
    for part in (markets, cores, self_play, zoo):
        part()
        print()
