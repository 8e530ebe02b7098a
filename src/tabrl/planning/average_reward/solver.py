"""The best reward per step of any model (Puterman, 1994, chapter 9; Ashok and others, 2017).

Every policy ends up in an end component, a set of states in which it can circle for ever, and each of these
has one best gain. Choosing which to head for is a problem of total reward, in which settling in a component
pays its gain. Among the pairs that keep the best gain within reach, relative values then decide.
"""

from typing import NamedTuple

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.average_reward.chains import long_run_gains
from tabrl.planning.average_reward.restarts import restarting
from tabrl.planning.bellman import SparseModel, largest
from tabrl.planning.bounds import DEFAULT_TOL, Proof, check_bound, check_finite, reward_scale
from tabrl.planning.effort import Effort
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.relative_value_iteration import best_gains
from tabrl.planning.total_reward.long_episodes import proven_anyhow
from tabrl.planning.total_reward.merging import merged
from tabrl.problems.mdp.storage import ModelArrays


class _Best(NamedTuple):
    gain: np.ndarray  # by state, and 0 for the sink
    bound: float


def best_gain(mdp: ModelArrays) -> float:
    """From the start, to ten digits of the largest reward or what rounding allows."""
    whole = SparseModel.of(mdp)
    states = np.flatnonzero(graphs.reachable(whole, mdp.start))
    model, start = whole.within(states, whole.reward > -np.inf)[0], mdp.start[states]
    restart, tol = model.ends, 1e-10 * reward_scale(model)
    model = restarting(model, start) if restart else model
    best = _by_state(model, *graphs.end_components(model, model.reward > -np.inf), restart, tol)
    return float(start @ best.gain[: len(start)])


def average_reward(mdp: ModelArrays, tol: float | None, effort: Effort) -> tuple[Proof, float]:
    """Values relative to the start's, and the reward per step from there, which the bound is about."""
    whole = SparseModel.of(mdp)
    model, size = restarting(whole, mdp.start) if whole.ends else whole, whole.size
    aim = tol or DEFAULT_TOL * min(1.0, reward_scale(whole))
    label, circling = graphs.end_components(model, model.reward > -np.inf)
    best, reward = _Best(np.zeros(model.size + 1), 0.0), model.reward
    if np.ptp(label[model.pair_state[circling]]) > 0:
        best = _by_state(model, label, circling, whole.ends, aim / 16)
    if varied := bool(np.ptp(best.gain[:-1]) > 0):
        _refuse_uneven_start(mdp, best.gain[:size], aim / 2)
        kept = model.paying(np.zeros(len(reward))).relative_to(1.0, best.gain)[0].reward
        keeping = kept >= model.by_pair(
            model.maxima(np.where(reward > -np.inf, kept, -np.inf))
        ) - 8 * model.noise(best.gain)
        gain = best.gain.copy()
        gain[size:] = 0
        reward = np.where(keeping, reward - model.by_pair(gain), -np.inf)

    v, step, low, high = best_gains(
        model.paying(reward), np.zeros(model.size, int), aim / 2, effort, whole.ends
    )
    check_finite(v)
    found, bound = float(low[0] + high[0]) / 2, float(high[0] - low[0])
    if varied:  # the policy's own gain is its proof
        achieved = long_run_gains(model.take(step.choice), 1.0 * (np.arange(model.size) < size))
        found, bound = (
            float(mdp.start @ best.gain[:size]),
            2 * best.bound + largest(achieved - best.gain[:-1]),
        )
    check_bound(bound, tol, whole.maxima(whole.reward))
    v[:-1] -= mdp.start @ v[:size]
    q = model.backup(1.0, v).q[: len(whole.reward)] - (whole.by_pair(best.gain) if varied else found)
    v[:size][mdp.terminal], q[whole.by_pair(mdp.terminal) & (q > -np.inf)] = (
        0,
        0,
    )  # the next episode starts at once
    return Proof(np.append(v[:size], 0.0), q, step.choice[:size], bound), found


def _by_state(
    model: SparseModel, label: np.ndarray, circling: np.ndarray, restart: bool, tol: float
) -> _Best:
    """The best gain from each state. Those of the components that are within `tol` are made equal."""
    members = np.unique(model.pair_state[circling])
    sets = np.unique(label[members], return_inverse=True)[1]
    inner, _ = model.within(members, circling)
    _, _, low, high = best_gains(inner, sets, tol, Effort(), restart and members[-1] == model.size - 1)
    check_finite(high - low)
    gain = (low + high) / 2
    ranked = np.sort(gain)
    levels = ranked[np.append(True, np.diff(ranked) > 2 * tol)]
    gain = levels[levels.searchsorted(gain, side="right") - 1]
    bound = max(largest(gain - low), largest(high - gain))
    if len(levels) == 1:
        return _Best(np.append(np.full(model.size, levels[0]), 0.0), bound)
    rests = np.flatnonzero(circling)
    worth = gain[sets[members.searchsorted(model.pair_state[rests])]]
    usable = (model.reward > -np.inf) & graphs.leaving(model, label)
    unpaid = model.paying(np.zeros(len(usable)))
    choice = merged(unpaid, label, usable, rests, worth, graphs.only(model, model.size))
    proof = proven_anyhow(choice.model, None, automatic, Effort(route="policy-iteration"))
    return _Best(proof.v[choice.place], bound + proof.bound)


def _refuse_uneven_start(mdp: ModelArrays, gain: np.ndarray, tol: float) -> None:
    origins = np.flatnonzero(mdp.start)
    poor, rich = origins[gain[origins].argmin()], origins[gain[origins].argmax()]
    if gain[rich] - gain[poor] > tol:
        raise SolveError(
            f"The model is multichain, so the best reward per step depends on where it starts: it is "
            f"{gain[rich]:.6g} from state {mdp.states[int(rich)]!r}, but {gain[poor]:.6g} from state "
            f"{mdp.states[int(poor)]!r}. Give the model one start, or solve it with a gamma."
        )
