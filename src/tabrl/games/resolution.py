"""From whatever names a game to the game itself."""

from typing import Any

from tabrl.games.game import Game

GameLike = Game


def built(source: Any) -> Any:
    return source


def is_game(source: object) -> bool:
    return isinstance(source, Game)
