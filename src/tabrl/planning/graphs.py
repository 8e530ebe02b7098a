"""What can lead to what, whatever the probabilities. Sets of states have an entry for the sink."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tabrl.planning.bellman import SparseModel, frozen, remembered

INTERPRETED = 20_000  # edges that a process searches in plain Python, in about the time loading takes
_searched = 0


def _search(name: str, model: SparseModel) -> Callable[..., Any]:
    """A kernel, uncompiled until enough work has come along to pay for loading it."""
    from tabrl.kernels.planning import graphs

    global _searched
    _searched += model.outcomes + model.size
    kernel = getattr(graphs, name)
    return kernel if _searched > INTERPRETED else getattr(kernel, "py_func", kernel)


@remembered
def _sources(model: SparseModel) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(model.size + 2, np.int64)
    np.add.at(starts[1:], model.successor, 1)
    starts.cumsum(out=starts)
    sources = np.empty(model.outcomes, np.uint32)
    _search("reverse", model)(frozen(model.indptr), frozen(model.successor), starts.copy(), sources)
    return starts, sources


def _spread(model: SparseModel, seeds: np.ndarray, usable: np.ndarray, needed: np.ndarray) -> np.ndarray:
    distance = seeds.astype(np.int32) - 1
    queue, queued = np.empty(model.size + 1, np.uint32), np.count_nonzero(seeds)
    if queued:
        queue[:queued] = seeds.nonzero()[0]
        _search("spread", model)(
            *_sources(model), model.pair_state, usable, needed, distance, queue, int(queued)
        )
    return distance


def only(model: SparseModel, states: Any) -> np.ndarray:
    """The set of the given states."""
    members = np.zeros(model.size + 1, bool)
    members[states] = True
    return members


def distances(model: SparseModel, seeds: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
    """The fewest steps in which each state can reach one of `seeds` by `usable` pairs, or -1."""
    usable = np.ones(len(model.reward), bool) if usable is None else usable.copy()
    return _spread(model, seeds, usable, np.ones(model.size, np.int64))


def avoid(model: SparseModel, seeds: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Clear each `usable` pair that risks `seeds` or a state left with no pair. Returns all those states."""
    needed = np.bincount(model.pair_state[usable], minlength=model.size)
    return _spread(model, seeds | np.append(needed == 0, False), usable, needed) >= 0


def components(model: SparseModel, usable: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each state's strongly connected component, and an order that puts states after those they lead to."""
    targets = model.successor
    if usable is not None:
        targets = np.where(usable.repeat(model.counts), targets, np.uint32(model.size))
    starts = np.append(model.indptr[model.state_indptr], model.indptr[-1])
    label, order = np.full(model.size + 1, -1, np.int32), np.empty(model.size + 1, np.uint32)
    _search("components", model)(
        starts, frozen(targets), label, order, np.zeros((5, model.size + 1), np.int32)
    )
    return label, order[order != model.size]


def leaving(model: SparseModel, label: np.ndarray) -> np.ndarray:
    """The pairs that can lead to a state with another label."""
    return model.sums(label.take(model.successor) != label.take(model.pair_state).repeat(model.counts)) > 0


def closed_classes(model: SparseModel) -> np.ndarray:
    """For each state a label shared by its class, if no pair leaves that, and otherwise -1."""
    label, _ = components(model)
    left = only(model, label[model.pair_state[leaving(model, label)]])
    return np.where(left[label], -1, label)[:-1]


def end_components(model: SparseModel, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest sets where `usable` pairs can circle for ever: each state's label, and those pairs."""
    alone = np.arange(model.size + 1, dtype=np.int32)
    moving = leaving(model, alone)
    # Pairs that stay put are set aside, so that one search peels a whole line of states that have them.
    staying, moving = usable & ~moving, usable & moving
    while True:
        avoid(model, only(model, model.size), moving)
        label = components(model, moving)[0] if moving.any() else alone
        escaping = moving & leaving(model, label)
        if not escaping.any():
            return label, moving | staying
        moving &= ~escaping


def finishing(model: SparseModel, policy: np.ndarray) -> np.ndarray:
    """`policy`, but heading for the sink wherever it would never get there. Every state must be able to."""
    stuck = distances(model.take(policy), only(model, model.size))[:-1] < 0
    return np.where(stuck, heading(model), policy) if stuck.any() else policy


def heading(model: SparseModel) -> np.ndarray:
    """The policy that is likeliest to bring the sink closer with each step."""
    usable = model.reward > -np.inf
    distance = distances(model, only(model, model.size), usable)
    closer = model.sums(model.probability * (distance.take(model.successor) < distance.take(model.origins())))
    return model.greedy(np.where(usable, closer, -1))
