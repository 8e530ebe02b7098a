"""The default solver: a fast route for each shape of model, with policy iteration to fall back on."""

from functools import partial
from typing import cast

import numpy as np

from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel, largest, remembered
from tabrl.planning.components import by_components, ordering
from tabrl.planning.effort import Effort
from tabrl.planning.linear_systems import DENSE
from tabrl.planning.solvers.iteration import SLOW_SWEEP, Endless, partly_evaluating, policy_iteration
from tabrl.planning.solvers.shortlists import WIDE, on_shortlists

TANGLED = 0.25  # the share of outcomes that close loops, from which one giant component has no useful order
NARROW = 40  # a band is narrow if eliminating it costs at most this many backups
WAVE_BUDGET = 1000  # sweeps of the whole model; a few sparse factorisations cost as much
SHORT_BUDGET = 20  # the same where there is no long way for a wave to travel
WAVE_REVIEW = 20  # sweeps between looks at its progress
WAVE_GROWTH = 128  # the front advances by at least its window over this, which bounds a failing wave's work
WAVE_STRIDE = 64  # states; a shorter advance is all overhead


def automatic(
    model: SparseModel, gamma: float, target: float, effort: Effort, guess: np.ndarray | None = None
) -> np.ndarray:
    """Like the methods of `iteration`. A route that failed is not tried again in a solve."""
    if not effort.route:
        effort.route = _first_route(model, gamma, whole_sweeps=effort.history is not None)
    if effort.route == "action-shortlists":
        guess, converged = on_shortlists(model, gamma, target, effort, automatic)
        if converged:
            return guess
        effort.route = "modified-policy-iteration"
    if effort.route == "modified-policy-iteration":
        guess, converged = partly_evaluating(model, gamma, target, effort, patient=False, guess=guess)
        if converged:
            return guess
        effort.route = "gauss-seidel" if effort.history is None and _deep(model) else "policy-iteration"
    if effort.route == "gauss-seidel":
        guess, converged = _ordered_sweeps(model, gamma, target, effort)
        if converged:
            return guess
        effort.route = "topological-value-iteration"
    if effort.route == "topological-value-iteration":
        v, sweeps = by_components(model, gamma, target, rescue=partial(_rescue, gamma, target))
        effort.count(sweeps)
        if v is not None:
            return v
        effort.route = "policy-iteration"
    return policy_iteration(model, gamma, target, effort, guess, shortcuts=True)


def _rescue(gamma: float, target: float, part: SparseModel, states: np.ndarray) -> np.ndarray:
    """The values of a component on which sweeps are slow."""
    try:
        return policy_iteration(part, gamma, target, Effort(), shortcuts=True)
    except Endless as loop:
        raise Endless(int(states[loop.state]), loop.gaining) from None


def _first_route(model: SparseModel, gamma: float, whole_sweeps: bool) -> str:
    """Judged by where a sample of the outcomes lead. A history needs iterations over the whole model."""
    if model.small and model.size <= DENSE:
        return "policy-iteration"
    if gamma < 1 and len(model.reward) >= WIDE * model.size and not whole_sweeps:
        return "action-shortlists"
    origin, successor = _sample(model)
    moves = successor - origin
    down, up = 1 - int(moves.min(initial=0)), 1 + int(moves.max(initial=0))
    if down * up * model.size <= NARROW * model.outcomes and 8 * (down + up) <= model.size:
        return "policy-iteration"
    local = np.count_nonzero(32 * abs(moves) > model.size) < len(moves) / 20
    if whole_sweeps or not (gamma == 1 or (local and gamma > SLOW_SWEEP)):
        return "modified-policy-iteration"
    found = ordering(model)
    if found.closing <= TANGLED * model.outcomes or 2 * found.room[0] <= model.size:
        return "topological-value-iteration"
    return "gauss-seidel" if local else "modified-policy-iteration"


def _sample(model: SparseModel) -> tuple[np.ndarray, np.ndarray]:
    """Where some outcomes that do not end start, and where they lead."""
    places = np.arange(1000) * 2654435761 % model.outcomes  # a prime stride, so that no period is matched
    places = np.sort(places[model.successor[places] < model.size]).astype(np.uint32)
    pairs = (model.indptr.searchsorted(places, side="right") - 1).astype(np.uint32)
    return model.state_indptr.searchsorted(pairs, side="right") - 1, model.successor[places]


@remembered
def _deep(model: SparseModel) -> bool:
    """Whether news has far to travel: a search from one state is far from done after a few steps."""
    starts = model.indptr.take(model.state_indptr).astype(np.int64)
    seen, front = graphs.only(model, model.size), np.array([model.size // 2])
    for _ in range(2 * model.size.bit_length()):
        counts = starts[front + 1] - starts[front]
        if counts.sum() > model.outcomes / 16:
            return False
        places = (starts[front] - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum())
        found = np.unique(model.successor[places])
        front = found[~seen[found]]
        seen[front] = True
    return True


def _ordered_sweeps(
    model: SparseModel, gamma: float, target: float, effort: Effort
) -> tuple[np.ndarray, bool]:
    """Gauss–Seidel outwards from the goal, on a moving window of the states that are still changing.

    From a pessimistic start the best action is the one that leads to states already updated, so one sweep
    carries news all the way. States near the goal settle first, and are then left alone.
    """
    worst = min(float(model.maxima(model.reward).min()), 0.0)
    v = np.append(np.full(model.size, worst / (1 - gamma) if gamma < 1 else 10 * worst * model.size), 0.0)
    if "levels" not in model.derived:
        model.derived["levels"] = _levels(model, gamma, v)
    order, levels = cast(tuple[np.ndarray, np.ndarray], model.derived["levels"])
    deep = len(levels) > 2 * np.log2(model.size)
    budget = (WAVE_BUDGET if deep else SHORT_BUDGET) * model.size
    begin, end = 0, int(levels[1])
    review, peak, rise = budget - WAVE_REVIEW * model.size, float(v[:-1].max()), np.inf
    while budget > 0:
        if budget < review:  # if the goal's own value will not settle, it is no goal, and nothing else will
            rise, earlier, peak = abs(v[:-1].max() - peak), rise, float(v[:-1].max())
            if rise > max(earlier / 2, target):
                break
            review -= WAVE_REVIEW * model.size
        earliest, latest = model.sweep(gamma, v, order[begin:end], target / 2)
        budget -= end - begin
        if earliest >= 0:
            front = begin + latest + max((latest - earliest) // WAVE_GROWTH, WAVE_STRIDE)
            behind, ahead = levels.searchsorted((begin + earliest, begin + latest), side="right").tolist()
            begin = int(levels[max(behind - 2, 0)])
            end = max(int(levels[min(ahead + 1, len(levels) - 1)]), min(front, model.size))
            continue
        effort.count(1)
        if end - begin == model.size:
            return v, True
        begin, end = 0, model.size
    return v, False


def _levels(model: SparseModel, gamma: float, pessimistic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order in which to sweep, and the places in it where the distance from the goal goes up."""
    # The goal is where a sweep finds the highest value: by a reward, an ending or a loop that costs nothing.
    v = pessimistic.copy()
    model.sweep(gamma, v, ordering(model).order)
    goal = np.append(v[:-1] >= v[:-1].max() - 1e-9 * largest(v), False)
    distance = graphs.distances(model, goal)[:-1]
    distance[distance < 0] = 0  # traps and the like depend on nothing further out, so they go first
    return distance.argsort(kind="stable").astype(np.uint32), np.append(0, np.bincount(distance).cumsum())
