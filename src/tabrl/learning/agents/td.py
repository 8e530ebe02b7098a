"""The temporal-difference agents. Each is its settings, and the compiled rule that they build."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tabrl.kernels.learning.q_table import PAIR
from tabrl.kernels.learning.rules import one_step, returns, traces
from tabrl.learning.agents.agent import Agent, Explorer, Initialised
from tabrl.learning.agents.memory import Holds, Memory
from tabrl.learning.agents.schedules import Horizon, Power, Schedule, rate

# These go by visit counts, since the conditions for convergence hold for each state and action.
STEP_SIZE = Horizon()
ON_POLICY_STEP_SIZE = Horizon(3)  # larger, to follow a policy that changes
DIFFERENTIAL_STEP_SIZE = Power(scale=100)  # there is no horizon to go by

PAIRS: Holds = {"state": "state", "action": "action"}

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
        waiting = memory.fixed("waiting", 1, one_step.WAITING, holds=PAIRS)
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
            memory.pool(returns.VISIT, holds=PAIRS),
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
        pool = memory.pool(traces.TRACE, holds=PAIRS)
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
