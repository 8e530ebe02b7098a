"""Total reward, at γ = 1."""

from contextlib import suppress

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.bellman import EPS, SparseModel, largest
from tabrl.planning.bounds import Method, Proof, Unproven, accepted, proven
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.iteration import Effort, Endless
from tabrl.planning.total_reward.reduction import merged, quickest, reduced, refuse_loop
from tabrl.problems.mdp.model import MDP

_TIES = (1e-13, 1e-11, 1e-9)  # how far apart, relative to the largest, the values of one plateau may be


def total_reward(mdp: MDP, tol: float | None, method: Method, effort: Effort) -> Proof:
    reduction = reduced(mdp)
    try:
        if reduction.mixed and method is not automatic:  # only policy iteration notices a loop that pays
            _solved(reduction.model, None, automatic, Effort())
        proof = _solved(reduction.model, tol, method, effort)
    except Endless as loop:
        refuse_loop(mdp, int(np.argmax(reduction.place == loop.state)), loop.gaining)
    v, policy = reduction.values(proof.v), reduction.policy(proof.policy, proof.taken)
    return Proof(v, reduction.whole.backup(1.0, v).q, policy, proof.bound)


def _solved(model: SparseModel, tol: float | None, method: Method, effort: Effort) -> Proof:
    try:
        return proven(model, 1.0, tol, method, effort)
    except Unproven as failure:
        for tie in _TIES:
            with suppress(SolveError, Endless):
                proof = _across_plateaus(model, failure.v, tie * largest(failure.v), tol)
                if proof.bound <= accepted(tol, proof.v):
                    return proof
        raise


def _across_plateaus(model: SparseModel, v: np.ndarray, tie: float, tol: float | None) -> Proof:
    """A proof for models where tied actions can dawdle for 10¹⁵ steps or more, as on a large frozen lake.

    Moving freely within each plateau of equal values can only help, so that bounds the optimum from above.
    The quickest of the tied policies bounds it from below.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    origin, allowed = model.origins(), model.reward > -np.inf
    uneven = (abs(v[model.successor] - v[origin]) > tie) | (model.successor == model.size)
    flat = (model.reward == 0) & (model.sums(uneven) == 0)
    level = flat.repeat(model.counts)
    links = coo_array((level[level], (origin[level], model.successor[level])), (model.size + 1,) * 2)
    label = connected_components(links, directed=False)[1]
    usable = allowed & (graphs.leaving(model, label) | (model.reward > 0))
    relaxed = merged(model, label, usable, flat, graphs.only(model, []), mixed=False)
    above = proven(relaxed.model, 1.0, tol and tol / 4, automatic, Effort())

    step = model.backup(1.0, v)
    tied = step.q >= model.by_pair(step.best) - tie
    if (graphs.distances(model, graphs.only(model, model.size), tied) < 0).any():
        raise SolveError("The tied actions do not finish.")
    policy = quickest(model, tied)
    below = proven(model.take(policy), 1.0, tol and tol / 4, automatic, Effort())
    gap = largest(relaxed.values(above.v) - below.v) * (1 + 4 * EPS)
    return Proof(below.v, step.q, policy, gap + above.bound + below.bound)
