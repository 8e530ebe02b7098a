"""Approximate dynamic programming: exact backups, but only at the states that simulated trajectories meet."""

from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import SolveError
from tabrl.kernels.planning.trajectories import follow
from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel, frozen, largest
from tabrl.planning.bounds import discounted
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.iteration import Effort
from tabrl.planning.total_reward.reduction import reduced
from tabrl.planning.total_reward.solver import total_reward
from tabrl.problems.mdp.model import MDP

LENGTH = 1000  # steps after which a trajectory starts again, so that no trap or loop holds it


def approximate_dp(
    mdp: MDP,
    gamma: float,
    tol: float | None,
    steps: int = 1_000_000,
    epsilon: float = 0.1,
    initial: float | None = None,
    seed: int | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
    """The values, q, the greedy policy, and further fields of the result.

    At γ = 1 it runs on the reduced model, because a free loop would keep a wrong value for ever.
    """
    steps, epsilon = checks.count("steps", steps), checks.number("epsilon", epsilon, 0, 1)
    seed, whole = checks.seed(seed), SparseModel.of(mdp)
    reduction = reduced(mdp) if gamma == 1 else None
    if reduction and reduction.mixed:
        total_reward(mdp, None, automatic, Effort())  # refuses a loop that pays
    model, place = (reduction.model, reduction.place) if reduction else (whole, np.arange(whole.size + 1))
    if initial is None:  # optimism draws trajectories to whatever has not been ruled out
        initial = max(float(model.reward.max()), 0.0) / (1 - gamma if gamma < 1 else 1)
    v = np.append(np.full(model.size, checks.number("initial", initial)), 0.0)
    v[place[:-1][mdp.terminal]] = 0
    visits = _simulate(model, gamma, epsilon, steps, v, place, mdp.start, np.random.default_rng(seed))

    step = model.backup(gamma, v)
    policy, bound = step.choice, None
    if reduction:
        v, policy = reduction.values(v), reduction.policy(graphs.finishing(model, policy))
    else:
        proof = discounted(model, gamma, v)
        bound = proof.bound + largest(proof.v - v)
    if tol is not None and (bound is None or bound > tol):
        raise SolveError(
            f"Approximate DP has not proved its values to tol={tol:g}. Leave tol out, or the method."
        )
    visits = np.append(visits, 0)[place[:-1]]
    details = {
        "states_visited": int(np.count_nonzero(visits)),
        "established": "the policy's value, but not that it is the best"
        + (
            "; the values have no error bound" if bound is None else "; the bound covers unvisited states too"
        ),
    }
    fields = {"error_bound": bound, "seed": seed, "steps": steps, "visits": visits}
    return v, whole.backup(gamma, v).q, policy, fields | {"details": details}


def _simulate(
    model: SparseModel,
    gamma: float,
    epsilon: float,
    steps: int,
    v: np.ndarray,
    place: np.ndarray,
    start: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    visits, state, age = np.zeros(model.size, np.int64), model.size, 0
    state_indptr, indptr, successor, probability, reward = map(frozen, (model.state_indptr, *model.table))
    table = (state_indptr, indptr, successor, probability, reward)
    stride = min(max(100_000_000 * model.size // model.outcomes, 100), 100_000)  # Ctrl-C waits for a chunk
    origins, chances = place[:-1][start > 0], start[start > 0].cumsum()[:-1]
    for done in range(0, steps, stride):
        size = min(stride, steps - done)
        starts, draws = origins[chances.searchsorted(rng.random(size))], rng.random((size, 3))
        state, age = follow(*table, gamma, epsilon, LENGTH, v, visits, starts, draws, state, age)
    return visits
