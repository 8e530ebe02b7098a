"""What every form of game says about itself, in indices."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabrl import archive
from tabrl.problems.connection import Connection, Request
from tabrl.problems.protocol import RanOn
from tabrl.problems.spaces.labels import Labels

MAX_PLAYERS = 32  # the loop is laid out once for each, so compiling takes longer with every one
IDLE = -1  # in a joint action: it is not this player's turn


class Outcomes(NamedTuple):
    """What can follow some joint actions: an entry for each outcome, in order of `row`."""

    row: np.ndarray  # the joint action that it follows
    landing: np.ndarray
    probability: np.ndarray
    rewards: np.ndarray  # (outcomes, players)
    ends: np.ndarray


class Form(ABC):
    """The states, moves and rewards of a game."""

    states: Labels
    actions: Sequence[Labels]  # each player's
    ran_on: RanOn = "table"
    endless = False  # known never to end

    @property
    def players(self) -> int:
        return len(self.actions)

    @property
    def movers(self) -> np.ndarray | None:
        """(S,) whose turn it is, or a negative number if nobody's. None if all move at once."""
        return None

    def acts(self, player: int) -> np.ndarray:
        """(S,) bool: where the player has to choose."""
        allowed = self.allowed(player)
        return np.ones(self.states.size, bool) if allowed is None else np.asarray(allowed.any(axis=1))

    def allowed(self, player: int) -> np.ndarray | None:
        """(S, A) bool, with nothing true where the player does not move. None if everything is."""
        return None

    @abstractmethod
    def start(self) -> np.ndarray:
        """(S,) probabilities."""

    @abstractmethod
    def outcomes(self, states: np.ndarray, actions: np.ndarray) -> Outcomes:
        """What follows each row of the (rows, players) legal `actions`, taken in its state."""

    @abstractmethod
    def connect(self, request: Request) -> Connection:
        """A connection whose environment has the rules alone, without turns or views."""

    @abstractmethod
    def sources(self) -> dict[str, object]:
        """The objects that define it."""

    def to_saved(self) -> tuple[archive.Header, archive.Arrays] | None:
        """Its data, or None if it is code."""
        return None


class GameConnection(Connection):
    """A run's state is the game's own, of which each player may see only a part."""

    def __init__(self, rules: object, form: Form) -> None:
        super().__init__(rules, [form.states] * form.players, None)
        self.form = form

    def has_state(self, state: int) -> bool:
        return state < self.form.states.size
