"""Exact measures of a run in progress. They are taken between calls to the loop, so cannot slow it."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tabrl.learning.runtime import scores
from tabrl.learning.runtime.runner import Run
from tabrl.planning.api import solve
from tabrl.planning.policy_evaluation import policy_values
from tabrl.problems.mdp.model import MDP
from tabrl.problems.mdp.sampling import resting
from tabrl.results.policy import Policy

COLUMNS = {"greedy": "value", "exploring": "value", "error": "value_error", "regret": "regret"}


def tracker(track: str, run: Run) -> Callable[[], float]:
    learner = run.learners[0]
    mdp, gamma = learner.player.seat.model, learner.player.criterion
    assert mdp is not None
    if learner.policy:
        truth = policy_values(mdp, learner.policy.policy, learner.player.gamma)
        live = np.flatnonzero(~resting(mdp) & np.isfinite(truth))
        return lambda: math.sqrt(
            ((learner.values("q")[live, 0] - truth[live]) ** 2).sum() / max(len(live), 1)
        )
    if track == "regret":
        gaps = action_gaps(mdp, gamma)
        return lambda: _regret(learner.values("visits"), gaps)
    if track == "exploring":
        return lambda: (
            scores.value(
                mdp, Policy(mdp.states, mdp.actions, weights=learner.exploring_weights(run.clock())), gamma
            ).value
        )

    @lru_cache(maxsize=8)  # a greedy policy soon settles, or flips between a few
    def worth(choices: bytes) -> float:
        return scores.value(
            mdp, Policy(mdp.states, mdp.actions, np.frombuffer(choices, np.int32)), gamma
        ).value

    return lambda: worth(learner.conclude().choices.astype(np.int32).tobytes())


def action_gaps(mdp: MDP, gamma: float | None) -> np.ndarray:
    """(S, A): V*(s) − Q*(s, a), which is 0 for an optimal action and infinite for one that is not allowed."""
    if ("gaps", gamma) not in mdp.derived:
        best = solve(mdp, gamma=gamma) if gamma is not None else solve(mdp, method="relative-value-iteration")
        assert best.q is not None
        with np.errstate(invalid="ignore"):  # where even the best action is worth −∞, none is a mistake
            gaps = best.q.max(axis=1, keepdims=True) - best.q
        mdp.derived["gaps", gamma] = np.where(gaps > 2 * best.error_bound, gaps, 0.0)
    found: np.ndarray = mdp.derived["gaps", gamma]
    return found


def _regret(visits: np.ndarray, gaps: np.ndarray) -> float:
    taken = visits > 0
    return float(visits[taken] @ gaps[taken])
