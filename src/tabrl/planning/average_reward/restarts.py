"""A problem that ends, as one that never does."""

import numpy as np

from tabrl.planning.bellman import SparseModel


def restarting(model: SparseModel, start: np.ndarray) -> SparseModel:
    """The sink becomes a last state, which draws the next start. Its step must count as no time."""
    origins = np.flatnonzero(start)
    return SparseModel(
        np.append(model.state_indptr, len(model.reward) + 1),
        np.append(model.indptr, model.outcomes + len(origins)),
        np.append(model.successor, origins.astype(np.uint32)),
        np.append(model.probability, start[origins]),
        np.append(model.reward, 0.0),
    )
