"""The one way that play goes where nothing is left to chance."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from tabrl.errors import PolicyError, SettingError
from tabrl.games.analysis.play import Play
from tabrl.games.forms.form import Form, UnknownChances
from tabrl.results.policy import Policy


class NoCycle(SettingError):
    """Play ends, or depends on chance."""


class Move(NamedTuple):
    state: int
    actions: np.ndarray  # IDLE for those whose turn it is not
    rewards: np.ndarray  # as expected
    successor: int | None  # None if the game ends


class Paths:
    def __init__(self, form: Form, policies: Sequence[Policy]) -> None:
        self.form, self._play = form, Play(form, policies)

    def _actions(self, state: int) -> np.ndarray:
        actions = self._play.choices(np.array([state]))[1]
        if len(actions) > 1:
            raise NoCycle(
                f"Play has no single path: a policy is random in state {self.form.states[state]!r}."
            )
        return np.asarray(actions[0])

    def _move(self, state: int, actions: np.ndarray) -> Move:
        try:
            found = self.form.outcomes(np.array([state]), actions[None])
        except UnknownChances as error:
            raise NoCycle(f"Play has no single path. {error}") from None
        successors = set(np.where(found.ends, -1, found.landing).tolist())
        if len(successors) > 1:
            raise NoCycle(
                f"Play has no single path: chance decides what follows state {self.form.states[state]!r}."
            )
        successor = successors.pop()
        return Move(state, actions, found.probability @ found.rewards, None if successor < 0 else successor)

    def walk(self, state: int | None) -> Iterator[Move]:
        while state is not None:
            move = self._move(state, self._actions(state))
            yield move
            state = move.successor

    def lasso(self, state: int) -> tuple[list[Move], list[Move]]:
        """The moves before play first repeats itself, and those that it then repeats, if it does not end."""
        moves: list[Move] = []
        places: dict[int, int] = {}
        for move in self.walk(state):
            if move.state in places:
                return moves[: places[move.state]], moves[places[move.state] :]
            places[move.state] = len(moves)
            moves.append(move)
        return moves, []

    def deviation(self, state: int, player: int, action: int | None, periods: int) -> list[Move]:
        """The player takes `action`, or else what pays it most at once. Then all follow their policies."""
        actions, allowed = self._actions(state).copy(), self.form.allowed(player)
        legal = (
            np.arange(self.form.actions[player].size) if allowed is None else np.flatnonzero(allowed[state])
        )
        if action is None:
            options = np.tile(actions, (len(legal), 1))
            options[:, player] = legal
            found = self.form.outcomes(np.full(len(legal), state), options)
            action = legal[np.bincount(found.row, found.probability * found.rewards[:, player]).argmax()]
        elif action not in legal:
            raise PolicyError(
                f"{self.form.actions[player][action]!r} is illegal in state {self.form.states[state]!r}."
            )
        actions[player] = action
        first = self._move(state, actions)
        return [first, *islice(self.walk(first.successor), periods - 1)]
