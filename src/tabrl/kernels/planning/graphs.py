"""Searches over a model's transitions."""

from numpy import ndarray as Array

from tabrl.kernels.planning.backups import span
from tabrl.kernels.planning.tiers import helper, u


def reverse(indptr: Array, successor: Array, source_indptr: Array, sources: Array) -> None:
    """List the pairs that lead to each state. `source_indptr` starts at 0, and has two entries to spare."""
    for outcome in range(len(successor)):
        source_indptr[u(successor[outcome] + 2)] += 1
    for state in range(len(source_indptr) - 1):
        source_indptr[state + 1] += source_indptr[state]
    for pair in range(u(len(indptr) - 1)):
        for outcome in span(indptr, pair):
            after = u(successor[outcome] + 1)
            sources[source_indptr[after]] = pair
            source_indptr[after] += 1


def search_backward(
    source_indptr: Array,
    sources: Array,
    pair_state: Array,
    seeds: Array,
    usable: Array,
    needed: Array,
    distance: Array,
    queue: Array,
) -> None:
    """Breadth first from `seeds`. A state joins once one of its `usable` pairs leads to a member.

    If `needed` is not empty but zeros, it joins only once they all do. Each pair that does is cleared.
    """
    if len(needed):
        for pair in range(len(usable)):
            needed[pair_state[pair]] += usable[pair]
    done = queued = 0
    for state in range(len(seeds)):
        distance[state] = -1
        if seeds[state] or (state < len(needed) and needed[state] == 0):
            distance[state], queue[u(queued)] = 0, state
            queued += 1
    while done < queued:
        target = u(queue[u(done)])
        done += 1
        for edge in span(source_indptr, target):
            pair = sources[edge]
            if usable[pair]:
                usable[pair] = False
                origin = pair_state[pair]
                if len(needed):
                    needed[origin] -= 1
                    if needed[origin]:
                        continue
                if distance[origin] < 0:
                    distance[origin], queue[u(queued)] = distance[target] + 1, origin
                    queued += 1


def crossing(state_indptr: Array, indptr: Array, successor: Array, label: Array, crosses: Array) -> None:
    """Mark the pairs that can lead to a state with another label."""
    for state in range(u(len(state_indptr) - 1)):
        for pair in span(state_indptr, state):
            found = False
            for outcome in span(indptr, pair):
                found |= label[successor[outcome]] != label[state]
            crosses[pair] = found


def nearing(
    state_indptr: Array,
    indptr: Array,
    successor: Array,
    probability: Array,
    usable: Array,
    distance: Array,
    choice: Array,
) -> None:
    """Choose each state's `usable` pair that is likeliest to lower a `distance` that is not negative."""
    for state in range(u(len(choice))):
        top, chosen = -1.0, u(state_indptr[state])
        for pair in span(state_indptr, state):
            chance = 0.0 if usable[pair] else -2.0
            for outcome in span(indptr, pair):
                there = distance[successor[outcome]]
                chance += probability[outcome] * ((there >= 0) & (there < distance[state]))
            chosen = pair if chance > top else chosen
            top = max(top, chance)
        choice[state] = chosen


@helper
def components(
    starts: Array,
    targets: Array,
    roots: Array,
    rank: Array,
    order: Array,
    bounds: Array,
    path: Array,
    cursors: Array,
    ranks: Array,
) -> int:
    """The strongly connected components that `roots` reach, by Tarjan's search with Pearce's single array.

    Component c is `order[bounds[c]:bounds[c + 1]]`. It comes after those that it leads to, and its states are
    in the order in which the search left them, so that only an edge which closes a loop points to a later
    one. `rank` starts at 0, and ends as 2³² − 2 − c; the sink's must be 2³² − 1. Returns the number of
    components.
    """
    clock = count = placed = depth = 0
    waiting = len(order)  # states that were left but have no component yet are stacked at the end of `order`
    for start in range(len(roots)):
        state = u(roots[start])
        if rank[state]:
            continue
        clock += 1
        rank[state] = own = low = clock
        edge, end = u(starts[state]), u(starts[u(state + 1)])
        while True:
            if edge < end:
                target = u(targets[edge])
                edge = u(edge + 1)
                if rank[target]:
                    low = min(low, rank[target])
                    continue
                rank[state], path[u(depth)], cursors[u(depth)], ranks[u(depth)] = low, state, edge, own
                depth += 1
                clock += 1
                state = target
                rank[state] = own = low = clock
                edge, end = u(starts[state]), u(starts[u(state + 1)])
                continue
            if low < own:
                waiting -= 1
                rank[state], order[u(waiting)] = low, state
            else:
                last = waiting
                while last < len(order) and rank[order[u(last)]] >= own:
                    last += 1
                for step in range((last - waiting) // 2):  # the stack holds them in reverse
                    near, far = u(waiting + step), u(last - 1 - step)
                    order[near], order[far] = order[far], order[near]
                for place in range(waiting, last):
                    order[u(placed)] = order[u(place)]
                    rank[order[u(placed)]] = 0xFFFFFFFE - count
                    placed += 1
                rank[state], order[u(placed)] = 0xFFFFFFFE - count, state
                waiting, placed, count = last, placed + 1, count + 1
                bounds[u(count)] = placed
            if depth == 0:
                break
            depth -= 1
            state, edge, own = u(path[u(depth)]), u(cursors[u(depth)]), int(ranks[u(depth)])
            low, end = min(low, rank[state]), u(starts[u(state + 1)])
    return count
