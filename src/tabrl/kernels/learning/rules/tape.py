"""A rule that learns nothing and writes the steps down, for recording and for evaluation by simulation."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.learning.q_table import Values
from tabrl.kernels.learning.rules.protocol import Step
from tabrl.kernels.learning.schedules import Now

ENTRY = np.dtype(
    [
        ("reward", "f8"),
        ("age", "i8"),
        ("state", "i4"),
        ("action", "i4"),
        ("next_state", "i4"),
        ("terminated", "?"),
        ("truncated", "?"),
    ],
    align=True,
)


class TapeRule(NamedTuple):
    pool: np.ndarray  # ENTRY
    used: np.ndarray

    def update(self, values: Values, behaviour: Any, step: Step) -> float:
        entry = self.pool[self.used[0]]
        entry.state, entry.action, entry.next_state = (
            step.state,
            step.taken,
            max(step.next_state, ~step.next_state),
        )
        entry.reward, entry.age = step.reward, step.now.age
        entry.terminated, entry.truncated = step.terminated, False
        self.used[0] += 1
        return 0.0

    def cut(self, values: Values, behaviour: Any, state: int, action: int, now: Now) -> float:
        self.pool[self.used[0] - 1].truncated = True
        return 0.0
