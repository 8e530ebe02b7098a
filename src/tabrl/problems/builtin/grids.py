"""Problems on a map."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tabrl import checks
from tabrl.errors import ProblemError
from tabrl.problems.mdp.assembly import Event
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.grid import Grid
from tabrl.problems.spaces.labels import Product, Range

Cell = tuple[int, int]  # row, column

MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
DIAGONALS = {"up-right": (-1, 1), "down-right": (1, 1), "down-left": (1, -1), "up-left": (-1, -1)}


def gridworld(
    map: str | Sequence[str] = "G.../..../..../...G",
    slip: float = 0.0,
    step_reward: float = -1.0,
    goal_reward: float = 0.0,
    hole_reward: float = 0.0,
    gamma: float = 1.0,
) -> MDP:
    """Walk to a goal on a text map (by default, Sutton & Barto's Example 4.1).

    Rows are separated by '/' or white space. '.' is floor, '#' a wall, 'S' a start (any floor if there is
    none), 'G' a goal and 'H' a hole. Every step pays `step_reward`; entering a goal or hole adds its reward
    and ends. With probability `slip` a move goes to one side or the other instead.
    """
    rows = tuple(map if isinstance(map, list | tuple) else str(map).replace("/", " ").split())
    slip = checks.number("slip", slip, 0, 1)
    step_reward = checks.number("step_reward", step_reward)
    bonus = {"G": checks.number("goal_reward", goal_reward), "H": checks.number("hole_reward", hole_reward)}

    def events(cell: Cell, action: str) -> Iterator[Event]:
        down, right = MOVES[action]
        for chance, move in (
            (1 - slip, (down, right)),
            (slip / 2, (right, down)),
            (slip / 2, (-right, -down)),
        ):
            row, column = cell[0] + move[0], cell[1] + move[1]
            if not (0 <= row < len(rows) and 0 <= column < len(rows[0])) or rows[row][column] == "#":
                row, column = cell
            letter = rows[row][column]
            yield chance, (row, column), step_reward + bonus.get(letter, 0.0), letter in bonus

    return _on_map(rows, list(MOVES), events, name="gridworld", gamma=gamma)


def dyna_maze(gamma: float = 0.95) -> MDP:
    """Find the way through a maze that pays only at its goal (Sutton & Barto's Example 8.1)."""
    maze = ".......#G/..#....#./S.#....#./..#....../.....#.../........."
    return replace(gridworld(maze, step_reward=0, goal_reward=1, gamma=gamma), name="dyna-maze")


def windy_grid(king_moves: bool = False, gusts: bool = False, gamma: float = 1.0) -> MDP:
    """Cross a grid whose columns blow upwards (Sutton & Barto's Example 6.5).

    With `gusts`, a wind is as often one weaker or stronger as it is usual.
    """
    wind = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
    rows = ("." * 10,) * 3 + ("S......G..",) + ("." * 10,) * 3
    moves = MOVES | DIAGONALS if king_moves else MOVES

    def events(cell: Cell, action: str) -> Iterator[Event]:
        usual = wind[cell[1]]
        lifts = (usual - 1, usual, usual + 1) if gusts and usual else (usual,)
        for lift in lifts:
            row = min(max(cell[0] + moves[action][0] - lift, 0), 6)
            column = min(max(cell[1] + moves[action][1], 0), 9)
            yield 1 / len(lifts), (row, column), -1.0, rows[row][column] == "G"

    return _on_map(rows, list(moves), events, name="windy-grid", gamma=gamma)


def _on_map(
    rows: tuple[str, ...], moves: list[str], events: Callable[[Cell, str], Iterator[Event]], **about: Any
) -> MDP:
    if not rows or any(not isinstance(row, str) or len(row) != len(rows[0]) for row in rows):
        raise ProblemError("A map needs rows of text, all of one length.")
    letters = {(r, c): letter for r, row in enumerate(rows) for c, letter in enumerate(row)}
    if unknown := set(letters.values()) - set(".#SGH"):
        raise ProblemError(f"A map is made of '.', '#', 'S', 'G' and 'H', not {min(unknown)!r}.")
    opening = "S" if "S" in letters.values() else "."
    starts = [cell for cell, letter in letters.items() if letter == opening]
    if not starts:
        raise ProblemError("The map has no start and no floor.")
    return MDP.from_events(
        dict.fromkeys(starts, 1 / len(starts)),
        lambda cell: () if letters[cell] in "#GH" else moves,
        events,
        states=Product([Range(len(rows)), Range(len(rows[0]))]),
        grid=Grid(rows, "↑→↓←↗↘↙↖"[: len(moves)], "#GH"),
        **about,
    )
