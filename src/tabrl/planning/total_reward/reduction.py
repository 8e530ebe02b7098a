"""Making total reward, at γ = 1, well defined.

A set of states in which one can circle for nothing has one value, so it is merged into one state with the
choice of resting there. States that can neither finish nor rest lose for ever. In what remains every loop
must lose, and then the Bellman equation has one solution.
"""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel
from tabrl.planning.bounds import proven
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.iteration import Effort, Endless, policy_iteration
from tabrl.problems.mdp.model import MDP

_REMEDY = "Use a gamma below 1, a horizon, or method='relative-value-iteration' for the reward per step."


@dataclass
class Reduction:
    """A model in which every state can finish and no loop is free, and its relation to the whole one."""

    whole: SparseModel
    model: SparseModel
    place: np.ndarray  # each state's number in `model`; lost ones share the sink's
    source: np.ndarray  # each pair's number in `whole`, or -1 for resting
    free: np.ndarray  # the pairs of `whole` that circle for nothing
    lost: np.ndarray  # the states of `whole` that are worth -inf
    mixed: bool  # whether some loop both pays and costs

    def values(self, v: np.ndarray) -> np.ndarray:
        return np.where(self.lost, -np.inf, v[self.place])

    def policy(self, chosen: np.ndarray, taken: np.ndarray | None = None) -> np.ndarray:
        """A policy for the whole model. Among `taken` and free pairs, it finishes as soon as it can."""
        whole = self.whole
        anything = whole.first_of(whole.reward > -np.inf)
        if taken is None:
            taken = np.bincount(chosen, minlength=len(self.source)) > 0
        exits = taken & (self.source >= 0)
        idle = np.append(~self.model.maxima(exits), True)[self.place]  # resting, or lost
        if idle[whole.pair_state[self.free]].all():  # nobody has to find the way out of a free loop
            anything[whole.pair_state[self.free]] = np.flatnonzero(self.free)
            return np.where(idle[:-1], anything, np.append(self.source[chosen], 0)[self.place[:-1]])
        usable = self.free.copy()
        usable[self.source[exits]] = True
        usable[anything[self.lost[:-1]]] = True
        over = idle.take(whole.successor) | idle.take(whole.origins())
        return quickest(whole.leading_to(np.where(over, whole.size, whole.successor)), usable)


def quickest(model: SparseModel, usable: np.ndarray) -> np.ndarray:
    """The policy of `usable` pairs that finishes in the fewest steps. Every state must be able to."""
    timed = model.paying(np.where(usable, -1.0, -np.inf))
    return graphs.finishing(timed, timed.backup(1.0, automatic(timed, 1.0, 0.01, Effort())).choice)


def reduced(mdp: MDP) -> Reduction:
    if "reduction" in mdp.derived:
        return mdp.derived["reduction"]
    whole = SparseModel.of(mdp)
    label, free = graphs.end_components(whole, whole.reward >= 0)
    if (paying := free & (whole.reward > 0)).any():
        refuse_loop(mdp, int(whole.pair_state[paying.argmax()]), gaining=True)
    usable = (whole.reward > -np.inf) & ~free
    resting = graphs.only(whole, whole.pair_state[free])

    circling = np.zeros(len(usable), bool)
    if (whole.reward > 0).any() and (usable & (whole.reward < 0)).any():
        circling = graphs.end_components(whole, usable | free)[1]
    usable &= graphs.leaving(whole, label)  # a pair that stays within its set can only lose
    lost = _lost(whole, usable | free, resting)
    paying = circling & (whole.reward > 0)
    if lost[whole.pair_state[paying]].any():
        _check_losing(mdp, whole, circling & lost[whole.pair_state])
    if (doomed := lost[:-1] & (mdp.start > 0)).any():
        raise SolveError(
            f"With gamma=1 the value of state {mdp.states[int(doomed.argmax())]!r} is unbounded below: "
            f"every policy risks a loop that costs for ever. {_REMEDY}"
        )
    if lost.any():
        usable &= whole.sums(lost.take(whole.successor)) == 0
        usable &= ~lost[whole.pair_state]
    reduction = merged(whole, label, usable, free, lost, bool(paying.any()))
    if whole.small:
        mdp.derived["reduction"] = reduction
    return reduction


def _lost(whole: SparseModel, usable: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """The states from which no policy is sure to finish or rest."""
    safe = resting | graphs.only(whole, whole.size)
    lost = np.zeros(whole.size + 1, bool)
    while ((cut_off := graphs.distances(whole, safe, usable) < 0) & ~lost).any():
        lost = graphs.avoid(whole, cut_off, usable)
    return lost


def _check_losing(mdp: MDP, whole: SparseModel, circling: np.ndarray) -> None:
    """Refuse a loop of `circling` pairs that does not lose: it shows when every state may also just stop."""
    pairs = np.append(np.flatnonzero(circling), whole.first_of(whole.reward > -np.inf))
    order = whole.pair_state[pairs].argsort(kind="stable")
    stops = order >= len(pairs) - whole.size
    model = whole.take(pairs[order], whole.pair_state[pairs[order]].searchsorted(np.arange(whole.size + 1)))
    model = model.leading_to(np.where(stops.repeat(model.counts), whole.size, model.successor))
    try:
        proven(model.paying(np.where(stops, 0.0, model.reward)), 1.0, None, policy_iteration, Effort())
    except Endless as loop:
        refuse_loop(mdp, loop.state, loop.gaining)


def merged(
    whole: SparseModel, label: np.ndarray, usable: np.ndarray, free: np.ndarray, lost: np.ndarray, mixed: bool
) -> Reduction:
    """One state for each label, with the `usable` pairs of its members, and resting if it has `free` ones."""
    if not free.any() and not lost.any():
        model = whole.paying(np.where(usable, whole.reward, -np.inf))
        return Reduction(whole, model, np.arange(whole.size + 1), np.arange(len(usable)), free, lost, mixed)
    # A set takes the place of its first member, which keeps a banded model banded.
    leader = np.unique(label, return_index=True)[1][label]
    kept = (leader == np.arange(whole.size + 1)) & ~lost
    size = int(kept.sum()) - 1
    place = np.where(lost, size, (kept.cumsum() - 1)[leader])
    # Resting borrows a free pair of its set, and sends that pair's outcomes to the sink.
    rests = np.flatnonzero(free)[np.unique(place[whole.pair_state[free]], return_index=True)[1]]
    pairs = np.append(np.flatnonzero(usable), rests)
    pairs = pairs[place[whole.pair_state[pairs]].argsort(kind="stable")]
    model = whole.take(pairs, place[whole.pair_state[pairs]].searchsorted(np.arange(size + 1)))
    model = model.leading_to(np.where(free[pairs].repeat(model.counts), size, place[model.successor]))
    return Reduction(whole, model, place, np.where(free[pairs], -1, pairs), free, lost, mixed)


def refuse_loop(mdp: MDP, state: int, gaining: bool) -> NoReturn:
    fault = (
        "the value is unbounded: a loop through state {} pays for ever"
        if gaining
        else "the total reward is undefined: on a loop through state {} the rewards (all but) cancel out"
    )
    raise SolveError(f"With gamma=1 {fault.format(repr(mdp.states[state]))}. {_REMEDY}") from None
