"""A smaller model in which each set of states that can be crossed for nothing is one state."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel
from tabrl.planning.effort import Effort
from tabrl.planning.solvers.default import automatic


@dataclass
class Merger:
    """The smaller model, and its relation to the whole one."""

    model: SparseModel
    place: np.ndarray  # each state's number in `model`; those left out share the sink's
    source: np.ndarray  # each pair's number in the whole model
    resting: np.ndarray  # the pairs of `model` that stand for staying in their set for ever


def merged(
    whole: SparseModel,
    label: np.ndarray,
    usable: np.ndarray,
    rests: np.ndarray,
    worth: np.ndarray,
    left_out: np.ndarray,
) -> Merger:
    """One state for each label, with the `usable` pairs of its members. Entering a state `left_out` ends.

    A set that owns some of the pairs `rests` can also end at once, for the best of their `worth`.
    """
    states = np.flatnonzero(~left_out[:-1])
    place = np.full(whole.size + 1, len(states), np.uint32)
    place[states] = np.arange(len(states))
    if not len(rests) and np.bincount(label[states]).max(initial=0) <= 1:
        model, pairs = whole.within(states, usable)
        return Merger(model, place, pairs, np.zeros(len(pairs), bool))
    # A set takes the place of its first member, which keeps a banded model banded.
    leader = np.empty(int(label.max()) + 1, np.int64)
    leader[label[states[::-1]]] = states[::-1]
    leads = np.zeros(whole.size, bool)
    leads[leader[label[states]]] = True
    size = np.count_nonzero(leads)
    place[:] = size
    place[states] = leads.cumsum()[leader[label[states]]] - 1
    # Resting borrows a pair of its set, and sends that pair's outcomes to the sink.
    ranked = (-worth).argsort(kind="stable")
    best = ranked[np.unique(place[whole.pair_state[rests[ranked]]], return_index=True)[1]]
    pairs = np.append(np.flatnonzero(usable), rests[best])
    order = place[whole.pair_state[pairs]].argsort(kind="stable")
    reward = np.append(whole.reward[usable], worth[best])[order]
    pairs, resting = pairs[order], order >= len(pairs) - len(best)
    model = whole.take(pairs, place[whole.pair_state[pairs]].searchsorted(np.arange(size + 1)))
    model = model.leading_to(np.where(resting.repeat(model.counts), size, place[model.successor]))
    return Merger(model.paying(reward), place, pairs, resting)


def quickest(model: SparseModel, usable: np.ndarray) -> tuple[np.ndarray, float]:
    """The policy of `usable` pairs that finishes in the fewest steps, and the most that it expects to take.

    Every state must be able to finish.
    """
    timed = model.paying(np.where(usable, -1.0, -np.inf))
    with suppress(SolveError):  # even the quickest way can be too long for floating point
        step = timed.backup(1.0, automatic(timed, 1.0, 0.01, Effort()))
        return graphs.finishing(timed, step.choice), -2 * float(step.best.min())
    return graphs.heading(timed), np.inf
