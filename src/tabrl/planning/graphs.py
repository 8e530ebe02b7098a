"""What can lead to what, whatever the probabilities. Sets of states have an entry for the sink."""

from typing import NamedTuple

import numpy as np

from tabrl.kernels.planning import graphs as kernels
from tabrl.kernels.planning.tiers import tier
from tabrl.planning.bellman import SparseModel, frozen, remembered


class Components(NamedTuple):
    """Strongly connected components. Component c is `order[bounds[c]:bounds[c + 1]]`."""

    label: np.ndarray  # each state's component; -1 for the sink, and -2 for a state that was not reached
    order: np.ndarray  # each state after those that it leads to, but for the edges that close loops
    bounds: np.ndarray


@remembered
def _sources(model: SparseModel) -> tuple[np.ndarray, np.ndarray]:
    indptr, sources = np.zeros(model.size + 3, np.uint32), np.empty(model.outcomes, np.uint32)
    tier(kernels.reverse, model.work)(model.indptr, model.successor, indptr, sources)
    return indptr, sources


def forget_sources(model: SparseModel) -> None:
    """Free what backward searches keep."""
    if not model.small:
        model.derived.pop("_sources", None)
        model.derived.pop("pair_state", None)


def _search(model: SparseModel, seeds: np.ndarray, usable: np.ndarray, every: bool) -> np.ndarray:
    distance, queue = np.empty(model.size + 1, np.int32), np.empty(model.size + 1, np.uint32)
    needed = np.zeros(model.size * every, np.int32)
    search = tier(kernels.search_backward, model.work)
    search(*_sources(model), model.pair_state, seeds, usable, needed, distance, queue)
    return distance


def only(model: SparseModel, states: np.ndarray | int) -> np.ndarray:
    """The set of the given states."""
    members = np.zeros(model.size + 1, bool)
    members[states] = True
    return members


def distances(model: SparseModel, seeds: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
    """The fewest steps in which each state can reach one of `seeds` by `usable` pairs, or -1."""
    usable = np.ones(len(model.reward), bool) if usable is None else usable.copy()
    return _search(model, seeds, usable, every=False)


def avoid(model: SparseModel, seeds: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Clear each `usable` pair that risks `seeds` or a state left with no pair. Returns all those states."""
    return _search(model, seeds, usable, every=True) >= 0


def components(
    model: SparseModel, usable: np.ndarray | None = None, roots: np.ndarray | None = None
) -> Components:
    """The components of the states that `roots` can reach by `usable` pairs. By default that is all."""
    targets = model.successor
    if usable is not None and not usable.all():
        targets = frozen(np.where(usable.repeat(model.counts), targets, np.uint32(model.size)), np.uint32)
    roots = np.arange(model.size, dtype=np.uint32) if roots is None else roots.astype(np.uint32)
    rank, bounds = np.zeros(model.size + 1, np.uint32), np.zeros(model.size + 1, np.uint32)
    rank[-1] = 0xFFFFFFFF
    order, path, cursors, ranks = (np.empty(model.size, np.uint32) for _ in range(4))
    starts = model.indptr.take(model.state_indptr)
    search = tier(kernels.components, model.work)
    count = search(starts, targets, roots, rank, order, bounds, path, cursors, ranks)
    label = np.subtract(np.uint32(0xFFFFFFFE), rank, out=rank).view(np.int32)
    return Components(label, order[: bounds[count]], bounds[: count + 1])


def reachable(model: SparseModel, start: np.ndarray) -> np.ndarray:
    """The states that pairs which may be chosen can lead to, from those where `start` is not 0."""
    return components(model, model.reward > -np.inf, np.flatnonzero(start)).label >= 0


def leaving(model: SparseModel, label: np.ndarray) -> np.ndarray:
    """The pairs that can lead to a state with another label."""
    crosses = np.empty(len(model.reward), bool)
    tier(kernels.crossing, model.work)(*model.arrays[:3], frozen(label, np.int32), crosses)
    return crosses


def closed_classes(model: SparseModel) -> np.ndarray:
    """For each state a label shared by its class, if no pair leaves that, and otherwise -1."""
    label = components(model).label
    left = only(model, label[model.pair_state[leaving(model, label)]])
    return np.where(left[label], -1, label)[:-1]


def end_components(model: SparseModel, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest sets where `usable` pairs can circle for ever: each state's label, and those pairs."""
    alone = np.arange(model.size + 1, dtype=np.int32)
    if not usable.any():
        return alone, usable
    moving = leaving(model, alone)
    # Pairs that stay put are set aside, so that one search peels a whole line of states that have them.
    staying, moving = usable & ~moving, usable & moving
    while True:
        avoid(model, only(model, model.size), moving)
        label = components(model, moving).label if moving.any() else alone
        escaping = moving & leaving(model, label)
        if not escaping.any():
            return np.append(label[:-1], np.int32(model.size)), moving | staying
        moving &= ~escaping


def unfinishing(chain: SparseModel) -> np.ndarray:
    """For each state, whether the chain can never end from there."""
    return distances(chain, only(chain, chain.size))[:-1] < 0


def finishing(model: SparseModel, policy: np.ndarray) -> np.ndarray:
    """`policy`, but heading for the sink wherever it would never get there. Every state must be able to."""
    stuck = unfinishing(model.take(policy))
    return np.where(stuck, heading(model), policy) if stuck.any() else policy


def heading(model: SparseModel, usable: np.ndarray | None = None) -> np.ndarray:
    """The policy of `usable` pairs that is likeliest to bring the sink closer with each step."""
    usable = model.reward > -np.inf if usable is None else usable
    distance, choice = distances(model, only(model, model.size), usable), np.empty(model.size, np.int64)
    tier(kernels.nearing, model.work)(*model.arrays[:4], usable, distance, choice)
    return choice
