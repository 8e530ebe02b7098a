"""Exact measures of a run in progress. They are taken between calls to the loop, so cannot slow it."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tabrl.learning.runtime import scores
from tabrl.learning.runtime.runner import Run
from tabrl.learning.runtime.tables import resting
from tabrl.planning.policy_evaluation import policy_values
from tabrl.problems.mdp.model import MDP
from tabrl.results.policy import Policy

COLUMNS = {"greedy": "value", "exploring": "value", "error": "value_error"}


def tracker(track: str, run: Run, gamma: float | None) -> Callable[[], float]:
    mdp = run.problem
    assert isinstance(mdp, MDP)
    if run.following:
        truth = policy_values(mdp, run.following.policy, run.memory.gamma)
        live = np.flatnonzero(~resting(mdp) & np.isfinite(truth))
        return lambda: math.sqrt(((run.values.pairs["q"][live] - truth[live]) ** 2).sum() / max(len(live), 1))
    if track == "exploring":
        return lambda: (
            scores.value(mdp, Policy(mdp.states, mdp.actions, weights=run.exploring_weights()), gamma).value
        )

    @lru_cache(maxsize=8)  # a greedy policy soon settles, or flips between a few
    def worth(choices: bytes) -> float:
        return scores.value(
            mdp, Policy(mdp.states, mdp.actions, np.frombuffer(choices, np.int32)), gamma
        ).value

    return lambda: worth(run.agent.conclude(run)[1].astype(np.int32).tobytes())
