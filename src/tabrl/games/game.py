"""A problem for several players, and the ways to build one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tabrl import archive, checks
from tabrl.errors import PolicyError, ProblemError, SettingError
from tabrl.games.forms.callables import Function, for_each
from tabrl.games.forms.events import EventsForm, GameEvent, from_events
from tabrl.games.forms.form import MAX_PLAYERS, Form
from tabrl.games.forms.repeated import Names, RepeatedForm
from tabrl.games.forms.steps import Counts, StepsForm
from tabrl.games.protocol import GameSeat, own_part, seated
from tabrl.games.views import PrivateView
from tabrl.problems.connection import Connection, Request
from tabrl.problems.mdp.model import MDP
from tabrl.problems.protocol import RanOn
from tabrl.problems.spaces.kinds import labels_from_json
from tabrl.results.coercion import as_policy
from tabrl.results.policy import Policy

if TYPE_CHECKING:
    from tabrl.problems.simulator.simulator import Simulator


class Game:
    """A problem for several players, who are numbered from 0.

    `Game(step, reset, ...)` takes plain Python functions, and compiles them as `Simulator` does.
    `Game.repeated` takes a table of payoffs, and `Game.from_events` known probabilities.

    Parameters
    ----------
    step : callable
        `step(state, actions, rng)` returns `(next_state, rewards, terminated)`. `actions` and `rewards` are
        tuples with an entry for each player, and `rng` is a NumPy `Generator`. With `turn`, it gets only the
        mover's action.
    reset : callable
        `reset(rng)` returns the first state.
    players : int
        How many there are.
    states : int or tuple of int
        A count, or counts for a state that is a tuple of integers. Each integer runs from 0.
    actions : int, tuple of int, or a list of those
        The same for actions: shared, or in a list with an entry for each player.
    turn : callable, optional
        `turn(state)` is the player to move. Without it, all move at once.
    legal : callable, optional
        `legal(state, action, player)` says whether an action may be taken. It may leave `player` out.
    time_limit : int, optional
        The number of steps after which an episode is cut off.
    gamma : float, optional
        The game's own discount. A player applies it once for each move of its own.
    name : str
        What results call the game.
    compile : bool
        False runs the functions as they are: slowly, but with the same random numbers.

    Attributes
    ----------
    players : int
        How many there are.
    states : Labels
        The game's states.
    actions : list of Labels
        Each player's actions.
    strategies : dict
        The named policies that can be put in a seat, each as a function of the player.
    benchmarks : tuple of two floats, or None
        The mean reward per step under competition and under collusion, for `GameResult.profit_gain`.

    Examples
    --------
    Players take one or two of seven stones in turn, and the last stone wins.

    >>> def step(state, action, rng):
    ...     stones, player = state
    ...     left = stones - action - 1
    ...     won = (1 - 2 * player) * (left == 0)
    ...     return (left, 1 - player), (won, -won), left == 0
    >>> game = tabrl.Game(step, lambda rng: (7, 0), players=2, states=(8, 2), actions=2, compile=False,
    ...                   turn=lambda state: state[1], legal=lambda state, action: action < state[0])
    >>> tabrl.solve(game).value((7, 0))
    1.0
    """

    stateful = False

    def __init__(
        self,
        step: Callable[[Any, Any, np.random.Generator], tuple[Any, Any, bool]],
        reset: Callable[[np.random.Generator], Any],
        *,
        players: int,
        states: Counts,
        actions: Counts | list[Counts],
        turn: Callable[[Any], int] | None = None,
        legal: Callable[..., bool] | None = None,
        time_limit: int | None = None,
        gamma: float | None = None,
        name: str = "Game",
        compile: bool = True,
    ) -> None:
        form = StepsForm(step, reset, _players(players), states, actions, turn, legal, compile)
        self._adopt(form, name, gamma, time_limit)

    def _adopt(self, form: Form, name: str, gamma: float | None, time_limit: int | None = None) -> Self:
        self.form, self.name = form, name
        self.players, self.states, self.actions = form.players, form.states, list(form.actions)
        self.gamma = None if gamma is None else checks.discount(gamma)
        self.time_limit = None if time_limit is None else checks.count("time_limit", time_limit)
        self.views: list[PrivateView | None] = [None] * form.players
        self.strategies: dict[str, Callable[[int], object]] = {}
        self.usual_agent: str | None = None  # the text of a default agent of its own
        self.benchmarks: tuple[float, float] | None = None
        return self

    @staticmethod
    def repeated(
        payoffs: ArrayLike,
        memory: int = 1,
        *,
        actions: Names | list[Names] | None = None,
        gamma: float | None = None,
        name: str = "repeated game",
    ) -> Game:
        """The same simultaneous game, played for ever from a random state.

        Parameters
        ----------
        payoffs : array_like
            `payoffs[a₁, …, aₙ, player]` is what the player earns when those actions are taken.
        memory : int
            How many rounds the state holds. With 1 it is the tuple of last round's actions, and in arrays
            player 0's is the leading digit. With more it is a tuple of such tuples, the oldest first. With 0
            there is only the state 0.
        actions : list, optional
            Names for the actions, or a list of them for each player. By default they are numbered from 0.
        gamma, name
            As for `Game`.

        Examples
        --------
        >>> tabrl.Game.repeated([[(3, 3), (0, 5)], [(5, 0), (1, 1)]], actions=["C", "D"]).states
        ('C', 'C'), ('C', 'D'), ('D', 'C'), ('D', 'D')
        """
        return _blank()._adopt(RepeatedForm(payoffs, memory, actions), name, gamma)

    @staticmethod
    def from_events(
        start: Any,
        actions: Function | list[Function],
        events: Callable[[Any, Any], Iterable[GameEvent]],
        *,
        players: int,
        turn: Callable[[Any], int] | None = None,
        max_states: int = 2_000_000,
        time_limit: int | None = None,
        gamma: float | None = None,
        name: str = "Game",
    ) -> Game:
        """A game with known probabilities, found by search. States and actions are any hashable values.

        Parameters
        ----------
        start : hashable or dict
            The first state, or a dict of states and their probabilities.
        actions : callable, or a list with one for each player
            `actions(state)` or `actions(state, player)` lists a player's legal actions.
        events : callable
            `events(state, actions)` yields `(probability, next_state, rewards, terminated)`. `actions` and
            `rewards` are tuples with an entry for each player. With `turn`, it gets only the mover's action.
        max_states : int
            The search stops with an error past this many states.
        players, turn, time_limit, gamma, name
            As for `Game`.

        Examples
        --------
        >>> def events(state, coins):
        ...     yield 1.0, "over", (1, -1) if coins[0] == coins[1] else (-1, 1), True
        >>> pennies = tabrl.Game.from_events("start", lambda state: "HT", events, players=2)
        >>> [score.value for score in tabrl.evaluate(pennies, [{"start": "H"}, {"start": "T"}])]
        [-1.0, 1.0]
        """
        form = from_events(start, actions, events, _players(players), turn, max_states)
        return _blank()._adopt(form, name, gamma, time_limit)

    def observed(self, observe: Function | list[Function | None] | None) -> Self:
        """The same game, in which players see only a part of the state.

        Parameters
        ----------
        observe : callable, or a list with one for each player
            `observe(state)` or `observe(state, player)` is what a player sees: any hashable value. That is
            then the state of its table and of its policy. A player with None sees everything.

        Examples
        --------
        >>> game = tabrl.make("prisoners-dilemma").observed([lambda state: state[1], None])
        >>> game.seats[0].states
        'cooperate', 'defect'
        """
        game, listed = copy(self), list(observe) if isinstance(observe, tuple) else observe
        game.views = [
            None if own is None else PrivateView.of(own, self.form, player)
            for player, own in enumerate(for_each("observe", listed, self.players))
        ]
        _ = game.seats  # which checks that every player can see its legal actions
        return game

    def against(self, policies: object, player: int) -> MDP | Simulator:
        """The problem that one player faces while the others follow policies.

        It is an `MDP` of the states that the player can reach, or a `Simulator` if the game is a step
        function. Either shows the whole state, whatever the player's view. A step runs from one of the
        player's moves to its next, and so leaves out any reward that comes before its first.

        Parameters
        ----------
        policies : list or GameResult
            A policy for each seat. The player's own is not used, and may be None.
        player : int
            Whose problem it is.

        Examples
        --------
        >>> faced = tabrl.make("prisoners-dilemma").against([None, "grim"], 0)
        >>> tabrl.solve(faced, gamma=0.9).policy(("cooperate", "cooperate"))
        'cooperate'
        """
        player = self.seat_number(player)
        profile = [
            None if seat == player else self.full_policy(given, seat)
            for seat, given in enumerate(seated(policies, self.players, "policies"))
        ]
        if self.time_limit and self.form.movers is not None:
            raise ProblemError(
                "A time limit counts every player's moves, so it has no equal in one player's problem. "
                "Build the game without it, or count the moves in the state."
            )
        about: dict[str, Any] = {
            "name": f"{self.name}, player {player}",
            "gamma": self.gamma,
            "time_limit": self.time_limit,
        }
        if isinstance(self.form, StepsForm):
            from tabrl.games.forms.rivals import simulator_against

            weights = [None if policy is None else policy.to_weights() for policy in profile]
            return simulator_against(self.form, weights, player, **about)
        from tabrl.games.analysis.responses import response

        return response(self.form, profile, player, self.form.start(), **about).mdp

    def seat_number(self, player: object) -> int:
        if not isinstance(player, int | np.integer) or not 0 <= player < self.players:
            raise SettingError(f"player must be a number from 0 to {self.players - 1}, not {player!r}.")
        return int(player)

    @property
    def endless(self) -> bool:
        """Whether it is known that no episode ever finishes."""
        return bool(self.form.endless) and self.time_limit is None

    @property
    def ran_on(self) -> RanOn:
        return self.form.ran_on

    @property
    def seats(self) -> Sequence[GameSeat]:
        """What each player sees, and may do."""
        return [self._seat(player) for player in range(self.players)]

    def _seat(self, player: int) -> GameSeat:
        view = self.views[player]
        states = view.states if view else self.states
        allowed = view.allowed(self.form, player) if view else self.form.allowed(player)
        return GameSeat(self.name, states, self.actions[player], allowed, self.time_limit, self.form.endless)

    def policy(self, given: object, player: int) -> Policy:
        """Whatever names a fixed policy, as a table over what the player sees."""
        given, seat = own_part(given, player), self._seat(player)
        if given is None:
            raise PolicyError(f"Player {player} needs a policy, such as 'uniform'.")
        if isinstance(given, str) and given != "uniform":
            given = self.strategies[checks.choice("A policy's name", given, ["uniform", *self.strategies])](
                player
            )
        idle = None if seat.allowed is None else np.count_nonzero(seat.allowed, axis=1) == 0
        policy = as_policy(given, seat.states, seat.actions, allowed=seat.allowed, terminal=idle)
        if policy.horizon is not None:
            raise PolicyError("A game needs policies that do not depend on time.")
        return policy

    def full_policy(self, given: object, player: int) -> Policy:
        """The same as a table over the game's own states."""
        policy, view = self.policy(given, player), self.views[player]
        return view.lifted(policy, self.states) if view else policy

    def sources(self) -> dict[str, object]:
        return self.form.sources() | {"observe": [view and view.rows for view in self.views]}

    def connect(self, request: Request) -> Connection:
        from tabrl.kernels.learning.games import Plain, Played, Turns, Views

        connection, movers = self.form.connect(request), self.form.movers
        views: Plain | Views = Plain()
        if any(self.views):
            everything = np.arange(self.states.size, dtype=np.int32)
            views = Views(np.stack([view.rows if view else everything for view in self.views], axis=1))
        connection.environment = Played(
            connection.environment, Plain() if movers is None else Turns(movers), views
        )
        connection.states = [view.states if view else self.states for view in self.views]
        connection.time_limit = self.time_limit
        return connection

    def to_saved(self) -> tuple[archive.Header, archive.Arrays] | None:
        """The game as data, or None if it is code."""
        saved = self.form.to_saved()
        if saved is None:
            return None
        header = saved[0] | {
            name: getattr(self, name) for name in ("name", "gamma", "time_limit", "benchmarks")
        }
        header["views"] = [view and view.states.to_json() for view in self.views]
        return header, saved[1] | {
            f"view{player}": view.rows for player, view in enumerate(self.views) if view
        }

    @staticmethod
    def from_saved(header: archive.Header, arrays: archive.Arrays) -> Game:
        """The inverse of `to_saved`."""
        form = (RepeatedForm if header["form"] == "repeated" else EventsForm).from_saved(header, arrays)
        game = _blank()._adopt(form, header["name"], header["gamma"], header["time_limit"])
        game.benchmarks = header["benchmarks"] and tuple(header["benchmarks"])
        for player, saved in enumerate(header["views"]):
            if saved is not None:
                states, rows = labels_from_json(saved), arrays[f"view{player}"].astype(np.int32)
                if rows.shape != (form.states.size,) or not np.array_equal(
                    np.unique(rows), range(states.size)
                ):
                    raise ProblemError("a player's view does not fit the game")
                game.views[player] = PrivateView(states, rows)
        return game

    def __repr__(self) -> str:
        actions = " and ".join(f"{own.size:,}" for own in self.actions)
        return f"<{self.name}: {self.players} players, {self.states.size:,} states, {actions} actions>"


def _blank() -> Game:
    return Game.__new__(Game)


def _players(players: object) -> int:
    return checks.count("players", players, high=MAX_PLAYERS)
