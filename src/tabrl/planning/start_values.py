"""The exact values of many deterministic policies, as a tracked run needs them."""

import numpy as np

from tabrl.kernels.planning import start_values as kernels
from tabrl.kernels.planning.tiers import INTERPRETED, tier
from tabrl.problems.mdp.model import MDP

# Past about this many numbers for each outcome, iterating is quicker than eliminating.
_ROOM_PER_OUTCOME, _LEAST_ROOM = 100, 250_000


class StartValues:
    """Call it with (N, S) int32 actions. It gives NaN for a policy that needs the general method."""

    def __init__(self, mdp: MDP, gamma: float) -> None:
        self._model = kernels.Chain(mdp.dense_indptr, mdp.successor, mdp.probability, mdp.reward.ravel())
        self._origins, self._gamma = np.flatnonzero(mdp.start), float(gamma)
        self._chances = mdp.start[self._origins]
        outcomes = int(np.diff(mdp.dense_indptr).reshape(mdp.reward.shape).max(axis=1).sum())
        room = min(_LEAST_ROOM + _ROOM_PER_OUTCOME * outcomes, 2**24)
        self._workspace = kernels.workspace(mdp.states.size, outcomes, room)

    def __call__(self, policies: np.ndarray) -> np.ndarray:
        values = np.empty(len(policies))
        tier(kernels.start_values, INTERPRETED + 1)(  # compiled at once, as the run that it serves is
            policies, self._model, self._origins, self._chances, self._gamma, self._workspace, values
        )
        return values
