"""What a sweep compares: who takes the seats in a run."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, cast

from tabrl.games.result import GameResult
from tabrl.learning.agents.agent import Agent
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.learner import Player
from tabrl.problems.protocol import Playable, Problem
from tabrl.results.learned import Learned
from tabrl.results.policy import Policy
from tabrl.results.result import Result

Setting = bool | int | float | str | None


class Lineup(Protocol):
    """It is pickled for workers, and digested for the store."""

    def players(self, problem: Any) -> Sequence[Player]:
        """For one run, on this copy of the problem."""

    def result(self, problem: Any, players: list[Learned]) -> Result | GameResult:
        """What `learn` would return."""

    def text(self) -> str:
        """Every setting, for people who look into the store."""

    def settings(self) -> dict[str, Setting]:
        """By name. Those that vary between lineups become columns."""


@dataclass(frozen=True)
class Solo:
    """One agent, which learns a policy or, if it is given one, that policy's values."""

    agent: Agent
    gamma: float
    policy: Policy | Callable[[Any], Any] | Literal["uniform"] | None = None

    def players(self, problem: Playable) -> Sequence[Player]:
        seat = cast(Problem, problem)
        return [
            Player(
                seat, self.agent, self.gamma, None if self.policy is None else FixedPolicy(seat, self.policy)
            )
        ]

    def result(self, problem: Playable, players: list[Learned]) -> Result:
        return players[0]

    def text(self) -> str:
        return self.agent.text()

    def settings(self) -> dict[str, Setting]:
        return settings_of(self.agent)


def settings_of(agent: Agent) -> dict[str, Setting]:
    """Plain values as they are, and others, such as schedules, as text."""
    values = agent.settings()
    return {name: v if isinstance(v, Setting) else agent.setting_text(name) for name, v in values.items()}


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with a number after any that came before."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return distinct
