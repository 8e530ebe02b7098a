"""A sweep on a game: its lineups, and what is measured of every run."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tabrl.errors import SettingError
from tabrl.experiments.jobs import Measure
from tabrl.experiments.lineups import Setting, numbered, settings_of
from tabrl.games.analysis.paths import NoCycle
from tabrl.games.learning import joined
from tabrl.games.lineups import Discounts, agent_of, is_agent, labels_of, players_of
from tabrl.games.protocol import Multiplayer, seated
from tabrl.games.result import GameResult
from tabrl.learning.agents.agent import Agent
from tabrl.learning.runtime.learner import Player
from tabrl.results.learned import Learned


@dataclass(frozen=True)
class Seating:
    """The `Lineup` of a game."""

    entries: list[object]  # an agent or a policy for each seat
    labels: list[str]
    gamma: Discounts
    alike: bool  # whether every lineup of the sweep is one agent in all seats

    def players(self, problem: Multiplayer) -> Sequence[Player]:
        return players_of(problem, self.entries, self.gamma)

    def result(self, problem: Multiplayer, players: list[Learned]) -> GameResult:
        return joined(problem, self.labels, players)

    def text(self) -> str:
        pairs = zip(self.entries, self.labels, strict=True)
        return name_of([entry.text() if isinstance(entry, Agent) else label for entry, label in pairs])

    def settings(self) -> dict[str, Setting]:
        agents = {seat: entry for seat, entry in enumerate(self.entries) if isinstance(entry, Agent)}
        if self.alike:
            return settings_of(agents[0])
        return {f"{name}_{seat}": v for seat, own in agents.items() for name, v in settings_of(own).items()}


def name_of(labels: Sequence[str]) -> str:
    return labels[0] if len(set(labels)) == 1 else " vs ".join(labels)


def seatings(game: Multiplayer, lineups: object, gamma: Discounts) -> dict[str, Seating]:
    """By name. A policy is tabulated here, once."""
    names = [str(name) for name in lineups] if isinstance(lineups, Mapping) else None
    several = isinstance(lineups, Iterable) and not isinstance(lineups, str)
    given = list(lineups.values() if isinstance(lineups, Mapping) else lineups) if several else [lineups]  # type: ignore[call-overload]
    if not given:
        raise SettingError("lineups is empty: give at least one.")
    rows = [
        [
            agent_of(game, entry) if is_agent(game, entry) else game.policy(entry, seat)
            for seat, entry in enumerate(seated(lineup, game.players, "agents or policies"))
        ]
        for lineup in given
    ]
    alike = all(isinstance(entry, Agent) and entry == row[0] for row in rows for entry in row)
    found = [
        Seating(row, labels_of(game, lineup), gamma, alike) for row, lineup in zip(rows, given, strict=True)
    ]
    return dict(zip(names or numbered([name_of(one.labels) for one in found]), found, strict=True))


@dataclass(frozen=True)
class GameMeasure:
    """Whether the run converged and, where the game has benchmarks, its profit gain. The user's come last."""

    own: Measure | None

    def __call__(self, result: GameResult) -> Mapping[str, float | None]:
        own = self.own(result) if self.own else {}
        if not isinstance(own, Mapping):
            return own  # for the job to refuse
        found: dict[str, float | None] = {"converged": result.converged}
        if result.game is not None and result.game.benchmarks is not None:
            found["profit_gain"] = None
            with suppress(NoCycle):
                found["profit_gain"] = result.profit_gain()
        return found | dict(own)
