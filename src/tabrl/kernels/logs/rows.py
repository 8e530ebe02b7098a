"""Putting the rows of a log in order."""

import numpy as np

from tabrl.kernels.jit import kernel


@kernel
def group_rows(groups: np.ndarray, places: np.ndarray, order: np.ndarray) -> None:
    """A stable counting sort. `places` holds where each group starts, and is used up."""
    for row in range(len(groups)):
        order[places[groups[row]]] = row
        places[groups[row]] += 1
