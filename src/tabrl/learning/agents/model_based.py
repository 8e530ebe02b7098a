"""The agents that count the transitions they see and plan on the counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabrl.kernels.learning.behaviours import EpsilonGreedy
from tabrl.kernels.learning.rules import counts, dyna, prioritized_sweeping, queue
from tabrl.learning.agents.agent import Agent, Conclusion, Explorer
from tabrl.learning.agents.counted_model import solve_counts
from tabrl.learning.agents.memory import Holds, Memory
from tabrl.learning.agents.schedules import Power, Schedule, rate
from tabrl.learning.agents.td import OFF_POLICY_EPSILON, QLearning

# Optimism goes by the rewards seen, so only chance finds a rare one that dwarfs them.
CURIOSITY = Power(start=0.05, scale=100_000, end=0.005, by="step")
MOST_PATIENT = 0.99  # the discount for exploring, at most


_EDGE: Holds = {
    "state": "state",
    "action": "action",
    "successor": "successor",
    "next_outcome": "earlier link",
    "next_cause": "earlier link",
}


def _model(memory: Memory) -> counts.Counts:
    return counts.Counts(
        memory.pool(counts.EDGE, holds=_EDGE),
        memory.per_pair("outcomes", np.uint32, holds="link"),
        memory.per_state("causes", np.uint32, holds="link"),
    )


def _planner(memory: Memory, gamma: float) -> prioritized_sweeping.Planner:
    waiting = queue.Queue(
        memory.per_state("heap", queue.WAITER, more=1, holds={"state": "state"}),
        memory.per_state("places", np.uint32, holds="state count"),
        memory.fixed("heap_size", 1, np.int64, holds="state count"),
    )
    backups = memory.per_pair("backups", prioritized_sweeping.BACKUP)
    return prioritized_sweeping.Planner(
        gamma, backups, memory.per_state("told"), memory.fixed("credit", 1), waiting
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DynaQ(QLearning, name="dyna-q"):
    """Q-learning that follows each real step with `planning_steps` drawn from the counted model."""

    planning_steps: int = 5

    def rule(self, memory: Memory) -> Any:
        tried = memory.per_pair("tried", np.int64, holds="pair")
        tried_count = memory.fixed("tried_count", 1, np.int64, holds="pair count")
        return dyna.DynaRule(super().rule(memory), self.planning_steps, tried, tried_count, _model(memory))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrioritizedSweeping(Explorer, name="prioritized-sweeping"):
    """About `planning_steps` expected updates a step, where values moved most and beyond `threshold`."""

    epsilon: float | Schedule = OFF_POLICY_EPSILON
    planning_steps: int = 10
    threshold: float = 1e-9

    def rule(self, memory: Memory) -> Any:
        planner = _planner(memory, memory.gamma)
        return prioritized_sweeping.SweepingRule(planner, self.planning_steps, self.threshold, _model(memory))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelBased(Agent, name="model-based"):
    """The default agent: it counts transitions, and plans with optimism about little-tried actions.

    Its result solves the model that the counts suggest, without the optimism.
    """

    controls = True

    def rule(self, memory: Memory) -> Any:
        # Undiscounted, a loop that pays nothing would look as good as the hope at its end, for ever.
        planner = _planner(memory, min(memory.gamma, MOST_PATIENT))
        outlook = memory.fixed("outlook", 1, prioritized_sweeping.OUTLOOK)
        return prioritized_sweeping.OptimisticRule(planner, outlook, _model(memory))

    def behaviour(self, memory: Memory) -> Any:
        return EpsilonGreedy(rate(CURIOSITY, memory.gamma), np.zeros(memory.width))

    def conclude(self, rule: Any, memory: Memory, allowed: Callable[[], np.ndarray]) -> Conclusion:
        pool = rule.model.pool
        q, choices, gamma = solve_counts(pool.entries[: pool.used[0]], allowed(), memory.gamma)
        note = f"the counts have no values at this gamma; these are at {gamma}"
        return Conclusion(q, choices, {} if gamma == memory.gamma else {"note": note})
