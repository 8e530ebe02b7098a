"""Searches over a model's transitions. On small models they also run uncompiled."""

from numpy import ndarray as Array

from tabrl.kernels.jit import kernel


@kernel
def reverse(indptr: Array, successor: Array, free: Array, sources: Array) -> None:
    """List the pairs that lead to each state, from that state's place in `free` on."""
    for pair in range(len(indptr) - 1):
        for outcome in range(indptr[pair], indptr[pair + 1]):
            target = successor[outcome]
            sources[free[target]] = pair
            free[target] += 1


@kernel
def spread(
    starts: Array,
    sources: Array,
    pair_state: Array,
    usable: Array,
    needed: Array,
    distance: Array,
    queue: Array,
    queued: int,
) -> int:
    """Search backwards from the `queued` states. A state joins once `needed` of its pairs lead to members.

    Each `usable` pair counts once and is then cleared. Returns the length of the queue.
    """
    done = 0
    while done < queued:
        target = queue[done]
        done += 1
        for edge in range(starts[target], starts[target + 1]):
            pair = sources[edge]
            if usable[pair]:
                usable[pair] = False
                state = pair_state[pair]
                needed[state] -= 1
                if needed[state] == 0 and distance[state] < 0:
                    distance[state] = distance[target] + 1
                    queue[queued] = state
                    queued += 1
    return queued


@kernel
def components(starts: Array, targets: Array, label: Array, order: Array, scratch: Array) -> None:
    """Tarjan's strongly connected components, without recursion. `label` starts at -1, `scratch` at 0.

    Labels and `order` both put a component after every component that it leads to.
    """
    found, lowest, cursor, path, waiting = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    clock = labels = placed = held = 0
    for root in range(len(label)):
        depth = 0 if found[root] else 1
        path[0] = root
        while depth:
            state = path[depth - 1]
            if not found[state]:
                clock += 1
                found[state] = lowest[state] = clock
                cursor[state] = starts[state]
                waiting[held] = state
                held += 1
            edge, end, low = cursor[state], starts[state + 1], lowest[state]
            while edge < end and found[targets[edge]]:
                if label[targets[edge]] < 0 and lowest[targets[edge]] < low:
                    low = lowest[targets[edge]]
                edge += 1
            cursor[state], lowest[state] = edge, low
            if edge < end:  # descend; the same edge is looked at again on the way back
                path[depth] = targets[edge]
                depth += 1
                continue
            depth -= 1
            if low == found[state]:
                while label[state] < 0:
                    held -= 1
                    label[waiting[held]] = labels
                    order[placed] = waiting[held]
                    placed += 1
                labels += 1
