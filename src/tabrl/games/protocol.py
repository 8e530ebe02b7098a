"""What every game offers to those who learn on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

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
    model: MDP | None = None
    rows: np.ndarray | None = None  # the seat's state for each of the game's, if they differ
    grid: None = None


@runtime_checkable
class Multiplayer(Playable, Protocol):
    """A `Game`, or a PettingZoo environment."""

    @property
    def seats(self) -> Sequence[GameSeat]: ...

    @property
    def endless(self) -> bool:
        """Whether it is known never to end."""

    def policy(self, given: object, player: int) -> Policy | None:
        """A fixed policy over the player's seat. None stands for a uniform choice among the legal actions."""
