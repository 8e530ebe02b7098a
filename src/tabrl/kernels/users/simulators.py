"""A user's step and reset functions as one compiled function on indices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import types
from numba.core.errors import TypingError
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import overload

from tabrl.kernels.users.generators import generator_at

Counts = int | tuple[int, ...]


class BadOutcome(Exception):
    """Its arguments: the state and action indices (-1 for reset), the state returned, and the reward."""


def label_of(index: int, counts: Counts) -> Any:
    """The integer, or tuple of them, that an index stands for."""


@overload(label_of, strict=False)
def _choose_label(index: Any, counts: Any) -> Any:
    def of_tuple(index: int, counts: tuple[int, ...]) -> Any:
        label, rest = counts, np.uint32(index)
        for place in range(len(counts) - 1, -1, -1):
            label = tuple_setitem(label, place, np.int64(rest % np.uint32(counts[place])))
            rest = np.uint32(rest // np.uint32(counts[place]))
        return label

    return of_tuple if isinstance(counts, types.BaseTuple) else lambda index, counts: index


def index_of(label: Any, counts: Counts) -> Any:
    """The label's index, or -1 if it is outside the counts."""


@overload(index_of, strict=False)
def _choose_index(label: Any, counts: Any) -> Any:
    def of_number(label: int, counts: int) -> Any:
        return np.int64(label) if 0 <= label < counts and label == np.int64(label) else -1

    def of_tuple(label: Any, counts: Any) -> Any:
        outer, inner = index_of(label[:-1], counts[:-1]), index_of(label[-1], counts[-1])
        return -1 if outer < 0 or inner < 0 else outer * counts[-1] + inner

    if not isinstance(counts, types.BaseTuple):
        if not isinstance(label, types.Integer | types.Boolean | types.Float):
            raise TypingError(f"tabrl: A state must be an integer, as `states` says, not {label}.")
        return of_number
    if not isinstance(label, types.BaseTuple) or len(label) != len(counts):
        raise TypingError(
            f"tabrl: A state must be a tuple of {len(counts)} integers, as `states` says, not {label}."
        )
    return of_tuple if len(counts) else lambda label, counts: 0


def outcome_of(returned: Any) -> Any:
    """What `step` returned, once it is known to have three parts."""


@overload(outcome_of, strict=False)
def _choose_outcome(returned: Any) -> Any:
    if not isinstance(returned, types.BaseTuple) or len(returned) != 3:
        raise TypingError("tabrl: step must return (next_state, reward, terminated).")
    return lambda returned: returned


def on_indices(step: Callable, reset: Callable, states: Counts, actions: Counts) -> Any:
    """The function that the learning loop calls, for `tabrl.compiler`. It resets when given the state -1."""

    def advance(state: int, action: int, address: int) -> tuple[int, float, int]:
        rng = generator_at(address)
        if state < 0:
            start = reset(rng)
            index = index_of(start, states)
            if index < 0:
                raise BadOutcome(state, action, start, 0.0)
            return index, 0.0, 0
        reached, reward, terminated = outcome_of(
            step(label_of(state, states), label_of(action, actions), rng)
        )
        index, paid = index_of(reached, states), np.float64(reward)
        if index < 0 or not math.isfinite(paid):
            raise BadOutcome(state, action, reached, paid)
        return ~index if terminated else index, paid, 0

    return advance


def legal_filler(legal: Callable, states: Counts, actions: Counts) -> Callable:
    def fill(table: np.ndarray) -> None:
        for state in range(table.shape[0]):
            for action in range(table.shape[1]):
                table[state, action] = legal(label_of(state, states), label_of(action, actions))

    return fill
