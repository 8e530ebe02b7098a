"""Models and solutions that were saved in format 2 keep opening."""

from pathlib import Path

import numpy as np
import pytest

from tabrl import load, solve

SAVED = Path(__file__).parents[1] / "product/saved/version-2"


def test_a_model_and_its_tracked_solution():
    """A gambler with a goal of 4 and a fair coin wins in proportion to the capital."""
    mdp, result = load(SAVED / "legal-pairs.npz"), load(SAVED / "tracked-solution.npz")
    assert mdp.legal[1:4].tolist() == [[True, False], [True, True], [True, False]]
    for solution in (result, solve(mdp)):
        np.testing.assert_allclose(solution.q[1:4], [[0.25, -np.inf], [0.5, 0.5], [0.75, -np.inf]], atol=1e-6)
    assert result.curve["delta"][0] == pytest.approx(0.5)
