"""Models with many actions in each state, solved on shortlists of them (column generation).

The first shortlist is an even sample of each state's actions. A backup of the whole model then finds the best
action for the shortlist's optimal values, and the next list is that action and its neighbours. Each list
holds the greedy policy, so a round gains at least as much as one of policy iteration, and usually far more.
"""

from collections.abc import Callable

import numpy as np

from tabrl.planning.bellman import SparseModel
from tabrl.planning.effort import Effort
from tabrl.planning.solvers.iteration import settled

WIDE = 100  # actions in the average state, from which shortlists pay
_ROUNDS = 12  # after which another route takes over

Inner = Callable[[SparseModel, float, float, Effort, np.ndarray | None], np.ndarray]


def on_shortlists(
    model: SparseModel, gamma: float, target: float, effort: Effort, solve: Inner
) -> tuple[np.ndarray, bool]:
    """Values at γ < 1, and whether they have converged. `solve` is given each shortlist, and a guess."""
    begin, end = model.state_indptr[:-1, None].astype(np.int64), model.state_indptr[1:, None].astype(np.int64)
    reach = int((len(model.reward) / model.size) ** 0.5 / 2)
    pairs = begin + (np.linspace(0, 1, 2 * reach) * (end - 1 - begin)).astype(np.int64)
    if model.reward.take(pairs).max(axis=1).min() == -np.inf:
        pairs[:, 0] = model.greedy(model.reward)
    v, step, inner = None, None, Effort(route="modified-policy-iteration")
    for turn in range(_ROUNDS):
        shortlist = model.take(pairs.ravel(), np.arange(model.size + 1) * pairs.shape[1])
        v = solve(shortlist, gamma, target / 2, inner, v)
        step = effort.backup(model, gamma, v, step)
        effort.count(1)
        if settled(model, step, target):
            return v, True
        listed = pairs.take(shortlist.backup(gamma, v).choice)
        if np.median(abs(step.choice - listed)) > 3 * reach and not turn:  # neighbours are not alike
            break
        pairs = (step.choice[:, None] + np.arange(-reach, reach + 1)).clip(begin, end - 1)
    assert v is not None
    return v, False
