"""The default agent's shortfall from the optimum after a million steps, over 100 seeds"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import tabrl
from benchmarks.common import header, row
from benchmarks.exploration import CLOSE, TRAPS, USUAL, optimum, shortfall

SEEDS = range(1000, 1100)


def missed(mdp, best, seed):
    return max(shortfall(mdp, tabrl.learn(mdp, steps=1e6, seed=seed), best), 0.0)


def main(problems=USUAL | TRAPS, workers=None):
    header("Problem", "Seeds within 2%", "Median run", "95th-percentile run", "Worst run")
    for name, build in problems.items():
        mdp = build()
        with ThreadPoolExecutor(workers) as pool:
            runs = np.array(list(pool.map(partial(missed, mdp, optimum(mdp)[0]), SEEDS)))
        shown = np.percentile(runs, [50, 95, 100], method="higher")
        row(name, np.count_nonzero(runs <= CLOSE), *(f"{share:.2%}" for share in shown))
