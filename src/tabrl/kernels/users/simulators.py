"""A user's step and reset functions as one compiled function on indices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tabrl.kernels.users.generators import generator_at
from tabrl.kernels.users.labels import Counts, index_of, label_of, outcome_of


class BadOutcome(Exception):
    """Its arguments: the state and action indices (-1 for reset), the state returned, and the reward."""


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
