"""Rules that learn from one transition at a time (Sutton & Barto, chapter 6)."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.behaviours import expected
from tabrl.kernels.learning.q_table import (
    QTable,
    assign,
    legal_action,
    legal_count,
    max_value,
    pair_index,
    q_value,
    td_update,
)
from tabrl.kernels.learning.rules.protocol import Transition, best_next, step_size, taken_next
from tabrl.kernels.learning.schedules import Rate, a_step_later, rate_at
from tabrl.kernels.rng import RULE, below, draw


class QRule(NamedTuple):
    """Toward r + γ max Q(s′, ·). On a table of one column, that is TD(0)."""

    alpha: Rate
    gamma: float

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        target = step.reward + self.gamma * best_next(table, step)
        return td_update(table, step.state, step.action, target, step_size(self.alpha, table, step))


class SarsaRule(NamedTuple):
    """Toward r + γ Q(s′, a′), where a′ is then really taken."""

    alpha: Rate
    gamma: float

    def looks_ahead(self) -> bool:
        return True

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        target = step.reward + self.gamma * taken_next(table, step)
        return td_update(table, step.state, step.action, target, step_size(self.alpha, table, step))


class ExpectedSarsaRule(NamedTuple):
    """Toward r + γ Σ π(a | s′) Q(s′, a)."""

    alpha: Rate
    gamma: float

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        ahead = (
            0.0 if step.terminated else expected(behaviour, table, step.next_state, a_step_later(step.clock))
        )
        alpha = step_size(self.alpha, table, step)
        return td_update(table, step.state, step.action, step.reward + self.gamma * ahead, alpha)


class DoubleQRule(NamedTuple):
    """One of two tables picks the next action and the other values it. Behaviour follows their mean."""

    alpha: Rate
    gamma: float
    halves: np.ndarray  # (pairs, 2) PAIR

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        word = draw(step.word + RULE)
        side, target = below(word, 2), step.reward
        if not step.terminated:
            top, ahead, ties = -np.inf, 0.0, 0
            for place in range(legal_count(table, step.next_state)):
                pair = pair_index(table, step.next_state, legal_action(table, step.next_state, place))
                q = self.halves[pair, u(side)].q
                if q >= top:
                    top, ties, word = q, ties + 1 if q == top else 1, draw(word + RULE)
                    if below(word, ties) == 0:
                        ahead = self.halves[pair, u(1 - side)].q
            target += self.gamma * ahead
        pair = pair_index(table, step.state, step.action)
        half = self.halves[pair, u(side)]
        error = target - half.q
        half.q += rate_at(self.alpha, step.clock, half.visits) * error
        half.visits += 1
        assign(table, step.state, step.action, (self.halves[pair, 0].q + self.halves[pair, 1].q) / 2)
        return abs(error)


WAITING = np.dtype([("state", "i8"), ("action", "i8"), ("reward", "f8"), ("alpha", "f8")])


class DifferentialRule(NamedTuple):
    """Toward r − r̄ + max Q(s′, ·), learning the average reward r̄ from the same error.

    Differential Q-learning, by Wan, Naik and Sutton. An ending is a move to the next episode's start, so
    its update waits for that.
    """

    alpha: Rate
    eta: float
    centred: bool  # whether r̄ starts at the first reward, and not at 0
    average: np.ndarray
    waiting: np.ndarray  # WAITING; alpha is 0 when nothing waits

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        last, error = self.waiting[0], 0.0
        if self.centred and step.clock.step == 0:
            self.average[0] = step.reward
        if last.alpha > 0:
            error = _settle(self, table, step.state)
        last.state, last.action, last.reward = step.state, step.action, step.reward
        last.alpha = step_size(self.alpha, table, step)
        return error if step.terminated else error + _settle(self, table, step.next_state)


@inline
def _settle(rule: DifferentialRule, table: QTable, next_state: int) -> float:
    last = rule.waiting[0]
    old = q_value(table, last.state, last.action)
    error = last.reward - rule.average[0] + max_value(table, next_state) - old
    assign(table, last.state, last.action, old + last.alpha * error)
    rule.average[0] += rule.eta * last.alpha * error
    last.alpha = 0.0
    return abs(error)
