"""What the verbs need for games: who takes each seat, and what is printed of each player."""

from __future__ import annotations

import inspect
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabrl.cli import output
from tabrl.errors import SettingError

if TYPE_CHECKING:
    import polars as pl

    from tabrl.games.protocol import Multiplayer
    from tabrl.games.result import GameResult
    from tabrl.results.estimate import Estimate

Players = Annotated[
    list[str] | None,
    typer.Option(
        "--player",
        metavar="WHO",
        help="In a game, once for each seat: an agent, default, uniform, a policy that the game names, "
        "a saved result, or yours as module:name.",
    ),
]


def as_game(problem: Any, players: list[str] | None) -> tuple[Any, bool]:
    """The problem, built if that is needed to know its kind, and whether it is a game."""
    from tabrl.games.resolution import built, game_of, is_game

    source = built(problem)
    if players and not is_game(source):
        raise SettingError("--player is for a game, and this is a problem for one learner.")
    return (game_of(source), True) if is_game(source) else (source, False)


def entry(name: str) -> object:
    """An agent or a policy. A function of one state is a policy, and any other is a `Custom` update."""
    from tabrl.games.files import load_result
    from tabrl.games.forms.callables import takes_player
    from tabrl.learning.agents.custom import Custom
    from tabrl.problems.importing import imported

    if name.endswith(".npz") or Path(name).is_file():
        return load_result(name)
    if ":" not in name or "(" in name:
        return None if name == "default" else name
    found = imported(name)
    return Custom(found) if inspect.isfunction(found) and takes_player(found, 1) else found


def lineups(
    game: Multiplayer, agents: list[str], players: list[str] | None, lists: dict[str, list[Any]]
) -> list[object]:
    """Every combination of the settings, for each of the `agents` in all seats or else for the `players`.

    A setting goes to every learner that has it.
    """
    from itertools import product

    from tabrl.games.lineups import agent_of, is_agent
    from tabrl.learning.agents.agent import Agent

    if agents and players:
        raise SettingError("Give --agent for all seats, or --player for each, and not both.")
    rows = [list(map(entry, players))] if players else [[entry(name)] for name in agents or ["default"]]
    if lists:
        rows = [[agent_of(game, own) if is_agent(game, own) else own for own in row] for row in rows]
    known = {name for row in rows for own in row if isinstance(own, Agent) for name in own.settings()}

    def varied(own: object, settings: dict[str, Any]) -> object:
        if not isinstance(own, Agent):
            return own
        return own.replaced({k: v for k, v in settings.items() if k in own.settings() or k not in known})

    found: list[object] = []
    for row, values in product(rows, product(*lists.values())):
        lineup = [varied(own, dict(zip(lists, values, strict=True))) for own in row]
        if (chosen := lineup if players else lineup[0]) not in found:
            found.append(chosen)
    return found


def lineup(game: Multiplayer, agent: str | None, players: list[str] | None, texts: dict[str, str]) -> Any:
    from tabrl.learning.agents.settings import from_text

    lists = {name: [from_text(text)] for name, text in texts.items()}
    return lineups(game, [agent] if agent else [], players, lists)[0]


def observed(game: Any, observe: Any) -> Any:
    """A `Game` keeps its views itself. Any other game's go with the policies."""
    return game.observed(observe) if observe and hasattr(game, "observed") else game


def policies(names: list[str] | str | None, observe: Any) -> object:
    from tabrl.games.files import observing

    if isinstance(names, list):
        return [policies(name, observe) for name in names]
    found: Any = entry(names or "uniform")
    stepped = hasattr(found, "players") and found.game is None and found.players[0].states.open_ended
    return observing(found, observe) if stepped else found


def print_estimates(estimates: list[Estimate], as_json: bool) -> None:
    if as_json:
        output.print_json({"players": list(map(asdict, estimates))})
    for player, estimate in enumerate([] if as_json else estimates):
        print(f"player {player}: ", end="")
        output.print_estimate(estimate)


def shown(result: GameResult, by: str | None, deviate: int | None) -> pl.DataFrame:
    """The table for `tabrl show`."""
    from tabrl import checks
    from tabrl.results.frames import frame

    if deviate is not None:
        return result.impulse_response(deviate)
    if by == "player":
        exact = {"value": result.values, "gap": result.gaps, "one_period_gain": result.one_period_gains}
        return frame({"player": range(len(result.players))} | {name: find() for name, find in exact.items()})
    chosen: Any = checks.choice("--by", by or "state", ("state", "action", "curve", "player"))
    return result.curve if chosen == "curve" else result.to_frame(chosen)
