"""A max-heap of states whose priorities can change."""

from typing import NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline

WAITER = np.dtype([("priority", "f8"), ("state", "i8")])


class Queue(NamedTuple):
    heap: np.ndarray  # WAITER, from position 1
    places: np.ndarray  # each state's position, or 0
    size: np.ndarray


@inline
def _put(queue: Queue, place: int, state: int, priority: float) -> None:
    queue.heap[u(place)].state, queue.heap[u(place)].priority = state, priority
    queue.places[u(state)] = place


@inline
def promote(queue: Queue, state: int, priority: float) -> None:
    """Add the state, or raise its priority if it waits with a lower one."""
    place = signed(queue.places[u(state)])
    if not place:
        place = queue.size[0] = min(queue.size[0] + 1, len(queue.places))
    elif priority <= queue.heap[u(place)].priority:
        return
    while place > 1 and queue.heap[u(place >> 1)].priority < priority:
        parent = queue.heap[u(place >> 1)]
        _put(queue, place, parent.state, parent.priority)
        place >>= 1
    _put(queue, place, state, priority)


@inline
def pop(queue: Queue) -> int:
    first, last = queue.heap[1].state, queue.heap[u(queue.size[0])]
    state, priority, place = last.state, last.priority, 1
    queue.size[0] -= 1
    while 2 * place <= queue.size[0]:
        child = 2 * place
        child += (child < queue.size[0]) & (queue.heap[u(child + 1)].priority > queue.heap[u(child)].priority)
        if queue.heap[u(child)].priority <= priority:
            break
        _put(queue, place, queue.heap[u(child)].state, queue.heap[u(child)].priority)
        place = child
    _put(queue, place, state, priority)
    queue.places[u(first)] = 0
    return first


@inline
def clear(queue: Queue) -> None:
    for place in range(1, queue.size[0] + 1):
        queue.places[u(queue.heap[place].state)] = 0
    queue.size[0] = 0
