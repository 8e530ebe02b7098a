"""A list that a rule may lengthen by one entry a step. The runner makes room between chunks of steps."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import u
from tabrl.kernels.jit import inline


class Pool(NamedTuple):
    entries: np.ndarray  # records
    used: np.ndarray  # one number


@inline
def append(pool: Pool) -> Any:
    """A new last entry, for the caller to fill."""
    pool.used[0] += 1
    return pool.entries[u(pool.used[0] - 1)]
