"""The run with bounds checks really has them."""

import os

import numpy as np
import pytest

from tabrl.kernels.learning.alias import alias_table


@pytest.mark.bounds
@pytest.mark.skipif(not os.environ.get("NUMBA_BOUNDSCHECK"), reason="only with bounds checks on")
def test_an_index_out_of_bounds_raises():
    with pytest.raises(IndexError):
        alias_table(np.array([0, 3]), np.zeros(9, np.int32)[:2], 0.0, np.ones(9)[:2])
