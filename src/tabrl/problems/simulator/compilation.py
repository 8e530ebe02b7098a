"""A simulator's functions, handed to the compiler."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from tabrl.compiler.api import Compiled, compile_closure
from tabrl.kernels.calls import COMPILED_SIGNATURE
from tabrl.kernels.users import simulators, undeclared
from tabrl.kernels.users.labels import Counts
from tabrl.problems.spaces.labels import Labels, Product

REMEDY = "Change that, or pass compile=False to Simulator to run it uncompiled."


def compile_step(
    step: Callable[..., Any], reset: Callable[..., Any], states: Labels, actions: Labels
) -> Compiled:
    advance = simulators.on_indices(step, reset, counts_of(states), counts_of(actions))
    return compile_closure(advance, COMPILED_SIGNATURE, REMEDY)


def compile_undeclared(
    step: Callable[..., Any],
    reset: Callable[..., Any],
    legal: Callable[..., Any] | None,
    like: float | tuple[float, ...],
    actions: Labels,
) -> Compiled:
    """`like` is a state of zeros: floats behind bins, or integers."""
    masks = 0 if legal is None else actions.size
    advance = undeclared.on_workspace(
        step, reset, legal or undeclared.anything, like, counts_of(actions), masks
    )
    return compile_closure(advance, COMPILED_SIGNATURE, REMEDY)


def tabulate_legal(legal: Callable[..., Any], states: Labels, actions: Labels, compile: bool) -> np.ndarray:
    if not compile:
        return np.array([[legal(state, action) for action in actions] for state in states], dtype=bool)
    table = np.zeros((states.size, actions.size), bool)
    fill = simulators.legal_filler(legal, counts_of(states), counts_of(actions))
    compile_closure(fill, types.void(types.boolean[:, ::1]), REMEDY).call(table)
    return table


def counts_of(labels: Labels) -> Counts:
    return tuple(part.size for part in labels.parts) if isinstance(labels, Product) else labels.size
