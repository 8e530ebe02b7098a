"""The agents that learn from whole returns."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tabrl.errors import SettingError
from tabrl.kernels.learning.rules import returns
from tabrl.learning.agents.agent import Explorer
from tabrl.learning.agents.memory import Memory
from tabrl.learning.agents.schedules import Power, Schedule, rate
from tabrl.learning.agents.td import OFF_POLICY_EPSILON, OFF_POLICY_OPTIMISM, PAIRS, STEP_SIZE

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

    def facts(self, memory: Memory) -> dict[str, object]:
        return {"returns_completed_by_estimate": int(memory.arrays["cuts"][0])}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MonteCarlo(_Episodic, name="monte-carlo"):
    """Monte Carlo: learn from whole returns. It serves both `learn` and `predict`.

    With G as the discounted sum of the rewards that followed a visit,

        Q(s, a) += α [G − Q(s, a)],    or in prediction    V(s) += α [G − V(s)]

    (Sutton & Barto, sections 5.1 to 5.4). The return of an episode that is cut short is completed with the
    current estimate, and `details["returns_completed_by_estimate"]` says how often.

    Parameters
    ----------
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 0.4 to 0.01.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    alpha : float or schedule, optional
        The step size α. By default prediction takes the sample average, and control weighs later episodes
        more, since early ones followed a worse policy.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.
    cut_after : int, optional
        The most steps that a return waits for. By default the time limit, or else several times 1 / (1 − γ).
    visits : {"first", "every"}
        Which of an episode's visits to a pair count.
    exploring_starts : bool, default False
        Open each episode with a random action and, on a model, in a random state.

    Examples
    --------
    >>> result = tabrl.predict("random-walk", "uniform", tabrl.MonteCarlo(), steps=200_000, seed=0)
    >>> round(result.value(3), 1)
    0.5
    """

    predicts = True
    visits: Literal["first", "every"] = "first"
    alpha: float | Schedule | None = None
    exploring_starts: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploring_starts and self.exploration is not None:
            raise SettingError("exploring_starts goes with epsilon, not with exploration.")

    def explores_starts(self) -> bool:
        return self.exploring_starts

    def plain_rule(self, memory: Memory) -> object:
        alpha = self.alpha or (Power() if memory.width == 1 else FORGETTING_AVERAGE)
        repeats = memory.per_pair("repeats") if self.alpha is None else np.empty(0)
        return returns.MonteCarloRule(
            repeats=repeats if self.adapts(memory) or memory.width == 1 else repeats[:0],
            alpha=rate(alpha, memory.gamma),
            every_visit=self.visits == "every",
            pooled=self.visits == "every" and alpha is FORGETTING_AVERAGE,
            tallies=memory.per_pair("tallies", returns.TALLY),
            **self._episode(memory),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OffPolicyMonteCarlo(_Episodic, name="off-policy-monte-carlo"):
    """Off-policy Monte Carlo: learn the greedy policy's values from the returns of an exploring one.

    Given any of the first three settings, it is weighted importance sampling (Sutton & Barto, section 5.7).
    Going back from an episode's end with the return G and the weight W of the actions after a visit,

        C(s, a) += W    and    Q(s, a) += W / C(s, a) [G − Q(s, a)],

    as far as the last action that was not greedy. That leaves most of a long episode unused. So at its
    defaults, a return that meets an exploring action is completed with max Q(s, ·), and every step is learned
    from.

    Parameters
    ----------
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 1 to 0.1,
        or under weighted importance sampling from 0.4 to 0.01.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.
    cut_after : int, optional
        The most steps that a return waits for. By default the time limit, or else several times 1 / (1 − γ).

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.OffPolicyMonteCarlo(), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    optimism = OFF_POLICY_OPTIMISM

    def plain_rule(self, memory: Memory) -> object:
        weights = memory.per_pair("weights")
        if self.adapts(memory):
            return returns.GreedyReturnRule(rate(STEP_SIZE, memory.gamma), **self._episode(memory))
        return returns.WeightedRule(weights=weights, **self._episode(memory))

    def adapted_epsilon(self, memory: Memory) -> float | Schedule:
        return OFF_POLICY_EPSILON
