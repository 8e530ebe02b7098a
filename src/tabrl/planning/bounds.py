"""Values with a proof of their accuracy, whatever method found them.

With γ < 1, if the residual Tv − v lies between l and h, then the optimal values and those of the greedy
policy both lie between Tv + γl/(1 − γ) and Tv + γh/(1 − γ) (MacQueen).

With γ = 1, let d be each pair's advantage over v. If e > d + γPe for every pair, and e > |d| + γPe for the
pairs taken, then every loop loses, any policy of those pairs finishes, and both its values and the optimal
ones lie within e of v. Such an e is the solution of another model, whose rewards are a little above d.

Both allow for rounding. Where that is too coarse, the model is rewritten relative to the values found and
solved again for the small correction, as in iterative refinement.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabrl.errors import SolveError
from tabrl.kernels.planning.advantages import costs
from tabrl.planning.bellman import EPS, Backup, SparseModel, largest
from tabrl.planning.effort import Effort
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.iteration import Endless
from tabrl.planning.threads import shared

Method = Callable[[SparseModel, float, float, Effort], np.ndarray]

DEFAULT_TOL = 1e-6
RELATIVE_TOL = 1e-9  # of the largest value: what the default accepts if rounding rules out DEFAULT_TOL
ROUNDS = 5


class Proof(NamedTuple):
    v: np.ndarray
    q: np.ndarray | None  # by pair, if the proof gave it for free
    policy: np.ndarray
    bound: float
    taken: np.ndarray | None = None  # at γ = 1, all the pairs that the bound lets a policy choose from


class Unproven(SolveError):
    """The values `v` were found, but rounding hides how good they are."""

    def __init__(self, bound: float, tol: float | None, v: np.ndarray) -> None:
        super().__init__(bound, tol, v)
        self.v = v

    def __str__(self) -> str:
        bound, tol = self.args[0], self.args[1] or DEFAULT_TOL
        if bound < np.inf:
            return f"Rounding keeps the proven error at {bound:.3g}, above tol={tol:g}. Use a larger tol."
        return "Episodes can last too long for floating point to prove the values. Use a smaller gamma."


def proven(
    model: SparseModel,
    gamma: float,
    tol: float | None,
    method: Method,
    effort: Effort,
    slack: np.ndarray | None = None,
) -> Proof:
    """The optimal values to within `tol`. At γ = 1 every state must be able to finish.

    The true rewards may be up to `slack` below the model's.
    """
    # With tiny rewards an absolute tolerance would accept any policy.
    aim = tol or DEFAULT_TOL * min(1.0, reward_scale(model))
    target = aim * ((1 - gamma) / 2 if gamma < 1 else 1e-4)
    base, best = np.zeros(model.size + 1), np.inf
    helper = effort
    for attempt in range(ROUNDS):
        try:  # a named method runs once, as in the textbook; a correction only answers for rounding
            v = (
                method(model, gamma, target, effort)
                if attempt == 0
                else automatic(model, gamma, target, helper)
            )
        except Endless as loop:  # rewritten rewards are rounded up, so a gain among them shows nothing
            raise Endless(loop.state, loop.gaining and attempt == 0) from None
        helper = helper if attempt else Effort(route=effort.route)
        check_finite(v)
        bound = np.inf
        if gamma < 1:
            proof = discounted(model, gamma, v, (helper if attempt else effort).last_backup(model, gamma, v))
            v = proof.v
            if slack is not None:
                proof = _moved(proof, base, float(slack.take(proof.policy).max()) / (1 - gamma))
            if _enough(proof, aim, tol, best):
                return proof
            bound = proof.bound
            del proof  # its memory is needed
        effort.forget()
        model, error = model.relative_to(gamma, v)
        base, slack = base + v, error if slack is None else np.add(slack, error, out=error)
        if gamma == 1 or attempt > 1:  # with endings, this proof does not suffer from 1 / (1 − γ)
            try:
                proof = _moved(_weighted(model, gamma, slack, helper.route, target), base, 0.0)
                if _enough(proof, aim, tol, best):
                    return proof
                bound = min(bound, proof.bound)
            except Endless as loop:  # perhaps the values are still too rough to show that the loop loses
                if attempt == ROUNDS - 1:
                    raise Endless(loop.state, gaining=False) from None
        if attempt and gamma == 1:  # what sweeps have missed twice is a mode too slow for them to see
            helper.route = "policy-iteration"
        target *= min(0.1, max(aim / bound / 10, 1e-6))
        best = min(best, bound)
    raise Unproven(best, tol, base)


def _enough(proof: Proof, aim: float, tol: float | None, earlier: float) -> bool:
    """Whether a proof meets the aim, or is acceptable and refinement has stopped paying."""
    if proof.bound <= aim:
        return True
    stalled = proof.bound > earlier / 10 or proof.bound < 100 * EPS * largest(proof.v)
    return stalled and proof.bound <= accepted(tol, proof.v)


def accepted(tol: float | None, v: np.ndarray) -> float:
    return tol or max(DEFAULT_TOL, RELATIVE_TOL * largest(v))


def check_finite(v: np.ndarray) -> None:
    if not np.isfinite(v).all():
        raise SolveError("The values are too large for floating point. Scale the rewards down.")


def check_bound(bound: float, tol: float | None, v: np.ndarray) -> None:
    if not bound <= accepted(tol, v):
        raise Unproven(bound, tol, v)


def discounted(model: SparseModel, gamma: float, v: np.ndarray, step: Backup) -> Proof:
    """One backup's proof. The values move into the proven interval by as little as possible."""
    q, best, choice, low, high = step
    noise = model.rounding * max(largest(v), largest(best))
    shift = gamma / (1 - gamma) * min(max(0.0, low), high)
    if shift:
        q += shift
        best[:-1] += shift
    bound = (gamma * (high - low) + 2 * noise) / (1 - gamma) + 4 * EPS * (abs(shift) + largest(best))
    return Proof(best, q, choice, bound)


def _weighted(model: SparseModel, gamma: float, slack: np.ndarray, route: str, target: float) -> Proof:
    """The proof for values of zero, where the true rewards are up to `slack` below those of `model`."""
    policy = model.greedy(model.reward)
    taken, cost = np.empty(len(slack), bool), np.empty(len(slack))
    shared(costs, model.size, model.work, model.state_indptr, model.reward, slack, policy, taken, cost)
    # A margin on every step leaves room for solving only roughly, but adds up over long episodes.
    most = max(float(cost.max()), 1e-100)
    margin = 1e-3 * most if route == "policy-iteration" else min(max(target, 1e-3 * most), most)
    cost += margin
    raised = model.paying(cost)
    reach = automatic(raised, gamma, margin / 2, Effort(route=route))
    bound = float(reach.max()) if raised.most_advantage(gamma, reach) < 0.9 * margin else np.inf
    return Proof(np.zeros(model.size + 1), None, policy, bound, taken)


def _moved(proof: Proof, base: np.ndarray, error: float) -> Proof:
    """A proof about values relative to `base`, as one about the values themselves."""
    v = base + proof.v
    return proof._replace(v=v, q=None, bound=proof.bound + error + ROUNDS * EPS * largest(v))


def reward_scale(model: SparseModel) -> float:
    top = float(model.reward.max())
    if abs(top) >= 1:
        return abs(top)
    bottom = float(model.reward.min())
    if bottom == -np.inf:
        bottom = float(model.reward[model.reward > -np.inf].min())
    return max(top, -bottom) or 1.0
