"""Value iteration, policy iteration and modified policy iteration.

Each returns values whose Bellman residual has a range of at most `target`, or as little as rounding allows.
None is trusted: `tabrl.planning.bounds` proves how good the values are.
"""

from dataclasses import dataclass

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.linear import DENSE, chain_values
from tabrl.planning.rows import Backup, Rows

MAX_ITERATIONS = 1_000_000
FORCING = 0.03  # modified policy iteration evaluates until this share of the Bellman residual is left
MOST_SWEEPS = 100  # ... or for this many sweeps
SLOW_SWEEP = 0.9  # a chain mixes slowly if a sweep leaves more than this share of its residual
PLAIN_ROUNDS = 4  # rounds of policy iteration before it starts to look further ahead


@dataclass
class Effort:
    """What a solve has done, and how long it may go on."""

    limit: int = MAX_ITERATIONS
    iterations: int = 0
    route: str = ""

    def spend(self) -> None:
        self.iterations += 1
        if self.iterations > self.limit:
            raise SolveError(
                f"The values had not converged after {self.limit:,} iterations. "
                "Raise max_iterations or tol, or leave the method to tabrl."
            )


class Endless(Exception):
    """At γ = 1, a loop through `state` is no worse than finishing: better if it is `gaining`."""

    def __init__(self, state: int, gaining: bool) -> None:
        self.state, self.gaining = state, gaining


def settled(rows: Rows, step: Backup, target: float) -> bool:
    return step.high - step.low <= target or step.high - step.low <= 2 * rows.noise(step.best)


def value_iteration(rows: Rows, gamma: float, target: float, effort: Effort) -> np.ndarray:
    step = rows.backup(gamma, np.zeros(rows.size + 1))
    while not settled(rows, step, target):
        effort.spend()
        step = rows.backup(gamma, step.best, step)
    return step.best


def modified_policy_iteration(rows: Rows, gamma: float, target: float, effort: Effort) -> np.ndarray:
    return partly_evaluating(rows, gamma, target, effort, patient=True)[0]


def partly_evaluating(
    rows: Rows, gamma: float, target: float, effort: Effort, patient: bool
) -> tuple[np.ndarray, bool]:
    """Modified policy iteration, and whether it converged: unless `patient`, it gives up on slow progress.

    Only the residual's range matters, so in a model that mixes fast the work does not depend on γ.
    """
    v = np.zeros(rows.size + 1)
    step = _myopic(rows)
    policy, chain, setbacks = None, rows, 0
    while not settled(rows, step, target):
        effort.spend()
        gap = step.high - step.low
        changed = rows.size if policy is None else np.count_nonzero(policy != step.choice)
        if changed:
            policy, chain = step.choice.copy(), rows  # the old chain is freed before the new one is made
            chain = rows.take(policy)
        # The fewer choices changed, the likelier that this policy is the last, and worth evaluating well.
        goal = max(gap * min(FORCING, changed / rows.size), target / 2, rows.noise(step.best))
        new, spare, left = step.best, np.zeros(rows.size + 1), gap
        for sweeps in range(MOST_SWEEPS):
            low, high = chain.advance(gamma, new, spare)
            new, spare, before, left = spare, new, left, high - low
            if left <= goal:
                break
            if not patient and left > gap * SLOW_SWEEP ** (sweeps - 3) and left > SLOW_SWEEP * before:
                return new, False
        moved = new - v
        drift = gamma * float((moved if rows.ends else moved[:-1]).max())
        v, step = new, rows.backup(gamma, new, step, drift)
        setbacks += step.high - step.low > gap / 2
        if not patient and setbacks > 3:
            return step.best, False
    return step.best, True


def _myopic(rows: Rows) -> Backup:
    """The backup of zero values, which needs no look at the outcomes."""
    width = rows.offsets[1]
    if np.array_equal(rows.offsets, np.arange(rows.size + 1) * width):
        choice = rows.reward.reshape(-1, width).argmax(axis=1) + rows.offsets[:-1]
    else:
        choice = rows.greedy(rows.reward)
    best = np.append(rows.reward.take(choice), 0.0)
    residual = best if rows.ends else best[:-1]
    return Backup(rows.reward.copy(), best, choice, float(residual.min()), float(residual.max()))


def policy_iteration(
    rows: Rows,
    gamma: float,
    target: float,
    effort: Effort,
    guess: np.ndarray | None = None,
    lookahead: bool = False,
) -> np.ndarray:
    """Howard's method. A choice changes only for a clear gain, so ties cannot make it cycle.

    At γ = 1 it starts from a policy that finishes, and improving on one keeps that unless a loop pays.
    With `lookahead`, cheap backups between evaluations carry news further than one step a round.
    """
    step = _myopic(rows) if guess is None else rows.backup(gamma, guess)
    policy = graphs.finishing(rows, step.choice.copy()) if gamma == 1 else step.choice.copy()
    v, rounds, stalls = chain_values(rows.take(policy), gamma, guess), 0, 0
    while stalls < 3:
        effort.spend()
        step, ahead = rows.backup(gamma, v, step), v
        if settled(rows, step, target):
            break
        rounds += 1
        if lookahead and (ahead := _look_ahead(rows, gamma, step.best, rounds)) is not step.best:
            step = rows.backup(gamma, ahead, step)
        else:
            ahead = v
        better = step.best[:-1] - step.q.take(policy) > rows.noise(v)
        if not better.any():
            break
        policy = np.where(better, step.choice, policy)
        chain = rows.take(policy)
        if gamma == 1:
            _refuse_loops(chain, step.best - ahead, 4 * rows.noise(v))
        new = chain_values(chain, gamma, ahead)
        stalls += (new - v).sum() <= 0  # only rounding can undo an improvement
        v = new
    return v


def _look_ahead(rows: Rows, gamma: float, v: np.ndarray, rounds: int) -> np.ndarray:
    if rows.small and rows.size <= DENSE:
        for _ in range(min(rows.size // 16, 20)):
            v = rows.backup(gamma, v).best
    elif rounds > PLAIN_ROUNDS:
        v, order = v.copy(), np.arange(rows.size, dtype=np.uint32)
        for _ in range(1 + rounds // 16):
            rows.sweep(gamma, v, order[::-1].copy())
            rows.sweep(gamma, v, order)
    return v


def _refuse_loops(chain: Rows, residual: np.ndarray, noise: float) -> None:
    """A closed class earns its mean residual a step, and improvement leaves no residual negative."""
    if (graphs.distances(chain, graphs.only(chain, chain.size)) < 0).any():
        looping = np.flatnonzero(graphs.closed_classes(chain) >= 0)
        state = looping[residual[looping].argmax()]
        raise Endless(int(state), bool(residual[state] > noise))
