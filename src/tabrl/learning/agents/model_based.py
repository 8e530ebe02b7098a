"""The agents that count the transitions they see and plan on the counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabrl.kernels.learning.behaviours import EpsilonGreedy
from tabrl.kernels.learning.rules import counts, dyna, optimism, optimistic_sweeping, prioritized_sweeping
from tabrl.kernels.learning.rules.queue import WAITER, Queue
from tabrl.learning.agents.agent import Agent, Conclusion, Explorer
from tabrl.learning.agents.counted_model import solve_counts
from tabrl.learning.agents.memory import Holds, Memory
from tabrl.learning.agents.schedules import Schedule, rate
from tabrl.learning.agents.td import OFF_POLICY_EPSILON, QLearning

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


def _queue(memory: Memory) -> Queue:
    return Queue(
        memory.per_state("heap", WAITER, more=1, holds={"state": "state"}),
        memory.per_state("places", np.uint32, holds="state count"),
        memory.fixed("heap_size", 1, np.int64, holds="state count"),
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DynaQ(QLearning, name="dyna-q"):
    """Q-learning that follows each real step with `planning_steps` drawn from the counted model."""

    planning_steps: int = 5

    def rule(self, memory: Memory) -> object:
        tried = memory.per_pair("tried", np.int64, holds="pair")
        tried_count = memory.fixed("tried_count", 1, np.int64, holds="pair count")
        return dyna.DynaRule(super().rule(memory), self.planning_steps, tried, tried_count, _model(memory))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrioritizedSweeping(Explorer, name="prioritized-sweeping"):
    """About `planning_steps` expected updates a step, where values moved most and beyond `threshold`."""

    epsilon: float | Schedule = OFF_POLICY_EPSILON
    planning_steps: int = 10
    threshold: float = 1e-9

    def rule(self, memory: Memory) -> object:
        return prioritized_sweeping.SweepingRule(
            memory.gamma,
            self.planning_steps,
            self.threshold,
            _model(memory),
            memory.per_pair("backups", prioritized_sweeping.BACKUP),
            memory.per_state("told"),
            memory.fixed("credit", 1),
            _queue(memory),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelBased(Agent, name="model-based"):
    """The default agent: it counts transitions, and plans with optimism about little-tried actions.

    Its result solves the model that the counts suggest, without the optimism.
    """

    controls = True

    def rule(self, memory: Memory) -> object:
        return optimistic_sweeping.OptimisticRule(
            memory.gamma,
            _model(memory),
            memory.per_pair("sums", optimistic_sweeping.SUMS),
            memory.per_state("told", optimistic_sweeping.TOLD, holds={"choice": "action"}),
            memory.per_state("met", np.uint32, holds="state"),
            _queue(memory),
            memory.fixed("outlook", 1, optimism.OUTLOOK),
            memory.fixed("progress", 1, optimistic_sweeping.PROGRESS, holds={"met": "state count"}),
        )

    def behaviour(self, memory: Memory) -> object:
        return EpsilonGreedy(rate(0.0, memory.gamma), np.zeros(memory.width))

    def conclude(self, rule: Any, memory: Memory, allowed: Callable[[], np.ndarray]) -> Conclusion:
        pool = rule.model.pool
        q, choices, gamma = solve_counts(pool.entries[: pool.used[0]], allowed(), memory.gamma)
        note = f"the counts have no values at this gamma; these are at {gamma}"
        return Conclusion(q, choices, {} if gamma == memory.gamma else {"note": note})
