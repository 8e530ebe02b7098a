"""Eligibility traces, kept as a list of the active entries (Sutton & Barto, chapter 12)."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.learning.q_table import Values, assign
from tabrl.kernels.learning.rules.protocol import Step, best_next, step_size, taken_next
from tabrl.kernels.learning.schedules import BY_VISIT, Now, Rate

TRACE = np.dtype([("state", "u4"), ("action", "u4"), ("weight", "f8"), ("alpha", "f8")])
FAINTEST = 1e-8  # a trace below this is dropped


class TraceRule(NamedTuple):
    """SARSA(λ), which on one column is TD(λ); or with `greedy`, Watkins's Q(λ)."""

    alpha: Rate
    gamma: float
    lam: float
    accumulate: bool
    greedy: bool
    pool: np.ndarray  # TRACE
    used: np.ndarray

    def looks_ahead(self) -> bool:
        return not self.greedy

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        q = values.pairs[u(step.state * values.width + step.action)].q
        ahead = best_next(values, step) if self.greedy else taken_next(values, step)
        error, alpha = step.reward + self.gamma * ahead - q, step_size(self.alpha, values, step)
        fade = 0.0 if step.terminated else self.gamma * self.lam
        count = 0 if self.greedy and q < values.states[u(step.state)].top else self.used[0]

        trace = self.pool[count]  # as a sentinel, it ends the search if the pair has no trace yet
        trace.state, trace.action, trace.weight = step.state, step.action, 0.0
        place = 0
        while (self.pool[u(place)].state != step.state) | (self.pool[u(place)].action != step.action):
            place += 1
        trace = self.pool[place]
        trace.weight, trace.alpha = trace.weight + 1 if self.accumulate else 1.0, alpha

        kept = 0
        for index in range(max(count, place + 1)):
            trace = self.pool[u(index)]
            change = (trace.alpha if self.alpha.clock == BY_VISIT else alpha) * error * trace.weight
            old = values.pairs[u(trace.state * values.width + trace.action)].q
            assign(values, trace.state, trace.action, old + change)
            trace.weight *= fade
            if kept != index:
                self.pool[u(kept)] = trace
            kept += trace.weight >= FAINTEST
        self.used[0] = kept
        return abs(error)

    def cut(self, values: Values, behaviour: Any, state: int, action: int, now: Now) -> float:
        self.used[0] = 0
        return 0.0
