"""What can lead to what, whatever the probabilities. Sets of states have an entry for the sink."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tabrl.planning.bellman import SparseModel, frozen, remembered

INTERPRETED = 20_000  # edges that a process searches in plain Python, in about the time loading takes
_searched = 0


def _search(name: str, rows: SparseModel) -> Callable[..., Any]:
    """A kernel, uncompiled until enough work has come along to pay for loading it."""
    from tabrl.kernels.planning import graphs

    global _searched
    _searched += rows.outcomes + rows.size
    kernel = getattr(graphs, name)
    return kernel if _searched > INTERPRETED else getattr(kernel, "py_func", kernel)


@remembered
def _sources(rows: SparseModel) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(rows.size + 2, np.int64)
    np.add.at(starts[1:], rows.successor, 1)
    starts.cumsum(out=starts)
    sources = np.empty(rows.outcomes, np.uint32)
    _search("reverse", rows)(frozen(rows.first), frozen(rows.successor), starts.copy(), sources)
    return starts, sources


def _spread(rows: SparseModel, seeds: np.ndarray, usable: np.ndarray, needed: np.ndarray) -> np.ndarray:
    distance = seeds.astype(np.int32) - 1
    queue, queued = np.empty(rows.size + 1, np.uint32), np.count_nonzero(seeds)
    if queued:
        queue[:queued] = seeds.nonzero()[0]
        _search("spread", rows)(*_sources(rows), rows.owner, usable, needed, distance, queue, int(queued))
    return distance


def only(rows: SparseModel, states: Any) -> np.ndarray:
    """The set of the given states."""
    members = np.zeros(rows.size + 1, bool)
    members[states] = True
    return members


def distances(rows: SparseModel, seeds: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
    """The fewest steps in which each state can reach one of `seeds` by `usable` pairs, or -1."""
    usable = np.ones(len(rows.reward), bool) if usable is None else usable.copy()
    return _spread(rows, seeds, usable, np.ones(rows.size, np.int64))


def avoid(rows: SparseModel, seeds: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Clear each `usable` pair that risks `seeds` or a state left with no pair. Returns all those states."""
    needed = np.bincount(rows.owner[usable], minlength=rows.size)
    return _spread(rows, seeds | np.append(needed == 0, False), usable, needed) >= 0


def components(rows: SparseModel, usable: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each state's strongly connected component, and an order that puts states after those they lead to."""
    targets = rows.successor
    if usable is not None:
        targets = np.where(usable.repeat(rows.counts), targets, np.uint32(rows.size))
    starts = np.append(rows.first[rows.offsets], rows.first[-1])
    label, order = np.full(rows.size + 1, -1, np.int32), np.empty(rows.size + 1, np.uint32)
    _search("components", rows)(starts, frozen(targets), label, order, np.zeros((5, rows.size + 1), np.int32))
    return label, order[order != rows.size]


def leaving(rows: SparseModel, label: np.ndarray) -> np.ndarray:
    """The pairs that can lead to a state with another label."""
    return rows.sums(label.take(rows.successor) != label.take(rows.owner).repeat(rows.counts)) > 0


def closed_classes(rows: SparseModel) -> np.ndarray:
    """For each state a label shared by its class, if no pair leaves that, and otherwise -1."""
    label, _ = components(rows)
    left = only(rows, label[rows.owner[leaving(rows, label)]])
    return np.where(left[label], -1, label)[:-1]


def end_components(rows: SparseModel, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest sets where `usable` pairs can circle for ever: each state's label, and those pairs."""
    alone = np.arange(rows.size + 1, dtype=np.int32)
    moving = leaving(rows, alone)
    # Pairs that stay put are set aside, so that one search peels a whole line of states that have them.
    staying, moving = usable & ~moving, usable & moving
    while True:
        avoid(rows, only(rows, rows.size), moving)
        label = components(rows, moving)[0] if moving.any() else alone
        escaping = moving & leaving(rows, label)
        if not escaping.any():
            return label, moving | staying
        moving &= ~escaping


def finishing(rows: SparseModel, policy: np.ndarray) -> np.ndarray:
    """`policy`, but heading for the sink wherever it would never get there. Every state must be able to."""
    stuck = distances(rows.take(policy), only(rows, rows.size))[:-1] < 0
    return np.where(stuck, heading(rows), policy) if stuck.any() else policy


def heading(rows: SparseModel) -> np.ndarray:
    """The policy that is likeliest to bring the sink closer with each step."""
    usable = rows.reward > -np.inf
    distance = distances(rows, only(rows, rows.size), usable)
    closer = rows.sums(rows.probability * (distance.take(rows.successor) < distance.take(rows.origins())))
    return rows.greedy(np.where(usable, closer, -1))
