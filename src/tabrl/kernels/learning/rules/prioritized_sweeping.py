"""Planning on the counted model while it is being counted, most urgent change first.

Each pair keeps the sum of r + γ V(s′) over its samples, at the values of V that it was last told. When a
state's value moves, one addition for each way into it passes the change on, however many outcomes those
pairs have: the small backups of van Seijen and Sutton.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.q_table import (
    QTable,
    assign,
    assign_unranked,
    max_value,
    pair_index,
    q_value,
    rank,
    visits,
)
from tabrl.kernels.learning.rules.counts import Counts, count
from tabrl.kernels.learning.rules.protocol import Transition
from tabrl.kernels.learning.rules.queue import Queue, pop, promote

# A pair's value is `total * share + bonus`.
BACKUP = np.dtype([("total", "f8"), ("share", "f8"), ("bonus", "f8")])


class Planner(NamedTuple):
    gamma: float
    backups: np.ndarray  # BACKUP
    told: np.ndarray  # each state's value as the pairs that lead to it know it
    credit: np.ndarray  # pair updates that may still be made
    queue: Queue


@inline
def _absorb(rule: Any, table: QTable, step: Transition, reward: float) -> float:
    """Count a step, and return its target."""
    plan, target = rule.planner, reward
    if not step.terminated:
        if not rule.model.causes[u(step.next_state)]:
            plan.told[u(step.next_state)] = max_value(table, step.next_state)
        target += plan.gamma * plan.told[u(step.next_state)]
    count(rule.model, table, step)
    plan.backups[pair_index(table, step.state, step.action)].total += target
    return target


@inline
def _refresh(plan: Planner, table: QTable, state: int, action: int, threshold: float) -> None:
    backup = plan.backups[pair_index(table, state, action)]
    assign(table, state, action, backup.total * backup.share + backup.bonus)
    _notice(plan, table, state, threshold)


@inline
def _notice(plan: Planner, table: QTable, state: int, threshold: float) -> None:
    change = abs(max_value(table, state) - plan.told[u(state)])
    if change > threshold:
        promote(plan.queue, state, change)


@inline
def _sweep(rule: Any, table: QTable, threshold: float) -> None:
    plan = rule.planner
    while plan.queue.size[0] and plan.credit[0] > 0:
        state = pop(plan.queue)
        value = max_value(table, state)
        change, plan.told[u(state)] = plan.gamma * (value - plan.told[u(state)]), value
        link = signed(rule.model.causes[u(state)])
        while link:
            edge = rule.model.pool.entries[u(link - 1)]
            source, action = signed(edge.state), signed(edge.action)
            plan.backups[pair_index(table, source, action)].total += edge.count * change
            _refresh(plan, table, source, action, threshold)
            plan.credit[0] -= 1
            link = signed(edge.next_cause)


class SweepingRule(NamedTuple):
    """Prioritized sweeping (Sutton & Barto, section 8.4), with expected updates."""

    planner: Planner
    planning_steps: int
    threshold: float
    model: Counts

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        plan, pair = self.planner, pair_index(table, step.state, step.action)
        error = abs(_absorb(self, table, step, step.reward) - q_value(table, step.state, step.action))
        plan.backups[pair].share = 1 / (visits(table, step.state, step.action) + 1)
        _refresh(plan, table, step.state, step.action, self.threshold)
        plan.credit[0] = min(plan.credit[0], 0) + self.planning_steps
        _sweep(self, table, self.threshold)
        return error


HOPE = 1.5  # times the best streak of rewards
IMAGINED = 0.04  # samples, times the root of the mean real ones
UNTRIED = 150.0  # times `hope`, the value of an action not yet tried: worth a long and costly walk
RETRY = 5.0  # times `hope` over n²: a first few failures prove little
THRESHOLD = 1e-4  # times `hope`: a smaller change is not passed on
# Pair updates for each real step. Early steps tell most, and late ones must be cheap.
EARLY_PLANNING, EARLY_STEPS, STEADY_PLANNING = 300, 20_000, 4

OUTLOOK = np.dtype(
    [
        ("unit", "f8"),  # the size of the first reward that was not 0; all else is measured in it
        ("streak", "f8"),  # the best discounted sum of this episode's latest rewards
        ("hope", "f8"),  # a value above the best streak so far
        ("tried", "f8"),  # pairs
        ("imagined", "f8"),  # samples worth `hope` that each pair is credited with
    ]
)


class OptimisticRule(NamedTuple):
    """Prioritized sweeping in which every pair also has some imagined samples that are worth `hope`.

    This builds on the optimistic initial model of Szita and Lőrincz, but is told no largest reward: `hope`
    follows the rewards seen. Imagined samples grow as the root of the real ones, so no pair is written off
    for good.
    """

    planner: Planner
    outlook: np.ndarray  # OUTLOOK
    model: Counts

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        plan, outlook, pair = self.planner, self.outlook[0], pair_index(table, step.state, step.action)
        if outlook.unit == 0:
            outlook.unit = abs(step.reward)
        reward = step.reward / outlook.unit if step.reward else 0.0
        outlook.streak = reward + (plan.gamma * max(outlook.streak, 0.0) if step.clock.age else 0.0)
        outlook.tried += visits(table, step.state, step.action) == 0
        hope = HOPE * max(outlook.streak, 1.0)
        imagined = IMAGINED * math.sqrt((step.clock.step + 1) / outlook.tried)
        threshold = THRESHOLD * outlook.hope
        if hope > outlook.hope or imagined > outlook.imagined:  # overshoot, to do this seldom
            outlook.hope = 1.25 * hope if hope > outlook.hope else outlook.hope
            outlook.imagined = max(outlook.imagined, 1.25 * imagined)
            _revalue(self, table, threshold)

        error = abs(_absorb(self, table, step, reward) - q_value(table, step.state, step.action))
        _weigh_samples(self, pair, visits(table, step.state, step.action) + 1)
        _refresh(plan, table, step.state, step.action, threshold)
        if not step.terminated:
            _notice(plan, table, step.next_state, threshold)
        earned = STEADY_PLANNING + EARLY_PLANNING / (1 + step.clock.step / EARLY_STEPS) ** 2
        plan.credit[0] = min(plan.credit[0] + earned, 100 * earned)
        _sweep(self, table, threshold)
        return error * outlook.unit


@inline
def _weigh_samples(rule: OptimisticRule, pair: Any, samples: int) -> None:
    backup, outlook = rule.planner.backups[pair], rule.outlook[0]
    backup.share = 1 / (samples + outlook.imagined)
    lift = (outlook.imagined + RETRY / samples) * backup.share if samples else UNTRIED
    backup.bonus = outlook.hope * lift


@inline
def _revalue(rule: OptimisticRule, table: QTable, threshold: float) -> None:
    for state in range(len(rule.planner.told)):
        for action in range(table.width):
            pair = pair_index(table, state, action)
            _weigh_samples(rule, pair, visits(table, state, action))
            backup = rule.planner.backups[pair]
            assign_unranked(table, state, action, backup.total * backup.share + backup.bonus)
        rank(table, state)
        if rule.model.causes[state]:
            _notice(rule.planner, table, state, threshold)
