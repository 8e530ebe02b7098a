"""Each route of the default solver, on a model of the shape that calls for it, checked with SciPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from planning.references import sparse_model
from scipy import sparse
from scipy.sparse.linalg import spsolve

from tabrl import MDP, make, solve
from tabrl.errors import SolveError
from tabrl.kernels.planning import tiers
from tabrl.planning import threads
from tabrl.planning.policy_evaluation import policy_values

SIZE = 1600
STATES = np.arange(SIZE)[:, None, None]


def scattered(rng):
    return sparse_model(rng.integers(SIZE, size=(SIZE, 4, 4)), rng.dirichlet(np.ones(4), (SIZE, 4)))


def grid(rng):
    row, column = np.divmod(STATES, 40)
    heading = (np.arange(4)[:, None] + (0, 1, 3)) % 4
    down, right = np.array([-1, 0, 1, 0])[heading], np.array([0, 1, 0, -1])[heading]
    return sparse_model((row + down).clip(0, 39) * 40 + (column + right).clip(0, 39), (0.8, 0.1, 0.1))


def shuffled_grid(rng):
    order = rng.permutation(SIZE)
    return grid(rng)[(4 * order[:, None] + np.arange(4)).ravel()][:, order]


def banded(rng):
    steps = np.broadcast_to((-1, 0, 1), (4, 3))
    return sparse_model((STATES + steps).clip(0, SIZE - 1), [(p, 0.6 - p, 0.4) for p in (0.2, 0.3, 0.4, 0.5)])


def acyclic(rng):
    return sparse_model(np.minimum(STATES + rng.integers(1, 40, (SIZE, 4, 4)), SIZE - 1), 0.25)


def ring_with_jumps(rng):
    ahead = (STATES + rng.integers(1, 3, (SIZE, 4, 1))) % SIZE
    return sparse_model(np.dstack([ahead, rng.integers(SIZE, size=(SIZE, 4, 1))]), (0.99, 0.01))


def periodic(rng):
    return sparse_model((STATES + 1 + 2 * rng.integers(SIZE, size=(SIZE, 4, 4))) % SIZE, 0.25)


def deterministic(rng):
    return sparse_model(np.minimum(STATES + rng.integers(1, 9, (SIZE, 4, 1)), SIZE - 1), 1.0)


def mostly_certain(rng):
    chances = np.where(rng.random((SIZE, 4, 1)) < 0.3, 0.5, (1.0, 0.0))
    P = sparse_model(rng.integers(SIZE, size=(SIZE, 4, 2)), chances)
    P.eliminate_zeros()
    return P


@pytest.mark.parametrize(
    "shape",
    [
        scattered,
        grid,
        shuffled_grid,
        banded,
        acyclic,
        ring_with_jumps,
        periodic,
        deterministic,
        mostly_certain,
    ],
)
@pytest.mark.parametrize(
    ("gamma", "goal"), [(0.9999, None), (0.99, "absorbing"), (1, "absorbing"), (1, "terminal")]
)
@pytest.mark.bounds
def test_no_action_improves_on_the_policy(shape, gamma, goal):
    rng = np.random.default_rng(0)
    P, R = shape(rng), -rng.uniform(0.5, 1, (SIZE, 4))
    home = np.arange(SIZE) == (SIZE - 1 if goal else -1)
    R[home] = 0
    P = sparse.diags_array(1.0 - home.repeat(4)) @ P  # the reference simply ends there
    loops = sparse.coo_array(
        (np.ones(4 * home.sum()), (np.flatnonzero(home.repeat(4)), [SIZE - 1] * 4 * home.sum())), P.shape
    )
    mdp = MDP.from_arrays(P + loops, R, terminal=home & (goal == "terminal"))
    result = solve(mdp, gamma=gamma)

    pairs = 4 * np.arange(SIZE) + result.policy.choices
    v = spsolve((sparse.eye_array(SIZE) - gamma * P.tocsr()[pairs]).tocsc(), R.ravel()[pairs])
    assert result.error_bound <= 1e-6
    assert abs(result.v - v).max() <= result.error_bound + 1e-7
    assert ((R + gamma * (P @ v).reshape(SIZE, 4)).max(axis=1) - v).max() <= 1e-7
    np.testing.assert_allclose(policy_values(mdp, result.policy, gamma), v, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.bounds
def test_many_actions(ordered):
    """A growth model. Shortlists are made for actions in order, but must not depend on that."""
    capital = np.linspace(0.01, 0.9, 250)
    after = np.arange(250) if ordered else np.random.default_rng(0).permutation(250)
    left = capital[:, None] ** 0.5 - capital[after]
    R = np.log(left, where=left > 0, out=np.full(left.shape, -np.inf))
    states, actions = np.nonzero(left > 0)
    P = sparse.eye_array(250, format="csr")[after[actions]]
    result = solve(MDP.from_arrays(P, R[states, actions], pairs=(states, actions)), gamma=0.9)
    v = np.zeros(250)
    for _ in range(300):
        v = (R + 0.9 * v[after]).max(axis=1)
    assert abs(result.v - v).max() <= result.error_bound + 1e-11
    np.testing.assert_allclose(result.q, R + 0.9 * v[after], atol=1e-6)


def test_interpreted_and_compiled_kernels_agree_to_the_bit(monkeypatch):
    found = []
    for budget in (0, 10**9):
        monkeypatch.setattr(tiers, "INTERPRETED_BESIDE_NUMBA", budget)
        monkeypatch.setattr(tiers, "INTERPRETED", budget)
        monkeypatch.setattr(tiers, "_compiled", {})
        found.append([solve(make(name), gamma=1).q for name in ("FrozenLake8x8-v1", "airline")])
    assert all(map(np.array_equal, *found))


def test_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    mdp = MDP.from_arrays(scattered(rng), rng.random((SIZE, 4)), legal=np.arange(4) != STATES[:, 0] % 5)
    alone = solve(mdp, gamma=0.99)
    assert np.array_equal(alone.q == -np.inf, ~mdp.legal)
    monkeypatch.setattr(threads, "WORK_PER_THREAD", 1000)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda _: solve(mdp, gamma=0.99), range(3)):
            assert np.array_equal(result.q, alone.q)


@pytest.mark.parametrize("shape", [scattered, grid, banded])
def test_unbounded_values_are_found_on_every_route(shape):
    rng = np.random.default_rng(0)
    P = sparse.hstack([shape(rng), sparse.csr_array((4 * SIZE, 1))]).tolil()
    P[0] = np.eye(1, SIZE + 1, SIZE)  # the one way out
    P = sparse.vstack([P, sparse.csr_array((4, SIZE + 1))])
    mdp = MDP.from_arrays(P, rng.normal(size=(SIZE + 1, 4)), terminal=np.arange(SIZE + 1) == SIZE)
    with pytest.raises(SolveError, match="pays for ever"):
        solve(mdp, gamma=1)


def test_a_long_walk_against_the_drift():
    """Only the last action finishes soon. The cheapest would take longer than floating point can count."""
    P = banded(None)
    result = solve(
        MDP.from_arrays(P, np.tile([-0.5, -0.9, -0.95, -1], (SIZE, 1)), terminal=STATES.ravel() == 0), gamma=1
    )
    assert result.value(100) == pytest.approx(-100 / (0.5 - 0.4))
