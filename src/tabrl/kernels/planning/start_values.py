"""The exact values of many deterministic policies from a model's start, in one call.

A policy's values solve v = r + γPv. Only the states that it reaches matter. Those are split into strongly
connected components, each solved after the ones that it leads to, by elimination.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tabrl.kernels.planning.backups import span
from tabrl.kernels.planning.banded import eliminate, profile
from tabrl.kernels.planning.graphs import components
from tabrl.kernels.planning.tiers import helper, u


class Chain(NamedTuple):
    """Rows of moves, each with a reward."""

    indptr: Array
    successor: Array
    probability: Array
    reward: Array


class Workspace(NamedTuple):
    reached: Array  # the states that the policy reaches, in the order of a breadth-first search
    place: Array  # where each state is in `reached`, or -1
    chain: Chain  # among the reached states, by place, without the moves that end
    ending: Array  # the chance of those
    v: Array
    roots: Array  # 0, 1, 2 and so on
    label: Array  # each state's component
    order: Array
    bounds: Array
    search: Array
    rank: Array  # a state's row in `component`
    component: Chain
    left: Array
    starts: Array
    factor: Array
    rows: Array


def workspace(states: int, outcomes: int, room: int) -> Workspace:
    """For chains of up to so many `states` and `outcomes`, whose factors take up to `room` numbers."""

    def whole(*shape: int) -> Array:
        return np.zeros(shape, np.uint32)

    def chain() -> Chain:
        return Chain(
            whole(states + 1), whole(outcomes + states), np.zeros(outcomes + states), np.zeros(states)
        )

    return Workspace(
        reached=whole(states),
        place=np.full(states, -1, np.int32),
        chain=chain(),
        ending=np.zeros(states),
        v=np.zeros(states),
        roots=np.arange(states, dtype=np.uint32),
        label=whole(states),
        bounds=whole(states + 1),
        order=whole(states),
        search=whole(3, states),
        rank=whole(states),
        component=chain(),
        left=whole(states),
        starts=np.zeros(states + 1, np.int64),
        factor=np.empty(room),
        rows=np.zeros((3, states + 1)),
    )


def start_values(
    policies: Array,
    model: Chain,
    origins: Array,
    chances: Array,
    gamma: float,
    work: Workspace,
    values: Array,
) -> None:
    """`model` has a row for each state and action, and episodes start in `origins` with these `chances`.

    A value is NaN where this method does not serve: a component is too tangled, or has no total.
    """
    count = 0
    for number in range(len(policies)):
        policy, same = policies[number], number > 0
        for place in range(count):
            state = work.reached[place]
            same &= policy[state] == policies[number - 1, state]
        if same:
            values[number] = values[number - 1]
            continue
        count = _reach(policy, model, origins, work)
        values[number] = 0.0 if _solve(count, gamma, work) else np.nan
        for place in range(len(origins)):
            values[number] += chances[place] * work.v[place]


@helper
def _reach(policy: Array, model: Chain, origins: Array, work: Workspace) -> int:
    """Fill in the policy's chain, and return its size."""
    states, chain, reached, place = u(len(policy)), work.chain, work.reached, work.place
    actions = u(len(model.reward)) // states
    count = done = edges = u(0)
    for origin in origins:
        reached[count], place[origin] = origin, count
        count = u(count + 1)
    while done < count:
        pair, ending = u(reached[done]) * actions + u(policy[reached[done]]), 0.0
        for outcome in span(model.indptr, pair):
            target = model.successor[outcome]
            if target == states:
                ending += model.probability[outcome]
                continue
            if place[target] < 0:
                reached[count], place[target] = target, count
                count = u(count + 1)
            chain.successor[edges], chain.probability[edges] = place[target], model.probability[outcome]
            edges = u(edges + 1)
        chain.reward[done], work.ending[done] = model.reward[pair], ending
        done = u(done + 1)
        chain.indptr[done] = edges
    for member in range(count):
        place[reached[member]], work.label[member] = -1, 0
    return int(np.int64(count))


@helper
def _solve(count: int, gamma: float, work: Workspace) -> bool:
    chain, label, order, bounds = work.chain, work.label, work.order[:count], work.bounds
    path, cursors, ranks = work.search[0], work.search[1], work.search[2]
    found = components(
        chain.indptr, chain.successor, work.roots[:count], label, order, bounds, path, cursors, ranks
    )
    if found < count:  # order each component by breadth, which keeps its moves near the diagonal
        for own in range(u(found)):
            cursors[own] = bounds[own]
        for state in range(u(count)):
            own = u(0xFFFFFFFE - label[state])
            order[cursors[own]], work.rank[state] = state, cursors[own]
            cursors[own] += 1

    for own in range(u(found)):
        begin, end = int(np.int64(bounds[own])), int(np.int64(bounds[u(own + 1)]))
        first = order[u(begin)]
        paid, leaving = _seen_from_inside(first, gamma, work)
        if end == begin + 1 and (leaving > 0 or gamma < 1):
            work.v[first] = paid / (1 - gamma + gamma * leaving)
        elif not _solve_component(begin, end, gamma, work):
            return False
    return True


@helper
def _seen_from_inside(state: int, gamma: float, work: Workspace) -> tuple[float, float]:
    """The state's reward with the worth of its moves out of its component, and the chance of those."""
    chain = work.chain
    paid, leaving = chain.reward[state], work.ending[state]
    for edge in span(chain.indptr, u(state)):
        target = chain.successor[edge]
        if work.label[target] != work.label[state]:
            paid += gamma * chain.probability[edge] * work.v[target]
            leaving += chain.probability[edge]
    return paid, leaving


@helper
def _solve_component(begin: int, end: int, gamma: float, work: Workspace) -> bool:
    chain, own, members, size = work.chain, work.component, work.order[begin:end], end - begin
    edges, least, most, total, closed = 0, 0.0, 0.0, 0.0, gamma == 1
    for row in range(size):
        state = members[row]
        paid, leaving = _seen_from_inside(state, gamma, work)
        for edge in span(chain.indptr, u(state)):
            target = chain.successor[edge]
            own.successor[edges], own.probability[edges] = work.rank[target] - begin, chain.probability[edge]
            edges += work.label[target] == work.label[state]
        own.successor[edges], own.probability[edges] = size, leaving
        edges += 1
        own.reward[row], own.indptr[row + 1] = paid, edges
        least, most, total, closed = min(least, paid), max(most, paid), total + paid, closed and leaving == 0

    # All states share one value if nothing is paid, if the payments never end, or if one is infinite.
    if closed or least == most or not np.isfinite(total):
        shared = np.nan if least < 0 < most and closed else total * np.inf if total else 0.0
        for state in members:
            work.v[state] = shared
        return shared == shared

    left, v = work.left[:size], work.rows[2]
    effort = profile(own.indptr, own.successor, left, work.starts, 8.0 * len(work.factor))
    if effort > 8 * len(work.factor) or work.starts[size] > len(work.factor):
        return False
    indptr, successor, probability, reward = own
    factor, row, leak = work.factor, work.rows[0], work.rows[1]
    eliminate(0, size, indptr, successor, probability, reward, gamma, left, work.starts, factor, row, leak, v)
    for place in range(size):
        work.v[members[place]] = v[place]
    return True
