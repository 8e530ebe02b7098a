"""The temporal-difference agents. Each is its settings, and the compiled rule that they build."""

from dataclasses import dataclass
from typing import Literal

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
OFF_POLICY_OPTIMISM = 0.25  # their smaller steps would take too long to forget more


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Stepping(Agent):
    alpha: float | Schedule = STEP_SIZE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QLearning(Explorer, _Stepping, name="q-learning"):
    """Q-learning: learn the best policy's values while following an exploring one.

    After taking action a in state s, earning r and reaching s′,

        Q(s, a) += α [r + γ max Q(s′, ·) − Q(s, a)],

    where the maximum is 0 if the episode terminated (Sutton & Barto, section 6.5).

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon()`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 1 to 0.1.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.QLearning(), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    >>> tabrl.QLearning(alpha=0.1, epsilon=0.1)
    QLearning(alpha=0.1, epsilon=0.1)
    """

    optimism = OFF_POLICY_OPTIMISM
    epsilon: float | Schedule = OFF_POLICY_EPSILON

    def plain_rule(self, memory: Memory) -> object:
        return one_step.QRule(rate(self.alpha, memory.gamma), memory.gamma)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sarsa(Explorer, _Stepping, name="sarsa"):
    """SARSA: learn the values of the exploring policy that is being followed, and improve it.

    After taking action a in state s, earning r and reaching s′,

        Q(s, a) += α [r + γ Q(s′, a′) − Q(s, a)],

    where a′ is the action that is really taken next (Sutton & Barto, section 6.4). The values include the
    cost of exploring, so the policy keeps away from places where one random step is costly.

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon(3)`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 0.4 to 0.01.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.Sarsa(), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    alpha: float | Schedule = ON_POLICY_STEP_SIZE

    def plain_rule(self, memory: Memory) -> object:
        return one_step.SarsaRule(rate(self.alpha, memory.gamma), memory.gamma)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TD(Initialised, _Stepping, name="td"):
    """TD(0): estimate a given policy's state values, one step at a time.

    After leaving state s, earning r and reaching s′,

        V(s) += α [r + γ V(s′) − V(s)]

    (Sutton & Barto, section 6.1). It is the default method of `predict`.

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon()`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.

    Examples
    --------
    >>> result = tabrl.predict("random-walk", "uniform", tabrl.TD(), steps=200_000, seed=0)
    >>> round(result.value(3), 1)
    0.5
    """

    predicts = True

    def plain_rule(self, memory: Memory) -> object:
        return one_step.QRule(rate(self.alpha, memory.gamma), memory.gamma)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExpectedSarsa(Sarsa, name="expected-sarsa"):
    """Expected SARSA: SARSA with the next action averaged out, which removes its noise.

    After taking action a in state s, earning r and reaching s′,

        Q(s, a) += α [r + γ Σ π(a′ | s′) Q(s′, a′) − Q(s, a)],

    where π is the exploring policy (Sutton & Barto, section 6.6).

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon(3)`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 0.4 to 0.01.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.ExpectedSarsa(), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    def plain_rule(self, memory: Memory) -> object:
        return one_step.ExpectedSarsaRule(rate(self.alpha, memory.gamma), memory.gamma)


def _start_halves(halves: np.ndarray, initial: np.ndarray) -> None:
    halves["q"] = initial.reshape(-1, 1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DoubleQLearning(QLearning, name="double-q-learning"):
    """Double Q-learning: two tables, against the upward bias of a maximum over noisy values.

    At each step a coin picks the table to update, say the first:

        Q₁(s, a) += α [r + γ Q₂(s′, argmax Q₁(s′, ·)) − Q₁(s, a)]

    (Sutton & Barto, section 6.7). The agent acts on their mean, and reports it.

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon()`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 1 to 0.1.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.DoubleQLearning(), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    def plain_rule(self, memory: Memory) -> object:
        halves = memory.per_pair("halves", np.dtype((PAIR, (2,))), start=_start_halves)
        return one_step.DoubleQRule(rate(self.alpha, memory.gamma), memory.gamma, halves)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DifferentialQLearning(QLearning, name="differential-q-learning"):
    """Differential Q-learning: seek the best long-run reward per step, with no discount.

    With r̄ as the estimate of that reward, and the error δ = r − r̄ + max Q(s′, ·) − Q(s, a),

        Q(s, a) += α δ    and    r̄ += η α δ

    (Wan, Naik and Sutton). An ending is a move to the next episode's start. The result has r̄ as
    `details["reward_per_step"]`.

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Power(scale=100)`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 1 to 0.1.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0. If the settings above are not given either, r̄ starts at the
        first reward.
    eta : float, default 0.1
        η, the step size of r̄ as a multiple of α.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.DifferentialQLearning(), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    averages = True
    alpha: float | Schedule = DIFFERENTIAL_STEP_SIZE
    eta: float = 0.1

    def plain_rule(self, memory: Memory) -> object:
        waiting = memory.fixed("waiting", 1, one_step.WAITING, holds=PAIRS)
        return one_step.DifferentialRule(
            rate(self.alpha, memory.gamma), self.eta, self.adapts(memory), memory.fixed("average", 1), waiting
        )

    def facts(self, memory: Memory) -> dict[str, object]:
        return {"reward_per_step": float(memory.arrays["average"][0])}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _NStep(_Stepping):
    n: int = 4

    def plain_rule(self, memory: Memory) -> object:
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
    """n-step TD: estimate a given policy's state values from n rewards at a time.

    With s′ as the state that is reached n steps after s,

        V(s) += α [r₁ + γ r₂ + … + γⁿ⁻¹ rₙ + γⁿ V(s′) − V(s)]

    (Sutton & Barto, section 7.1).

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon()`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.
    n : int, default 4
        The number of rewards before an estimate takes over.

    Examples
    --------
    >>> result = tabrl.predict("random-walk", "uniform", tabrl.NStepTD(n=3), steps=200_000, seed=0)
    >>> round(result.value(3), 1)
    0.5
    """


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NStepSarsa(_NStep, Sarsa, name="n-step-sarsa"):
    """n-step SARSA: SARSA that waits for n rewards, so that credit travels back faster.

    With s′ and a′ as the state and action n steps after s and a,

        Q(s, a) += α [r₁ + γ r₂ + … + γⁿ⁻¹ rₙ + γⁿ Q(s′, a′) − Q(s, a)]

    (Sutton & Barto, section 7.2).

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon(3)`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 0.4 to 0.01.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.
    n : int, default 4
        The number of rewards before an estimate takes over.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.NStepSarsa(n=3), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    alpha: float | Schedule = ON_POLICY_STEP_SIZE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Traced(_Stepping):
    lam: float = 0.5
    traces: Literal["replacing", "accumulating"] = "replacing"

    def plain_rule(self, memory: Memory) -> object:
        accumulate, greedy = self.traces == "accumulating", isinstance(self, QLearning)
        pool = memory.pool(traces.TRACE, holds=PAIRS)
        return traces.TraceRule(
            rate(self.alpha, memory.gamma), memory.gamma, self.lam, accumulate, greedy, pool
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TDLambda(_Traced, TD, name="td-lambda"):
    """TD(λ): estimate a given policy's state values, passing each error back to the states before it.

    Each state x has a trace z(x), which a visit raises and each step multiplies by γ λ. For all of them,

        V(x) += α [r + γ V(s′) − V(s)] z(x)

    (Sutton & Barto, section 12.2).

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon()`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.
    lam : float, default 0.5
        λ, from 0 (one step, as without traces) to 1 (the whole return).
    traces : {"replacing", "accumulating"}
        Whether a visit sets its trace to 1, or adds 1 to it.

    Examples
    --------
    >>> result = tabrl.predict("random-walk", "uniform", tabrl.TDLambda(lam=0.8), steps=200_000, seed=0)
    >>> round(result.value(3), 1)
    0.5
    """


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SarsaLambda(_Traced, Sarsa, name="sarsa-lambda"):
    """SARSA(λ): SARSA that passes each error back to the actions before it.

    Each pair x has a trace z(x), which a visit raises and each step multiplies by γ λ. For all of them,

        Q(x) += α [r + γ Q(s′, a′) − Q(s, a)] z(x)

    (Sutton & Barto, section 12.7).

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon(3)`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 0.4 to 0.01.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.
    lam : float, default 0.5
        λ, from 0 (one step, as without traces) to 1 (the whole return).
    traces : {"replacing", "accumulating"}
        Whether a visit sets its trace to 1, or adds 1 to it.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.SarsaLambda(lam=0.8), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """

    alpha: float | Schedule = ON_POLICY_STEP_SIZE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QLambda(_Traced, QLearning, name="q-lambda"):
    """Watkins's Q(λ): Q-learning that passes each error back along the greedy actions before it.

    Each pair x has a trace z(x), which a visit raises and each step multiplies by γ λ. For all of them,

        Q(x) += α [r + γ max Q(s′, ·) − Q(s, a)] z(x),

    and an action that is not greedy clears the traces (Sutton & Barto, section 12.10).

    Parameters
    ----------
    alpha : float or schedule
        The step size α, above 0 and at most 1. The default is `Horizon()`.
    epsilon : float or schedule
        The chance of a random action in place of a best one. By default it falls from 1 to 0.1.
    exploration : Softmax or UCB, optional
        Another way to choose actions, in place of `epsilon`.
    initial : float, array or Result, optional
        The values to start from. By default 0, or where the problem never ends and the settings above are not
        given either, a level that is taken from the first rewards.
    lam : float, default 0.5
        λ, from 0 (one step, as without traces) to 1 (the whole return).
    traces : {"replacing", "accumulating"}
        Whether a visit sets its trace to 1, or adds 1 to it.

    Examples
    --------
    >>> result = tabrl.learn("forest", tabrl.QLambda(lam=0.8), steps=200_000, seed=0)
    >>> result.policy(0)
    'wait'
    """
