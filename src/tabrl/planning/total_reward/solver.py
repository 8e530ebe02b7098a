"""Total reward, at γ = 1: the best expected sum of all rewards, among the policies for which there is one."""

import numpy as np

from tabrl.planning.bellman import EPS, largest
from tabrl.planning.bounds import Method, Proof, Unproven, check_bound, proven
from tabrl.planning.effort import Effort
from tabrl.planning.elimination import TooLong
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.iteration import Endless
from tabrl.planning.solvers.relative_value_iteration import best_gains
from tabrl.planning.total_reward.long_episodes import proven_anyhow
from tabrl.planning.total_reward.potentials import Potential
from tabrl.planning.total_reward.reduction import Reduction, reduced, refuse_loop
from tabrl.problems.mdp.storage import ModelArrays


def total_reward(mdp: ModelArrays, tol: float | None, method: Method, effort: Effort) -> Proof:
    reduction, proof = reduced(mdp), None
    if not reduction.model.size:
        effort.route, proof = "graph-search", Proof(np.zeros(1), None, np.empty(0, np.int64), 0.0)
    elif reduction.mixed:  # usually every loop loses, which only the default method is sure to find out
        trial = effort if method is automatic else Effort()
        try:
            found = proven(reduction.model, 1.0, tol, automatic, trial)
            proof = found if method is automatic else None
        except (Endless, Unproven, TooLong):
            reduction = reduced(mdp, cancelling=True)
            effort.restart()
    try:
        proof = proof or proven_anyhow(reduction.model, tol, method, effort, reduction.slack)
    except Endless as loop:
        refuse_loop(mdp, int(np.argmax(reduction.place == loop.state)), loop.gaining)
    v, (policy, lost) = reduction.values(proof.v), reduction.policy(proof.policy, proof.taken)
    bound = proof.bound + lost
    if reduction.potential is not None:
        finite = v[v > -np.inf]
        bound += 2 * reduction.potential.residue + EPS * largest(finite)
        check_bound(bound, tol, finite)
        _refuse_better_loop(mdp, reduction, reduction.potential, v, bound)
    return Proof(v, None, policy, bound)


def _refuse_better_loop(
    mdp: ModelArrays, reduction: Reduction, potential: Potential, v: np.ndarray, bound: float
) -> None:
    """In a loop that cancels, the running total averages v(start) less the long-run mean of v."""
    states = np.unique(reduction.whole.pair_state[potential.cancelling])
    if not len(states) or v[states].min() >= -bound:
        return
    loops, _ = reduction.whole.within(states, potential.cancelling)
    sets = np.unique(potential.label[states], return_inverse=True)[1]
    gains = best_gains(loops.paying(loops.by_pair(-v[states])), sets, bound, Effort())
    if gains.low.max() > 2 * bound:
        refuse_loop(mdp, int(states[(sets == gains.low.argmax()).argmax()]), gaining=False)
