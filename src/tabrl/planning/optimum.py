"""The proven optimum at any discount."""

import numpy as np

from tabrl.planning.bellman import SparseModel
from tabrl.planning.bounds import Method, Proof, proven
from tabrl.planning.effort import Effort
from tabrl.planning.solvers.default import automatic
from tabrl.planning.total_reward.solver import total_reward
from tabrl.problems.mdp.storage import ModelArrays


def optimum(
    mdp: ModelArrays,
    gamma: float,
    tol: float | None = None,
    method: Method = automatic,
    effort: Effort | None = None,
) -> Proof:
    effort = effort or Effort()
    with np.errstate(over="ignore", invalid="ignore"):  # values that overflow are refused with a message
        if gamma < 1:
            return proven(SparseModel.of(mdp), float(gamma), tol, method, effort)
        return total_reward(mdp, tol, method, effort)
