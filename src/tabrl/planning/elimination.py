"""Gaussian elimination for any sparse chain, in decimal arithmetic of any precision. It is slow, but sure.

States are eliminated one at a time, the least connected first (Markowitz, 1957). As in
`tabrl.kernels.planning.banded`, a pivot is the sum of what leaves its state, so that no digits cancel.
"""

import decimal
import heapq
from collections.abc import Iterable
from contextlib import AbstractContextManager
from decimal import Decimal
from itertools import pairwise

from tabrl.errors import SolveError
from tabrl.planning.bellman import SparseModel

MOST_WORK = 100_000_000  # multiplications, which take a few minutes

Row = dict[int, Decimal]


class TooLong(SolveError):
    """A policy's episodes are so long that rounding would swamp its values."""

    def __str__(self) -> str:
        return "Episodes can last too long for floating point to value them. Use a smaller gamma."


def digits(count: int) -> AbstractContextManager[decimal.Context]:
    """The precision within a `with` block, whatever the caller's own settings."""
    traps = [decimal.InvalidOperation, decimal.DivisionByZero]
    context = decimal.Context(count, decimal.ROUND_HALF_EVEN, decimal.MIN_EMIN, decimal.MAX_EMAX, traps=traps)
    return decimal.localcontext(context)


def rows_of(model: SparseModel) -> list[Row]:
    """Each pair's outcomes, with chances that sum to 1 at the present precision."""
    if 100 * model.outcomes > MOST_WORK:
        raise TooLong
    rows: list[Row] = [{} for _ in model.reward]
    successor, probability = model.successor.tolist(), model.probability.tolist()
    for row, (begin, end) in zip(rows, pairwise(model.indptr.tolist()), strict=True):
        total = sum(map(Decimal, probability[begin:end]))
        for state, chance in zip(successor[begin:end], probability[begin:end], strict=True):
            row[state] = row.get(state, 0) + Decimal(chance) / total
    return rows


class Elimination:
    """The factors of a chain that has a row for each state. `stuck` is a state that never ends, if any."""

    def __init__(self, chain: list[Row]) -> None:
        self.size, self.work = len(chain), 0
        self.stuck: int | None = None
        # For each state in turn: its pivot, where it goes next, and the chances that later states come to it.
        self._steps: list[tuple[int, Decimal, Row, Row]] = []
        out = [{there: p for there, p in row.items() if there != state} for state, row in enumerate(chain)]
        into: list[set[int]] = [set() for _ in range(self.size + 1)]
        for state, row in enumerate(out):
            for there in row:
                into[there].add(state)
        waiting = [(0, state) for state in range(self.size)]
        while waiting and self.stuck is None:
            known, state = heapq.heappop(waiting)
            if (cost := len(out[state]) * len(into[state])) > known:
                heapq.heappush(waiting, (cost, state))
            elif self.work + cost > MOST_WORK:
                raise TooLong
            elif out[state]:
                self.work += cost
                self._eliminate(state, out, into)
            else:
                self.stuck = state

    def _eliminate(self, state: int, out: list[Row], into: list[set[int]]) -> None:
        leaving = sum(out[state].values(), Decimal(0))
        onward = {there: chance / leaving for there, chance in out[state].items()}
        coming = {origin: out[origin].pop(state) for origin in into[state]}
        for there in onward.keys() - {self.size}:
            into[there] |= into[state]
            into[there] -= {state, there}
        for origin, weight in coming.items():
            row = out[origin]
            for there, chance in onward.items():
                row[there] = row.get(there, 0) + weight * chance
            row.pop(origin, None)
        self._steps.append((state, leaving, onward, coming))

    def totals(self, reward: Iterable[Decimal]) -> list[Decimal]:
        """The expected sum of `reward` from each state, and 0 for the sink."""
        v = [*reward, Decimal(0)]
        for state, leaving, _, coming in self._steps:
            v[state] /= leaving
            for origin, weight in coming.items():
                v[origin] += weight * v[state]
        for state, _, onward, _ in reversed(self._steps):
            v[state] += sum(chance * v[there] for there, chance in onward.items())
        return v

    def visits(self, start: Iterable[Decimal]) -> list[Decimal]:
        """The expected steps taken in each state."""
        x = [*start, Decimal(0)]
        for state, _, onward, _ in self._steps:
            for there, chance in onward.items():
                x[there] += chance * x[state]
        for state, leaving, _, coming in reversed(self._steps):
            x[state] = sum((weight * x[origin] for origin, weight in coming.items()), x[state]) / leaving
        return x[:-1]
