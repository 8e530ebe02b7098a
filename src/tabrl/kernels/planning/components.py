"""Topological value iteration (Dai and Goldsmith, 2007): each component after those that it leads to.

A lone state takes one backup. A larger component is copied out in its order, with everything outside of it
folded into the rewards, so that its Gauss–Seidel sweeps run through the cache. Anderson's (1965) method then
mixes the last few results so as to cancel their residuals, which removes the modes that decay slowly. A sweep
reads old values only along the edges that close loops, so only the heads of those need to be mixed.
"""

from math import inf
from typing import NamedTuple

from numpy import ndarray as Array

from tabrl.kernels.planning.backups import EPS, best_value, repeated, span
from tabrl.kernels.planning.tiers import either, helper, prefetch, signed, u

MEMORY = 6  # earlier results that are mixed
PLAIN = 32  # sweeps, after which mixing begins even if the residual has not begun to shrink steadily
FOLLOWING = 4  # cheap sweeps that keep the choices, between two that make them, where there are many
MIXING_COST = 10  # of one head, in outcomes swept; mixing is spaced to take no longer than sweeping
REVIEW = 24  # mixings in which the residual must shrink ...
SHRINKAGE = 0.5  # ... to this share, or another method is quicker
SOLVED, STALLED, PAUSED = range(3)


class Workspace(NamedTuple):
    """Room for the largest component. Its copy has only the pairs and outcomes that stay within it."""

    place: Array  # by state of the model: its place in the order
    is_head: Array  # by place: whether an edge from an earlier place leads there
    heads: Array  # those of the component
    state_indptr: Array
    floor: Array  # by state: the best of the pairs that leave at once
    indptr: Array
    constant: Array  # by pair: its reward, and the worth of its outcomes that leave
    successor: Array
    weight: Array
    choice: Array  # by state: the best pair in the last sweep, counted from 1; or 0 for the floor
    x: Array
    start: Array  # by head: x before the sweeps
    results: Array  # (heads, MEMORY): changes from one mixing to the next in the sweeps' result ...
    residuals: Array  # ... and in what the sweeps added
    gram: Array  # (MEMORY, MEMORY + 1): the products of `residuals`, with each other and with the latest
    system: Array  # the same, for elimination


def mark_heads(state_indptr: Array, indptr: Array, successor: Array, place: Array, is_head: Array) -> int:
    """Mark the heads of the edges that close loops, and count those edges."""
    closing = 0
    for state in range(u(len(state_indptr) - 1)):
        for outcome in range(u(indptr[state_indptr[state]]), u(indptr[state_indptr[u(state + 1)]])):
            there = place[successor[outcome]]
            if there > place[state]:
                is_head[u(there)] = True
                closing += 1
    return closing


def largest_room(
    state_indptr: Array, indptr: Array, order: Array, bounds: Array, is_head: Array
) -> tuple[int, int, int, int]:
    """The most states, heads, pairs and outcomes in a component of several states."""
    most = (0, 0, 0, 0)
    for component in range(u(len(bounds) - 1)):
        states = signed(bounds[u(component + 1)]) - signed(bounds[component])
        if states > 1:
            heads = pairs = outcomes = 0
            for place in span(bounds, component):
                begin, end = signed(state_indptr[order[place]]), signed(state_indptr[u(order[place] + 1)])
                heads, pairs = heads + is_head[place], pairs + end - begin
                outcomes += signed(indptr[u(end)]) - signed(indptr[u(begin)])
            most = (max(most[0], states), max(most[1], heads), max(most[2], pairs), max(most[3], outcomes))
    return most


def solve_components(
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    v: Array,
    order: Array,
    bounds: Array,
    first: int,
    warm: bool,
    target: float,
    budget: int,
    room: Workspace,
) -> tuple[int, int, int]:
    """Solve the components from `first` on, to a residual of `target`. If `warm`, `v` is where to start.

    Returns the component at which it stopped, why, and the most sweeps that one took. It pauses once it has
    swept `budget` outcomes, so that Ctrl-C is heard.
    """
    most = 1
    for component in range(first, len(bounds) - 1):
        begin, end = signed(bounds[u(component)]), signed(bounds[u(component + 1)])
        if end - begin == 1:
            _ask_ahead(state_indptr, indptr, successor, probability, reward, order, begin)
            state = u(order[u(begin)])
            v[state] = best_value(state_indptr, indptr, successor, probability, reward, gamma, v, state)
            continue
        size = end - begin
        worst = _copy(state_indptr, indptr, successor, probability, reward, gamma, v, order, begin, end, room)
        # From a pessimistic start the best action leads to states already updated, so news travels far.
        pessimistic = worst / (1 - gamma) if gamma < 1 else 10 * worst * size
        heads = 0
        for place in range(size):
            room.x[place] = v[order[u(begin + place)]] if warm else pessimistic
            room.heads[u(heads)] = place
            heads += room.is_head[u(begin + place)]
        work = signed(room.indptr[room.state_indptr[size]]) + size
        status, sweeps = _converge(room, size, heads, 2 + MIXING_COST * heads // work, target, budget // work)
        for place in range(size):
            v[order[u(begin + place)]] = room.x[place]
        most, budget = max(most, sweeps), budget - sweeps * work
        if status != SOLVED:
            return component, status, most
    return len(bounds) - 1, SOLVED, most


@helper
def _ask_ahead(
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    order: Array,
    place: int,
) -> None:
    """The order jumps about the model, so each level of its arrays is asked for some states early."""
    if place + 16 < len(order):
        prefetch(state_indptr, order[u(place + 16)])
        pair, outcome = state_indptr[order[u(place + 8)]], indptr[state_indptr[order[u(place + 4)]]]
        prefetch(indptr, pair)
        prefetch(reward, pair)
        prefetch(successor, outcome)
        prefetch(probability, outcome)


@helper
def _copy(
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    reward: Array,
    gamma: float,
    v: Array,
    order: Array,
    begin: int,
    end: int,
    room: Workspace,
) -> float:
    """Returns the lowest of 0 and each state's best immediate worth."""
    pairs = outcomes = 0
    worst = 0.0
    for place in range(begin, end):
        _ask_ahead(state_indptr, indptr, successor, probability, reward, order, place)
        state = u(order[u(place)])
        floor = top = -inf
        for pair in span(state_indptr, state):
            if reward[pair] == -inf:
                continue
            first, constant, leaving, loops = outcomes, reward[pair], 1 - gamma, False
            for outcome in span(indptr, pair):
                there, weight = signed(room.place[successor[outcome]]), gamma * probability[outcome]
                if there == place:
                    loops = True
                    continue
                leaving += weight
                if there < begin:
                    constant += weight * v[successor[outcome]]
                else:
                    room.successor[u(outcomes)], room.weight[u(outcomes)] = there - begin, weight
                    outcomes += 1
            if loops:
                constant = repeated(constant, leaving)
                for kept in range(first, outcomes):
                    room.weight[u(kept)] = repeated(room.weight[u(kept)], leaving)
            top = max(top, constant)
            if outcomes == first:
                floor = max(floor, constant)
            else:
                room.constant[u(pairs)], room.indptr[u(pairs + 1)] = constant, outcomes
                pairs += 1
        room.floor[u(place - begin)], room.state_indptr[u(place - begin + 1)] = floor, pairs
        worst = min(worst, top)
    return worst


@helper
def _sweep(room: Workspace, size: int) -> tuple[float, float]:
    """The largest change, and the largest value."""
    x, change, scale = room.x, 0.0, 0.0
    pair = outcome = u(0)
    for state in range(u(size)):
        top, chosen, last_pair = room.floor[state], u(0), u(room.state_indptr[u(state + 1)])
        while pair < last_pair:  # each pair has an outcome, and most have just one
            value = room.constant[pair] + room.weight[outcome] * x[room.successor[outcome]]
            pair, outcome = u(pair + 1), u(outcome + 1)
            while outcome < u(room.indptr[pair]):
                value += room.weight[outcome] * x[room.successor[outcome]]
                outcome = u(outcome + 1)
            top, chosen = max(top, value), u(either(value > top, pair, chosen))
        room.choice[state] = chosen
        change, scale, x[state] = max(change, abs(top - x[state])), max(scale, abs(top)), top
    return change, scale


@helper
def _follow(room: Workspace, size: int) -> None:
    """A sweep that keeps the last one's choices."""
    x = room.x
    for state in range(u(size)):
        after = u(room.choice[state])
        if after > 0:
            outcome = u(room.indptr[u(after - 1)])
            value = room.constant[u(after - 1)] + room.weight[outcome] * x[room.successor[outcome]]
            outcome = u(outcome + 1)
            while outcome < u(room.indptr[after]):
                value += room.weight[outcome] * x[room.successor[outcome]]
                outcome = u(outcome + 1)
            x[state] = value


@helper
def _converge(
    room: Workspace, size: int, heads: int, spacing: int, target: float, limit: int
) -> tuple[int, int]:
    sweeps = mixings = kept = 0
    following = FOLLOWING if 2 * room.state_indptr[size] > 3 * size else 0
    least = reviewed = earlier = rate = inf
    while True:
        for head in range(heads):
            room.start[head] = room.x[room.heads[head]]
        for turn in range(spacing):
            for _ in range(following if turn and sweeps > 2 * FOLLOWING else 0):
                _follow(room, size)
            change, scale = _sweep(room, size)
            sweeps += 1
            if change <= max(target, 4 * EPS * scale):
                return SOLVED if scale < inf else STALLED, sweeps
        if not mixings:  # while news is still on its way, there is no pattern to extend
            steady = abs(change / earlier - rate) < (1 - rate) / 20
            earlier, rate, reviewed = change, change / earlier, change
            if not steady and sweeps < PLAIN:
                continue
        if change > 10 * earlier:  # the choices have changed, so the earlier results mislead
            kept = 0
        earlier, least, mixings = change, min(least, change), mixings + 1
        if mixings % REVIEW == 0:
            if not least < SHRINKAGE * reviewed:
                return STALLED, sweeps
            if sweeps >= limit:
                return PAUSED, sweeps
            reviewed = least
        _mix(room, heads, kept)
        kept += 1


@helper
def _mix(room: Workspace, heads: int, kept: int) -> None:
    """One step of Anderson's method, after `kept` earlier ones.

    A column holds a result until the next arrives, and from then on their difference.
    """
    x, results, residuals, gram, system = room.x, room.results, room.residuals, room.gram, room.system
    used, newest, oldest = min(kept, MEMORY), (kept + MEMORY - 1) % MEMORY, kept % MEMORY
    for row in range(used):
        gram[row, newest] = gram[row, MEMORY] = 0.0
    for head in range(heads if kept else 0):
        residual = x[room.heads[head]] - room.start[head]
        results[head, newest] = x[room.heads[head]] - results[head, newest]
        difference = residuals[head, newest] = residual - residuals[head, newest]
        for row in range(used):
            gram[row, newest] += residuals[head, row] * difference
            gram[row, MEMORY] += residuals[head, row] * residual
    for row in range(used):
        gram[newest, row] = gram[row, newest]
    _least_squares(gram, system, used)
    for head in range(heads):
        result = mixed = x[room.heads[head]]
        for row in range(used):
            mixed -= system[row, MEMORY] * results[head, row]
        results[head, oldest], residuals[head, oldest] = result, result - room.start[head]
        x[room.heads[head]] = mixed


@helper
def _least_squares(gram: Array, system: Array, used: int) -> None:
    """Solve the normal equations into the last column, leaving out a column that the others nearly span."""
    for row in range(used):
        for column in range(MEMORY + 1):
            system[row, column] = gram[row, column]
    for pivot in range(used):
        independent = system[pivot, pivot] > 1e-12 * gram[pivot, pivot] + 1e-290
        scale = 1 / system[pivot, pivot] if independent else 0.0
        for column in range(MEMORY + 1):
            system[pivot, column] *= scale
        for row in range(used):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(MEMORY + 1):
                system[row, column] -= factor * system[pivot, column]
