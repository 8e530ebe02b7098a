"""Building models, refusing bad ones, and running one as an environment."""

import itertools

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from planning.references import Dense, linear_program
from scipy import sparse

from tabrl import MDP, TabrlError, evaluate, load, make, solve
from tabrl.errors import ProblemError
from tabrl.problems.builtin import CATALOG

rng = np.random.default_rng(0)
P = rng.dirichlet(np.ones(4), (4, 3))
PAID = rng.normal(size=P.shape)
R = (P * PAID).sum(axis=2)
EVERY = np.ones((4, 3), bool)
SOME = np.arange(12).reshape(4, 3) % 5 != 0


def by_action(array):
    return [sparse.csr_matrix(matrix) for matrix in array.swapaxes(0, 1)]


def listed(order):
    states, actions = (index[order] for index in np.nonzero(SOME))
    return MDP.from_arrays(
        sparse.csr_array(P[states, actions]), R[states, actions], layout="quantecon", pairs=(states, actions)
    )


@pytest.mark.parametrize(
    ("build", "legal"),
    [
        (lambda: MDP.from_arrays(P.tolist(), R.tolist()), EVERY),
        (lambda: MDP.from_arrays(P, PAID, legal=SOME), SOME),
        (lambda: MDP.from_arrays(sparse.coo_matrix(P.reshape(12, 4)), PAID), EVERY),
        (lambda: MDP.from_arrays(*(sparse.csc_array(a.reshape(12, 4)) for a in (P, PAID))), EVERY),
        (lambda: MDP.from_arrays(P.swapaxes(0, 1), R, layout="pymdptoolbox"), EVERY),
        (lambda: MDP.from_arrays(by_action(P), by_action(PAID), layout="pymdptoolbox"), EVERY),
        (lambda: MDP.from_arrays(P, np.where(SOME, R, -np.inf), layout="quantecon"), SOME),
        (lambda: listed(slice(None)), SOME),
        (lambda: listed(slice(None, None, -1)), SOME),
        (
            lambda: MDP.from_events(
                2,
                lambda s: np.flatnonzero(SOME[s]),
                lambda s, a: zip(P[s, a], range(4), PAID[s, a], [0] * 4, strict=True),
            ),
            SOME,
        ),
    ],
)
def test_every_form_gives_the_same_model(build, legal):
    np.testing.assert_allclose(solve(build(), gamma=0.9).v, linear_program(Dense(P, R, legal, False), 0.9))


def test_single_precision_thirds_are_accepted():
    mdp = MDP.from_arrays(np.full((3, 1, 3), 1 / 3, np.float32), np.ones((3, 1)))
    assert solve(mdp, gamma=0.9999).v == pytest.approx(1e4, abs=1e-6)


@pytest.mark.parametrize("row", [(0.9, 0.9, 0, 0), (np.nan, 1, 0, 0), (-0.5, 1.5, 0, 0), (0, 0, 0, 0)])
@pytest.mark.parametrize("form", [np.array, lambda P: sparse.csr_array(P.reshape(12, 4))])
def test_a_bad_row_is_named(row, form):
    bad = P.copy()
    bad[2, 1] = row
    with pytest.raises(ProblemError, match="State 2, action 1"):
        MDP.from_arrays(form(bad), R)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ((P.swapaxes(0, 1), R), {}, "layout='pymdptoolbox'"),
        ((P, R.T), {}, r"R must have the shape \(4, 3\)"),
        ((P, np.where(SOME, R, np.nan)), {}, "State 0, action 0 has the reward nan"),
        ((P, R), {"legal": EVERY & (np.arange(4) != 3)[:, None]}, "State 3 has no legal action"),
        ((P, R), {"start": [1, 1, 0, 0]}, "start"),
        ((P, R), {"terminal": [3]}, "terminal"),
        (([[1], [1, 2]], R), {}, "rectangular"),
        ((P[0], R[0]), {"pairs": ([0, 0, 1], [1, 1, 0])}, "State 0, action 1 is listed more than once"),
    ],
)
def test_bad_arrays(arguments, settings, message):
    with pytest.raises(ProblemError, match=message):
        MDP.from_arrays(*arguments, **settings)


@pytest.mark.parametrize(
    ("actions", "events", "message"),
    [
        (lambda s: "a", lambda s, a: [(1, s + 1, 0, False)], "max_states=1,000"),
        (lambda s: "a", lambda s, a: ((0.5, n, 0, False) for n in itertools.count()), "max_states"),
        (lambda s: "a", lambda s, a: [(0.5, s, 0, False)], "State 0, action 'a' needs probabilities"),
        (lambda s: "a", lambda s, a: [(1, s, 0)], "State 0, action 'a' gave the event"),
        (lambda s: "a", lambda s, a: [(1, [s], 0, False)], "hashable"),
        (lambda s: "aa", lambda s, a: [(1, s, 0, False)], "'a' is listed more than once"),
        (lambda s: None, None, r"actions\(0\)"),
        (lambda s: "" if s else "a", lambda s, a: [(1, 1, 0, False)], "State 1 has no legal action"),
    ],
)
def test_bad_events(actions, events, message):
    with pytest.raises(ProblemError, match=message):
        MDP.from_events(0, actions, events, max_states=1000)


def test_states_are_any_hashable_values():
    after = {None: frozenset([1]), frozenset([1]): ("x", 2), ("x", 2): 7}
    mdp = MDP.from_events(None, lambda _: [None], lambda s, _: [(1, after[s], 1, after[s] == 7)])
    assert [solve(mdp, gamma=1).value(state) for state in [*after, 7]] == pytest.approx([3, 2, 1, 0])


@pytest.mark.filterwarnings("ignore:.*not having a spec")
@pytest.mark.parametrize("name", CATALOG)
def test_built_in_problems_are_environments_and_can_be_saved(name, tmp_path):
    mdp = make(name)
    check_env(mdp.to_gymnasium())
    mdp.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.states == mdp.states
    assert np.array_equal(loaded.reward, mdp.reward)


def test_the_environment_samples_the_model():
    env = MDP.from_arrays(P, PAID, start=[0, 1, 0, 0], time_limit=1).to_gymnasium()
    env.reset(seed=0)
    counts = np.zeros(4)
    for _ in range(4000):
        state, reward, terminated, truncated, _ = env.step(2)
        assert (reward, terminated, truncated) == (PAID[1, 2, state], False, True)
        counts[state] += 1
        env.reset()
    np.testing.assert_allclose(counts / 4000, P[1, 2], atol=0.03)


STEP = np.array([[[0.0, 1.0], [0.0, 1.0]]])  # one action, to a second state that is terminal
BY_STATE = {"layout": "pymdptoolbox", "terminal": [False, True], "gamma": 1}


def test_a_terminal_states_own_reward_is_not_dropped_in_silence():
    with pytest.raises(ProblemError, match=r"terminal state 1 .* on arrival"):
        MDP.from_arrays(STEP, [-1, 100], **BY_STATE)
    for nothing_there in ([-1, -1], [-1, 0], [[-1], [100]]):
        assert solve(MDP.from_arrays(STEP, nothing_there, **BY_STATE)).v.tolist() == [-1, 0]
    assert solve(MDP.from_arrays(STEP, [[[-1, 99], [0, 0]]], **BY_STATE)).value(0) == 99


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_probability_that_rounds_below_zero_is_zero(dtype):
    row = np.array([0.9, 0.1, 1 - dtype(0.9) - dtype(0.1) if dtype is np.float64 else -3e-8], dtype)
    assert row[2] < 0
    mdp = MDP.from_arrays(np.tile(row, (3, 1, 1)), [[0.0], [1.0], [100.0]], start=row)
    assert solve(mdp, gamma=0.5).estimate.value == pytest.approx(0.2)
    events = MDP.from_events(
        0, lambda _: [0], lambda *_: zip(row.tolist(), range(3), [1] * 3, [0] * 3, strict=True)
    )
    assert events.states.size == 2


@pytest.mark.parametrize(
    "build",
    [
        lambda: MDP.from_arrays(P, np.ma.array(R + 100 * ~SOME, mask=~SOME)),
        lambda: MDP.from_arrays(P, list(np.ma.array(R + 100 * ~SOME, mask=~SOME))),
        lambda: MDP.from_arrays(P.swapaxes(0, 1), np.ma.array(R, mask=~SOME), layout="pymdptoolbox"),
        lambda: MDP.from_arrays(P, np.ma.masked_invalid(np.where(SOME, R, np.nan)), layout="quantecon"),
    ],
)
def test_a_masked_reward_makes_its_action_illegal(build):
    np.testing.assert_allclose(solve(build(), gamma=0.9).v, linear_program(Dense(P, R, SOME, False), 0.9))


@pytest.mark.skipif(
    not hasattr(sparse, "expand_dims"), reason="this SciPy has few operations in three dimensions"
)
def test_sparse_arrays_of_three_dimensions():
    cubes = [sparse.coo_array(array) for array in (P, PAID, P.swapaxes(0, 1), PAID.swapaxes(0, 1))]
    for mdp in (
        MDP.from_arrays(P, cubes[1]),
        MDP.from_arrays(*cubes[:2]),
        MDP.from_arrays(*cubes[2:], layout="pymdptoolbox"),
    ):
        np.testing.assert_allclose(mdp.reward, R)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ((P, R + 1j), {}, "complex"),
        ((sparse.csr_array(P.reshape(12, 4) + 0j), R), {}, "complex"),
        ((np.ma.masked_less(P, 0.1), R), {}, "P has masked entries"),
        ((P, np.ma.masked_less(PAID, -1)), {}, "has the reward nan"),
        ((P, by_action(PAID)), {}, "layout='pymdptoolbox'"),
        ((P, np.where(SOME, R, -np.inf)), {}, "reward -inf.*legal="),
        ((P, R), {"discount": 0.9}, "no setting 'discount'.*gamma"),
        ((P, R), {"terminal": np.ma.array([1, 0, 0, 0], mask=[1, 0, 0, 0])}, "masked"),
        ((P, R), {"start": 2}, "start must be 4 probabilities"),
        ((P, R), {"legal": [[0, 1], [2], [0], [1]]}, "legal must be"),
    ],
)
def test_arrays_that_could_be_misread(arguments, settings, message):
    with pytest.raises(TabrlError, match=message):
        MDP.from_arrays(*arguments, **settings)


def test_the_callers_arrays_are_left_alone():
    given = sparse.csr_array(P.reshape(12, 4) * (1 + 1e-7)), R.copy()
    mdp = MDP.from_arrays(*given)
    assert np.array_equal(given[0].toarray(), P.reshape(12, 4) * (1 + 1e-7))
    given[0].data[:], given[0].indices[:], given[1][:] = 0, 0, 0
    np.testing.assert_allclose(solve(mdp, gamma=0.9).v, linear_program(Dense(P, R, EVERY, False), 0.9))


def test_only_legal_pairs_take_room(tmp_path):
    """Each of 30,000 states has an action of its own, so a dense table would have 900 million entries."""
    own = np.arange(30_000)
    MDP.from_arrays(sparse.eye_array(len(own)), own, pairs=(own, own)).save(tmp_path / "model.npz")
    solve(mdp := load(tmp_path / "model.npz"), gamma=0.5).save(tmp_path / "result.npz")
    result = load(tmp_path / "result.npz")
    assert (result.q_value(7, 7), result.q_value(7, 8), result.best_actions(7)) == (14, -np.inf, [7])
    assert evaluate(mdp, result, gamma=0.5).value == pytest.approx(len(own) - 1)
