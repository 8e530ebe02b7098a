"""Rules that wait for several rewards before they update (Sutton & Barto, chapters 5 and 7)."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import by_type, inline
from tabrl.kernels.learning.behaviours import expected, weigh
from tabrl.kernels.learning.pool import Pool, append
from tabrl.kernels.learning.q_table import (
    QTable,
    best_action,
    max_value,
    pair_index,
    q_value,
    td_update,
    visits,
)
from tabrl.kernels.learning.rules.protocol import Transition, on_truncation, taken_next
from tabrl.kernels.learning.schedules import Clock, Rate, after_last_step, rate_at

# `weight` is the rule's own: whether a visit counts, the chance that its action had, or its step size.
VISIT = np.dtype([("state", "u4"), ("action", "u4"), ("reward", "f8"), ("weight", "f8")])
# Step sizes go by the `updates` made, which lag behind the visits.
TALLY = np.dtype([("updates", "i8"), ("last_seen", "i8"), ("alpha", "f8")])


@inline
def _remember(rule: Any, step: Transition, weight: float) -> None:
    visit = append(rule.pool)
    visit.state, visit.action, visit.reward, visit.weight = step.state, step.action, step.reward, weight


@by_type
def unwind(rule: Any, table: QTable, tail: float, cut: bool, clock: Clock) -> float:
    """Update from the remembered steps, last to first, given the return after them, and forget them."""
    raise NotImplementedError


@inline
def _when_complete(rule: Any, table: QTable, behaviour: Any, step: Transition) -> float:
    if step.terminated:
        return unwind(rule, table, 0.0, False, step.clock)
    if rule.pool.used[0] < rule.longest:
        return 0.0
    return on_truncation(
        rule, table, behaviour, step.next_state, step.next_action, after_last_step(step.clock)
    )


class MonteCarloRule(NamedTuple):
    """Toward the return. An episode that is cut short is completed with the estimate at the cut.

    That part of a return only repeats an earlier estimate, and a plain average would keep its error almost
    for ever. With `repeats`, a return advances the step size only by the share of it that was observed.
    """

    alpha: Rate
    gamma: float
    every_visit: bool
    pooled: bool  # whether an episode's visits to a pair weigh the same, as in a sample average
    longest: int
    tallies: np.ndarray  # TALLY
    repeats: np.ndarray  # for each pair, the summed shares that were estimated; empty if not wanted
    cuts: np.ndarray
    pool: Pool  # VISIT

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        tally = self.tallies[pair_index(table, step.state, step.action)]
        _remember(self, step, self.every_visit | (tally.last_seen <= step.clock.step - self.pool.used[0]))
        tally.last_seen = step.clock.step + 1
        return _when_complete(self, table, behaviour, step)

    def on_truncation(self, table: QTable, behaviour: Any, state: int, action: int, clock: Clock) -> float:
        self.cuts[0] += self.pool.used[0] > 0
        return unwind(self, table, expected(behaviour, table, state, clock), True, clock)

    def unwind(self, table: QTable, tail: float, cut: bool, clock: Clock) -> float:
        # Keep only the visits that count, without a branch: it would be a coin flip.
        count = kept = self.pool.used[0]
        estimated, fade = 1.0 if cut else 0.0, self.gamma * (1 - clock.endings / max(clock.step, 1))
        for place in range(count - 1, -1, -1):
            visit, slot = self.pool.entries[u(place)], self.pool.entries[u(kept - 1)]
            tail, estimated = visit.reward + self.gamma * tail, fade * estimated
            kept -= visit.weight != 0
            slot.state, slot.action, slot.reward, slot.weight = visit.state, visit.action, tail, estimated
        errors = 0.0
        for place in range(count - 1, kept - 1, -1):
            visit = self.pool.entries[u(place)]
            state, action = signed(visit.state), signed(visit.action)
            pair = pair_index(table, state, action)
            tally, repeated = self.tallies[pair], 0.0
            if len(self.repeats):
                repeated = self.repeats[pair]
                self.repeats[pair] += visit.weight
            alpha = rate_at(self.alpha, clock, tally.updates - repeated)
            tally.updates += 1
            if self.pooled:
                alpha = tally.alpha = alpha if tally.last_seen else tally.alpha / (1 + tally.alpha)
                tally.last_seen = 0
            errors += td_update(table, state, action, visit.reward, alpha)
        self.pool.used[0] = 0
        return errors


class WeightedRule(NamedTuple):
    """Off-policy Monte Carlo control of the greedy policy, by weighted importance sampling."""

    gamma: float
    longest: int
    weights: np.ndarray
    cuts: np.ndarray
    pool: Pool  # VISIT

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        weigh(behaviour, table, step.state, step.clock)
        _remember(self, step, behaviour.chances[step.action])
        return _when_complete(self, table, behaviour, step)

    def on_truncation(self, table: QTable, behaviour: Any, state: int, action: int, clock: Clock) -> float:
        self.cuts[0] += self.pool.used[0] > 0
        return unwind(self, table, max_value(table, state), True, clock)

    def unwind(self, table: QTable, tail: float, cut: bool, clock: Clock) -> float:
        errors, weight = 0.0, 1.0
        for place in range(self.pool.used[0] - 1, -1, -1):
            visit = self.pool.entries[place]
            pair = pair_index(table, visit.state, visit.action)
            tail = visit.reward + self.gamma * tail
            self.weights[pair] += weight
            errors += td_update(table, visit.state, visit.action, tail, weight / self.weights[pair])
            weight /= visit.weight
            if visit.action != best_action(table, visit.state, 0) or weight > 1e200:
                break
        self.pool.used[0] = 0
        return errors


class GreedyReturnRule(NamedTuple):
    """Off-policy Monte Carlo control that wastes no step: toward the return for as long as it stays greedy.

    Where an exploring action was taken, the return is completed with max Q(s, ·). That is importance sampling
    with control variates (Sutton & Barto, section 7.4), with the ratios cut off at 1.
    """

    alpha: Rate
    gamma: float
    longest: int
    cuts: np.ndarray
    pool: Pool  # VISIT

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        errors = 0.0
        if q_value(table, step.state, step.action) < max_value(table, step.state):
            errors = on_truncation(self, table, behaviour, step.state, step.action, step.clock)
        _remember(self, step, rate_at(self.alpha, step.clock, visits(table, step.state, step.action)))
        return errors + _when_complete(self, table, behaviour, step)

    def on_truncation(self, table: QTable, behaviour: Any, state: int, action: int, clock: Clock) -> float:
        self.cuts[0] += self.pool.used[0] > 0
        return unwind(self, table, max_value(table, state), True, clock)

    def unwind(self, table: QTable, tail: float, cut: bool, clock: Clock) -> float:
        errors = 0.0
        for place in range(self.pool.used[0] - 1, -1, -1):
            visit = self.pool.entries[u(place)]
            tail = visit.reward + self.gamma * tail
            errors += td_update(table, visit.state, visit.action, tail, visit.weight)
        self.pool.used[0] = 0
        return errors


class NStepRule(NamedTuple):
    """Toward n rewards and then Q(s, a) of the pair reached: n-step SARSA, or n-step TD on one column."""

    alpha: Rate
    gamma: float
    n: int
    tallies: np.ndarray  # TALLY
    pool: Pool  # VISIT

    def looks_ahead(self) -> bool:
        return True

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        _remember(self, step, 1.0)
        return _release(
            self, table, taken_next(table, step), 0 if step.terminated else self.n - 1, step.clock
        )

    def on_truncation(self, table: QTable, behaviour: Any, state: int, action: int, clock: Clock) -> float:
        return _release(self, table, q_value(table, state, action), 0, clock)


@inline
def _release(rule: NStepRule, table: QTable, tail: float, keep: int, clock: Clock) -> float:
    """Update the oldest remembered steps until `keep` are left."""
    errors = 0.0
    while rule.pool.used[0] > keep:
        state, action, target = rule.pool.entries[0].state, rule.pool.entries[0].action, tail
        for place in range(rule.pool.used[0] - 1, -1, -1):
            target = rule.pool.entries[u(place)].reward + rule.gamma * target
        rule.pool.used[0] -= 1
        for place in range(rule.pool.used[0]):
            rule.pool.entries[u(place)] = rule.pool.entries[u(place + 1)]
        tally = rule.tallies[pair_index(table, state, action)]
        errors += td_update(table, state, action, target, rate_at(rule.alpha, clock, tally.updates))
        tally.updates += 1
    return errors
