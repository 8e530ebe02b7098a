"""A researcher's own update and choice."""

import numpy as np
import pytest
from worlds import chain, stepped

import tabrl
from tabrl import Custom, QLearning, Sarsa
from tabrl.cli import main
from tabrl.errors import RuleError, SettingError

BONUS = 0.0


def q_learning(q, step, alpha):
    target = step.reward + step.discount * q.max(step.next_state)
    q[step.state, step.action] += alpha * (target - q[step.state, step.action])


def sarsa(q, step, alpha):
    q[step.state, step.action] += alpha * (ahead(q, step) - q[step.state, step.action])


def ahead(q, step):
    return step.reward + step.discount * q[step.next_state, step.next_action]


def noted(q, step, notes, fault=0):
    """Write the first steps down, and on request do something that a rule may not."""
    if step.t < len(notes):
        row = notes[step.t]
        row[0], row[1], row[2], row[3] = step.state, step.reward + BONUS, step.next_state, step.discount
        row[4], row[5], row[6] = step.terminated, step.truncated, q.visits(step.state, step.action)
        row[7] = step.rng.random()
    q[step.state + 99 * (fault == 1), step.action - 99 * (fault == 2)] = np.nan if fault == 3 else step.reward
    if fault == 4:
        notes[99, 0] = 1


def any_legal(q, state, rng, epsilon, shift=0):
    legal = q.actions(state)
    return (legal[rng.integers(len(legal))] if rng.random() < epsilon else q.argmax(state)) + shift


def same(one, other):
    return np.array_equal(one.q, other.q) and np.array_equal(one.visits, other.visits)


@pytest.mark.bounds
@pytest.mark.parametrize("compile", [True, False])
def test_q_learning_equals_the_built_in(compile):
    ours = tabrl.learn(
        "Taxi-v4", Custom(q_learning, alpha=tabrl.Horizon(), compile=compile), steps=3000, seed=1
    )
    theirs = tabrl.learn("Taxi-v4", QLearning(), steps=3000, seed=1)
    assert same(ours, theirs) and ours.curve.equals(theirs.curve)


def test_reading_the_next_action_in_a_helper_makes_it_look_ahead():
    settings = {"alpha": tabrl.Horizon(), "epsilon": 0.3, "initial": 2}
    ours = tabrl.learn("FrozenLake-v1", Custom(sarsa, compile=False, **settings), steps=2000, seed=2)
    assert same(ours, tabrl.learn("FrozenLake-v1", Sarsa(**settings), steps=2000, seed=2))


def test_it_runs_on_a_stepped_environment_and_predicts():
    agent = Custom(q_learning, alpha=tabrl.Horizon(), compile=False)
    runs = [tabrl.learn(stepped("Taxi-v4"), one, steps=500, seed=1) for one in (agent, QLearning(initial=0))]
    assert same(*runs)
    assert tabrl.predict(chain([1, 2]), None, agent, gamma=0.5, steps=2000).v == pytest.approx(
        [2, 2], abs=0.01
    )


@pytest.mark.parametrize("compile", [True, False])
def test_what_a_step_holds(compile):
    notes = np.zeros((3, 8))
    agent = Custom(noted, notes=notes, compile=compile)
    ended = tabrl.learn(chain([5, 7]), agent, gamma=0.5, steps=3, seed=0).arrays["notes"]
    assert ended[:, :7].tolist() == [[0, 5, 1, 0.5, 0, 0, 0], [1, 7, 1, 0, 1, 0, 0], [0, 5, 1, 0.5, 0, 0, 1]]
    cut = tabrl.learn(chain([5, 7, 9], time_limit=2), agent, gamma=0.5, steps=3, seed=0).arrays["notes"]
    assert cut[1, :7].tolist() == [1, 7, 2, 0.5, 0, 1, 0]
    assert len(set(cut[:, 7])) == 3 and not notes.any()


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(("fault", "words"), [(1, "state 99"), (2, "action -99"), (3, "nan"), (4, "bounds")])
def test_a_fault_is_an_error(fault, words, compile):
    agent = Custom(noted, notes=np.zeros((3, 8)), fault=fault, compile=compile)
    with pytest.raises(RuleError if compile or fault < 4 else IndexError, match=words):
        tabrl.learn(chain([5, 7]), agent, steps=3)


def test_the_compiler_changes_no_draw_and_choices_are_legal():
    runs = [
        tabrl.learn("Taxi-v4", Custom(choose=any_legal, epsilon=0.5, compile=compile), steps=1000, seed=4)
        for compile in (True, False)
    ]
    assert same(*runs) and not runs[0].visits[np.isinf(runs[0].q)].any()
    with pytest.raises(RuleError, match="not legal"):
        tabrl.learn("Taxi-v4", Custom(choose=any_legal, epsilon=0.5, shift=1), steps=1000, seed=4)


def test_arrays_are_fresh_for_each_run_and_are_saved(tmp_path):
    agent, problem = Custom(noted, notes=np.zeros((9, 8))), chain([5, 7])
    whole = tabrl.learn(problem, agent, steps=9, seed=3)
    part = tabrl.learn(problem, agent, steps=4, seed=3)
    part.save(tmp_path / "part.npz")
    for resumed in (
        tabrl.learn(problem, agent, resume=tmp_path / "part.npz", steps=5),
        tabrl.learn(problem, resume=part, steps=5),
    ):
        assert np.array_equal(resumed.arrays["notes"], whole.arrays["notes"])
    with pytest.raises(SettingError, match="give that agent again"):
        tabrl.learn(problem, resume=tmp_path / "part.npz")


def test_an_edit_takes_effect_and_ends_continuing(monkeypatch):
    agent, problem = Custom(noted, notes=np.zeros((1, 8))), chain([5, 7])
    before = tabrl.learn(problem, agent, steps=1)
    monkeypatch.setitem(globals(), "BONUS", 100.0)
    assert tabrl.learn(problem, agent, steps=1).arrays["notes"][0, 1] == 105
    with pytest.raises(SettingError, match="code or settings"):
        tabrl.learn(problem, resume=before)


def test_variations_and_a_sweep():
    agents = tabrl.variations(Custom(q_learning, epsilon=0.1), alpha=[0.1, 0.5])
    assert repr(agents[1]) == "Custom(q_learning, epsilon=0.1, alpha=0.5)"
    ours, theirs = (
        tabrl.sweep("Taxi-v4", listed, seeds=3, steps=2000).to_frame().drop("agent")
        for listed in (agents, tabrl.variations(QLearning(epsilon=0.1), alpha=[0.1, 0.5]))
    )
    assert ours.equals(theirs)


def test_the_command(tmp_path, capsys):
    lines = ["def keep(q, step, scale):", "    q[step.state, step.action] = scale * step.reward"]
    (tmp_path / "own.py").write_text("\n".join(lines))
    options = ["--set", "scale=3", "--set", "compile=false", "--out", str(tmp_path / "out.npz")]
    assert (
        main(["learn", "CliffWalking-v1", "--steps", "500", "--agent", f"{tmp_path}/own.py:keep", *options])
        == 0
    )
    assert tabrl.load(tmp_path / "out.npz").q_value(36, 0) == -3


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Custom(q_learning, alhpa=0.1), "Did you mean 'alpha'"),
        (lambda: Custom(q_learning, alpha="fast"), "number, a schedule or an array"),
        (lambda: Custom(q_learning, alpha=0.1, epsilon=2), "epsilon must be"),
        (lambda: Custom(lambda q: None), "must have the form"),
        (lambda: Custom(print), "plain function"),
        (lambda: Custom(choose=lambda q, state, rng: 0, epsilon=0.1), "no setting 'epsilon'"),
        (lambda: tabrl.learn("forest", Custom(q_learning)), "needs the setting 'alpha'"),
    ],
)
def test_rejected_settings(build, words):
    with pytest.raises(SettingError, match=words):
        build()


@pytest.mark.parametrize("compile", [True, False])
def test_an_index_must_be_a_pair_of_integers(compile):
    for update, words in ((lambda q, step: q[step.state], "q.max"), (lambda q, step: q.max(0.5), "integers")):
        with pytest.raises(RuleError, match=words):
            tabrl.learn("forest", Custom(update, compile=compile), steps=1)
