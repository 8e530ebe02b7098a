"""Several learners: the pricing market beside the C loop"""

import ctypes
from functools import partial

import numpy as np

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


def main():
    markets()
