"""A user's game of step and reset functions as one compiled function on indices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload

from tabrl.kernels.intrinsics import each
from tabrl.kernels.jit import inline
from tabrl.kernels.users.generators import generator_at
from tabrl.kernels.users.labels import Counts, index_of, label_of, outcome_of
from tabrl.kernels.users.sequences import uniform


class BadStep(Exception):
    """Its arguments: the state's index (-1 for reset), and the state returned."""


class BadRewards(Exception):
    """Its arguments: the state's index, and how many rewards there were."""


def _pointer_to(kind: Any) -> Any:
    @intrinsic
    def at(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(types.intp), emit

    return at


_integers_at, _floats_at = _pointer_to(types.int64), _pointer_to(types.float64)


@inline
def _own_label(player: int, counts: Counts, chosen: Any) -> Any:
    return label_of(chosen[player], counts)


@inline
def all_actions(chosen: Any, counts: tuple[Counts, ...]) -> Any:
    """The tuple of every player's action."""
    return each(_own_label, (counts,), (chosen,))


@inline
def movers_action(chosen: Any, counts: tuple[Counts, ...]) -> Any:
    """The action of the one player who is not idle."""
    for player in range(len(counts)):
        if chosen[player] >= 0:
            return label_of(chosen[player], counts[player])
    raise BadTurn


class BadTurn(Exception):
    """It is nobody's turn, though the game goes on."""


def _listed(rewards: Any) -> Any:
    """The rewards, in a form that can be indexed."""


@overload(_listed, strict=False)
def _choose_listing(rewards: Any) -> Any:
    if not isinstance(rewards, types.BaseTuple | types.Array | types.List):
        raise TypingError(
            "tabrl: step must return (next_state, rewards, terminated), with a tuple of rewards."
        )
    return lambda rewards: uniform(rewards)


def on_indices(
    step: Callable, reset: Callable, states: Counts, actions: tuple[Counts, ...], turns: bool
) -> Callable:
    """The function that `Mailed` calls, for `tabrl.compiler`. It resets when given the state -1."""
    players, named = len(actions), movers_action if turns else all_actions

    def advance_game(state: int, mail: int, address: int) -> tuple[int, float, int]:
        rng = generator_at(address)
        if state < 0:
            start = reset(rng)
            index = index_of(start, states)
            if index < 0:
                raise BadStep(state, start)
            return index, 0.0, 0
        chosen, paid = _integers_at(mail), _floats_at(mail + 8 * players)
        reached, given, terminated = outcome_of(step(label_of(state, states), named(chosen, actions), rng))
        index, rewards = index_of(reached, states), _listed(given)
        if len(rewards) != players:
            raise BadRewards(state, len(rewards))
        good = index >= 0
        for player in range(players):
            paid[player] = np.float64(rewards[player])
            good &= math.isfinite(paid[player])
        if not good:
            raise BadStep(state, reached)
        return ~index if terminated else index, 0.0, 0

    return advance_game


def turn_filler(turn: Callable, states: Counts, players: int) -> Callable:
    def fill_turns(movers: np.ndarray) -> None:
        for state in range(len(movers)):
            movers[state] = index_of(turn(label_of(state, states)), players)

    return fill_turns


def legal_filler(legal: Callable, states: Counts, actions: Counts) -> Callable:
    """`legal` takes the player third. It is asked only about the states whose row starts true."""

    def fill_legal(table: np.ndarray, player: int) -> None:
        for state in range(table.shape[0]):
            for action in range(table.shape[1] if table[state, 0] else 0):
                table[state, action] = legal(label_of(state, states), label_of(action, actions), player)

    return fill_legal
