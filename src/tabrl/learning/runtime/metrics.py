"""Exact measures of a run in progress: `track=`. Taking them changes nothing in the run."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np

from tabrl.kernels.learning import tracking
from tabrl.kernels.learning.schedules import Clock
from tabrl.learning.agents.agent import Agent
from tabrl.learning.runtime import scores
from tabrl.learning.runtime.learner import Learner
from tabrl.planning.api import solve
from tabrl.planning.policy_evaluation import policy_values
from tabrl.planning.start_values import StartValues
from tabrl.problems.mdp.model import MDP
from tabrl.problems.mdp.sampling import resting
from tabrl.results.policy import Policy

Track = Literal["greedy", "exploring", "regret", "error"]
COLUMNS = {"greedy": "value", "exploring": "value", "error": "value_error", "regret": "regret"}
_MOST_NOTES, _MOST_NOTED_ACTIONS = 4096, 2**18  # few enough to stay in the processor's cache


def is_noted_by_the_loop(track: str, agent: Agent) -> bool:
    """Otherwise the loop stops at each point for Python to look at the learner, one run at a time."""
    return track != "exploring" and (track != "greedy" or type(agent).conclude is Agent.conclude)


class Tracker:
    """Turns the loop's `notes` into `values`, one for each point that has been passed."""

    def __init__(self, track: str, learner: Learner) -> None:
        mdp, gamma = learner.player.seat.model, learner.player.criterion
        assert mdp is not None
        self._values = [np.empty(0)]
        self._read: Callable[[int, Clock], np.ndarray]
        if track == "error":
            truth = _true_values(mdp, learner)
            live = max(np.count_nonzero(~np.isnan(truth)), 1)
            notes = tracking.blank(tracking.ERROR, _MOST_NOTES)._replace(reference=truth)
            self._read = lambda count, _: np.sqrt(notes.numbers[:count] / live)
        elif track == "regret":
            notes = tracking.blank(tracking.REGRET, _MOST_NOTES)._replace(reference=action_gaps(mdp, gamma))
            self._read = lambda count, _: notes.numbers[:count].copy()
        elif track == "exploring":
            notes = tracking.blank()
            self._read = lambda _, clock: _exploring_value(mdp, learner.exploring_weights(clock), gamma)
        elif is_noted_by_the_loop(track, learner.agent):
            states, worth = mdp.states.size, _valuer(mdp, gamma)
            room = max(1, min(_MOST_NOTES, _MOST_NOTED_ACTIONS // states))
            policies, links = (
                np.empty((room, states), np.int32),
                tracking.links_for(learner.compiled.exits, states),
            )
            notes = tracking.blank(tracking.POLICY, room)._replace(policies=policies, links=links)
            self._read = lambda count, _: worth(policies[:count])
        else:
            notes, worth = tracking.blank(), _valuer(mdp, gamma)
            self._read = lambda *_: worth(learner.conclude().choices.astype(np.int32)[None])
        self.notes = notes

    def collect(self, clock: Clock) -> None:
        """Empty the notes."""
        if count := int(self.notes.filled[0]):
            self._values.append(self._read(count, clock))
            self.notes.filled[0] = 0

    @property
    def values(self) -> np.ndarray:
        return np.concatenate(self._values)


def _true_values(mdp: MDP, learner: Learner) -> np.ndarray:
    """(S, 1), with NaN for the states that do not count."""
    assert learner.policy is not None
    truth = policy_values(mdp, learner.policy.policy, learner.player.gamma)
    return np.where(~resting(mdp) & np.isfinite(truth), truth, np.nan)[:, None]


def _exploring_value(mdp: MDP, weights: np.ndarray, gamma: float | None) -> np.ndarray:
    return np.array([scores.value(mdp, Policy(mdp.states, mdp.actions, weights=weights), gamma).value])


def _valuer(mdp: MDP, gamma: float | None) -> Callable[[np.ndarray], np.ndarray]:
    """From (N, S) actions to each policy's value."""
    quickly = None if gamma is None else StartValues(mdp, gamma)

    @lru_cache(maxsize=8)  # a greedy policy soon settles, or flips between a few
    def slowly(choices: bytes) -> float:
        return scores.value(
            mdp, Policy(mdp.states, mdp.actions, np.frombuffer(choices, np.int32)), gamma
        ).value

    def worth(policies: np.ndarray) -> np.ndarray:
        values = quickly(policies) if quickly else np.full(len(policies), np.nan)
        for place in np.flatnonzero(np.isnan(values)):
            values[place] = slowly(policies[place].tobytes())
        return values

    return worth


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
