"""Solving a model one strongly connected component at a time. The method is in its kernel's module."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabrl.kernels.planning import components as kernels
from tabrl.kernels.planning.components import MEMORY, PAUSED, SOLVED, Workspace
from tabrl.kernels.planning.tiers import tier
from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel, remembered

_CHUNK = 100_000_000  # outcomes swept between chances for Ctrl-C
_RESCUE_COST = 20_000  # the overhead of handing a component to another method, in outcomes

Rescue = Callable[[SparseModel, np.ndarray], np.ndarray]


class Ordering(NamedTuple):
    order: np.ndarray
    bounds: np.ndarray
    place: np.ndarray  # each state's place in `order`, and -1 for the sink
    is_head: np.ndarray  # by place: whether an edge that closes a loop leads there
    closing: int  # the number of those edges
    room: tuple[
        int, int, int, int
    ]  # the most states, heads, pairs and outcomes in a component with such edges


@remembered
def ordering(model: SparseModel) -> Ordering:
    _, order, bounds = graphs.components(model)
    place, is_head = np.empty(model.size + 1, np.int32), np.zeros(model.size, bool)
    place[order], place[-1] = np.arange(model.size, dtype=np.int32), -1
    closing = tier(kernels.mark_heads, model.work)(*model.arrays[:3], place, is_head)
    room = tier(kernels.largest_room, model.work)(*model.arrays[:2], order, bounds, is_head)
    return Ordering(order, bounds, place, is_head, closing, room)


def by_components(
    model: SparseModel,
    gamma: float,
    target: float,
    guess: np.ndarray | None = None,
    rescue: Rescue | None = None,
) -> tuple[np.ndarray | None, int]:
    """Values with a residual of at most `target`, or None if that is slow; and the most sweeps that it took.

    Where sweeps stall, `rescue` gets the component as a model of its own and its states, and gives its
    values.
    """
    order, bounds, place, is_head, _, (states, heads, pairs, outcomes) = ordering(model)
    room = Workspace(
        place,
        is_head,
        np.empty(heads + 1, np.uint32),
        np.zeros(states + 1, np.uint32),
        np.empty(states),
        np.zeros(pairs + 1, np.uint32),
        np.empty(pairs),
        np.empty(outcomes, np.uint32),
        np.empty(outcomes),
        np.empty(states, np.uint32),
        np.empty(states),
        np.empty(heads),
        *np.empty((2, heads, MEMORY)),
        *np.zeros((2, MEMORY, MEMORY + 1)),
    )
    v = np.zeros(model.size + 1) if guess is None else guess.copy()
    solve = tier(kernels.solve_components, model.work + 100 * outcomes)
    component, most, rescues, warm = 0, 0, 10 + model.outcomes // _RESCUE_COST, guess is not None
    while True:
        with np.errstate(all="ignore"):
            component, status, sweeps = solve(
                *model.arrays, gamma, v, order, bounds, component, warm, target, _CHUNK, room
            )
        most, warm = max(most, sweeps), guess is not None or status == PAUSED
        if status == SOLVED:
            return v, most
        if status == PAUSED:
            continue
        members = np.sort(order[bounds[component] : bounds[component + 1]])
        if rescue is None or not rescues or 2 * len(members) > model.size:
            return None, most
        v[members] = 0
        part, own = model.within(members)
        paid = model.take(own, part.state_indptr).backup(gamma, v).q  # with the worth of what leaves
        v[members] = rescue(part.paying(paid), members)[:-1]
        component, rescues = component + 1, rescues - 1
