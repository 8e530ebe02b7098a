"""Floats behind bins."""

import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import Scripted, stepped

import tabrl
from tabrl import Bins, QLearning, TabrlError
from tabrl.cli import main
from tabrl.problems.gym.spaces import states_of

SAVED = Path(__file__).parents[1] / "product/saved/version-2"


class Guess(gym.Env):
    """Shows a number, as `show` puts it. It pays 1 for action 1 above `cut`, and for action 0 below."""

    def __init__(self, space=None, show=lambda x: np.array([x], np.float32), cut=0.0, spread=1.0):
        self.observation_space, self.action_space = space or Box(-1, 1, (1,)), Discrete(2)
        self.show, self.cut, self.spread = show, cut, spread

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.spread * self.np_random.uniform(-1, 1)
        return self.show(self.x), {}

    def step(self, action):
        return self.show(self.x), float(action == (self.x > self.cut)), True, False, {}


def learned(env, **settings):
    return tabrl.learn(env, QLearning(), **({"steps": 2000, "seed": 0} | settings))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False) | st.sampled_from([-1.0, 0.0, 0.5]), min_size=2, max_size=2))
def test_a_bin_is_the_one_that_numpy_finds(values):
    states = states_of(Box(-1, 1, (2,)), 2, Bins([4, [-1.0, 0.5]]))
    expected = 3 * np.digitize(values[0], [-0.5, 0, 0.5]) + np.digitize(values[1], [-1, 0.5])
    assert states.find(np.array(values)) == states.find(values) == states.find(tuple(values)) == expected
    assert states.finder(states.find)(np.array(values)) == states.find(states[expected]) == expected


@pytest.mark.parametrize(
    ("space", "show"),
    [
        (Box(-1, 1, ()), np.float32),
        (Box(-1, 1, (2, 1)), lambda x: np.array([[0.3], [x]], np.float32)),
        (Tuple((Discrete(2), Box(-1, 1, (1,)))), lambda x: (1, np.array([x]))),
        (Dict(at=Box(-1, 1, (1,)), word=gym.spaces.Text(3)), lambda x: {"word": "abc", "at": [x]}),
        (Box(-1, 1, (20,)), lambda x: np.full(20, x)),  # far too many bins to lay out
    ],
)
def test_a_saved_policy_takes_raw_observations(space, show, tmp_path):
    learned(Guess(space, show), observe=Bins(4)).save(tmp_path / "run.npz")
    result = tabrl.load(tmp_path / "run.npz")
    assert [result.policy(show(x)) for x in (-7.0, -0.01, 0.0, 0.7, np.inf)] == [0, 0, 1, 1, 1]
    assert result.scores["score"].value == 1 and result.details["states_met"] == 4
    assert len(result.to_frame()) == result.states.size


def test_chosen_bins_follow_the_observations_and_can_be_given_back():
    env = Guess(Box(-np.inf, np.inf, (1,)), cut=0.002, spread=0.01)
    result = learned(env, steps=5000)
    assert tabrl.evaluate(env, result, episodes=2000, seed=1).value > 0.98
    again = learned(env, steps=5000, observe=eval(result.details["bins"]))
    assert np.array_equal(again.q, result.q)


def test_floats_that_are_whole_need_no_bins():
    result = learned(Guess(Box(0, 1000, (1,)), lambda x: np.array([500.0 + (x > 0)], np.float32)))
    assert sorted(result.states) == [(500,), (501,)] and result.policy(np.array([501.0])) == 1


def test_continuous_actions_have_levels_and_a_function_is_not_held_to_them():
    env = Scripted(lambda s, a: (0, -float(abs(a[0] - 0.6)), True, False), actions=Box(-1, 1, (1,)))
    assert list(learned(env).actions) == [(-1,), (-0.5,), (0,), (0.5,), (1,)]
    result = learned(env, actions=Bins(11))
    assert env.action_space.contains(result.policy(0)) and result.policy(0) == pytest.approx([0.6])
    assert tabrl.evaluate(env, result, episodes=2).value == pytest.approx(0, abs=1e-6)
    assert tabrl.evaluate(env, lambda s: [0.7], episodes=2).value == pytest.approx(-0.1)


def test_a_function_is_shown_the_observation_and_not_its_bin():
    env = Guess(cut=0.3)

    def exact(seen):
        return int(seen[0] > 0.3)

    assert tabrl.evaluate(env, exact, episodes=500, seed=0).value == 1
    assert tabrl.predict(env, exact, gamma=1, observe=Bins(2), steps=500).v == pytest.approx([1, 1])
    log = tabrl.record(env, lambda seen: {exact(seen): 0.8, 1 - exact(seen): 0.2}, observe=Bins(2), steps=500)
    assert np.array_equal(log.propensity, np.where(log.reward == 1, 0.8, 0.2))
    assert tabrl.record(env, exact, observe=Bins(2), steps=10).propensity is None


def test_a_recorded_model_of_bins_can_be_planned_on():
    env = Guess(spread=0.5)
    log = tabrl.record(env, observe=Bins(4), steps=400, seed=0)
    plan = tabrl.solve(log.to_mdp(), gamma=1)
    assert (plan.policy([-0.2]), plan.policy([0.2])) == (0, 1)
    assert tabrl.evaluate(log.to_mdp(), plan).value == pytest.approx(1)
    assert tabrl.evaluate(env, plan, episodes=100).details["unmet_share"] == 0
    wider = tabrl.evaluate(Guess(), plan, episodes=4000, seed=0)
    assert wider.details["unmet_share"] == pytest.approx(0.5, abs=0.03) and "never met" in str(wider)


def test_a_run_continues_on_its_own_bins():
    env, bins = stepped("CartPole-v1"), Bins(3, -1, 1)
    first = learned(env, observe=bins, steps=500)
    more = tabrl.learn(env, resume=first, steps=500)
    assert (more.steps, more.states) == (1000, first.states)
    assert tabrl.learn(env, resume=first, observe=bins, steps=500).steps == 1000
    with pytest.raises(TabrlError, match="another `observe`"):
        tabrl.learn(env, resume=first, observe=Bins(3, -2, 2))


def test_a_sweep_repeats_learn():
    found = tabrl.sweep(Guess, [QLearning()], seeds=2, observe=Bins(4), steps=300, keep=True, workers=1)
    assert np.array_equal(
        found.result(QLearning(), 1).q, learned(Guess(), observe=Bins(4), steps=300, seed=1).q
    )


def test_a_policy_of_bins_needs_no_numba():
    path = str(SAVED / "bins.npz")
    code = f"import sys, tabrl; print(tabrl.load({path!r}).policy([0.4]), 'numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "False"]


def test_the_command_takes_bins(tmp_path, capsys):
    out, common = str(tmp_path / "run.npz"), ["--agent", "q-learning", "--steps", "300"]
    assert (
        main(["learn", "Pendulum-v1", *common, "--observe", "2,2,[0]", "--actions", "3", "--out", out]) == 0
    )
    assert tabrl.load(out).q.shape == (8, 3)
    assert main(["evaluate", "Pendulum-v1", out, "--episodes", "2"]) == 0
    assert main(["learn", "Pendulum-v1", "--observe", "Bins(2, top=1)"]) == 2
    assert "Write bins as" in capsys.readouterr().err


BAD = {
    "holds NaN": lambda: learned(Guess(show=lambda x: np.array([np.nan])), observe=Bins(2)),
    "3 entries in counts, but the observation has 1": lambda: learned(Guess(), observe=Bins([2, 2, 2])),
    "does not fit the states": lambda: learned(Guess(show=lambda x: np.zeros(2)), observe=Bins(2)),
    "does not fit its space": lambda: learned(Guess(show=lambda x: np.zeros(2))),
    "low below high": lambda: Bins(2, 1, 0),
    "must rise": lambda: Bins([[1, 0]]),
    "Edges go in a list": lambda: Bins([-0.5, 0.5]),
    "2 entries in low": lambda: Bins([2, 2, 2], low=[0, 0]),
    "has none": lambda: tabrl.learn("FrozenLake-v1", observe=Bins(2)),
    "must be a Bins": lambda: learned(Guess(), observe=6),
    "picks out what matters": lambda: learned(Guess(Box(0, 1, (84, 84)))),
    "action space is unbounded": lambda: learned(Scripted(None, actions=Box(-np.inf, np.inf, (1,)))),
    "goes beyond the actions": lambda: learned(
        Scripted(None, actions=Box(0, 1, (1,))), actions=Bins(3, -1, 1)
    ),
    "Unknown state": lambda: learned(Guess(), observe=Bins(2), steps=9).policy([np.nan]),
}


@pytest.mark.parametrize("cause", BAD)
def test_the_message_names_the_cause(cause):
    with pytest.raises(TabrlError, match=cause):
        BAD[cause]()
