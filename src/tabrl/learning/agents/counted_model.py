"""From an agent's counts to action values and a policy, by the planner."""

import numpy as np

from tabrl.errors import SolveError
from tabrl.kernels.learning.rules.counts import ENDING
from tabrl.learning.agents.shrinkage import shrunk
from tabrl.planning.api import solve
from tabrl.problems.mdp.assembly import assemble
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Range
from tabrl.results.result import Result

FALLBACK = 0.9999


def solve_counts(
    edges: np.ndarray, allowed: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """(S, A) values, (S,) best actions, and the discount used. Actions never tried rank last."""
    q, choices = np.zeros(allowed.shape), allowed.argmax(axis=1)
    edges = edges[allowed[edges["state"], edges["action"]]]
    if len(edges):
        known = np.flatnonzero(np.bincount(edges["state"]))  # the model leaves out all other states
        solution = _solve(_model(edges, known, allowed.shape, 0.0), gamma)
        worst = float(solution.v.min())
        if worst < 0 and not np.isin(edges["successor"], np.append(known, ENDING)).all():
            solution = _solve(_model(edges, known, allowed.shape, gamma * worst), gamma)
        assert solution.q is not None
        tried = np.isfinite(solution.q)
        lowest = min(solution.q[tried].min(), 0.0)
        q[known] = np.where(tried, solution.q, np.nextafter(lowest, -np.inf) if lowest else 0.0)
        choices[known], gamma = solution.policy.choices, solution.gamma
    return np.where(allowed, q, -np.inf), choices, gamma


def _model(edges: np.ndarray, known: np.ndarray, shape: tuple[int, ...], unknown_value: float) -> MDP:
    """The estimated model. A state that was reached but never left ends, with `unknown_value`."""
    states, actions = shape
    places = np.full(states + 1, -1)
    places[known] = np.arange(len(known))
    pairs = places[edges["state"]] * actions + edges["action"]
    order = np.argsort(pairs, kind="stable")
    edges, pairs = edges[order], pairs[order]
    samples = np.bincount(pairs, edges["count"], len(known) * actions)
    chances = shrunk(edges["count"], samples[pairs])
    landing = places[edges["successor"].clip(max=states)]
    checked = assemble(
        Range(len(known)),
        Range(actions),
        indptr=np.searchsorted(pairs, np.arange(len(samples) + 1)),
        landing=landing.clip(min=0),
        probability=chances / np.bincount(pairs, chances)[pairs],
        reward=edges["rewards"] / edges["count"]
        + unknown_value * ((landing < 0) & (edges["successor"] < states)),
        ends=landing < 0,
        legal=samples.reshape(-1, actions) > 0,
    )
    return MDP.of(checked)


def _solve(model: MDP, gamma: float) -> Result:
    try:
        solution = solve(model, gamma=gamma)
        if np.isfinite(solution.v).all():
            return solution
    except SolveError:
        if gamma <= FALLBACK:
            raise
    # Early counts can show a loop whose way out has not been seen yet.
    return solve(model, gamma=FALLBACK)
