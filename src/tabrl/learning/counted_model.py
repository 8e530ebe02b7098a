"""From an agent's counts to action values and a policy, by the planner."""

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning.solving import solve
from tabrl.problems.assembly import assemble
from tabrl.problems.labels import Range
from tabrl.problems.mdp import MDP
from tabrl.results.result import Result


def solve_counts(edges: np.ndarray, allowed: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """(S, A) values and (S,) best actions. What was never tried is valued below everything that was."""
    q, choices = np.zeros(allowed.shape), allowed.argmax(axis=1)
    edges = edges[allowed[edges["state"], edges["action"]]]
    if len(edges):
        known = np.flatnonzero(np.bincount(edges["state"]))  # the model leaves out all other states
        solution = _solve(_model(edges, known, allowed.shape, 0.0), gamma)
        worst = float(solution.v.min())
        if worst < 0 and not np.isin(edges["successor"], [*known, len(allowed)]).all():
            solution = _solve(_model(edges, known, allowed.shape, gamma * worst), gamma)
        assert solution.q is not None
        tried = np.isfinite(solution.q)
        lowest = min(solution.q[tried].min(), 0.0)
        q[:] = np.nextafter(lowest, -np.inf) if lowest else 0.0
        q[known] = np.where(tried, solution.q, q[known])
        choices[known] = solution.policy.choices
    return np.where(allowed, q, -np.inf), choices


def _model(edges: np.ndarray, known: np.ndarray, shape: tuple[int, ...], unknown_value: float) -> MDP:
    """The maximum-likelihood model. A state that was reached but never left ends, with `unknown_value`."""
    states, actions = shape
    places = np.full(states + 1, -1)
    places[known] = np.arange(len(known))
    pairs = places[edges["state"]] * actions + edges["action"]
    order = np.argsort(pairs, kind="stable")
    edges, pairs = edges[order], pairs[order]
    samples = np.bincount(pairs, edges["count"], len(known) * actions)
    landing = places[edges["successor"]]
    return assemble(
        Range(len(known)),
        Range(actions),
        first=np.searchsorted(pairs, np.arange(len(samples) + 1)),
        landing=landing.clip(min=0),
        probability=edges["count"] / samples[pairs],
        reward=edges["rewards"] / edges["count"]
        + unknown_value * ((landing < 0) & (edges["successor"] < states)),
        ends=landing < 0,
        legal=samples.reshape(-1, actions) > 0,
    )


def _solve(model: MDP, gamma: float) -> Result:
    # The accuracy follows the rewards, so that their scale changes nothing.
    size = float(abs(model.reward).max()) or 1.0
    tol = 1e-7 * size if size < 1 else None
    try:
        return solve(model, gamma=gamma, tol=tol)
    except SolveError:
        if gamma <= 0.9999:
            raise
        # Early counts can show a loop whose way out has not been seen yet.
        return solve(model, gamma=0.9999)
