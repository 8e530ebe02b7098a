"""The agents that learn from whole returns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabrl.errors import SettingError
from tabrl.kernels.learning.rules import returns
from tabrl.learning.agents.agent import Explorer
from tabrl.learning.agents.memory import Memory
from tabrl.learning.agents.schedules import Power, Schedule, rate
from tabrl.learning.agents.td import PAIRS

FORGETTING_AVERAGE = Power(scale=10)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Episodic(Explorer):
    cut_after: int | None = None

    def _episode(self, memory: Memory) -> dict[str, Any]:
        horizon = math.ceil(1 / max(1 - memory.gamma, 1e-4))
        if memory.time_limit is not None:
            longest = min(memory.time_limit + 1, 1_000_000)
        else:  # long enough that the estimate at the cut hardly counts, and short enough to cut often
            longest = 3 * horizon if memory.endless else max(1000, 10 * horizon)
        cuts, pool = memory.fixed("cuts", 1, np.int64), memory.pool(returns.VISIT, holds=PAIRS)
        return {"gamma": memory.gamma, "longest": self.cut_after or longest, "cuts": cuts, "pool": pool}

    def facts(self, rule: Any) -> dict[str, Any]:
        return {"returns_completed_by_estimate": int(rule.cuts[0])}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MonteCarlo(_Episodic, name="monte-carlo"):
    """Prediction or on-policy control, toward the return after the "first" or "every" visit.

    With no `alpha`, prediction takes the sample average, as `Power()` does; control weighs later episodes
    more, since early ones followed a worse policy. The return of an episode that is truncated, or that runs
    for `cut_after` steps, is completed with the current estimate. With `exploring_starts`, episodes open
    with a random action and, on a model, in a random state.
    """

    predicts = True
    visits: str = "first"
    alpha: float | Schedule | None = None
    exploring_starts: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploring_starts and self.exploration is not None:
            raise SettingError("exploring_starts goes with epsilon, not with exploration.")

    def explores_starts(self) -> bool:
        return self.exploring_starts

    def rule(self, memory: Memory) -> Any:
        alpha = self.alpha or (Power() if memory.width == 1 else FORGETTING_AVERAGE)
        return returns.MonteCarloRule(
            alpha=rate(alpha, memory.gamma),
            every_visit=self.visits == "every",
            pooled=self.visits == "every" and alpha is FORGETTING_AVERAGE,
            tallies=memory.per_pair("tallies", returns.TALLY),
            **self._episode(memory),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OffPolicyMonteCarlo(_Episodic, name="off-policy-monte-carlo"):
    """Control of the greedy policy from exploring episodes, by weighted importance sampling."""

    def rule(self, memory: Memory) -> Any:
        return returns.WeightedRule(weights=memory.per_pair("weights"), **self._episode(memory))
