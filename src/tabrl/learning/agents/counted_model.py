"""From an agent's counts to action values and a policy, by the planner."""

import numpy as np

from tabrl.errors import SolveError
from tabrl.kernels.learning.rules.counts import ENDING
from tabrl.learning.agents.shrinkage import shrunk
from tabrl.planning.api import solve
from tabrl.problems.mdp.counts import from_counts
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.labels import Range
from tabrl.results.result import Result

FALLBACK = 0.9999


def solve_counts(
    edges: np.ndarray, allowed: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """(S, A) values, (S,) best actions, and the discount used. Actions never tried rank last."""
    usable = allowed[edges["state"], edges["action"]]
    edges = edges if usable.all() else edges[usable]
    if not len(edges):
        return np.where(allowed, 0.0, -np.inf), allowed.argmax(axis=1), gamma
    places = np.full(len(allowed) + 1, -1, np.int32)  # the model leaves out the states never acted in
    places[edges["state"]] = 0
    known = np.flatnonzero(places == 0)
    places[:] = len(known)
    places[known] = np.arange(len(known))
    successor = places[edges["successor"].clip(max=len(allowed))]
    stranded = (successor == len(known)) & (edges["successor"] != ENDING)

    def solved(stranded_value: float) -> Result:
        return _solve(_model(edges, places, successor, allowed.shape[1], stranded, stranded_value), gamma)

    # A state that was reached but never left is taken as an ending, which must not look like a way out.
    solution = solved(0.0)
    worst = float(solution.v.min())
    if worst < 0 and stranded.any():
        del solution
        solution = solved(gamma * worst)

    assert solution.q is not None
    tried = np.isfinite(solution.q)
    lowest = solution.q.min(where=tried, initial=0.0)
    q, choices = np.zeros(allowed.shape), allowed.argmax(axis=1)
    q[known] = np.where(tried, solution.q, np.nextafter(lowest, -np.inf) if lowest else 0.0)
    q[~allowed], choices[known] = -np.inf, solution.policy.choices
    return q, choices, solution.gamma


def _model(
    edges: np.ndarray,
    places: np.ndarray,
    successor: np.ndarray,
    actions: int,
    stranded: np.ndarray,
    stranded_value: float,
) -> MDP:
    pair = places[edges["state"]] * np.int32(actions) + edges["action"].view(np.int32)
    return from_counts(
        Range(int(places[-1])),
        Range(actions),
        pair=pair,
        successor=successor,
        count=shrunk(edges["count"], np.bincount(pair, edges["count"])[pair]),
        reward=edges["rewards"] / edges["count"] + stranded_value * stranded,
    )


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
