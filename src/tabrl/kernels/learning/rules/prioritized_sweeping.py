"""Prioritized sweeping (Sutton & Barto, section 8.4): planning on the counts, most urgent change first.

Each pair keeps the sum of r + γ V(s′) over its samples, at the values of V that it was last told. When a
state's value moves, one addition for each way into it passes the change on, however many outcomes those
pairs have: the small backups of van Seijen and Sutton.
"""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.q_table import QTable, assign, max_value, pair_index, q_value, visits
from tabrl.kernels.learning.rules.counts import Counts, count
from tabrl.kernels.learning.rules.protocol import Transition
from tabrl.kernels.learning.rules.queue import Queue, pop, promote

BACKUP = np.dtype([("total", "f8"), ("share", "f8")])  # a pair's value is their product


class SweepingRule(NamedTuple):
    gamma: float
    planning_steps: int
    threshold: float
    model: Counts
    backups: np.ndarray  # BACKUP
    told: np.ndarray  # each state's value as the pairs that lead to it know it
    credit: np.ndarray  # pair updates that may still be made
    queue: Queue

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        target = step.reward
        if not step.terminated:
            if not self.model.causes[u(step.next_state)]:
                self.told[u(step.next_state)] = max_value(table, step.next_state)
            target += self.gamma * self.told[u(step.next_state)]
        count(self.model, table, step)
        error = abs(target - q_value(table, step.state, step.action))
        backup = self.backups[pair_index(table, step.state, step.action)]
        backup.share = 1 / (visits(table, step.state, step.action) + 1)
        _add(self, table, step.state, step.action, target)

        self.credit[0] = min(self.credit[0], 0) + self.planning_steps
        while self.queue.size[0] and self.credit[0] > 0:
            _pass_on(self, table, pop(self.queue))
        return error


@inline
def _add(rule: SweepingRule, table: QTable, state: int, action: int, amount: float) -> None:
    backup = rule.backups[pair_index(table, state, action)]
    backup.total += amount
    assign(table, state, action, backup.total * backup.share)
    change = abs(max_value(table, state) - rule.told[u(state)])
    if change > rule.threshold:
        promote(rule.queue, state, change)


@inline
def _pass_on(rule: SweepingRule, table: QTable, state: int) -> None:
    """Tell the pairs that lead to a state of its new value."""
    value = max_value(table, state)
    change, rule.told[u(state)] = rule.gamma * (value - rule.told[u(state)]), value
    link = signed(rule.model.causes[u(state)])
    while link:
        edge = rule.model.pool.entries[u(link - 1)]
        _add(rule, table, signed(edge.state), signed(edge.action), edge.count * change)
        rule.credit[0] -= 1
        link = signed(edge.next_cause)
