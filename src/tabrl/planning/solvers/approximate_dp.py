"""Approximate dynamic programming: exact backups, but only at the states that simulated trajectories meet.

At each state s of an ε-greedy trajectory, v(s) ← max over a of r(s, a) + γ Σ p(s′ | s, a) v(s′). This is
real-time dynamic programming (Barto, Bradtke and Singh, 1995).
"""

from itertools import pairwise
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import SolveError
from tabrl.kernels.planning.tiers import tier
from tabrl.kernels.planning.trajectories import follow
from tabrl.planning import graphs
from tabrl.planning.bellman import SparseModel, largest
from tabrl.planning.bounds import discounted
from tabrl.planning.effort import Effort
from tabrl.planning.solvers.default import automatic
from tabrl.planning.total_reward.reduction import reduced
from tabrl.planning.total_reward.solver import total_reward
from tabrl.problems.mdp.model import MDP

POINTS = 100  # rows of a history
LENGTH = 1000  # steps after which a trajectory starts again, so that no trap or loop holds it


def approximate_dp(
    mdp: MDP,
    gamma: float,
    tol: float | None,
    effort: Effort,
    steps: int = 1_000_000,
    epsilon: float = 0.1,
    initial: float | None = None,
    seed: int | None = None,
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """The values, the greedy policy, and further fields of the result.

    At γ = 1 it runs on the reduced model, because a free loop would keep a wrong value for ever.
    """
    steps, epsilon = checks.count("steps", steps), checks.number("epsilon", epsilon, 0, 1)
    seed, whole = checks.seed(seed), SparseModel.of(mdp)
    reduction = reduced(mdp) if gamma == 1 else None
    if reduction and (reduction.mixed or reduction.potential):
        total_reward(mdp, None, automatic, Effort())  # refuses a loop that pays
        reduction = reduced(mdp, cancelling=True)
    model, place = (reduction.model, reduction.place) if reduction else (whole, np.arange(whole.size + 1))
    if initial is None:  # optimism draws trajectories to whatever has not been ruled out
        initial = float(model.reward.max(initial=0)) / (1 - gamma if gamma < 1 else 1)
    v = np.append(np.full(model.size, checks.number("initial", initial)), 0.0)
    v[place[:-1][mdp.terminal]] = 0
    visits = _simulate(model, gamma, epsilon, steps, v, place, mdp.start, np.random.default_rng(seed), effort)

    policy, bound = model.backup(gamma, v).choice, None
    if reduction:
        v, policy = reduction.values(v), reduction.policy(graphs.finishing(model, policy))[0]
    else:
        proof = discounted(model, gamma, v, model.backup(gamma, v))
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
    return v, policy, fields | {"details": details}


def _simulate(
    model: SparseModel,
    gamma: float,
    epsilon: float,
    steps: int,
    v: np.ndarray,
    place: np.ndarray,
    start: np.ndarray,
    rng: np.random.Generator,
    effort: Effort,
) -> np.ndarray:
    visits, state, age = np.zeros(model.size, np.int64), model.size, 0
    origins = place[:-1][start > 0].astype(np.int64)
    if (origins == model.size).all():  # every episode is over before there is anything to decide
        return visits
    chances = start[start > 0][origins < model.size].cumsum()
    origins, chances = origins[origins < model.size], chances[:-1] / chances[-1]
    stride = min(max(100_000_000 * model.size // model.outcomes, 100), 100_000)  # Ctrl-C waits for a chunk
    run, every = (
        tier(follow, steps * model.work // model.size),
        -(-steps // POINTS) if effort.history else steps,
    )
    effort.begin(v)
    for done in range(0, steps, stride):
        size = min(stride, steps - done)
        starts, draws = origins[chances.searchsorted(rng.random(size))], rng.random((size, 3))
        for begin, end in pairwise([0, *range(every - done % every, size, every), size]):
            state, age = run(
                *model.arrays,
                gamma,
                epsilon,
                LENGTH,
                v,
                visits,
                starts[begin:end],
                draws[begin:end],
                state,
                age,
            )
            if effort.history and ((done + end) % every == 0 or done + end == steps):
                effort.spend(v, model.backup(gamma, v).choice)
    return visits
