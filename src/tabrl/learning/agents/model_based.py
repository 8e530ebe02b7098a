"""The agents that count the transitions they see and plan on the counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabrl.kernels.learning.behaviours import EpsilonGreedy
from tabrl.kernels.learning.rules import counts, dyna, optimism, optimistic_sweeping, prioritized_sweeping
from tabrl.kernels.learning.rules.one_step import QRule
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
    """Dyna-Q: Q-learning that also replays steps from a model of what it has seen.

    Each real step makes Q-learning's update, and is counted. Then `planning_steps` more updates are made,
    each on a pair that was tried before and an outcome drawn in proportion to its counts (Sutton & Barto,
    section 8.2).

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon()`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 1 to 0.1.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.
    planning_steps : int, default 5
        The replayed steps after each real one.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.DynaQ(planning_steps=3), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    planning_steps: int = 5

    def plain_rule(self, memory: Memory) -> object:
        tried = memory.per_pair("tried", np.int64, holds="pair")
        tried_count = memory.fixed("tried_count", 1, np.int64, holds="pair count")
        learner = QRule(rate(self.alpha, memory.gamma), memory.gamma)
        return dyna.DynaRule(learner, self.planning_steps, tried, tried_count, _model(memory))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrioritizedSweeping(Explorer, name="prioritized-sweeping"):
    """Prioritized sweeping: plan on the counted model, first where values have moved most.

    With the chances p and mean rewards r that the counts suggest,

        Q(s, a) = Σ p(s′ | s, a) [r + γ max Q(s′, ·)]

    is brought up to date for the pairs that lead to the state whose value has changed most (Sutton & Barto,
    section 8.4).

    Parameters
    ----------
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 1 to 0.1.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0.
    planning_steps : int, default 10
        The pairs updated after each real step, on average.
    threshold : float, default 1e-9
        A change of value up to this size is not passed on.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.PrioritizedSweeping(), steps=20_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    optimism = None  # its updates leave nothing of the initial value
    epsilon: float | Schedule = OFF_POLICY_EPSILON
    planning_steps: int = 10
    threshold: float = 1e-9

    def plain_rule(self, memory: Memory) -> object:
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
    """The default agent: it needs few steps, and has no settings.

    It counts the transitions that it sees, and plans on the counts by prioritized sweeping. While it learns,
    an action tried n times is valued at its mean r + γ V(s′) plus a bonus that falls with n, so it goes where
    it knows least or hopes for most. The bonus follows the rewards and the noise seen, and builds on the
    optimistic initial model of Szita and Lőrincz.

    Its result solves the counted model without the bonus. So the policy is usually well ahead of the returns
    that were earned while exploring. It tries every action that it can reach: give it more steps than there
    are pairs of states and actions.

    Examples
    --------
    >>> result = tabrl.learn("river-swim", tabrl.ModelBased(), steps=5000, seed=0)
    >>> result.policy(0)
    'right'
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
