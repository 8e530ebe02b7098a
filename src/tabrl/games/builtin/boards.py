"""Games of turns, in which the winner earns 1 and the loser −1."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from typing import Any

from tabrl import checks
from tabrl.errors import ProblemError, SettingError
from tabrl.games.forms.events import GameEvent
from tabrl.games.forms.form import Form
from tabrl.games.game import Game

_LINES = [
    slice(*line) for line in ((0, 3), (3, 6), (6, 9), (0, 9, 3), (1, 9, 3), (2, 9, 3), (0, 9, 4), (2, 7, 2))
]
_WINS = (1, -1), (-1, 1)
MAX_NIM_MOVES = 2_000_000


def tic_tac_toe() -> Game:
    """Three in a row on a board of three by three.

    A state is the nine squares, row by row, such as "X...O....", and an action is a square from 0 to 8.
    Player 0 is X. The named policy minimax plays perfectly.
    """

    def turn(board: str) -> int:
        return 1 - board.count(".") % 2

    def actions(board: str) -> list[int]:
        return [square for square, mark in enumerate(board) if mark == "."]

    def events(board: str, square: int) -> Iterator[GameEvent]:
        mark = "XO"[turn(board)]
        after = board[:square] + mark + board[square + 1 :]
        won = any(after[line] == 3 * mark for line in _LINES)
        yield 1.0, after, _WINS[turn(board)] if won else (0, 0), won or "." not in after

    return _solvable(
        Game.from_events("." * 9, actions, events, players=2, turn=turn, gamma=1, name="tic-tac-toe")
    )


def nim(heaps: Sequence[int] = (1, 3, 5, 7)) -> Game:
    """Players take stones from one heap at a time, and the last stone wins.

    A state is the size of each heap and then the player to move, such as (1, 3, 5, 7, 0). An action is a
    heap, numbered from 0, and how many to take. The named policy minimax plays perfectly.
    """
    if not isinstance(heaps, Sequence) or not heaps:
        raise SettingError(f"heaps must list the stones in each heap, such as [3, 4, 5], not {heaps!r}.")
    sizes = [checks.count("A heap", heap) for heap in heaps]
    if prod(size + 1 for size in sizes) * sum(sizes) > MAX_NIM_MOVES:
        raise ProblemError(
            f"These heaps allow more than the limit of {MAX_NIM_MOVES:,} moves. Use smaller ones."
        )

    def actions(state: tuple[int, ...]) -> list[tuple[int, int]]:
        return [(heap, taken) for heap, size in enumerate(state[:-1]) for taken in range(1, size + 1)]

    def events(state: tuple[int, ...], action: tuple[int, int]) -> Iterator[GameEvent]:
        *left, player = state
        left[action[0]] -= action[1]
        yield 1.0, (*left, 1 - player), (0, 0) if any(left) else _WINS[player], not any(left)

    return _solvable(
        Game.from_events(
            (*sizes, 0), actions, events, players=2, turn=lambda state: state[-1], gamma=1, name="nim"
        )
    )


def _solvable(game: Game) -> Game:
    game.strategies = {"minimax": partial(_perfect, game.form)}
    return game


def _perfect(form: Form, player: int) -> object:
    from tabrl.games.analysis.minimax import minimax

    return minimax(form, "the game", 1.0, None, None).policy


def _draw_board(board: str) -> str:
    squares = [str(square) if mark == "." else mark for square, mark in enumerate(board)]
    return "\n".join(" ".join(squares[row]) for row in _LINES[:3])


def _draw_heaps(state: tuple[int, ...]) -> str:
    return "\n".join(f"heap {heap}: {'| ' * size}({size})" for heap, size in enumerate(state[:-1]))


DRAWINGS: dict[str, Callable[[Any], str]] = {"tic-tac-toe": _draw_board, "nim": _draw_heaps}
