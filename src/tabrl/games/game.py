from __future__ import annotations

from functools import cached_property

from numpy.typing import ArrayLike

from tabrl.games.forms.form import Form
from tabrl.games.forms.repeated import Names, RepeatedForm
from tabrl.games.protocol import GameSeat
from tabrl.problems.connection import Connection, Request
from tabrl.problems.protocol import RanOn
from tabrl.results.coercion import as_policy
from tabrl.results.policy import Policy


class Game:
    """A problem for several players."""

    stateful = False

    def _adopt(self, form: Form, name: str, gamma: float | None) -> None:
        self.form, self.name, self.gamma = form, name, gamma
        self.players, self.states, self.actions = form.players, form.states, list(form.actions)
        self.endless = form.endless

    @staticmethod
    def repeated(
        payoffs: ArrayLike,
        memory: int = 1,
        *,
        actions: Names | list[Names] | None = None,
        gamma: float | None = None,
        name: str = "repeated game",
    ) -> Game:
        game = Game()
        game._adopt(RepeatedForm(payoffs, memory, actions), name, gamma)
        return game

    @property
    def ran_on(self) -> RanOn:
        return self.form.ran_on

    @cached_property
    def seats(self) -> list[GameSeat]:
        return [GameSeat(self.name, self.states, own) for own in self.actions]

    def policy(self, given: object, player: int) -> Policy:
        return as_policy(given, self.states, self.actions[player])

    def sources(self) -> dict[str, object]:
        return self.form.sources()

    def connect(self, request: Request) -> Connection:
        from tabrl.kernels.learning.games import Plain, Played

        connection = self.form.connect(request)
        connection.environment = Played(connection.environment, Plain(), Plain())
        return connection
