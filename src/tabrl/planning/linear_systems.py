"""The values of a chain: the linear system v = r + γPv. At γ = 1 the chain must end from every state."""

from __future__ import annotations

from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from tabrl.kernels.planning.banded import eliminate, profile
from tabrl.kernels.planning.tiers import tier
from tabrl.planning.bellman import SparseModel, largest
from tabrl.planning.components import by_components, ordering
from tabrl.planning.elimination import Elimination, TooLong, digits, rows_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DENSE = 600  # states
QUICK = 200  # states, up to which a dense solve takes less time than looking for a better way
MIXING_SWEEPS = 400  # as long as a sparse solve takes
BAND_WORK = 400  # multiplications per outcome, up to which a band beats a general sparse factorisation
BAND_ROOM = 8  # stored numbers per outcome
TRUSTED_STEPS = 1e7  # ordinary elimination loses as many digits as the expected number of steps has
_CHUNK = 200_000_000  # multiplications between chances for Ctrl-C


def chain_values(
    chain: SparseModel, gamma: float, guess: np.ndarray | None = None, leeway: float = 0.0
) -> np.ndarray:
    """Exact but for rounding, or to a residual of `leeway` where that is quicker. `guess` only saves time."""
    # The values of a reward of 1 are the expected steps, which show whether an answer can be trusted.
    doubtful = (1 - gamma) * TRUSTED_STEPS < 1
    if chain.size > QUICK:
        if (v := _banded(chain, gamma, BAND_WORK * chain.outcomes, BAND_ROOM * chain.outcomes)) is not None:
            return v
        if chain.size > DENSE and not doubtful and chain.outcomes > 2 * chain.size:
            guess, exact = _by_mixing(chain, gamma, guess, leeway)
            if exact:
                return guess
        v = by_components(chain, gamma, leeway, guess)[0]
        if v is not None and not (doubtful and _lasts_long(chain, gamma)):
            return v
    sides = np.column_stack([chain.reward, np.ones(chain.size)]) if doubtful else chain.reward[:, None]
    dense = chain.size <= DENSE or chain.size**2 <= 8 * chain.outcomes
    try:
        solved = _dense(chain, gamma, sides) if dense else _sparse(chain, gamma, sides, guess, leeway)
    except (np.linalg.LinAlgError, RuntimeError):  # how NumPy and SuperLU say singular
        solved = np.full(sides.shape, np.nan)
    if doubtful and not 0.5 < solved[:, 1].min() <= solved[:, 1].max() < TRUSTED_STEPS:
        v = _banded(chain, gamma, 2e10, 1e8)
        if v is not None:
            return v
        if not 0.5 < solved[:, 1].min() <= solved[:, 1].max() < 1e12:
            raise TooLong
    return np.append(solved[:, 0], 0.0)


def expected_visits(chain: SparseModel, start: np.ndarray) -> np.ndarray:
    """The steps taken in each state until the end: x = start + Pᵀx, the values of the reversed chain."""
    origin = chain.origins()
    moving = chain.successor != origin
    leaving = chain.sums(chain.probability * moving)
    inner = np.flatnonzero(moving & (chain.successor < chain.size))
    # The unknowns are the departures, x × leaving, so that a state which seldom moves loses no digits.
    flow = chain.probability[inner] / leaving[origin[inner]]
    # A row must sum to 1, and what an ending takes up, even if negative, is worth nothing.
    rest = 1 - np.bincount(chain.successor[inner], flow, chain.size)
    row = np.append(chain.successor[inner], np.arange(chain.size))
    order = row.argsort(kind="stable")
    backward = SparseModel(
        chain.state_indptr,
        row[order].searchsorted(np.arange(chain.size + 1)),
        np.append(origin[inner], np.full(chain.size, chain.size))[order],
        np.append(flow, rest)[order],
        start,
    )
    with suppress(TooLong), np.errstate(all="ignore"):
        departures = chain_values(backward, 1.0)[:-1]
        ended = chain.sums(chain.probability * (chain.successor == chain.size)) @ (departures / leaving)
        # Those endings are differences, so a slow leak is lost in them. Then what ends is not what started.
        if abs(ended / start.sum() - 1) < 1e-9 and largest(departures) < TRUSTED_STEPS * start.sum():
            return np.asarray(departures.clip(min=0) / leaving)
    with digits(30):
        return np.array(Elimination(rows_of(chain)).visits(map(Decimal, start.tolist())), float)


def _lasts_long(chain: SparseModel, gamma: float) -> bool:
    """Whether a small residual may hide a large error. Without loops there is none."""
    if not ordering(chain).room[0]:
        return False
    steps = by_components(chain.paying(np.ones(chain.size)), gamma, 0.1)[0]
    return steps is None or not largest(steps) < TRUSTED_STEPS


def _by_mixing(
    chain: SparseModel, gamma: float, guess: np.ndarray | None, leeway: float
) -> tuple[np.ndarray, bool]:
    """Plain backups, and whether they reached `leeway` or rounding. They stop once that looks far off.

    Where a chain mixes fast, the residual soon becomes the same everywhere, and its series can be summed.
    """
    v, spare, earlier = (
        np.zeros(chain.size + 1) if guess is None else guess.copy(),
        np.zeros(chain.size + 1),
        np.inf,
    )
    for left in range(MIXING_SWEEPS, 0, -10):
        for _ in range(10):
            low, high = chain.advance(gamma, v, spare)
            v, spare = spare, v
        spread, floor = high - low, max(2 * chain.noise(v), leeway)
        if spread <= floor:
            v[:-1] += 0.0 if chain.ends else gamma / (1 - gamma) * (low + high) / 2
            return v, True
        if not spread * min(spread / earlier, 1.0) ** (left / 10) <= floor:
            break
        earlier = spread
    return v, False


def _banded(chain: SparseModel, gamma: float, most_work: float, most_room: float) -> np.ndarray | None:
    size = chain.size
    left, starts = np.empty(size, np.uint32), np.zeros(size + 1, np.int64)
    work = tier(profile, chain.work)(chain.indptr, chain.successor, left, starts, float(most_work))
    if work > most_work or starts[-1] > most_room:
        return None
    factor, row, leak, v = np.empty(starts[-1]), np.zeros(size + 1), np.empty(size), np.zeros(size + 1)
    stride = max(1, int(size * _CHUNK / (work + _CHUNK / 2)))
    run = tier(eliminate, chain.work + int(work))
    for begin in range(0, size, stride):
        run(begin, min(begin + stride, size), *chain.table, gamma, left, starts, factor, row, leak, v)
    return v


def transition_matrix(chain: SparseModel) -> np.ndarray:
    """Dense, with a row and a column for the sink."""
    side = chain.size + 1
    places = chain.origins().astype(np.int64) * side + chain.successor
    matrix = np.bincount(places, chain.probability, side * side).reshape(side, side)
    matrix[-1, -1] = 1
    return matrix


def _dense(chain: SparseModel, gamma: float, sides: np.ndarray) -> np.ndarray:
    matrix = transition_matrix(chain)
    matrix *= -gamma
    diagonal = matrix.ravel()[:: chain.size + 2]
    diagonal[:] = 0
    diagonal[:] = 1 - gamma - matrix.sum(axis=1)  # what leaves, which keeps the digits of a slow leak
    return np.linalg.solve(matrix[:-1, :-1], sides)


def _sparse(
    chain: SparseModel, gamma: float, sides: np.ndarray, guess: np.ndarray | None, leeway: float
) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    origin = chain.origins()
    moving = chain.successor != origin
    inner = moving & (chain.successor < chain.size)
    moves = sparse.csr_array(
        (gamma * chain.probability[inner], (origin[inner], chain.successor[inner])), (chain.size,) * 2
    )
    matrix = sparse.diags_array(1 - gamma + gamma * chain.sums(chain.probability * moving)) - moves
    if not _thin(moves):
        order = ordering(chain).order
        solved = [_krylov(chain, gamma, matrix, order, sides[:, 0], guess, leeway)]
        solved += [_krylov(chain, gamma, matrix, order, side, None, 0.0) for side in sides.T[1:]]
        if all(column is not None for column in solved):
            return np.array(solved).T
    return np.asarray(splu(matrix.tocsc()).solve(sides))


def _thin(moves: csr_array) -> bool:
    """Whether few states separate the rest, as on a line or a map, so that factors stay sparse."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    size = moves.shape[0]
    links = (moves + moves.T).tocsr()
    degree = np.diff(links.indptr)
    plain = degree <= max(degree.mean(), size**0.5)  # a few hubs, such as a restart, cost a factor little
    links = links[plain][:, plain]
    place = np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True))
    rows, columns = links.nonzero()
    return bool(abs(place[rows] - place[columns]).max(initial=0) ** 2 <= 10 * size)


def _krylov(
    chain: SparseModel,
    gamma: float,
    matrix: csr_array,
    order: np.ndarray,
    side: np.ndarray,
    guess: np.ndarray | None,
    leeway: float,
) -> np.ndarray | None:
    """BiCGSTAB, preconditioned by a sweep in `order`, restarted from its true residual. None if stalled."""
    from scipy.sparse.linalg import LinearOperator, bicgstab, gcrotmk

    def swept(residual: np.ndarray) -> np.ndarray:
        v = np.zeros(chain.size + 1)
        chain.paying(np.array(residual, float).ravel()).sweep(gamma, v, order)
        return v[:-1]

    preconditioner = LinearOperator(matrix.shape, swept, dtype=float)
    v = np.zeros(chain.size) if guess is None else guess[:-1]
    for method, most in [(bicgstab, 500)] * 4 + [(gcrotmk, 100)] * 4:
        residual = side - matrix @ v
        scale, floor = largest(residual), max(chain.noise(v), leeway)
        if scale <= floor:
            return v
        accuracy = min(max(floor / scale / 30, 1e-10), 0.01)
        with np.errstate(all="ignore"):  # a breakdown shows in the residual
            step = scale * method(matrix, residual / scale, rtol=accuracy, maxiter=most, M=preconditioner)[0]
            v = v + step if largest(residual - matrix @ step) < scale else v
    return None
