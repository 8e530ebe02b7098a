"""What `learn` returns for a game."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from tabrl import archive, checks
from tabrl.errors import SettingError, TabrlError
from tabrl.files import PathLike
from tabrl.games.analysis.paths import Move, NoCycle, Paths
from tabrl.games.game import Game
from tabrl.results import display, frames
from tabrl.results.estimate import short
from tabrl.results.learned import Learned
from tabrl.results.policy import Policy

if TYPE_CHECKING:
    import polars as pl

Actions = tuple[Any, ...]  # one for each player, and None for those whose turn it is not
SHOWN_MOVES = 200_000  # a summary includes the gaps if they need no more joint actions than this
_SHOWN_CYCLE = 6


@dataclass(eq=False, repr=False, kw_only=True)
class GameResult:
    """What each player learned in a game, and exact answers about how they play now.

    The answers are for greedy play, without exploration. They need the game's probabilities: a table of
    payoffs, events, or a step function that draws no random number.

    Attributes
    ----------
    players : list of Learned
        Each player's own result. A fixed policy's holds its state values.
    converged : bool
        Whether no greedy action changed in the last `stable` steps or, without that, in the last tenth of
        the run. It does not say that play is an equilibrium: `gaps` does.
    quiet_steps : int
        The steps since any greedy action last changed.
    game : Game or None
        What was played. A file holds no code, so after loading the result of a step function, set it again.
    last_state : int
        The index of the state in which play stands, or -1 if the game is one that ends.

    Examples
    --------
    >>> result = tabrl.learn("prisoners-dilemma", ["q-learning", "always-defect"], steps=1e5, seed=0)
    >>> result.cycle(), float(result.gaps()[0])
    ([('defect', 'defect')], 0.0)
    """

    KIND: ClassVar[str] = "game's result"

    players: list[Learned]
    converged: bool
    quiet_steps: int
    game: Game | None
    last_state: int

    @property
    def steps(self) -> int:
        """The steps of the game: with turns, every player's moves together."""
        return self.players[0].steps

    @property
    def episodes(self) -> int:
        """How many were finished."""
        return self.players[0].episodes

    @property
    def seed(self) -> int | None:
        """What repeats the run."""
        return self.players[0].seed

    @property
    def problem(self) -> str:
        """The game's name."""
        return self.players[0].problem

    @property
    def details(self) -> dict[str, Any]:
        """Further plain facts about the run, such as what stopped it."""
        own, shared = self.players[0].details, ("ran_on", "truncated_episodes", "stopped_by", "interrupted")
        facts = {name: own[name] for name in shared if name in own}
        return facts | {"converged": self.converged, "quiet_steps": self.quiet_steps}

    @property
    def policies(self) -> list[Policy]:
        """Each player's greedy or fixed policy."""
        return [result.policy for result in self.players]

    @property
    def curve(self) -> pl.DataFrame:
        """A row for each player and stretch of the run."""
        return _by_player([result.curve for result in self.players])

    def to_frame(self, by: Literal["state", "action"] = "state") -> pl.DataFrame:
        """A row for each player and state in which it moved; with `by="action"`, for each action too."""
        if checks.choice("by", by, ("state", "action")) == "state":
            return _by_player([own.to_frame().filter(_moved(own)) for own in self.players])
        return _by_player([_by_action(own) for own in self.players])

    def cycle(self) -> list[Actions]:
        """The tuples of actions that play from the last state ends up repeating."""
        return self._named(self._cycle(self._paths()))

    def deviate(self, player: int, action: Any = None, *, periods: int = 15, at: int = 0) -> list[Actions]:
        """The tuples of actions in and after one forced deviation from the cycle.

        Parameters
        ----------
        player : int
            Who deviates. Afterwards it follows its policy again, as the others do throughout.
        action : optional
            What it is forced to take; by default, what pays it most in that period.
        periods : int
            The length of the path, whose first entry is the deviation.
        at : int
            At which of its moves in `cycle()` it deviates.
        """
        paths = self._deviations(player, action, periods)
        return self._named(paths[checks.count("at", at, 0, len(paths) - 1)][1:])

    def impulse_response(self, player: int = 0, action: Any = None, *, periods: int = 15) -> pl.DataFrame:
        """`deviate`, averaged over the points of the cycle, as a row for each period and player.

        The columns are `period`, `player`, `action` and `reward`. Period 0 comes before the deviation.
        Actions that are not numbers are averaged by their index. The parameters are those of `deviate`.
        """
        paths, game = self._deviations(player, action, periods), self._known()
        length = min(map(len, paths))
        chosen = np.array([[move.actions for move in path[:length]] for path in paths])
        levels = np.stack([_levels(own)[chosen[..., seat]] for seat, own in enumerate(game.actions)], axis=-1)
        period, seat = np.indices(chosen.shape[1:]).reshape(2, -1)
        actions = np.ma.masked_array(levels, chosen < 0).mean(axis=0).filled(np.nan).ravel()
        rewards = np.mean([[move.rewards for move in path[:length]] for path in paths], axis=0).ravel()
        return frames.frame({"period": period, "player": seat, "action": actions, "reward": rewards})

    def cycle_rewards(self) -> np.ndarray:
        """Each player's mean reward per step over the cycle."""
        return np.asarray(np.mean([move.rewards for move in self._cycle(self._paths())], axis=0))

    def profit_gain(self) -> float:
        """The mean of `cycle_rewards`, on a scale from 0 to 1 between the two `game.benchmarks`."""
        benchmarks = self._known().benchmarks
        if benchmarks is None:
            raise SettingError("profit_gain needs game.benchmarks = (competitive profit, collusive profit).")
        return float((self.cycle_rewards().mean() - benchmarks[0]) / (benchmarks[1] - benchmarks[0]))

    def values(self, *, gamma: float | None = None, from_start: bool = False) -> np.ndarray:
        """Each player's exact return, with no time limit. The parameters are those of `gaps`."""
        return self._each("value", gamma, from_start)

    def gaps(self, *, gamma: float | None = None, from_start: bool = False) -> np.ndarray:
        """What each player would gain by a full best response to the others. All are 0 in a Nash equilibrium.

        The best response sees the whole state, so for a player with a private view this is an upper bound.

        Parameters
        ----------
        gamma : float, optional
            The discount; by default, the one that each player learned with.
        from_start : bool
            A game that ends is judged from its start. One that goes on is judged on its cycle, or without
            one from the last state, unless this is true.
        """
        return self._each("best_response_gain", gamma, from_start)

    def one_period_gains(self, *, gamma: float | None = None, from_start: bool = False) -> np.ndarray:
        """The most that each player could gain by changing a single move, anywhere on the path of play.

        It can be 0 where `gaps` is not, since a better plan may need several changes. The parameters are
        those of `gaps`.
        """
        return self._each("one_period_gain", gamma, from_start)

    def _known(self) -> Game:
        if self.game is None:
            raise SettingError(
                f"This needs the rules of {self.problem}, which the result does not hold. If it is a Game, "
                "set result.game = game. A PettingZoo environment has no exact answers: use evaluate."
            )
        return self.game

    def _profile(self) -> list[Policy]:
        return [self._known().full_policy(self, player) for player in range(self._known().players)]

    def _paths(self) -> Paths:
        return Paths(self._known().form, self._profile())

    def _cycle(self, paths: Paths) -> list[Move]:
        state = self.last_state
        if state < 0:
            state = int(paths.form.start().argmax())
        cycle = paths.lasso(state)[1]
        if not cycle:
            raise NoCycle(f"Play in {self.problem} ends, so it has no cycle. Use gaps, or evaluate.")
        return cycle

    def _deviations(self, player: int, action: Any, periods: int) -> list[list[Move]]:
        """For each of the player's moves in the cycle: the move before, and the path from its deviation."""
        game, paths = self._known(), self._paths()
        player, periods = game.seat_number(player), checks.count("periods", periods, high=10**6)
        forced = None if action is None else game.actions[player].index(action, "action")
        cycle = self._cycle(paths)
        found = [
            [cycle[place - 1], *paths.deviation(move.state, player, forced, periods)]
            for place, move in enumerate(cycle)
            if move.actions[player] >= 0
        ]
        if not found:
            raise SettingError(f"Player {player} has no move in the cycle.")
        return found

    def _named(self, moves: list[Move]) -> list[Actions]:
        labels = self._known().actions
        return [
            tuple(
                None if index < 0 else own[index]
                for own, index in zip(labels, move.actions.tolist(), strict=True)
            )
            for move in moves
        ]

    def _each(self, measure: str, gamma: float | None, from_start: bool) -> np.ndarray:
        from tabrl.games.analysis import gains

        form, profile = self._known().form, self._profile()
        states = [] if from_start or self.last_state < 0 else [self.last_state]
        with suppress(NoCycle):
            states = states and [move.state for move in Paths(form, profile).lasso(self.last_state)[1]]
        start = np.bincount(states, minlength=form.states.size) / len(states) if states else form.start()
        discounts = [checks.discount(gamma, result.gamma) for result in self.players]
        return np.array(
            [
                getattr(gains, measure)(form, profile, player, start, own)
                for player, own in enumerate(discounts)
            ]
        )

    @cached_property
    def findings(self) -> dict[str, Any]:
        """The exact answers that apply and are cheap, which the summary shows."""
        game, found = self.game, dict[str, Any]()
        if game is None or "interrupted" in self.details:
            return found
        with suppress(TabrlError):
            if self.last_state >= 0:
                found["cycle"] = self.cycle()
                found["profit_gain"] = self.profit_gain()
        mixing = [own.actions.size for own in self.players if own.policy.weights is not None]
        moves = game.states.size * max(own.size for own in game.actions)
        if (
            game.ran_on == "table"
            and moves * (prod(mixing) if game.form.movers is None else 1) <= SHOWN_MOVES
        ):
            with suppress(TabrlError):
                found["gaps"] = self.gaps().tolist()
        return found

    def skip_scores(self) -> None:
        """Go without the `findings` unless they have been computed, as after Ctrl-C."""
        vars(self).setdefault("findings", {})

    def _facts(self) -> dict[str, Any]:
        return {"steps": self.steps, "episodes": self.episodes, "seed": self.seed} | self.details

    def summary(self) -> dict[str, Any]:
        """The facts that the repr shows, as plain data."""
        players = [{"method": own.method, "gamma": own.gamma, **_lately(own)} for own in self.players]
        return {"problem": self.problem, **self._facts(), **self.findings, "players": players}

    def _lines(self) -> dict[str, str]:
        found = dict(self.findings)
        if "cycle" in found:
            cycle = found["cycle"]
            more = f" → ... ({len(cycle):,} in all)" if len(cycle) > _SHOWN_CYCLE else ""
            found["cycle"] = " → ".join(map(repr, cycle[:_SHOWN_CYCLE])) + more
        if "gaps" in found:
            found["best_response_gains"] = ", ".join(map(short, found.pop("gaps"))) + " (exact)"
        for player, own in enumerate(self.players):
            lately = "".join(
                f"; {name.replace('_', ' ')} lately {short(x)}" for name, x in _lately(own).items()
            )
            found[f"player {player}"] = f"{own.method}; gamma {own.gamma}{lately}"
        return display.lines(self._facts() | found, {})

    def __repr__(self) -> str:
        return display.listed(f"{len(self.players)} players in {self.problem}", self._lines())

    def _repr_html_(self) -> str:
        return display.html(f"{len(self.players)} players in {self.problem}", self._lines(), "")

    def save(self, path: PathLike) -> None:
        """Write the result to the file `path`, atomically, with the game unless that is code."""
        parts = {str(player): result.to_saved() for player, result in enumerate(self.players)}
        if self.game is not None and (game := self.game.to_saved()):
            parts["game"] = game
        header = {name: getattr(self, name) for name in ("converged", "quiet_steps", "last_state")}
        header |= {"players": len(self.players), "parts": {name: part[0] for name, part in parts.items()}}
        arrays = {f"{name}/{key}": array for name, part in parts.items() for key, array in part[1].items()}
        archive.write(path, self.KIND, header, arrays)

    @classmethod
    def from_saved(cls, header: archive.Header, arrays: archive.Arrays) -> GameResult:
        """The inverse of `save`."""

        def part(name: str) -> tuple[archive.Header, archive.Arrays]:
            own = {
                key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")
            }
            return header["parts"][name] | {"version": header["version"]}, own

        players = [Learned.from_saved(*part(str(player))) for player in range(header["players"])]
        game = Game.from_saved(*part("game")) if "game" in header["parts"] else None
        if not players or (
            game and (game.players != len(players) or header["last_state"] >= game.states.size)
        ):
            raise ValueError("its players do not fit its game")
        facts = {name: header[name] for name in ("converged", "quiet_steps", "last_state")}
        return cls(players=players, game=game, **facts)


def _lately(result: Learned) -> dict[str, float]:
    """What the player earned in the last stretch of the curve, exploration included."""
    for name in ("mean_return", "reward_per_step"):
        if len(column := result.history.get(name, np.empty(0))) and np.isfinite(column[-1]):
            return {name: float(column[-1])}
    return {}


def _levels(actions: Any) -> np.ndarray:
    labels = list(actions)
    numeric = all(isinstance(label, int | float | np.number) for label in labels)
    return np.array(labels if numeric else range(len(labels)), float)


def _moved(result: Learned) -> np.ndarray:
    return np.asarray(result.visits.reshape(len(result.v), -1).any(axis=1))


def _by_action(result: Learned) -> pl.DataFrame:
    if result.q is None:
        return frames.frame({})
    return result.to_frame("action").filter(_moved(result)[np.nonzero(result.q != -np.inf)[0]])


def _by_player(tables: list[pl.DataFrame]) -> pl.DataFrame:
    import polars as pl

    numbered = [
        frames.beside(frames.frame({"player": np.full(len(own), seat)}), own)
        for seat, own in enumerate(tables)
    ]
    return pl.concat(numbered, how="diagonal_relaxed")
