"""What every agent's settings have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.kernels.learning.behaviours import EpsilonGreedy
from tabrl.kernels.learning.schedules import Opening
from tabrl.learning.agents import schedules
from tabrl.learning.agents.exploration import Exploration
from tabrl.learning.agents.memory import Memory
from tabrl.learning.agents.schedules import Power, Schedule, rate
from tabrl.learning.agents.settings import Settings
from tabrl.results.result import Result

BY_NAME: dict[str, type[Agent]] = {}

# Clocked by visits, ε would stay high in rarely seen states, whose low on-policy values then keep them rare.
# The floor keeps the global clock from starving them.
ON_POLICY_EPSILON = Power(start=0.4, scale=50_000, end=0.01, by="step")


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

    def facts(self, rule: Any) -> dict[str, Any]:
        """What the result should also say about the run."""
        return {}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Initialised(Agent):
    """An agent whose table starts at `initial`."""

    initial: Any = 0.0

    def initial_values(self) -> float | np.ndarray:
        initial: float | np.ndarray = self.initial
        return initial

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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploration is not None and self.epsilon != type(self).epsilon:
            raise SettingError("Give epsilon or exploration, not both.")

    def behaviour(self, memory: Memory) -> Any:
        chances = np.zeros(memory.width)
        if self.exploration is not None:
            return self.exploration.compiled(memory.gamma, chances)
        epsilon = rate(self.epsilon, memory.gamma)
        return EpsilonGreedy(Opening(epsilon) if self.explores_starts() else epsilon, chances)
