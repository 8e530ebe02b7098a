"""What the loop asks of a rule, and what it tells it."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.jit import by_type, inline
from tabrl.kernels.learning.q_table import (
    QTable,
    max_value,
    q_value,
    visits,
)
from tabrl.kernels.learning.schedules import Clock, Rate, rate_at


class Transition(NamedTuple):
    """From one of a learner's moves to its next.

    Actions are columns of the table, so they are 0 when learning state values.
    """

    state: int
    action: int
    taken: int  # the action itself, whatever the table
    reward: float
    next_state: int  # as `~state`, if terminated
    next_action: int  # only for rules that look ahead, and only if not terminated
    terminated: bool
    truncated: bool
    clock: Clock
    word: np.uint64  # random; `draw(word + RULE)` is the rule's to use


@by_type
def update(rule: Any, table: QTable, behaviour: Any, step: Transition) -> float:
    """Learn from a step, and return the summed size of the errors corrected. Visits are counted after."""
    raise NotImplementedError


@by_type
def looks_ahead(rule: Any) -> bool:
    """Whether the next action is chosen before the update."""
    return False


@by_type
def on_truncation(rule: Any, table: QTable, behaviour: Any, state: int, action: int, clock: Clock) -> float:
    """The episode stops in `state` without having ended: settle what is pending. Returns as `update`."""
    return 0.0


@inline
def step_size(alpha: Rate, table: QTable, step: Transition) -> float:
    return rate_at(alpha, step.clock, visits(table, step.state, step.action))


@inline
def best_next(table: QTable, step: Transition) -> float:
    return 0.0 if step.terminated else max_value(table, step.next_state)


@inline
def taken_next(table: QTable, step: Transition) -> float:
    return 0.0 if step.terminated else q_value(table, step.next_state, step.next_action)
