"""`tabrl play`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from tabrl.cli import games, options
from tabrl.errors import SettingError
from tabrl.text import printable


def play(
    source: Annotated[
        str,
        typer.Argument(
            metavar="GAME", help="A game's saved result, a built-in game, or yours as module:name."
        ),
    ],
    policy: Annotated[
        str | None,
        typer.Option(
            "--policy", metavar="POLICY", help="The others: a saved result, uniform, a name, or module:name."
        ),
    ] = None,
    seat: Annotated[int, typer.Option(help="Which player you are, from 0.")] = 0,
    seed: options.Seed = None,
    arguments: options.Arguments = None,
) -> None:
    """Play a game yourself, against a learned policy.

    Type one of the moves listed, or quit. Without --policy, the others follow the saved result, or play
    minimax if the game has that.
    """
    from tabrl import checks
    from tabrl.games.builtin.boards import DRAWINGS
    from tabrl.games.hosting import hosted
    from tabrl.results.estimate import short

    game, policies = _game_and_policies(source, policy, arguments)
    seat, totals = game.seat_number(seat), [0.0] * game.players
    secret = game.views[seat] is not None  # then the others' moves and the final state are not shown
    draw = repr if secret else DRAWINGS.get(game.name, repr)

    def ask(state: object, legal: list[object]) -> int:
        _say(f"\n{draw(state)}")
        places = {_key(action): place for place, action in enumerate(legal)}
        while (typed := input(printable(f"Your move ({', '.join(map(_text, legal))}): "))).strip() != "quit":
            for key in (_key(typed), _key(options.literal(typed.strip()))):
                if key in places:
                    return places[key]
            print("That is not one of your moves. To stop, type quit.")
        raise EOFError

    _say(f"You are player {seat} in {game.name}.")
    try:
        for turn in hosted(game, policies, seat, ask, checks.seed(seed)):
            for player, action in turn.actions.items():
                if player != seat and not secret:
                    _say(f"Player {player} plays {_text(action)}.")
            totals = [total + reward for total, reward in zip(totals, turn.rewards.tolist(), strict=True)]
            if turn.rewards[seat] and not turn.over:
                print(f"You earn {short(turn.rewards[seat])}.")
            if turn.over:
                _say("\nThe game is over." if secret else f"\n{draw(turn.state)}\nThe game is over.")
    except EOFError:
        print()
    others = (f"player {player} {short(total)}" for player, total in enumerate(totals) if player != seat)
    print(f"In all, you earned {', '.join([short(totals[seat]), *others])}.")


def _game_and_policies(source: str, policy: str | None, arguments: list[str] | None) -> tuple[Any, object]:
    from tabrl.games.files import load_result
    from tabrl.games.game import Game
    from tabrl.games.resolution import built

    usual: object
    if source.endswith(".npz") or Path(source).is_file():
        usual = load_result(source)
        game = getattr(usual, "game", None)
    else:
        game = built(options.problem(source, arguments, False))
        usual = "minimax" if "minimax" in getattr(game, "strategies", ()) else None
    if not isinstance(game, Game):
        raise SettingError(
            f"{source} holds no Game. Name one first, as in: tabrl play game.py:game --policy result.npz."
        )
    if policy is None and usual is None:
        raise SettingError(
            f"Say whom you play with --policy: {', '.join(['a saved result', 'uniform', *game.strategies])}."
        )
    return game, usual if policy is None else games.entry(policy)


def _text(action: object) -> str:
    return " ".join(map(str, action)) if isinstance(action, tuple) else str(action)


def _key(action: object) -> str:
    """The same for a move as it is listed, and with brackets or commas."""
    return " ".join(re.split(r"[\s,()]+", _text(action))).strip()


def _say(text: str) -> None:
    print(*map(printable, text.split("\n")), sep="\n")
