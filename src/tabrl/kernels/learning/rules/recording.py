"""A rule that learns nothing and writes the steps down, for recording and for evaluation by simulation."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.learning.pool import Pool, append
from tabrl.kernels.learning.q_table import (
    QTable,
)
from tabrl.kernels.learning.rules.protocol import Transition
from tabrl.kernels.learning.schedules import Clock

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
    pool: Pool  # ENTRY

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        entry = append(self.pool)
        entry.state, entry.action, entry.next_state = (
            step.state,
            step.taken,
            max(step.next_state, ~step.next_state),
        )
        entry.reward, entry.age = step.reward, step.clock.age
        entry.terminated, entry.truncated = step.terminated, False
        return 0.0

    def on_truncation(self, table: QTable, behaviour: Any, state: int, action: int, clock: Clock) -> float:
        self.pool.entries[self.pool.used[0] - 1].truncated = True
        return 0.0
