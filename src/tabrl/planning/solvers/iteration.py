"""Value iteration, policy iteration and modified policy iteration.

Value iteration repeats v ← Tv (Bellman, 1957). Policy iteration solves for a policy's values and makes it
greedy (Howard, 1960). Modified policy iteration evaluates only in part (Puterman and Shin, 1978).

Each returns values whose Bellman residual has a range of at most `target`, or as little as rounding allows.
None is trusted: `tabrl.planning.bounds` proves how good the values are.
"""

from contextlib import suppress

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.bellman import Backup, SparseModel, largest
from tabrl.planning.effort import Effort
from tabrl.planning.linear_systems import DENSE, chain_values

FORCING = 0.1  # modified policy iteration evaluates until this share of the Bellman residual is left
MOST_SWEEPS = 100  # ... or for this many sweeps
SLOW_SWEEP = 0.8  # a sweep is slow if it leaves more than this share of the residual
HOPELESS = 300  # sweeps: if six digits would take more, another route is faster
BUSY = 0.02  # but while this share of the choices still changes, a better evaluation would be wasted
BUSY_ROUNDS = 15  # ... for at most this many rounds
SKIPPING = 6  # outcomes of the average pair, from which it pays to skip the hopeless ones
PLAIN_ROUNDS = 12  # rounds of policy iteration before it starts to look further ahead
_MARGIN = 256  # states by which its window widens with each sweep
NEARLY_ONE = 1 - 1e-6  # the discount at which a policy that does not finish is evaluated
ROUGHNESS = 0.3  # its values may be off by this share of the Bellman residual


class Endless(Exception):
    """At γ = 1, a loop through `state` is no worse than finishing: better if it is `gaining`."""

    def __init__(self, state: int, gaining: bool) -> None:
        self.state, self.gaining = state, gaining


def settled(model: SparseModel, step: Backup, target: float) -> bool:
    return step.high - step.low <= target or step.high - step.low <= 2 * model.noise(step.best)


def value_iteration(model: SparseModel, gamma: float, target: float, effort: Effort) -> np.ndarray:
    effort.begin()
    v, step = np.zeros(model.size + 1), None
    while step is None or not settled(model, step, target):
        step = model.backup(gamma, v, step)
        effort.spend(v := step.best, step.choice, step.q)
    return v


def modified_policy_iteration(model: SparseModel, gamma: float, target: float, effort: Effort) -> np.ndarray:
    return partly_evaluating(model, gamma, target, effort, patient=True)[0]


def partly_evaluating(
    model: SparseModel,
    gamma: float,
    target: float,
    effort: Effort,
    patient: bool,
    guess: np.ndarray | None = None,
) -> tuple[np.ndarray, bool]:
    """Modified policy iteration, and whether it converged: unless `patient`, it gives up on slow progress.

    Only the residual's range matters, so in a model that mixes fast the work does not depend on γ.
    """
    v = np.zeros(model.size + 1) if guess is None else guess
    step = _myopic(model) if guess is None else model.backup(gamma, guess)
    policy, chain, changed, setbacks = None, model, 2 * model.size, 0
    effort.begin(policy=step.choice)
    if settled(model, step, target):
        effort.spend(step.best, step.choice, step.q)
    while not settled(model, step, target):
        gap = step.high - step.low
        earlier, changed = changed, model.size if policy is None else int((policy != step.choice).sum())
        if changed:
            policy, chain = step.choice.copy(), model  # the old chain is freed before the new one is made
            chain = model.take(policy)
        # The fewer choices changed, the likelier that this policy is the last, and worth evaluating well.
        goal = max(gap * min(FORCING, changed / model.size), target / 2, model.noise(step.best))
        new, quick = _evaluate_roughly(chain, gamma, step.best, goal)
        # A chain with few outcomes falls into small components, and is solved about as quickly as swept.
        busy = changed > BUSY * model.size and effort.iterations < BUSY_ROUNDS
        staying = patient or (busy and chain.outcomes > 2 * chain.size)
        if not (quick or staying):
            effort.forget()
            effort.spend(new, step.choice, step.q)
            return new, False
        if goal <= target / 2 or model.outcomes < SKIPPING * len(model.reward):
            v, step = new, effort.backup(model, gamma, new, step)
            if settled(model, step, target):
                effort.spend(step.best, step.choice, step.q)
                return v, True
        else:  # this is not the last backup, so it need not serve the proof
            effort.forget()
            drift = gamma * float((new - v)[: model.size + model.ends].max())
            v, step = new, model.backup(gamma, new, step, drift)
        effort.spend(step.best, step.choice, step.q)
        setbacks += step.high - step.low > gap / 2 and changed >= earlier / 2
        if not staying and setbacks > 2:
            effort.forget()
            return step.best, False
    return step.best, True


def _evaluate_roughly(
    chain: SparseModel, gamma: float, v: np.ndarray, goal: float
) -> tuple[np.ndarray, bool]:
    """Sweep until the residual's range is `goal`. Also says whether that is a good way to get there.

    Often one slow mode outlasts the rest: a rare ending, or a sticky state. The residual then shrinks by a
    steady factor, and the rest of that geometric series is added at once (Aitken).
    """
    old, older = np.zeros(len(v)), np.zeros(len(v))
    left, misfit, slow = np.inf, np.inf, 0
    for _ in range(MOST_SWEEPS):
        v, old, older = older, v, old
        low, high = chain.advance(gamma, old, v)
        left, rate = high - low, (high - low) / left
        if left <= goal:
            break
        slow, misfit = (slow + 1, misfit) if rate > SLOW_SWEEP else (0, np.inf)
        if slow % 4 != 2:
            continue
        now, before = (v - old)[:-1], (old - older)[:-1]
        if not chain.ends:
            now, before = now - now.mean(), before - before.mean()
        factor = float((now * before).sum() / (before * before).sum())
        misfit, earlier = largest(now - factor * before) / largest(now), misfit
        if 0 < factor < 1 and misfit < (1 - factor) / 2:
            v[:-1] += factor / (1 - factor) * now
            left, misfit, slow = np.inf, np.inf, 0
        elif not misfit < earlier / 2 and min(rate, 1.0) ** HOPELESS > 1e-6:
            return v, False
    return v, True


def _myopic(model: SparseModel) -> Backup:
    """The backup of zero values, which needs no look at the outcomes."""
    choice = model.greedy(model.reward)
    best = np.append(model.reward.take(choice), 0.0)
    residual = best if model.ends else best[:-1]
    return Backup(model.reward.copy(), best, choice, float(residual.min()), float(residual.max()))


def policy_iteration(
    model: SparseModel,
    gamma: float,
    target: float,
    effort: Effort,
    guess: np.ndarray | None = None,
    shortcuts: bool = False,
) -> np.ndarray:
    """Howard's method, from the policy that is greedy for `guess`, or else for the rewards alone.

    A choice changes only for a clear gain, so ties cannot make it cycle. At γ = 1 it needs a policy that
    finishes, and improving on one keeps that unless a loop pays. With `shortcuts`, a search finds the first
    such policy, cheap backups between evaluations carry news further than one step a round, and an evaluation
    need only be as accurate as the policy is good, until that fails to raise the values.
    """
    step = _myopic(model) if guess is None else model.backup(gamma, guess)
    policy = step.choice.copy()
    effort.begin(guess, policy)
    if gamma == 1 and not shortcuts:
        policy = _improve_until_finishing(model, policy, effort)
    share = ROUGHNESS * (1 - gamma) if shortcuts else 0.0
    leeway = share * (step.high - step.low)
    policy, v = _first_policy(model, gamma, policy, guess, leeway)
    rounds = stalls = 0
    # They should cost about as much as an evaluation, which is dearer if other routes have failed.
    extra_backups = (
        min(model.size // 16, 20) if model.small and model.size <= DENSE else 3 * (guess is not None)
    )
    while stalls < 3:
        step, ahead = effort.backup(model, gamma, v, step), v
        if settled(model, step, target):
            break
        rounds += 1
        if shortcuts and rounds > PLAIN_ROUNDS and model.size > DENSE:
            step = effort.backup(model, gamma, ahead := _sweep_around(model, gamma, step, policy), step)
        else:
            for _ in range(extra_backups if shortcuts else 0):
                step = effort.backup(model, gamma, ahead := step.best, step)
        improved = _improved(step, policy, model.noise(v))
        if not leeway and np.array_equal(improved, policy):
            break
        effort.spend(v, policy := improved)
        chain = model.take(policy)
        if gamma == 1:
            _refuse_loops(chain, step.best - ahead, 4 * model.noise(v))
        leeway = 0.0 if stalls else share * (step.high - step.low)
        new = chain_values(chain, gamma, ahead, leeway)
        stalls += (new - v).sum() <= 0  # only leeway or rounding can undo an improvement
        v = new
        del chain  # its memory is needed for the next
    effort.spend(v, policy)
    return v


def _improved(step: Backup, policy: np.ndarray, noise: float) -> np.ndarray:
    return np.where(step.best[:-1] - step.q.take(policy) > noise, step.choice, policy)


def _improve_until_finishing(model: SparseModel, policy: np.ndarray, effort: Effort) -> np.ndarray:
    """A policy that does not finish has no values at γ = 1, so it is improved at a discount just below."""
    while graphs.unfinishing(chain := model.take(policy)).any():
        v = chain_values(chain, NEARLY_ONE)
        improved = _improved(model.backup(NEARLY_ONE, v), policy, 1000 * model.noise(v))
        if np.array_equal(improved, policy):
            break
        effort.spend(v, policy := improved)
    return policy


def _first_policy(
    model: SparseModel, gamma: float, policy: np.ndarray, guess: np.ndarray | None, leeway: float
) -> tuple[np.ndarray, np.ndarray]:
    """`policy` and its values; at γ = 1, another if it would never finish, or only after an eternity."""
    if gamma < 1:
        return policy, chain_values(model.take(policy), gamma, guess, leeway)
    policy = graphs.finishing(model, policy)
    chain = model.take(policy)
    with suppress(SolveError):
        v = chain_values(chain, gamma, guess)
        if largest(v) <= 1e12 * largest(chain.reward):
            return policy, v
    policy = graphs.heading(model)
    return policy, chain_values(model.take(policy), gamma, guess)


def _sweep_around(model: SparseModel, gamma: float, step: Backup, policy: np.ndarray) -> np.ndarray:
    """Better values than `step`'s, for about the price of evaluating a policy."""
    v = step.best.copy()
    changing, budget = np.flatnonzero(step.choice != policy), 4 * model.size
    begin, end = int(changing.min(initial=model.size)), int(changing.max(initial=0))
    while budget > 0 and begin <= end:  # to and fro around the states that are changing, which may be few
        begin, end = max(begin - _MARGIN, 0), min(end + _MARGIN, model.size)
        order = np.arange(begin, end, dtype=np.uint32)
        model.sweep(gamma, v, order[::-1].copy())
        model.sweep(gamma, v, order)
        budget -= 2 * (end - begin)
    return v


def _refuse_loops(chain: SparseModel, residual: np.ndarray, noise: float) -> None:
    """A closed class earns its mean residual a step, and improvement leaves no residual negative."""
    if graphs.unfinishing(chain).any():
        looping = np.flatnonzero(graphs.closed_classes(chain) >= 0)
        state = looping[residual[looping].argmax()]
        raise Endless(int(state), bool(residual[state] > noise))
