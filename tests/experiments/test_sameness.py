"""No answer belongs to another problem: not a stored run, a continued one, or one on a copy."""

import itertools
import os
import random
import sqlite3
import sys
import threading
from pathlib import Path
from types import ModuleType

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.utils import EzPickle
from gymnasium.wrappers import TransformReward
from worlds import Scripted, stepped

import tabrl

AGENT = tabrl.QLearning(alpha=0.5, epsilon=0.5)


class Paying(gym.Env):
    """One step an episode, which pays `self.paid()`."""

    observation_space = action_space = Discrete(1)

    def __init__(self, paid=None):
        if paid:
            self.paid = paid

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.paid(), True, False, {}


def swept(problem, **settings):
    """Each run's mean reward, and whether any run was made."""
    made = []
    settings = {"seeds": 2, "steps": 10, "workers": 1, "progress": lambda *_: made.append(True)} | settings
    frame = tabrl.sweep(problem, [AGENT], points=1, **settings).to_frame()
    return frame["reward_per_step"].to_list(), bool(made)


# Each pays only on its 2,000th step, which no replay reaches: the digest alone has to see the change.
LATE = """
import collections, functools, os, pathlib
class Late(Paying):
    t = 0
    def step(self, action):
        self.t += 1
        return 0, self.paid() * 2000 if self.t == 2000 else 0, True, False, {}
"""
HIDING_PLACES = {
    "property": "class Env(Late):\n @property\n def pay(self): return PAY\n def paid(self): return self.pay",
    "static method": "class Env(Late):\n @staticmethod\n def paid(): return PAY",
    "class method": "class Env(Late):\n @classmethod\n def paid(cls): return PAY",
    "lru_cache": "@functools.cache\ndef pay(): return PAY\nclass Env(Late):\n def paid(self): return pay()",
    "call": "class Pay:\n def __call__(self): return PAY\nclass Env(Late): paid = Pay()",
    "deque": "class Env(Late):\n pays = collections.deque([PAY])\n def paid(self): return self.pays[0]",
    "file": "pathlib.Path('pay.txt').write_text('PAY')\n"
    "class Env(Late):\n def paid(self): return int(pathlib.Path('pay.txt').read_text())",
    "file in a folder": "home = pathlib.Path('data'); home.mkdir(exist_ok=True)\n"
    "(home / 'a.txt').write_text('PAY')\n"
    "class Env(Late):\n def paid(self): return int((home / 'a.txt').read_text())",
    "cached property": "class Env(Late):\n @functools.cached_property\n def pay(self): return PAY\n"
    " def paid(self): return self.pay",
    "its own call": "class Env(Late):\n def __call__(self): return PAY\n def paid(self): return self()",
}


def written(source, pay):
    scope = {"__name__": "__main__", "Paying": Paying}
    exec(LATE + source.replace("PAY", str(pay)), scope)
    return scope["Env"]()


@pytest.mark.parametrize("source", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_a_change_is_neither_served_from_the_store_nor_continued(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = [swept(written(source, pay), out="runs", seeds=1, steps=2000) for pay in (1, 100, 1)]
    assert found == [([1], True), ([100], True), ([1], False)]
    first = tabrl.learn(written(source, 1), AGENT, steps=10)
    assert tabrl.learn(written(source, 1), resume=first, steps=10).steps == 20
    with pytest.raises(tabrl.TabrlError, match=r"changed.*initial"):
        tabrl.learn(written(source, 100), resume=first, steps=10)


def test_what_only_the_replay_sees(tmp_path, monkeypatch):
    env = Paying(lambda: float(os.getenv("PAY")))
    monkeypatch.setenv("PAY", "1")
    first = tabrl.learn(env, AGENT, steps=5)
    assert [swept(env, out=tmp_path) for _ in "ab"] == [([1, 1], True), ([1, 1], False)]
    monkeypatch.setenv("PAY", "100")
    assert swept(env, out=tmp_path) == ([100, 100], True)
    with pytest.raises(tabrl.TabrlError, match="answers otherwise"):
        tabrl.learn(env, resume=first)


def test_in_doubt_the_work_is_done_again(tmp_path):
    database = sqlite3.connect(":memory:")
    hidden = lambda: Paying(lambda: database.execute("select 1").fetchone()[0])  # noqa: E731
    restless = Paying(lambda: os.urandom(1)[0])
    for problem, doubt in [(hidden, "Connection"), (restless, "repeat itself")] * 2:
        with pytest.warns(UserWarning, match=doubt):
            assert swept(problem, out=tmp_path)[1]
    with pytest.raises(tabrl.TabrlError, match="np_random"):
        tabrl.learn(restless, resume=tabrl.learn(restless, AGENT, steps=20))


def test_another_release_makes_its_own_runs(tmp_path, monkeypatch):
    swept("forest", out=tmp_path)
    monkeypatch.setattr("tabrl.experiments.reuse.__version__", "99")
    assert swept("forest", out=tmp_path)[1]


@pytest.mark.parametrize("listing", [list, set])
def test_a_maze_of_objects(listing, tmp_path):
    class Cell:
        def __init__(self, row, column):
            self.place = row, column

    def maze():
        cells = [Cell(*place) for place in np.ndindex(5, 5)]
        for cell in cells:
            cell.neighbours = listing(c for c in cells if np.abs(np.subtract(c.place, cell.place)).sum() == 1)
        return Paying(lambda: len(cells[12].neighbours))

    assert [swept(maze(), out=tmp_path) for _ in "ab"] == [([4, 4], True), ([4, 4], False)]


def test_a_wrapper_that_looks_at_its_base():
    def build():
        base = gym.make("FrozenLake-v1")
        return TransformReward(base, lambda reward: reward - base.unwrapped.s)

    alone = tabrl.learn(build(), AGENT, steps=500, points=1, seed=0).curve["reward_per_step"].to_list()
    assert swept(build(), seeds=1, steps=500)[0] == alone and alone[0] < -1


def test_a_copy_that_would_look_at_the_original_is_refused():
    base = gym.make("FrozenLake-v1")

    class Shaped(gym.RewardWrapper):
        def reward(self, reward):
            return reward - base.unwrapped.s

    with pytest.raises(tabrl.TabrlError, match="function that builds it"):
        swept(Shaped(base))


class Rebuilt(Paying, EzPickle):
    def __init__(self):
        EzPickle.__init__(self)
        self.pay = 1

    def paid(self):
        return self.pay


def test_an_environment_that_pickles_only_its_arguments():
    env = Rebuilt()
    env.pay = 5
    assert swept(env)[0] == [5, 5]
    env.lock = threading.Lock()  # now only its own way of pickling works, which forgets the 5
    with pytest.raises(tabrl.TabrlError, match=r"Rebuilt\.pay.*function that builds it"):
        swept(env)


def test_a_copy_that_loses_a_view_is_refused():
    class Viewing(Paying):
        def __init__(self):
            self.stock = np.zeros(2)
            self.shelf = self.stock[1:]

        def paid(self):
            self.stock[1] = self.np_random.random()
            return self.shelf[0]

    with pytest.raises(tabrl.TabrlError, match="answers otherwise"):
        swept(Viewing())


SHARED = np.random.default_rng()
NOISES = {
    "its own": lambda: Paying(np.random.default_rng().normal),
    "its own, with a fixed seed": lambda: Paying(np.random.RandomState(1).normal),
    "a module's": lambda: Paying(lambda: SHARED.normal()),
    "NumPy's": lambda: Paying(lambda: np.random.normal()),
    "Python's": lambda: Paying(lambda: random.random()),
    "a space's": lambda: Paying(Discrete(10**9).sample),
}


@pytest.mark.parametrize("build", NOISES.values(), ids=NOISES)
def test_generators_that_no_seed_reaches(build, tmp_path):
    env, before = build(), (random.getstate(), SHARED.bit_generator.state)
    rewards, _ = swept(env, seeds=4, out=tmp_path)
    assert len(set(rewards)) == 4 and swept(env, seeds=4, out=tmp_path) == (rewards, False)
    assert (random.getstate(), SHARED.bit_generator.state) == before
    assert len(set(swept(build, seeds=4)[0])) == 4
    tabrl.learn(env, AGENT, steps=10).save(tmp_path / "run.npz")
    assert tabrl.learn(build(), resume=tmp_path / "run.npz", steps=10).steps == 20


def test_state_that_cannot_be_put_back_is_refused():
    with pytest.raises(tabrl.TabrlError, match="no seed reaches"):
        swept(Paying(itertools.count().__next__))


def test_a_sweep_leaves_its_environment_as_it_was():
    env = Scripted(lambda s, a: (0, float(len(env.record)), True, False))
    assert swept(env)[0] == [4.5, 4.5] and env.record == [] and not hasattr(env, "state")


def test_all_of_it_travels_to_processes(monkeypatch):
    prices = ModuleType("prices")
    exec("import functools\nPAY = 1\n@functools.lru_cache\ndef pay(): return PAY", vars(prices))
    monkeypatch.setitem(sys.modules, "prices", prices)
    prices.PAY, base = 1000, Rebuilt()
    base.pay = 5
    env = TransformReward(base, lambda reward: reward + base.pay + prices.pay() + SHARED.random())
    there = swept(env, seeds=4, workers=2)[0]
    assert there == swept(env, seeds=4)[0] and len(set(there)) == 4 and np.floor(there).tolist() == [1010] * 4


def simulator(pay, compile=False):
    step = lambda state, action, rng: (0, pay * rng.random(), False)  # noqa: E731
    return tabrl.Simulator(step, lambda rng: 0, states=1, actions=2, compile=compile)


def test_a_simulator_is_continued_only_by_itself():
    first = tabrl.learn(simulator(1), AGENT, steps=1500, seed=0)
    joined = tabrl.learn(simulator(1), resume=tabrl.learn(simulator(1), resume=first, steps=100), steps=400)
    assert np.array_equal(joined.q, tabrl.learn(simulator(1), AGENT, steps=2000, seed=0).q)
    with pytest.raises(tabrl.TabrlError, match=r"\.pay changed"):
        tabrl.learn(simulator(2), resume=joined)


def test_an_environment_is_continued_only_by_itself():
    first = tabrl.learn(stepped("FrozenLake-v1"), AGENT, steps=3000, seed=0)
    for same in ({"render_mode": "ansi"}, {"disable_env_checker": True}):
        assert tabrl.learn(stepped("FrozenLake-v1", **same), resume=first, steps=10).steps == 3010
    others = [
        TransformReward(gym.make("FrozenLake-v1"), lambda reward: -100 * reward),
        stepped("FrozenLake-v1", reward_schedule=(2, 0, 0)),
        stepped("FrozenLake-v1", max_episode_steps=99),
        stepped("FrozenLake8x8-v1"),
    ]
    for other in others:
        with pytest.raises(tabrl.TabrlError, match=r"changed.*initial"):
            tabrl.learn(other, resume=first)


@pytest.mark.parametrize("seed", range(8))
def test_where_an_environment_stands_does_not_count(seed):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("Blackjack-v1" if seed % 2 else "FrozenLake-v1"))
    result = tabrl.learn(env, AGENT, steps=1 + seed**4, seed=seed)
    for _ in range(3):
        env.reset(), env.step(env.action_space.sample())
        result = tabrl.learn(env, resume=result, steps=2)
    assert result.steps == 7 + seed**4


def test_an_environment_that_drifts():
    def build():
        return gym.wrappers.NormalizeReward(gym.make("CliffWalking-v1"))

    env = build()
    first = tabrl.learn(env, AGENT, steps=50, points=1, seed=0)
    assert swept(build(), seeds=1, steps=50)[0] == first.curve["reward_per_step"].to_list()
    assert tabrl.learn(env, resume=tabrl.learn(env, resume=first, steps=5), steps=5).steps == 60
    assert tabrl.learn(build(), resume=first, steps=5).steps == 55
    with pytest.raises(tabrl.TabrlError, match="answers otherwise"):
        tabrl.learn(env, resume=first)


def test_a_fresh_run_takes_no_extra_step():
    env, calls = Scripted(lambda s, a: (0, 1.0, True, False)), []
    counted = tabrl.Simulator(
        lambda s, a, rng: (0, calls.append(a) or 0, True), lambda rng: 0, states=1, actions=1, compile=False
    )
    for problem in (env, counted):
        tabrl.learn(problem, resume=tabrl.learn(problem, AGENT, steps=1200), steps=34)
    assert len(env.record) == len(calls) == 1234  # a replay leaves no trace either


SAVED = Path(__file__).parents[1] / "product/saved"


def test_an_environments_run_in_format_1_continues_under_its_own_check():
    path = SAVED / "version-1/blackjack.npz"  # 200 steps, with natural=True
    assert tabrl.learn(gym.make("Blackjack-v1", natural=True), resume=path, steps=10).steps == 210
    with pytest.raises(tabrl.TabrlError, match="initial"):
        tabrl.learn("Blackjack-v1", resume=path, steps=10)


def test_a_run_in_format_1_on_a_model_whose_outcomes_repeat():
    def model(pay):
        events = [(0.25, 1, pay, False), (0.5, 0, 2, False), (0.25, 1, pay, False)]
        return tabrl.MDP.from_events(0, lambda state: [0, 1], lambda state, action: events)

    path = SAVED / "version-1/repeated-outcomes.npz"  # 100 steps, where the pay was 1
    assert tabrl.learn(model(1), resume=path, steps=10).steps == 110
    with pytest.raises(tabrl.TabrlError, match="initial"):
        tabrl.learn(model(3), resume=path, steps=10)
