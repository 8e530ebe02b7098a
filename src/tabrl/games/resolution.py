"""From whatever names a game to the game itself."""

from __future__ import annotations

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from tabrl.errors import SettingError
from tabrl.games.builtin import CATALOG
from tabrl.games.game import Game
from tabrl.games.protocol import Multiplayer, own_part, seated
from tabrl.games.zoo import environment as zoo
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.view import View
from tabrl.results.result import Result


@dataclass
class Prebuilt:
    """An environment that was built to learn its kind. Whoever calls this has made it, and closes it."""

    environment: object

    def __call__(self) -> object:
        return self.environment


def make(name: str | os.PathLike[str], arguments: dict[str, Any]) -> Any:
    """The game or problem that `name` stands for."""
    from tabrl.problems import resolution

    name = os.fspath(name)
    if name in CATALOG:
        return resolution.call(name, CATALOG[name], arguments)
    environment = zoo.made(name, arguments)
    return resolution.make(name, **arguments) if environment is None else environment


def built(source: Any) -> Any:
    """`source` itself, unless it names a game, or is code that has to run before its kind is known."""
    if isinstance(source, str) and source in CATALOG:
        return copy(_built_in(source))
    if isinstance(source, str) and ":" not in source:
        environment = zoo.made(source, {})
        return source if environment is None else environment
    if isinstance(source, Prebuilt) or is_game(source) or not (isinstance(source, str) or callable(source)):
        return source
    from tabrl.problems.resolution import call, is_builder

    if isinstance(source, str):
        found = make(source, {})
    elif is_builder(source):
        found = call(getattr(source, "__name__", "The problem"), source, {})
    else:
        return source
    return Prebuilt(found) if hasattr(found, "close") and not is_game(found) else found


def is_game(source: object) -> bool:
    return isinstance(source, Game | zoo.ZooGame) or zoo.is_zoo(source)


def game_of(source: Any) -> Multiplayer:
    """For what `is_game`. A PettingZoo environment has no seats until it is `viewed`."""
    return zoo.ZooGame(source) if zoo.is_zoo(source) else source


def viewed(
    source: Any,
    observe: object = None,
    actions: Bins | None = None,
    followed: Sequence[object] = (),
    earlier: Sequence[Result] = (),
) -> Multiplayer:
    """The game as its players see it.

    One with a policy in `followed`, or an `earlier` run, keeps the view that goes with it.
    """
    game = game_of(source)
    if isinstance(game, Game):
        if actions is not None or isinstance(observe, Bins):
            raise SettingError(
                "Bins are for continuous spaces. On a Game, observe is a function of the state."
            )
        return game if observe is None else game.observed(cast(Any, observe))
    from tabrl.learning.views import view_for

    assert isinstance(game, zoo.ZooGame)
    hows: list[Any] = seated(observe, game.players, "entries in observe")
    policies = [own_part(own, player) for player, own in enumerate(followed)] or [None] * game.players
    views = [
        View(how, actions) if policy is None else view_for(policy, how, actions)
        for how, policy in zip(hows, policies, strict=True)
    ]
    for player, run in enumerate(earlier):
        views[player] = replace(views[player], known_states=run.states, known_actions=run.actions)
    return zoo.ZooGame(game.env, views)


@cache
def _built_in(name: str) -> Game:
    return CATALOG[name]()
