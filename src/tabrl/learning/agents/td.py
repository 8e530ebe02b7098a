"""The model-free agents. Each is its settings, and the compiled rule that they build."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabrl.errors import SettingError
from tabrl.kernels.learning.q_table import PAIR
from tabrl.kernels.learning.rules import one_step, returns, traces
from tabrl.learning.agents.agent import Agent, Explorer, Initialised
from tabrl.learning.agents.memory import Holds, Memory
from tabrl.learning.agents.schedules import Horizon, Power, Schedule, rate

# These go by visit counts, since the conditions for convergence hold for each state and action.
STEP_SIZE = Horizon()
ON_POLICY_STEP_SIZE = Horizon(3)  # larger, to follow a policy that changes
FORGETTING_AVERAGE = Power(scale=10)
DIFFERENTIAL_STEP_SIZE = Power(scale=100)  # there is no horizon to go by

_PAIRS: Holds = {"state": "state", "action": "action"}

OFF_POLICY_EPSILON = Power(scale=100_000, end=0.1, by="step")  # any ε converges, so it stays generous


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Stepping(Agent):
    alpha: float | Schedule = STEP_SIZE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QLearning(Explorer, _Stepping, name="q-learning"):
    """Off-policy control, toward r + γ max Q(s′, ·)."""

    epsilon: float | Schedule = OFF_POLICY_EPSILON

    def rule(self, memory: Memory) -> Any:
        return one_step.QRule(rate(self.alpha, memory.gamma), memory.gamma)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sarsa(Explorer, _Stepping, name="sarsa"):
    """On-policy control, toward r + γ Q(s′, a′)."""

    alpha: float | Schedule = ON_POLICY_STEP_SIZE

    def rule(self, memory: Memory) -> Any:
        return one_step.SarsaRule(rate(self.alpha, memory.gamma), memory.gamma)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TD(Initialised, _Stepping, name="td"):
    """TD(0) prediction, toward r + γ V(s′)."""

    predicts = True

    def rule(self, memory: Memory) -> Any:
        return one_step.QRule(rate(self.alpha, memory.gamma), memory.gamma)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Episodic(Explorer):
    cut_after: int | None = None

    def _episode(self, memory: Memory) -> dict[str, Any]:
        horizon = math.ceil(1 / max(1 - memory.gamma, 1e-4))
        if memory.time_limit is not None:
            longest = min(memory.time_limit + 1, 1_000_000)
        else:  # long enough that the estimate at the cut hardly counts, and short enough to cut often
            longest = 3 * horizon if memory.endless else max(1000, 10 * horizon)
        cuts, pool = memory.fixed("cuts", 1, np.int64), memory.pool(returns.VISIT, holds=_PAIRS)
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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExpectedSarsa(Sarsa, name="expected-sarsa"):
    """SARSA with the next action averaged out."""

    def rule(self, memory: Memory) -> Any:
        return one_step.ExpectedSarsaRule(rate(self.alpha, memory.gamma), memory.gamma)


def _start_halves(halves: np.ndarray, initial: np.ndarray) -> None:
    halves["q"] = initial.reshape(-1, 1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DoubleQLearning(QLearning, name="double-q-learning"):
    """Q-learning with two tables, which avoids the upward bias of a maximum over noisy values."""

    def rule(self, memory: Memory) -> Any:
        halves = memory.per_pair("halves", np.dtype((PAIR, (2,))), start=_start_halves)
        return one_step.DoubleQRule(rate(self.alpha, memory.gamma), memory.gamma, halves)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DifferentialQLearning(QLearning, name="differential-q-learning"):
    """Control for the best reward per step, whose estimate moves at `eta` times the step size."""

    averages = True
    alpha: float | Schedule = DIFFERENTIAL_STEP_SIZE
    eta: float = 0.1

    def rule(self, memory: Memory) -> Any:
        waiting = memory.fixed("waiting", 1, one_step.WAITING, holds=_PAIRS)
        return one_step.DifferentialRule(
            rate(self.alpha, memory.gamma), self.eta, memory.fixed("average", 1), waiting
        )

    def facts(self, rule: Any) -> dict[str, Any]:
        return {"reward_per_step": float(rule.average[0])}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _NStep(_Stepping):
    n: int = 4

    def rule(self, memory: Memory) -> Any:
        tallies = memory.per_pair("tallies", returns.TALLY)
        return returns.NStepRule(
            rate(self.alpha, memory.gamma),
            memory.gamma,
            self.n,
            tallies,
            memory.pool(returns.VISIT, holds=_PAIRS),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NStepTD(_NStep, TD, name="n-step-td"):
    """Prediction, toward `n` rewards and the value of the state then reached."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NStepSarsa(_NStep, Sarsa, name="n-step-sarsa"):
    """On-policy control, toward `n` rewards and the value of the action then taken."""

    alpha: float | Schedule = ON_POLICY_STEP_SIZE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Traced(_Stepping):
    lam: float = 0.5
    traces: str = "replacing"

    def rule(self, memory: Memory) -> Any:
        accumulate, greedy = self.traces == "accumulating", isinstance(self, QLearning)
        pool = memory.pool(traces.TRACE, holds=_PAIRS)
        return traces.TraceRule(
            rate(self.alpha, memory.gamma), memory.gamma, self.lam, accumulate, greedy, pool
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TDLambda(_Traced, TD, name="td-lambda"):
    """Prediction with "replacing" or "accumulating" traces that fade by γ × `lam` a step."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SarsaLambda(_Traced, Sarsa, name="sarsa-lambda"):
    """SARSA with "replacing" or "accumulating" traces that fade by γ × `lam` a step."""

    alpha: float | Schedule = ON_POLICY_STEP_SIZE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QLambda(_Traced, QLearning, name="q-lambda"):
    """Watkins's Q(λ): Q-learning with traces, which an exploring action clears."""
