"""Following a policy without learning, and keeping the steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.kernels.learning.rules.recording import ENTRY, TapeRule
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.memory import Memory
from tabrl.learning.runtime.curves import Budget
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.learner import Player
from tabrl.learning.runtime.runner import Run
from tabrl.learning.views import view_for
from tabrl.problems.protocol import Problem
from tabrl.problems.resolution import ProblemLike, opened
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.labels import Labels
from tabrl.problems.spaces.view import Observe

MAX_STEPS = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Tape(Agent):
    def rule(self, memory: Memory) -> Any:
        return TapeRule(memory.pool(ENTRY))


def play(run: Run, budget: Budget, receive: Callable[[np.ndarray], None]) -> None:
    """Hand the steps of a run of `Tape` to `receive`, a batch at a time. It must copy what it keeps."""

    def drain() -> None:
        pool = run.learners[0].memory.pool(ENTRY)
        receive(pool.entries[: pool.used[0]])
        pool.used[0] = 0

    run.go(np.array([[budget.steps, budget.episodes]]), drain)


class Rollout(NamedTuple):
    """One array entry per step. States and actions are indices."""

    states: Labels
    actions: Labels
    name: str
    gamma: float | None
    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_state: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    propensity: np.ndarray | None


def rollout(
    problem: ProblemLike,
    policy: Any,
    *,
    steps: float | None = None,
    episodes: float | None = None,
    seed: int | None = None,
    observe: Observe = None,
    actions: Bins | None = None,
) -> Rollout:
    with opened(problem, view_for(policy, observe, actions, drawn=True)) as resolved:
        return _rollout(resolved, policy, Budget.of(steps, episodes, None, 100_000), checks.seed(seed))


def returns(problem: ProblemLike, policy: Any, episodes: int, steps: int, seed: int | None) -> list[float]:
    """What each episode pays, for someone who is watching."""
    with opened(problem, view_for(policy, drawn=True, blind=True)) as resolved:
        run = _rollout(resolved, policy, Budget(steps, episodes), checks.seed(seed))
    ends = run.terminated | run.truncated
    return list(map(float, np.bincount(np.cumsum(ends) - ends, run.reward)))


def _rollout(resolved: Problem, policy: Any, budget: Budget, seed: int) -> Rollout:
    too_long = SettingError(f"At most {MAX_STEPS:,} steps can be recorded at once.")
    if min(budget.steps, budget.episodes) > MAX_STEPS:
        raise too_long
    following = FixedPolicy(resolved, policy)
    if following.consultation:
        following.consultation.answers = []
    run = Run(resolved, [Player(resolved, Tape(), 1.0, following)], [seed])
    batches = []

    def keep(entries: np.ndarray) -> None:
        batches.append(entries.copy())
        if run.steps > MAX_STEPS:
            raise too_long

    play(run, budget, keep)
    tape = np.concatenate(batches)
    columns = {name: tape[name].copy() for name in Rollout._fields[4:-1]}
    columns["truncated"][-1] = not columns["terminated"][-1]
    states, propensity = run.connection.states[0], _propensities(following, tape)
    return Rollout(states, resolved.actions, resolved.name, resolved.gamma, **columns, propensity=propensity)


def _propensities(following: FixedPolicy, tape: np.ndarray) -> np.ndarray | None:
    consultation, weights = following.consultation, following.weights
    if consultation is None or consultation.answers is None:
        return np.ones(len(tape)) if weights is None else weights[tape["state"], tape["action"]]
    if not consultation.tells_chances:
        return None
    # It was also asked wherever an episode was truncated, and no step followed.
    asked = np.arange(len(tape)) + np.cumsum(tape["truncated"]) - tape["truncated"]
    taken = zip(asked.tolist(), tape["action"].tolist(), strict=True)
    return np.array([sum(p for one, p in consultation.answers[at] if one == action) for at, action in taken])
