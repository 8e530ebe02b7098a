"""Making total reward, at γ = 1, well defined, by what the graph alone decides (de Alfaro, 1997).

States from which no reward can be reached are worth 0. A set of states in which one can circle for nothing
has one value, so it is merged into one state with the choice of resting there. States that can neither finish
nor rest lose for ever. In what remains every loop must lose, and then the Bellman equation has one solution.
"""

from dataclasses import dataclass
from typing import NoReturn, cast

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel
from tabrl.planning.solvers.iteration import Endless
from tabrl.planning.total_reward.merging import Merger, merged, quickest
from tabrl.planning.total_reward.potentials import Potential, potential
from tabrl.problems.mdp.storage import ModelArrays

_REMEDY = "Use a gamma below 1, a horizon, or method='relative-value-iteration' for the reward per step."


@dataclass
class Reduction:
    """A model in which every state can finish and no loop is free. Here, the whole one is already so."""

    whole: SparseModel
    model: SparseModel
    mixed: bool = False  # whether some loop both pays and costs, and may not lose
    potential: Potential | None = None  # if rewards were shaped, so that loops which cancel could be merged

    @property
    def place(self) -> np.ndarray:
        """Each state's number in `model`."""
        return np.arange(self.whole.size + 1)

    @property
    def slack(self) -> np.ndarray | None:
        """How far rounding may have raised the rewards of `model`."""
        return None

    def values(self, v: np.ndarray) -> np.ndarray:
        return v

    def policy(self, chosen: np.ndarray, taken: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """A policy for the whole model, and a bound on what it loses on the way through merged sets."""
        return chosen, 0.0


@dataclass(kw_only=True)
class _Merged(Reduction):
    merger: Merger
    free_label: np.ndarray  # each state's set of free loops
    free: np.ndarray  # the pairs that circle within those
    barren: np.ndarray  # the states that are worth 0 whatever is done
    lost: np.ndarray  # the states that are worth -inf

    @property
    def place(self) -> np.ndarray:
        return self.merger.place

    @property
    def slack(self) -> np.ndarray | None:
        if self.potential is None:
            return None
        return np.where(self.merger.resting, 0.0, self.potential.slack[self.merger.source])

    def values(self, v: np.ndarray) -> np.ndarray:
        v = v.take(self.place)
        if self.potential is not None:
            v += self.potential.h
        v[self.lost] = -np.inf
        return v

    def policy(self, chosen: np.ndarray, taken: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """Among `taken` and free pairs, it finishes as soon as it can."""
        whole, source, over = self.whole, self.merger.source, self.barren | self.lost
        policy = graphs.heading(whole)  # where nothing is at stake
        policy[~over[:-1]] = source.take(chosen).take(self.place[~over])
        inner = self.free if self.potential is None else self.potential.cancelling | self.free
        if not inner.any():
            return policy, 0.0
        exits = ~self.merger.resting & (
            np.bincount(chosen, minlength=len(source)) > 0 if taken is None else taken
        )
        rests = source[chosen[self.model.maxima(exits) == 0]]
        home = np.isin(self.free_label, self.free_label[whole.pair_state[rests]])
        staying = np.flatnonzero(self.free & home[whole.pair_state])
        policy[whole.pair_state[staying]] = staying
        if home[whole.pair_state[inner]].all():  # nobody has to find a way through a set
            return policy, 0.0
        usable, moving = inner.copy(), np.flatnonzero(~(over | home))
        usable[source[exits]] = True
        journey, pairs = whole.within(moving, usable)
        route, steps = quickest(journey, np.ones(len(pairs), bool))
        policy[moving] = pairs[route]
        return policy, 0.0 if self.potential is None else self.potential.residue * steps


def reduced(mdp: ModelArrays, cancelling: bool = False) -> Reduction:
    """With `cancelling`, loops whose rewards cancel are looked for too, which takes a solve of its own."""
    key = ("reduction", cancelling)
    if key in mdp.derived:
        return cast(Reduction, mdp.derived[key])
    whole = SparseModel.of(mdp)
    circling = whole.reward > -np.inf
    graphs.avoid(whole, graphs.only(whole, whole.size), circling)
    if circling.any():
        reduction: Reduction = _without_loops(mdp, whole, circling, cancelling)
    else:  # every policy finishes
        reduction = Reduction(whole, whole)
        graphs.forget_sources(whole)
    if whole.small:
        mdp.derived[key] = reduction
    return reduction


def _without_loops(mdp: ModelArrays, whole: SparseModel, circling: np.ndarray, cancelling: bool) -> _Merged:
    """Every loop is made of `circling` pairs."""
    allowed = whole.reward > -np.inf
    earning = graphs.only(whole, whole.pair_state[allowed & (whole.reward != 0)])
    barren = graphs.distances(whole, earning, allowed) < 0
    usable = allowed & ~barren.take(whole.pair_state)
    circling &= usable
    graphs.avoid(whole, barren, circling)
    free_label, free = graphs.end_components(whole, circling & (whole.reward >= 0))
    if (paying := free & (whole.reward > 0)).any():
        refuse_loop(mdp, int(whole.pair_state[paying.argmax()]), gaining=True)
    lost = np.zeros(whole.size + 1, bool)
    if (circling & (whole.reward < 0)).any():
        lost = _lost(whole, usable.copy(), barren | graphs.only(whole, whole.pair_state[free]))
        if (circling & (whole.reward > 0)).any():
            circling = graphs.end_components(whole, circling)[1]
        paying = circling & (whole.reward > 0)

    rests = np.flatnonzero(free)
    label, paid, worth, shaping = free_label, whole, np.zeros(len(rests)), None
    if paying.any() and (cancelling or lost[whole.pair_state[paying]].any()):
        shaping = _shaping(mdp, whole, circling, lost)
        # Resting pays a rounding error less, so that a tie is broken toward finishing.
        label, paid, worth = (
            shaping.label,
            shaping.shaped,
            -shaping.h[whole.pair_state[rests]] - shaping.residue,
        )
    if (doomed := lost[:-1] & (mdp.start > 0)).any():
        raise SolveError(
            f"With gamma=1 the value of state {mdp.states[int(doomed.argmax())]!r} is unbounded below: "
            f"every policy risks a loop that costs for ever. {_REMEDY}"
        )
    if circling.any():
        usable &= graphs.leaving(whole, label)  # a pair that stays within its set gains nothing
    if lost.any():
        usable &= ~(graphs.leaving(whole, lost) | lost[whole.pair_state])
    merger = merged(paid, label, usable, rests, worth, barren | lost)
    return _Merged(
        whole,
        merger.model,
        mixed=bool(paying.any()) and shaping is None,
        potential=shaping,
        merger=merger,
        free_label=free_label,
        free=free,
        barren=barren,
        lost=lost,
    )


def _lost(whole: SparseModel, usable: np.ndarray, safe: np.ndarray) -> np.ndarray:
    """The states from which no policy is sure to reach one that is `safe`."""
    lost = np.zeros(whole.size + 1, bool)
    staying = whole.by_pair(safe)  # these are kept, so that a safe state never seems to be left with no pair
    while ((cut_off := graphs.distances(whole, safe, usable) < 0) & ~lost).any():
        usable |= staying
        lost = graphs.avoid(whole, cut_off, usable)
    return lost


def _shaping(mdp: ModelArrays, whole: SparseModel, circling: np.ndarray, lost: np.ndarray) -> Potential:
    try:
        found = potential(whole, circling)
    except Endless as loop:
        refuse_loop(mdp, loop.state, loop.gaining)
    if (trapped := found.cancelling & lost[whole.pair_state]).any():
        refuse_loop(mdp, int(whole.pair_state[trapped.argmax()]), gaining=False)
    return found


def refuse_loop(mdp: ModelArrays, state: int, gaining: bool) -> NoReturn:
    fault = (
        "the value is unbounded: a loop through state {} pays for ever"
        if gaining
        else "the total reward is undefined: a loop through state {} is better than finishing, "
        "but its gains and costs cancel out and never add up to a total"
    )
    raise SolveError(f"With gamma=1 {fault.format(repr(mdp.states[state]))}. {_REMEDY}") from None
