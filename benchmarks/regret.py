"""The default agent's regret, as a multiple of a plain posterior sampler's"""

from statistics import geometric_mean

import numpy as np

import tabrl
from benchmarks import posterior_sampling
from benchmarks.common import header, row
from benchmarks.exploration import USUAL, optimum

SEEDS = range(1000, 1005)
MARKS = (10_000, 100_000, 1_000_000)


def main():
    header("Problem", *(f"{mark:,} steps" for mark in MARKS))
    ratios = []
    for name, build in USUAL.items():
        mdp = build()
        gaps = optimum(mdp)[1]
        ours = [[tabrl.learn(mdp, steps=mark, seed=seed).visits for mark in MARKS] for seed in SEEDS]
        theirs = [posterior_sampling.visits(mdp, mdp.gamma or 0.99, MARKS, seed) for seed in SEEDS]
        ratios.append(
            np.divide(*((np.array(visits) * gaps).sum(axis=(0, 2, 3)) for visits in (ours, theirs)))
        )
        row(name, *ratios[-1])
    row("**Geometric mean**", *map(geometric_mean, zip(*ratios, strict=True)))
