"""The long-run reward per step, by relative value iteration.

For any v, the best reward per step and that of the greedy policy both lie within the range of Tv − v (Odoni).
"""

import numpy as np

from tabrl.errors import SolveError
from tabrl.planning import graphs
from tabrl.planning.bellman import Backup, SparseModel
from tabrl.planning.bounds import DEFAULT_TOL, Proof, check_bound
from tabrl.planning.solvers.default import automatic
from tabrl.planning.solvers.iteration import Effort, settled
from tabrl.problems.mdp.model import MDP

_DAMPING = 0.7  # a partial step keeps a periodic chain from oscillating, and changes no answer
_PATIENCE = 200  # iterations between checks, and between long steps
_NEARLY_ONE = 1 - 1e-9


def relative_value_iteration(mdp: MDP, tol: float | None, effort: Effort) -> tuple[Proof, float]:
    """Values relative to the start's, and the reward per step, which the proof's bound is about."""
    model = SparseModel.of(mdp)
    if model.ends:
        state = model.origins()[(model.successor == model.size).argmax()]
        raise SolveError(
            f"The reward per step needs a problem that never ends, but this one can in state "
            f"{mdp.states[state]!r}. Solve it with a gamma, or let it start again instead of ending."
        )
    v = np.zeros(model.size + 1)
    step = model.backup(1.0, v)
    while not settled(model, step, (tol or DEFAULT_TOL) / 2):
        effort.spend()
        if effort.iterations % _PATIENCE:
            v += _DAMPING * (step.best - v)
        else:  # it mixes slowly, or not at all: nearly undiscounted values make a long step
            _refuse_multichain(mdp, model, v, step)
            relative, _ = model.relative_to(1.0, v)
            centred = relative.paying(relative.reward - (step.low + step.high) / 2)
            v += automatic(centred, _NEARLY_ONE, (tol or DEFAULT_TOL) / 8, Effort())
        v[:-1] -= mdp.start @ v[:-1]
        step = model.backup(1.0, v, step)
    gain = (step.low + step.high) / 2
    bound = step.high - step.low + 2 * model.noise(np.append(v, step.best))
    if bound > (tol or DEFAULT_TOL):
        _refuse_multichain(mdp, model, v, step)
    check_bound(bound, tol, model.maxima(model.reward))
    return Proof(v, step.q - gain, step.choice, bound), gain


def _refuse_multichain(mdp: MDP, model: SparseModel, v: np.ndarray, step: Backup) -> None:
    """A closed class earns within the range of its residuals, so two ranges apart are a proof."""
    residual = (step.best - v)[:-1]
    poor, at_most = _lowest_class(graphs.closed_classes(model), residual)
    rich, at_least = _lowest_class(graphs.closed_classes(model.take(step.choice)), -residual)
    if -at_least > at_most + 4 * model.noise(step.best):
        raise SolveError(
            f"The model is multichain: the best reward per step is at least {-at_least:.6g} from state "
            f"{mdp.states[rich]!r}, but at most {at_most:.6g} from state {mdp.states[poor]!r}. "
            "Solve it with a gamma."
        )


def _lowest_class(label: np.ndarray, values: np.ndarray) -> tuple[int, float]:
    """A state of the class whose maximum is least, and that maximum."""
    members = np.flatnonzero(label >= 0)
    tops = np.full(label.max() + 1, -np.inf)
    np.maximum.at(tops, label[members], values[members])
    state = int(members[tops[label[members]].argmin()])
    return state, float(tops[label[state]])
