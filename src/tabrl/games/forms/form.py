"""What every form of game says about itself, in indices."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabrl import archive
from tabrl.errors import ProblemError
from tabrl.problems.connection import Connection, Request
from tabrl.problems.protocol import RanOn
from tabrl.problems.spaces.labels import Labels

MAX_PLAYERS = 32  # the loop is laid out once for each, so compiling takes longer with every one
MAX_OUTCOMES = 20_000_000  # in an exact analysis
IDLE = -1  # in a joint action: it is not this player's turn


class UnknownChances(ProblemError):
    """An exact answer needs probabilities that the game does not give."""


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
    endless: bool | None = None  # whether it never ends, where that is known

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

    def begin(self, rng: np.random.Generator) -> int:
        """Draw a first state."""
        return int(rng.choice(self.states.size, p=self.start()))

    def move(self, state: int, actions: np.ndarray, rng: np.random.Generator) -> tuple[int, np.ndarray, bool]:
        """Draw the next state, the rewards, and whether the game ends."""
        found = self.outcomes(np.array([state]), actions[None])
        drawn = rng.choice(len(found.row), p=found.probability)
        return int(found.landing[drawn]), found.rewards[drawn], bool(found.ends[drawn])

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
        movers = self.form.movers
        return state < self.form.states.size and (state < 0 or movers is None or bool(movers[state] >= 0))


def ranges(indptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of some rows of a CSR matrix: for each, its place among `rows`, and in the matrix."""
    first = indptr[rows].astype(np.int64)
    counts = indptr[rows + 1].astype(np.int64) - first
    if counts.sum() > MAX_OUTCOMES:
        raise ProblemError(
            f"An exact answer would need more than {MAX_OUTCOMES:,} outcomes. Use a smaller game, or "
            "policies that choose among fewer actions."
        )
    owner = np.arange(len(rows)).repeat(counts)
    return owner, np.arange(len(owner)) + (first - counts.cumsum() + counts)[owner]
