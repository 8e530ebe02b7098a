"""Proofs where a policy can go on for 10¹⁵ steps or more, so that rounding adds up to anything.

Policy iteration is then done in decimal arithmetic of as many digits as it needs, with a bonus ε on each
step. Once no pair has an advantage above ε/2, the values are above those of any policy that finishes. They
are above the last policy's own by about ε times its expected steps, and ε is lowered until that is
negligible.
"""

import decimal
import heapq
from contextlib import suppress
from decimal import Decimal

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.bellman import EPS, SparseModel, largest
from tabrl.planning.bounds import Method, Proof, Unproven, accepted, proven
from tabrl.planning.effort import Effort
from tabrl.planning.linear_systems import TooLong
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.iteration import Endless
from tabrl.planning.total_reward.merging import merged, quickest

MOST_WORK = 100_000_000  # multiplications, which take about a minute
_SPARE_DIGITS = 30  # beyond those of ε, for the size of the values and the rounding of sums
_TIES = (1e-13, 1e-11, 1e-9)  # how far apart, relative to the largest, values that count as equal may be

Row = dict[int, Decimal]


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
    proof = _precisely(model, graphs.heading(model), np.zeros(len(model.reward)) if slack is None else slack)
    if proof.bound > accepted(tol, proof.v):
        raise Unproven(proof.bound, tol, proof.v)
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
    if 100 * model.outcomes > MOST_WORK:
        raise TooLong
    pairs = [
        [pair for pair in range(begin, end) if model.reward[pair] > -np.inf]
        for begin, end in zip(model.state_indptr[:-1].tolist(), model.state_indptr[1:].tolist(), strict=True)
    ]
    scale = largest(model.reward[model.reward > -np.inf]) or 1.0
    reward, chosen = list(map(Decimal, model.reward.tolist())), policy.tolist()
    digits, work = 40, 0
    with decimal.localcontext(decimal.Context(Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)) as context:
        while True:
            context.prec, bonus = digits + _SPARE_DIGITS, Decimal(scale).scaleb(-digits)
            rows = _rows(model)
            while True:
                sides = [[reward[pair] + bonus, 2 * bonus + Decimal(slack[pair])] for pair in chosen]
                v, excess, cost = _evaluate([rows[pair] for pair in chosen], sides)
                work += (cost + model.outcomes) * (1 + digits // 100) ** 2
                if work > MOST_WORK:
                    raise TooLong
                needed = 15 + (max(excess) / (2 * bonus + Decimal(slack.max()))).adjusted()
                needed += max((max(map(abs, v)) / Decimal(scale)).adjusted(), 0)
                if needed > digits:
                    digits = needed + 25
                    break
                if not _improve(pairs, rows, reward, bonus, v, chosen):
                    values = np.array(v, float)
                    return Proof(values, None, np.array(chosen), float(max(excess)) + EPS * largest(values))


def _rows(model: SparseModel) -> list[Row]:
    """Each pair's outcomes, with chances that sum to 1 at the present precision."""
    rows: list[Row] = []
    successor, probability = model.successor.tolist(), model.probability.tolist()
    for begin, end in zip(model.indptr[:-1].tolist(), model.indptr[1:].tolist(), strict=True):
        total = sum(map(Decimal, probability[begin:end]))
        row: Row = {}
        rows.append(row)
        for state, chance in zip(successor[begin:end], probability[begin:end], strict=True):
            row[state] = row.get(state, 0) + Decimal(chance) / total
    return rows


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
            q = sum((chance * v[there] for there, chance in rows[pair].items()), reward[pair] + bonus)
            if q > v[state] + bonus / 2:
                v[state], chosen[state], changed = q, pair, True
    return changed


def _evaluate(chain: list[Row], sides: list[list[Decimal]]) -> tuple[list[Decimal], list[Decimal], int]:
    """A chain's totals of two rewards, and the work done. States are eliminated, the least connected first.

    As in `kernels.planning.banded`, a pivot is the sum of what leaves, so that no digits cancel.
    """
    size, work = len(chain), 0
    out = [
        {there: chance for there, chance in row.items() if there != state} for state, row in enumerate(chain)
    ]
    into: list[set[int]] = [set() for _ in range(size + 1)]
    for state, row in enumerate(out):
        for there in row:
            into[there].add(state)
    waiting, order = [(0, state) for state in range(size)], []
    while waiting:
        known, state = heapq.heappop(waiting)
        row, side = out[state], sides[state]
        if (cost := len(row) * len(into[state])) > known:
            heapq.heappush(waiting, (cost, state))
            continue
        if not row:
            raise Endless(state, gaining=False)
        if (work := work + cost) > MOST_WORK:
            raise TooLong
        order.append(state)
        leaving = sum(row.values())
        side[0], side[1] = side[0] / leaving, side[1] / leaving
        for there in row:
            row[there] /= leaving
            into[there] |= into[state]
            into[there] -= {state, there}
        for origin in into[state]:
            other, weight = out[origin], out[origin].pop(state)
            sides[origin][0] += weight * side[0]
            sides[origin][1] += weight * side[1]
            for there, chance in row.items():
                other[there] = other.get(there, 0) + weight * chance
            other.pop(origin, None)
    totals = [Decimal(0)] * (size + 1), [Decimal(0)] * (size + 1)
    for state in reversed(order):
        for total, paid in zip(totals, sides[state], strict=True):
            total[state] = sum((chance * total[there] for there, chance in out[state].items()), paid)
    return *totals, work
