"""What every game offers to those who learn on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from tabrl.errors import SettingError
from tabrl.problems.mdp.model import MDP
from tabrl.problems.protocol import Playable
from tabrl.problems.spaces.labels import Labels
from tabrl.results.policy import Policy


@dataclass(frozen=True, eq=False)
class GameSeat:
    """One player's `Seat`. Its states are what that player sees."""

    name: str
    states: Labels
    actions: Labels
    allowed: np.ndarray | None = None  # with nothing true where the player does not move
    time_limit: int | None = None
    endless: bool | None = None  # whether the game never ends, where that is known
    model: MDP | None = None
    grid: None = None


@runtime_checkable
class Multiplayer(Playable, Protocol):
    """A `Game`, or a PettingZoo environment."""

    @property
    def players(self) -> int: ...

    @property
    def usual_agent(self) -> str | None: ...

    @property
    def seats(self) -> Sequence[GameSeat]: ...

    @property
    def endless(self) -> bool:
        """Whether it is known never to end."""

    @property
    def strategies(self) -> Mapping[str, Callable[[int], object]]:
        """Named policies, each as a function of the player."""

    def policy(self, given: object, player: int) -> object:
        """What `FixedPolicy` should follow in the player's seat."""


@runtime_checkable
class HasPolicies(Protocol):
    """The result of a game, which serves as a policy for each of its seats."""

    @property
    def policies(self) -> Sequence[Policy]: ...


def seated(given: object, players: int, what: str) -> list[object]:
    """An entry for each seat, from a list or tuple of them, or from one for all."""
    if not isinstance(given, list | tuple):
        return [given] * players
    if len(given) != players:
        raise SettingError(f"The game has {players} players, so it needs {players} {what}, not {len(given)}.")
    return list(given)


def own_part(given: object, player: int) -> object:
    """The player's own policy, if `given` is the result of a game."""
    if not isinstance(given, HasPolicies):
        return given
    if player >= len(given.policies):
        raise SettingError(
            f"This result has {len(given.policies)} players, and no policy for player {player}."
        )
    return given.policies[player]
