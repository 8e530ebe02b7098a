"""Rules that learn from one transition at a time (Sutton & Barto, chapter 6)."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.behaviours import expected
from tabrl.kernels.learning.q_table import Values, assign, nudge
from tabrl.kernels.learning.rules.protocol import Step, best_next, step_size, taken_next
from tabrl.kernels.learning.schedules import Rate, a_step_later, rate_at
from tabrl.kernels.rng import RULE, below, draw


class QRule(NamedTuple):
    """Toward r + γ max Q(s′, ·). On a table of one column, that is TD(0)."""

    alpha: Rate
    gamma: float

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        target = step.reward + self.gamma * best_next(values, step)
        return nudge(values, step.state, step.action, target, step_size(self.alpha, values, step))


class SarsaRule(NamedTuple):
    """Toward r + γ Q(s′, a′), where a′ is then really taken."""

    alpha: Rate
    gamma: float

    def looks_ahead(self) -> bool:
        return True

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        target = step.reward + self.gamma * taken_next(values, step)
        return nudge(values, step.state, step.action, target, step_size(self.alpha, values, step))


class ExpectedSarsaRule(NamedTuple):
    """Toward r + γ Σ π(a | s′) Q(s′, a)."""

    alpha: Rate
    gamma: float

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        ahead = (
            0.0 if step.terminated else expected(behaviour, values, step.next_state, a_step_later(step.now))
        )
        alpha = step_size(self.alpha, values, step)
        return nudge(values, step.state, step.action, step.reward + self.gamma * ahead, alpha)


class DoubleQRule(NamedTuple):
    """One of two tables picks the next action and the other values it. Behaviour follows their mean."""

    alpha: Rate
    gamma: float
    halves: np.ndarray  # (pairs, 2) PAIR

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        word = draw(step.word + RULE)
        side, target = below(word, 2), step.reward
        if not step.terminated:
            row, top, ahead, ties = step.next_state * values.width, -np.inf, 0.0, 0
            for place in range(values.menu_size[step.next_state]):
                pair = u(row + values.menu[u(row + place)])
                q = self.halves[pair, u(side)].q
                if q >= top:
                    top, ties, word = q, ties + 1 if q == top else 1, draw(word + RULE)
                    if below(word, ties) == 0:
                        ahead = self.halves[pair, u(1 - side)].q
            target += self.gamma * ahead
        pair = u(step.state * values.width + step.action)
        half = self.halves[pair, u(side)]
        error = target - half.q
        half.q += rate_at(self.alpha, step.now, half.visits) * error
        half.visits += 1
        assign(values, step.state, step.action, (self.halves[pair, 0].q + self.halves[pair, 1].q) / 2)
        return abs(error)


WAITING = np.dtype([("state", "i8"), ("action", "i8"), ("reward", "f8"), ("alpha", "f8")])


class DifferentialRule(NamedTuple):
    """Toward r − r̄ + max Q(s′, ·), learning the average reward r̄ from the same error.

    Differential Q-learning, by Wan, Naik and Sutton. An ending is a move to the next episode's start, so
    its update waits for that.
    """

    alpha: Rate
    eta: float
    average: np.ndarray
    waiting: np.ndarray  # WAITING; alpha is 0 when nothing waits

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        last, error = self.waiting[0], 0.0
        if last.alpha > 0:
            error = _settle(self, values, step.state)
        last.state, last.action, last.reward = step.state, step.action, step.reward
        last.alpha = step_size(self.alpha, values, step)
        return error if step.terminated else error + _settle(self, values, step.next_state)


@inline
def _settle(rule: DifferentialRule, values: Values, next_state: int) -> float:
    last = rule.waiting[0]
    old = values.pairs[last.state * values.width + last.action].q
    error = last.reward - rule.average[0] + values.states[next_state].top - old
    assign(values, last.state, last.action, old + last.alpha * error)
    rule.average[0] += rule.eta * last.alpha * error
    last.alpha = 0.0
    return abs(error)
