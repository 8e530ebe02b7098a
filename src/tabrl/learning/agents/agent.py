"""What every agent's settings have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.kernels.learning.behaviours import EpsilonGreedy
from tabrl.kernels.learning.rules.centring import BASELINE, FIRST_REWARDS, CentredRule
from tabrl.kernels.learning.schedules import Opening
from tabrl.learning.agents import schedules
from tabrl.learning.agents.exploration import Exploration
from tabrl.learning.agents.memory import Memory
from tabrl.learning.agents.schedules import Power, Schedule, chance
from tabrl.learning.agents.settings import Settings
from tabrl.results.result import Result

BY_NAME: dict[str, type[Agent]] = {}
_RATES = {"alpha", "epsilon", "exploration"}

# Clocked by visits, ε would stay high in rarely seen states, whose low on-policy values then keep them rare.
# The floor keeps the global clock from starving them.
ON_POLICY_EPSILON = Power(start=0.4, scale=50_000, end=0.01, by="step")
# Where optimism explores, more random steps would only hide a distant reward from on-policy values.
OPTIMISTS_EPSILON = Power(start=0.1, scale=200_000, end=0.01, by="step")


def _initial(name: str, value: Any) -> float | np.ndarray:
    if isinstance(value, Result):
        value = value.v if value.q is None else value.q
    if not isinstance(value, np.ndarray | list | tuple):
        return checks.number(name, value)
    try:
        table = np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise SettingError(f"{name} must be a number or a table of numbers ({error}).") from error
    table[table == -np.inf] = 0.0  # how a result marks illegal actions
    if not np.isfinite(table).all():
        raise SettingError(f"{name} holds NaN or infinity.")
    table.flags.writeable = False
    return table


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SettingError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def _exploration(name: str, value: Any) -> Exploration:
    if not isinstance(value, Exploration):
        raise SettingError(f"{name} must be Softmax(...) or UCB(...), not {value!r}.")
    return value


# A setting has one name and one meaning in every agent.
_CHECKS: dict[str, Any] = {
    "alpha": lambda name, value: schedules.checked(name, value, above=True),
    "epsilon": schedules.checked,
    "exploration": _exploration,
    "initial": _initial,
    "visits": lambda name, value: checks.choice(name, value, ("first", "every")),
    "exploring_starts": _flag,
    "cut_after": lambda name, value: checks.count(name, value, high=10**8),
    "n": lambda name, value: checks.count(name, value, high=10_000),
    "lam": lambda name, value: checks.number(name, value, 0, 1),
    "traces": lambda name, value: checks.choice(name, value, ("replacing", "accumulating")),
    "planning_steps": lambda name, value: checks.count(name, value, 0, 100_000),
    "threshold": lambda name, value: checks.number(name, value, 0),
    "eta": lambda name, value: checks.number(name, value, 0, above=True),
}


class Conclusion(NamedTuple):
    """What a run reports."""

    q: np.ndarray  # (S, A), -inf where not allowed
    choices: np.ndarray  # (S,) best actions
    notes: dict[str, object]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Agent(Settings):
    """Settings that build a compiled rule. `name` is the agent's name in the command."""

    controls: ClassVar[bool] = False  # can be given to `learn`
    predicts: ClassVar[bool] = False  # can be given to `predict`
    averages: ClassVar[bool] = False  # seeks the best reward per step, not discounted return

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        if name:
            BY_NAME[name] = cls

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None or getattr(type(self), name) is not None:
                self._set(name, _CHECKS[name](name, value))

    def rule(self, memory: Memory) -> object:
        """The compiled rule, over arrays declared in `memory`. It is built again when those have grown."""
        raise NotImplementedError

    def behaviour(self, memory: Memory) -> object:
        raise NotImplementedError

    def initial_values(self) -> float | np.ndarray:
        return 0.0

    def explores_starts(self) -> bool:
        return False

    def bare(self) -> Self:
        """The agent without the settings that only start a run, and that a continued one does not need."""
        return self

    @property
    def replays(self) -> bool:
        """Whether it can learn from logged steps, taken in any order."""
        return False

    def explain(self, error: Exception) -> None:
        """Raise a better error in place of one that came out of the loop."""

    def conclude(self, rule: Any, memory: Memory, allowed: Callable[[], np.ndarray]) -> Conclusion | None:
        """What to report, if that is not the table and its greedy actions."""
        return None

    def facts(self, memory: Memory) -> dict[str, object]:
        """What the result should also say about the run."""
        return {}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Initialised(Agent):
    """An agent whose table starts at `initial`. It is the textbook's, unless it is left to adapt."""

    optimism: ClassVar[float | None] = 0.0  # of the baseline of its rewards; None if it needs none
    initial: float | ArrayLike | Result | None = None

    def rule(self, memory: Memory) -> object:
        rule = self.plain_rule(memory)
        may_centre = self._has_default_rates() and memory.gamma < 1 and memory.endless is not False
        if self.optimism is None or not may_centre:
            return rule
        arrays = memory.fixed("baseline", 1, BASELINE), memory.fixed("first", FIRST_REWARDS)
        centred = CentredRule(rule, 1 / (1 - memory.gamma), self.optimism, bool(memory.endless), *arrays)
        return centred if self.adapts(memory) else rule

    def plain_rule(self, memory: Memory) -> object:
        """The rule on the rewards as they are."""
        raise NotImplementedError

    def adapts(self, memory: Memory) -> bool:
        """Whether the rates and the initial values were all left to tabrl.

        A continued run learns this from its checkpoint, so a rule must declare the same arrays either way.
        """
        if self._has_default_rates() and "adapts" not in memory.arrays:
            memory.fixed("adapts", 1, bool)[0] = self.initial is None
        return "adapts" in memory.arrays and bool(memory.arrays["adapts"][0])

    def _has_default_rates(self) -> bool:
        given = self.settings()
        return all(given[name] == getattr(type(self), name) for name in given.keys() & _RATES)

    def initial_values(self) -> float | np.ndarray:
        return 0.0 if self.initial is None else cast(float | np.ndarray, self.initial)

    def bare(self) -> Self:
        return replace(self, initial=0.0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Exploring(Agent):
    epsilon: float | Schedule = ON_POLICY_EPSILON
    exploration: Exploration | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explorer(Initialised, _Exploring):
    """An agent that acts ε-greedily on its values, or as `exploration` says."""

    controls = True
    # On-policy values forget their start quickly, and little else explores for them.
    optimism: ClassVar[float | None] = 8.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploration is not None and self.epsilon != type(self).epsilon:
            raise SettingError("Give epsilon or exploration, not both.")

    def behaviour(self, memory: Memory) -> Any:
        chances = np.zeros(memory.width)
        if self.exploration is not None:
            return self.exploration.compiled(memory.gamma, chances)
        epsilon = chance(self.adapted_epsilon(memory) if self.adapts(memory) else self.epsilon, memory.gamma)
        return EpsilonGreedy(Opening(epsilon) if self.explores_starts() else epsilon, chances)

    def adapted_epsilon(self, memory: Memory) -> float | Schedule:
        return OPTIMISTS_EPSILON if memory.endless and self.epsilon == ON_POLICY_EPSILON else self.epsilon
