"""Peak memory of learning on a million states, the model and Python included"""

import resource
import subprocess
import sys

import numpy as np
from scipy import sparse

import tabrl
from benchmarks.common import header, row

STATES, ACTIONS, OUTCOMES, STEPS = 1_000_000, 4, 3, 3_000_000


def scattered():
    rng, size = np.random.default_rng(0), STATES * ACTIONS * OUTCOMES
    successors, indptr = rng.integers(STATES, size=size, dtype=np.int32), np.arange(0, size + 1, OUTCOMES)
    moves = sparse.csr_array((np.full(size, 1 / OUTCOMES), successors, indptr.astype(np.int32)))
    return tabrl.MDP.from_arrays(moves, rng.random((STATES, ACTIONS)), gamma=0.95)


def main():
    header("Agent", "Peak, GB")
    for agent in ("none", "q-learning", "model-based"):
        peak = subprocess.run([sys.executable, "-m", __name__, agent], capture_output=True, check=True).stdout
        row("the model alone" if agent == "none" else agent, float(peak))


if __name__ == "__main__":
    model = scattered()
    if sys.argv[1] != "none":
        tabrl.learn(model, sys.argv[1], steps=STEPS, seed=0)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)
