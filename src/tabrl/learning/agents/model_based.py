"""The agents that count the transitions they see and plan on the counts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl.kernels.learning.behaviours import EpsilonGreedy
from tabrl.kernels.learning.rules import counts, dyna, prioritized_sweeping, queue
from tabrl.learning.agents.agent import Agent, Explorer
from tabrl.learning.agents.counted_model import solve_counts
from tabrl.learning.agents.schedules import Power, Schedule, rate
from tabrl.learning.agents.td import OFF_POLICY_EPSILON, QLearning
from tabrl.learning.runtime.memory import LINKS, Memory

if TYPE_CHECKING:
    from tabrl.learning.runtime.runner import Run

# Optimism goes by the rewards seen, so only chance finds a rare one that dwarfs them.
CURIOSITY = Power(start=0.05, scale=100_000, end=0.005, by="step")
MOST_PATIENT = 0.99  # the discount for exploring, at most


def _model(memory: Memory) -> dict[str, Any]:
    return memory.pool(counts.EDGE) | {
        "outcomes": memory.array("outcomes", memory.pairs, np.uint32, at_most=LINKS),
        "causes": memory.array("causes", memory.states + 1, np.uint32, at_most=LINKS),
    }


def _planner(memory: Memory, gamma: float) -> prioritized_sweeping.Planner:
    states = memory.states
    waiting = queue.Queue(
        memory.array("heap", states + 1, queue.WAITER),
        memory.array("places", states, np.uint32, at_most=states),
        memory.array("heap_size", 1, np.int64, at_most=states),
    )
    backups = memory.array("backups", memory.pairs, prioritized_sweeping.BACKUP)
    return prioritized_sweeping.Planner(
        gamma, backups, memory.array("told", states), memory.array("credit", 1), waiting
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DynaQ(QLearning, name="dyna-q"):
    """Q-learning that follows each real step with `planning_steps` drawn from the counted model."""

    planning_steps: int = 5

    def rule(self, memory: Memory) -> Any:
        tried = memory.array("tried", memory.pairs, np.int64, at_most=memory.pairs - 1)
        tried_count = memory.array("tried_count", 1, np.int64, at_most=memory.pairs)
        return dyna.DynaRule(super().rule(memory), self.planning_steps, tried, tried_count, **_model(memory))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrioritizedSweeping(Explorer, name="prioritized-sweeping"):
    """About `planning_steps` expected updates a step, where values moved most and beyond `threshold`."""

    epsilon: float | Schedule = OFF_POLICY_EPSILON
    planning_steps: int = 10
    threshold: float = 1e-9

    def rule(self, memory: Memory) -> Any:
        planner = _planner(memory, memory.gamma)
        return prioritized_sweeping.SweepingRule(
            planner, self.planning_steps, self.threshold, **_model(memory)
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelBased(Agent, name="model-based"):
    """The default agent: it counts transitions, and plans with optimism about little-tried actions.

    Its result solves the model that the counts suggest, without the optimism.
    """

    controls = True

    def rule(self, memory: Memory) -> Any:
        # Undiscounted, a loop that pays nothing would look as good as the hope at its end, for ever.
        planner = _planner(memory, min(memory.gamma, MOST_PATIENT))
        outlook = memory.array("outlook", 1, prioritized_sweeping.OUTLOOK)
        return prioritized_sweeping.OptimisticRule(planner, outlook, **_model(memory))

    def behaviour(self, memory: Memory) -> Any:
        return EpsilonGreedy(rate(CURIOSITY, memory.gamma), np.zeros(memory.width))

    def conclude(self, run: Run) -> tuple[np.ndarray, np.ndarray]:
        q, choices, gamma = solve_counts(run.rule.pool[: run.rule.used[0]], run.allowed(), run.memory.gamma)
        run.notes = (
            {}
            if gamma == run.memory.gamma
            else {"note": f"the counts have no values at this gamma; these are at {gamma}"}
        )
        return q, choices
