"""What every agent's settings have in common."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError, suggestion
from tabrl.kernels.learning.behaviours import EpsilonGreedy
from tabrl.kernels.learning.schedules import Opening
from tabrl.learning.agents import schedules
from tabrl.learning.agents.exploration import Exploration
from tabrl.learning.agents.schedules import Power, Schedule, rate
from tabrl.learning.agents.settings import Settings, from_text
from tabrl.learning.runtime.memory import Memory
from tabrl.results.result import Result

if TYPE_CHECKING:
    from tabrl.learning.runtime.runner import Run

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

    def rule(self, memory: Memory) -> Any:
        raise NotImplementedError

    def behaviour(self, memory: Memory) -> Any:
        raise NotImplementedError

    def conclude(self, run: Run) -> tuple[np.ndarray, np.ndarray]:
        """The (S, A) action values and the (S,) greedy actions to report."""
        return run.greedy()

    def facts(self, rule: Any) -> dict[str, Any]:
        """What the result should also say about the run."""
        return {}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explorer(Agent):
    """An agent that acts ε-greedily on its values, or as `exploration` says. `initial` starts the table."""

    controls = True
    epsilon: float | Schedule = ON_POLICY_EPSILON
    exploration: Exploration | None = None
    initial: Any = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploration is not None and self.epsilon != type(self).epsilon:
            raise SettingError("Give epsilon or exploration, not both.")

    def behaviour(self, memory: Memory) -> Any:
        chances = np.zeros(memory.width)
        if self.exploration is not None:
            return self.exploration.compiled(memory.gamma, chances)
        epsilon = rate(self.epsilon, memory.gamma)
        return EpsilonGreedy(
            Opening(epsilon) if getattr(self, "exploring_starts", False) else epsilon, chances
        )


def as_agent(agent: Any, verb: str | None = None) -> Agent:
    """An agent from itself, its class, its name or its text, checked to suit "learn" or "predict"."""

    def suits(kind: Any) -> bool:
        return verb is None or (kind.controls if verb == "learn" else kind.predicts)

    if isinstance(agent, str):
        bare = {name.replace("-", ""): kind for name, kind in BY_NAME.items()}
        agent = from_text(agent) if "(" in agent else bare.get(re.sub("[-_ ]", "", agent.lower()), agent)
    if isinstance(agent, type) and issubclass(agent, Agent):
        agent = agent()
    if not isinstance(agent, Agent) or not suits(agent):
        names = [name for name, kind in BY_NAME.items() if suits(kind)]
        near = suggestion(agent, names) if isinstance(agent, str) else ""
        raise SettingError(
            f"{agent!r} is not an agent for {verb or 'tabrl'}.{near} Use one of {', '.join(names)}."
        )
    return agent


def with_settings(agent: Agent, settings: dict[str, Any]) -> Agent:
    for name in settings:
        if name not in vars(agent):
            raise SettingError(
                f"{type(agent).__name__} has no setting {name!r}.{suggestion(name, vars(agent))} "
                + (
                    f"It has {', '.join(vars(agent))}."
                    if vars(agent)
                    else "It needs none; name an agent that does."
                )
            )
    return replace(agent, **settings)
