"""Proofs where a policy can go on for 10¹⁵ steps or more, so that rounding adds up to anything.

Policy iteration is then done in decimal arithmetic of as many digits as it needs, with a bonus ε on each
step. Once no pair has an advantage above ε/2, the values are above those of any policy that finishes. They
are above the last policy's own by about ε times its expected steps, and ε is lowered until that is
negligible.
"""

from contextlib import suppress
from decimal import Decimal
from itertools import pairwise

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.bellman import EPS, SparseModel, largest
from tabrl.planning.bounds import Method, Proof, Unproven, accepted, proven
from tabrl.planning.effort import Effort
from tabrl.planning.elimination import MOST_WORK, Elimination, Row, TooLong, digits, rows_of
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.iteration import Endless
from tabrl.planning.total_reward.merging import merged, quickest

_SPARE_DIGITS = 30  # beyond those of ε, for the size of the values and the rounding of sums
_TIES = (1e-13, 1e-11, 1e-9)  # how far apart, relative to the largest, values that count as equal may be


def proven_anyhow(
    model: SparseModel, tol: float | None, method: Method, effort: Effort, slack: np.ndarray | None = None
) -> Proof:
    """`proven` at γ = 1, with more digits if floating point has too few."""
    try:
        return proven(model, 1.0, tol, method, effort, slack)
    except TooLong:
        v = np.zeros(model.size + 1)
    except Unproven as failure:
        v = failure.v
        if accepted(tol, v) < 10 * EPS * largest(
            v
        ):  # no number of digits helps if the answer cannot hold them
            raise
    for tie in _TIES if slack is None and v.any() else ():
        with suppress(SolveError, Endless):
            proof = _across_plateaus(model, v, tie * largest(v), tol)
            if proof.bound <= accepted(tol, proof.v):
                return proof
    # Gains and costs that were meant to cancel leave rounding, which such long episodes would pile up.
    paid = np.where(model.reward > -np.inf, model.reward, 0.0)
    doubt = 4 * EPS * largest(paid) * (paid != 0) * (paid.min() < 0 < paid.max())
    raised, slack_in_all = model.paying(model.reward + doubt), 3 * doubt + (0.0 if slack is None else slack)
    proof = _precisely(raised, graphs.heading(model), slack_in_all)
    if proof.bound > accepted(tol, proof.v):
        raise TooLong if tol is None else Unproven(proof.bound, tol, proof.v)
    # The very best policy may dawdle for ages to gain next to nothing.
    for tie in _TIES[::-1] if slack is None else ():
        with suppress(SolveError, Endless):
            quick = _quick_policy(model, proof.v, tie * largest(proof.v), proof, tol)
            if quick.bound <= accepted(tol, quick.v):
                return quick
    return proof


def _across_plateaus(model: SparseModel, v: np.ndarray, tie: float, tol: float | None) -> Proof:
    """A shortcut for a large frozen lake, where tied actions can dawdle on plateaus of equal values.

    Moving freely within each plateau can only help, so that bounds the optimum from above.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    origin = model.origins()
    uneven = (abs(v[model.successor] - v[origin]) > tie) | (model.successor == model.size)
    level = ((model.reward == 0) & (model.sums(uneven) == 0)).repeat(model.counts)
    links = coo_array((level[level], (origin[level], model.successor[level])), (model.size + 1,) * 2)
    label = connected_components(links, directed=False)[1]
    usable = (model.reward > -np.inf) & (graphs.leaving(model, label) | (model.reward > 0))
    relaxed = merged(model, label, usable, np.empty(0, int), np.empty(0), graphs.only(model, model.size))
    above = proven(relaxed.model, 1.0, tol and tol / 4, automatic, Effort())
    return _quick_policy(model, v, tie, above._replace(v=above.v[relaxed.place]), tol)


def _quick_policy(model: SparseModel, v: np.ndarray, tie: float, above: Proof, tol: float | None) -> Proof:
    """The quickest of the policies that are tied for `v`, whose values bound the optimum from below."""
    step = model.backup(1.0, v)
    tied = step.q >= model.by_pair(step.best) - tie
    if (graphs.distances(model, graphs.only(model, model.size), tied) < 0).any():
        raise SolveError("The tied actions do not finish.")
    policy, _ = quickest(model, tied)
    below = proven(model.take(policy), 1.0, tol and tol / 4, automatic, Effort())
    gap = largest(above.v - below.v) * (1 + 4 * EPS)
    return Proof(below.v, None, policy, gap + above.bound + below.bound)


def _precisely(model: SparseModel, policy: np.ndarray, slack: np.ndarray) -> Proof:
    """Policy iteration from `policy`, which must finish."""
    allowed = (model.reward > -np.inf).tolist()
    pairs = [[pair for pair in range(*own) if allowed[pair]] for own in pairwise(model.state_indptr.tolist())]
    chosen, places, work = policy.tolist(), 40, 0  # ε is this many decimal places below the largest reward
    while True:
        with digits(places + _SPARE_DIGITS):
            scale = Decimal(largest(model.reward[allowed]) or 1.0)
            rows, bonus = rows_of(model), scale.scaleb(-places)
            reward = [Decimal(paid) + bonus for paid in model.reward.tolist()]
            while True:
                chain = Elimination([rows[pair] for pair in chosen])
                if chain.stuck is not None:
                    raise Endless(chain.stuck, gaining=False)
                if (work := work + (chain.work + model.outcomes) * (1 + places // 300) ** 2) > MOST_WORK:
                    raise TooLong
                steps = max(chain.totals([Decimal(1)] * model.size))
                v = chain.totals(reward[pair] for pair in chosen)
                needed = 15 + steps.adjusted() + max((max(map(abs, v)) / scale).adjusted(), 0)
                if needed > places:
                    places = needed + 25
                    break
                if not _improve(pairs, rows, reward, bonus, v, chosen):
                    excess = max(chain.totals(2 * bonus + Decimal(slack[pair]) for pair in chosen))
                    values = np.array(v, float)
                    return Proof(values, None, np.array(chosen), float(excess) + EPS * largest(values))


def _improve(
    pairs: list[list[int]],
    rows: list[Row],
    reward: list[Decimal],
    bonus: Decimal,
    v: list[Decimal],
    chosen: list[int],
) -> bool:
    """Change `chosen` wherever a pair gains over half the bonus, and say whether any did.

    It sweeps both ways and raises `v` as it goes, which carries news further than one step.
    """
    changed = False
    for state in [*range(len(chosen)), *reversed(range(len(chosen)))]:
        for pair in pairs[state]:
            q = sum((chance * v[there] for there, chance in rows[pair].items()), reward[pair])
            if q > v[state] + bonus / 2:
                v[state], chosen[state], changed = q, pair, True
    return changed
