"""The user's functions that may differ from player to player."""

import inspect
from collections.abc import Callable
from typing import Any

from tabrl.errors import ProblemError

Function = Callable[..., Any]


def takes_player(function: Function, arguments: int) -> bool:
    """Whether it wants the player, after its usual number of arguments."""
    try:
        parameters = inspect.signature(getattr(function, "py_func", function)).parameters.values()
    except (TypeError, ValueError):  # a built-in that does not say
        return False
    placed = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    return len(placed) > arguments and (
        placed[arguments].default is inspect.Parameter.empty or placed[arguments].name == "player"
    )


def for_each(name: str, given: object, players: int) -> list[Any]:
    """One entry for each player, from a list of them or from one that they share."""
    if not isinstance(given, list):
        return [given] * players
    if len(given) != players:
        raise ProblemError(f"{name} has {len(given)} entries, but there are {players} players.")
    return given


def of_state(name: str, function: object, player: int) -> Function:
    """`function(state)` or `function(state, player)`, as a function of the state alone."""
    if not callable(function):
        raise ProblemError(f"{name} must be a function of the state, not {function!r:.60}.")
    return (lambda state: function(state, player)) if takes_player(function, 1) else function
