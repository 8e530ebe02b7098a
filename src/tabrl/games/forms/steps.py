"""A game given as the user's own step and reset functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl import checks
from tabrl.digests import digest
from tabrl.errors import ProblemError
from tabrl.games.forms.callables import Function, for_each, takes_player
from tabrl.games.forms.form import Form, Outcomes, UnknownChances
from tabrl.problems.connection import Request
from tabrl.problems.spaces.labels import Labels, Product, Range

if TYPE_CHECKING:
    from tabrl.games.forms.stepping import Functions, StepConnection

Counts = int | tuple[int, ...]


class StepsForm(Form):
    """Where its functions draw no random number, their outcome is certain, and so the game is known."""

    def __init__(
        self,
        step: Function,
        reset: Function,
        players: int,
        states: Counts,
        actions: Counts | list[Counts],
        turn: Function | None,
        legal: Function | None,
        compile: bool,
    ) -> None:
        for role, function in {
            "step": step,
            "reset": reset,
            "turn": turn or step,
            "legal": legal or step,
        }.items():
            if not callable(function):
                raise ProblemError(f"A Game's {role} must be a function, not {function!r}.")
        self.step, self.reset, self.turn, self.legal, self.compile = step, reset, turn, legal, compile
        self.states = _labels("states", states)
        self.actions = [_labels("actions", own) for own in for_each("actions", actions, players)]
        checks.table_size(self.states.size, max(own.size for own in self.actions))
        if turn and len({np.shape(own[0]) for own in self.actions}) > 1:
            raise ProblemError(
                "With turns, the players' actions must all be integers, or tuples of one length."
            )
        self.ran_on = "compiled simulator" if compile else "python step"
        self._kept: dict[str, tuple[np.ndarray | None, Sequence[np.ndarray | None]]] = {}

    @property
    def functions(self) -> Functions:
        from tabrl.games.forms.stepping import Functions

        return Functions(self.step, self.reset, self.turn, self.compile)

    @property
    def movers(self) -> np.ndarray | None:
        return self._tables()[0]

    def allowed(self, player: int) -> np.ndarray | None:
        return self._tables()[1][player]

    def _tables(self) -> tuple[np.ndarray | None, Sequence[np.ndarray | None]]:
        if self.turn is None and self.legal is None:
            return None, [None] * self.players
        mark = digest((self.turn, self.legal))  # which changes with the globals that they read
        if mark not in self._kept:
            from tabrl.games.forms.stepping import tabulate

            self._kept = {mark: tabulate(self, self.turn, _with_player(self.legal), self.compile)}
        return self._kept[mark]

    def connect(self, request: Request | None = None) -> StepConnection:
        from tabrl.games.forms.stepping import StepConnection

        return StepConnection(self, self.functions, request.state if request else -1)

    def start(self) -> np.ndarray:
        first, random = self.connect().call(-1, 0)
        if random:
            raise UnknownChances(f"The game's reset draws random numbers, {_REMEDY}")
        start: np.ndarray = (np.arange(self.states.size) == first).astype(float)
        return start

    def outcomes(self, states: np.ndarray, actions: np.ndarray) -> Outcomes:
        connection, rows = self.connect(), len(states)
        successors, rewards = np.empty(rows, np.int64), np.empty((rows, self.players))
        for row, state in enumerate(states.tolist()):
            successor, random = connection.call(state, actions[row])
            if random:
                raise UnknownChances(f"In state {self.states[state]!r}, step draws random numbers, {_REMEDY}")
            successors[row], rewards[row] = successor, connection.paid
        ends = successors < 0
        return Outcomes(
            np.arange(rows), np.where(ends, ~successors, successors), np.ones(rows), rewards, ends
        )

    def begin(self, rng: np.random.Generator) -> int:
        return self.connect().seeded(rng).call(-1, 0)[0]

    def move(self, state: int, actions: np.ndarray, rng: np.random.Generator) -> tuple[int, np.ndarray, bool]:
        connection = self.connect().seeded(rng)
        successor = connection.call(state, actions)[0]
        return max(successor, ~successor), connection.paid, successor < 0

    def sources(self) -> dict[str, object]:
        return {"step": self.step, "reset": self.reset, "turn": self.turn, "legal": self.legal}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}


_REMEDY = (
    "so there is no exact answer. Write the game with Game.from_events; or estimate, with evaluate and by "
    "learning on game.against(...)."
)


def _labels(name: str, counts: object) -> Labels:
    if isinstance(counts, tuple | list) and counts:
        return Product([Range(checks.count(name, count)) for count in counts])
    return Range(checks.count(name, counts))


def _with_player(legal: Function | None) -> Function | None:
    if legal is None or takes_player(legal, 2):
        return legal

    def legal_for(state: object, action: object, player: int) -> object:
        return legal(state, action)

    return legal_for
