"""Another rule, on rewards that are measured from a baseline b, so that it does not matter where 0 lies.

The table then holds Q − b / (1 − γ): the run is that of the plain rule with the initial value b / (1 − γ).
Without this, a problem that never ends can have values far from where the table starts, and the error that is
left, which differs with each pair's visits, drowns the differences between actions.

The baseline is the median of the first rewards, plus `optimism` times their spread.
"""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import seldom
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.q_table import QTable, set_offset
from tabrl.kernels.learning.rules.protocol import Transition, looks_ahead, on_truncation, update
from tabrl.kernels.learning.schedules import Clock

FIRST_REWARDS = 200
FAR = 3.0  # spreads from 0
BASELINE = np.dtype([("reward", "f8"), ("least_spread", "f8"), ("frozen", "i8")])


class CentredRule(NamedTuple):
    inner: Any
    horizon: float  # 1 / (1 − γ)
    optimism: float
    endless: bool  # known to be; otherwise only rewards far from 0 get a baseline, until an episode ends
    baseline: np.ndarray  # BASELINE
    first: np.ndarray  # rewards, in rising order

    def looks_ahead(self) -> bool:
        return looks_ahead(self.inner)

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        baseline = self.baseline[0]
        if seldom(not baseline.frozen):
            place = min(step.clock.step, len(self.first) - 1)
            baseline.frozen = step.terminated | (place == len(self.first) - 1)
            baseline.reward = 0.0 if step.terminated else _baseline(self, step.reward, place + 1)
            set_offset(table, baseline.reward * self.horizon)
        reward = step.reward - baseline.reward * (self.horizon if step.terminated else 1.0)
        state, action, taken, _, successor, ahead, terminated, truncated, clock, word = step
        step = Transition(state, action, taken, reward, successor, ahead, terminated, truncated, clock, word)
        return update(self.inner, table, behaviour, step)

    def on_truncation(self, table: QTable, behaviour: Any, state: int, action: int, clock: Clock) -> float:
        return on_truncation(self.inner, table, behaviour, state, action, clock)


@inline
def _baseline(rule: CentredRule, reward: float, count: int) -> float:
    first, place = rule.first, count - 1
    while place and first[place - 1] > reward:
        first[place], place = first[place - 1], place - 1
    first[place] = reward

    # Quantiles, since one fine or windfall says little about a good policy's rewards.
    median, spread = first[count // 2], first[count - 1 - count // 64] - first[count // 4]
    # Where every step costs the same, a start at 0 is what drives the search for an ending.
    searching = spread == 0 and median < 0 and count == len(first)
    if not rule.endless and (searching or abs(median) <= FAR * spread):
        return 0.0
    # A baseline that rose and fell again would leave the pairs tried meanwhile looking bad.
    if spread and count < len(first):
        spread = rule.baseline[0].least_spread = min(spread, rule.baseline[0].least_spread or spread)
    # Even a trace of optimism makes the least tried action the greedy one.
    return median + rule.optimism * (spread or 1e-9 * abs(median))
