"""Rules that wait for several rewards before they update (Sutton & Barto, chapters 5 and 7)."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import by_type, inline
from tabrl.kernels.learning.behaviours import expected, weigh
from tabrl.kernels.learning.q_table import Values, nudge
from tabrl.kernels.learning.rules.protocol import Step, cut, taken_next
from tabrl.kernels.learning.schedules import Now, Rate, after_last_step, rate_at

# `weight` is whether a visit counts, or for off-policy learning the chance that its action had.
VISIT = np.dtype([("state", "u4"), ("action", "u4"), ("reward", "f8"), ("weight", "f8")])
TALLY = np.dtype([("updates", "i8"), ("last_seen", "i8"), ("alpha", "f8")])


@inline
def _remember(rule: Any, step: Step, weight: float) -> None:
    visit = rule.pool[u(rule.used[0])]
    visit.state, visit.action, visit.reward, visit.weight = step.state, step.action, step.reward, weight
    rule.used[0] += 1


@by_type
def unwind(rule: Any, values: Values, tail: float, now: Now) -> float:
    """Update from the remembered steps, last to first, given the return after them, and forget them."""
    raise NotImplementedError


@inline
def _when_complete(rule: Any, values: Values, behaviour: Any, step: Step) -> float:
    if step.terminated:
        return unwind(rule, values, 0.0, step.now)
    if rule.used[0] < rule.longest:
        return 0.0
    return cut(rule, values, behaviour, step.next_state, step.next_action, after_last_step(step.now))


class MonteCarloRule(NamedTuple):
    """Toward the return. An episode that is cut short is completed with the estimate at the cut."""

    alpha: Rate
    gamma: float
    every_visit: bool
    pooled: bool  # whether an episode's visits to a pair weigh the same, as in a sample average
    longest: int
    tallies: np.ndarray  # TALLY
    cuts: np.ndarray
    pool: np.ndarray  # VISIT
    used: np.ndarray

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        tally = self.tallies[u(step.state * values.width + step.action)]
        _remember(self, step, self.every_visit | (tally.last_seen <= step.now.step - self.used[0]))
        tally.last_seen = step.now.step + 1
        return _when_complete(self, values, behaviour, step)

    def cut(self, values: Values, behaviour: Any, state: int, action: int, now: Now) -> float:
        self.cuts[0] += self.used[0] > 0
        return unwind(self, values, expected(behaviour, values, state, now), now)

    def unwind(self, values: Values, tail: float, now: Now) -> float:
        # Keep only the visits that count, without a branch: it would be a coin flip.
        count = kept = self.used[0]
        for place in range(count - 1, -1, -1):
            visit, slot = self.pool[u(place)], self.pool[u(kept - 1)]
            tail = visit.reward + self.gamma * tail
            kept -= visit.weight != 0
            slot.state, slot.action, slot.reward = visit.state, visit.action, tail
        errors = 0.0
        for place in range(count - 1, kept - 1, -1):
            visit = self.pool[u(place)]
            state, action = signed(visit.state), signed(visit.action)
            tally = self.tallies[u(state * values.width + action)]
            alpha = _next_step_size(self, values, state, action, now)
            if self.pooled:
                alpha = tally.alpha = alpha if tally.last_seen else tally.alpha / (1 + tally.alpha)
                tally.last_seen = 0
            errors += nudge(values, state, action, visit.reward, alpha)
        self.used[0] = 0
        return errors


@inline
def _next_step_size(rule: Any, values: Values, state: Any, action: Any, now: Now) -> float:
    """Step sizes go by the updates made, which lag behind the visits."""
    tally = rule.tallies[u(state * values.width + action)]
    tally.updates += 1
    return rate_at(rule.alpha, now, tally.updates - 1)


class WeightedRule(NamedTuple):
    """Off-policy Monte Carlo control of the greedy policy, by weighted importance sampling."""

    gamma: float
    longest: int
    weights: np.ndarray
    cuts: np.ndarray
    pool: np.ndarray  # VISIT
    used: np.ndarray

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        weigh(behaviour, values, step.state, step.now)
        _remember(self, step, behaviour.chances[step.action])
        return _when_complete(self, values, behaviour, step)

    def cut(self, values: Values, behaviour: Any, state: int, action: int, now: Now) -> float:
        self.cuts[0] += self.used[0] > 0
        return unwind(self, values, values.states[state].top, now)

    def unwind(self, values: Values, tail: float, now: Now) -> float:
        errors, weight = 0.0, 1.0
        for place in range(self.used[0] - 1, -1, -1):
            visit = self.pool[place]
            pair = visit.state * values.width + visit.action
            tail = visit.reward + self.gamma * tail
            self.weights[pair] += weight
            errors += nudge(values, visit.state, visit.action, tail, weight / self.weights[pair])
            weight /= visit.weight
            if visit.action != values.tied[visit.state * values.width] or weight > 1e200:
                break
        self.used[0] = 0
        return errors


class NStepRule(NamedTuple):
    """Toward n rewards and then Q(s, a) of the pair reached: n-step SARSA, or n-step TD on one column."""

    alpha: Rate
    gamma: float
    n: int
    tallies: np.ndarray  # TALLY
    pool: np.ndarray  # VISIT
    used: np.ndarray

    def looks_ahead(self) -> bool:
        return True

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        _remember(self, step, 1.0)
        return _release(
            self, values, taken_next(values, step), 0 if step.terminated else self.n - 1, step.now
        )

    def cut(self, values: Values, behaviour: Any, state: int, action: int, now: Now) -> float:
        return _release(self, values, values.pairs[state * values.width + action].q, 0, now)


@inline
def _release(rule: NStepRule, values: Values, tail: float, keep: int, now: Now) -> float:
    """Update the oldest remembered steps until `keep` are left."""
    errors = 0.0
    while rule.used[0] > keep:
        state, action, target = rule.pool[0].state, rule.pool[0].action, tail
        for place in range(rule.used[0] - 1, -1, -1):
            target = rule.pool[u(place)].reward + rule.gamma * target
        rule.used[0] -= 1
        for place in range(rule.used[0]):
            rule.pool[u(place)] = rule.pool[u(place + 1)]
        errors += nudge(values, state, action, target, _next_step_size(rule, values, state, action, now))
    return errors
