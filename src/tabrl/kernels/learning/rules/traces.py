"""Eligibility traces, kept as a list of the active entries (Sutton & Barto, chapter 12)."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.learning.pool import Pool
from tabrl.kernels.learning.q_table import (
    QTable,
    assign,
    max_value,
    q_value,
)
from tabrl.kernels.learning.rules.protocol import Transition, best_next, step_size, taken_next
from tabrl.kernels.learning.schedules import BY_VISIT, Clock, Rate

TRACE = np.dtype([("state", "u4"), ("action", "u4"), ("weight", "f8"), ("alpha", "f8")])
FAINTEST = 1e-8  # a trace below this is dropped


class TraceRule(NamedTuple):
    """SARSA(λ), which on one column is TD(λ); or with `greedy`, Watkins's Q(λ)."""

    alpha: Rate
    gamma: float
    lam: float
    accumulate: bool
    greedy: bool
    pool: Pool  # TRACE

    def looks_ahead(self) -> bool:
        return not self.greedy

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        q = q_value(table, step.state, step.action)
        ahead = best_next(table, step) if self.greedy else taken_next(table, step)
        error, alpha = step.reward + self.gamma * ahead - q, step_size(self.alpha, table, step)
        fade = 0.0 if step.terminated else self.gamma * self.lam
        count = 0 if self.greedy and q < max_value(table, step.state) else self.pool.used[0]

        trace = self.pool.entries[count]  # as a sentinel, it ends the search if the pair has no trace yet
        trace.state, trace.action, trace.weight = step.state, step.action, 0.0
        place = 0
        while (self.pool.entries[u(place)].state != step.state) | (
            self.pool.entries[u(place)].action != step.action
        ):
            place += 1
        trace = self.pool.entries[place]
        trace.weight, trace.alpha = trace.weight + 1 if self.accumulate else 1.0, alpha

        kept = 0
        for index in range(max(count, place + 1)):
            trace = self.pool.entries[u(index)]
            change = (trace.alpha if self.alpha.by == BY_VISIT else alpha) * error * trace.weight
            old = q_value(table, trace.state, trace.action)
            assign(table, trace.state, trace.action, old + change)
            trace.weight *= fade
            if kept != index:
                self.pool.entries[u(kept)] = trace
            kept += trace.weight >= FAINTEST
        self.pool.used[0] = kept
        return abs(error)

    def on_truncation(self, table: QTable, behaviour: Any, state: int, action: int, clock: Clock) -> float:
        self.pool.used[0] = 0
        return 0.0
