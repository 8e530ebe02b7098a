"""What the loop asks of a rule, and what it tells it."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.jit import by_type, inline
from tabrl.kernels.learning.q_table import Values
from tabrl.kernels.learning.schedules import Now, Rate, rate_at


class Step(NamedTuple):
    """One transition. Actions are columns of the table, so they are 0 when learning state values."""

    state: int
    action: int
    taken: int  # the action itself, whatever the table
    reward: float
    next_state: int  # as `~state`, if terminated
    next_action: int  # only for rules that look ahead, and only if not terminated
    terminated: bool
    now: Now
    word: np.uint64  # random; `draw(word + RULE)` is the rule's to use


@by_type
def update(rule: Any, values: Values, behaviour: Any, step: Step) -> float:
    """Learn from a step, and return the summed size of the errors corrected. Visits are counted after."""
    raise NotImplementedError


@by_type
def looks_ahead(rule: Any) -> bool:
    """Whether the next action is chosen before the update."""
    return False


@by_type
def cut(rule: Any, values: Values, behaviour: Any, state: int, action: int, now: Now) -> float:
    """The episode stops in `state` without having ended: settle what is pending. Returns as `update`."""
    return 0.0


@inline
def step_size(alpha: Rate, values: Values, step: Step) -> float:
    return rate_at(alpha, step.now, values.pairs[u(step.state * values.width + step.action)].visits)


@inline
def best_next(values: Values, step: Step) -> float:
    return 0.0 if step.terminated else values.states[u(step.next_state)].top


@inline
def taken_next(values: Values, step: Step) -> float:
    return 0.0 if step.terminated else values.pairs[u(step.next_state * values.width + step.next_action)].q
