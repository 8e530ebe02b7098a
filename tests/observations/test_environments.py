"""Environments are read as they were meant, or refused."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete
from worlds import Scripted

import tabrl
from tabrl import MDP, QLearning, TabrlError


def paying(rewards, actions=None, **about):
    """One state, in which action a ends the episode and pays `rewards[a]`."""
    rewards = np.asarray(rewards, float)
    return Scripted(
        lambda s, a: (s, rewards[tuple(np.atleast_1d(a))], True, False),
        actions=actions or Discrete(len(rewards)),
        **about,
    )


def best(env, state=0):
    return tabrl.learn(env, QLearning(), steps=200, seed=0).policy(state)


@pytest.mark.parametrize(
    "mask", [[0, -np.inf, 0], [0, 1, 2], [0.5, 0.5, 0], ["1", "0", "1"], [1, np.nan, 0], {0, 2}]
)
def test_a_mask_that_is_not_flags_is_refused(mask):
    with pytest.raises(TabrlError, match="1 for each legal action"):
        best(paying([0, 1, 2], mask=lambda s: mask))


@pytest.mark.parametrize(
    "mask", [[True, True, False], np.array([1.0, 1.0, 0.0]), np.array([[1, 1, 0]]), (1, 1, 0)]
)
def test_flags_of_any_type_are_read(mask):
    assert best(paying([0, 1, 2], mask=lambda s: mask)) == 1


def test_a_joined_mask_is_refused_only_where_it_is_ambiguous():
    with pytest.raises(TabrlError, match="could be a flag for each"):
        best(paying([[0, 1], [2, 3]], MultiDiscrete([2, 2]), mask=lambda s: np.array([1, 0, 1, 1])))
    apart = paying(
        [[0, 1], [2, 3]], MultiDiscrete([2, 2]), mask=lambda s: (np.array([1, 0]), np.array([1, 1]))
    )
    joined = paying([[0, 1, 2], [3, 4, 5]], MultiDiscrete([2, 3]), mask=lambda s: np.array([1, 0, 1, 1, 0]))
    assert best(apart).tolist() == best(joined).tolist() == [0, 1]


def test_a_mask_is_taken_from_a_method_or_from_the_observation():
    asked = paying([0, 1, 2])
    asked.action_masks = lambda: [True, True, False]
    assert best(asked) == 1
    seen = {"action_mask": np.array([1, 1, 0], np.int8), "place": 0}
    space = Dict(action_mask=MultiBinary(3), place=Discrete(1))
    assert best(paying([0, 1, 2], observations=space, start=seen), seen) == 1


def test_a_mask_that_is_no_longer_given_no_longer_holds():
    class Once(Scripted):
        def _info(self):
            return {"action_mask": [1, 0]} if len(self.record) < 3 else {}

    env = Once(lambda s, a: (0, float(a), False, False), actions=Discrete(2))
    assert best(env) == 1


class Tenfold(gym.Wrapper):
    def __init__(self):
        super().__init__(gym.make("FrozenLake-v1"))
        self.P = {
            s: {a: [(p, to, 10 * r, end) for p, to, r, end in row] for a, row in rows.items()}
            for s, rows in self.unwrapped.P.items()
        }


def test_trust_takes_a_wrappers_own_table():
    assert tabrl.solve(MDP.from_gymnasium(Tenfold(), trust=True), gamma=0.99).value(0) == pytest.approx(
        5.42, 1e-3
    )


def test_trust_takes_a_table_over_a_wrappers_own_states():
    """It has no start probabilities, and its endings name the state -1."""

    class Sides(gym.ObservationWrapper):
        def __init__(self):
            super().__init__(gym.make("MountainCar-v0"))
            self.observation_space = Discrete(2)

        @property
        def P(self):
            return {s: {a: [(1.0, -1, s + a, True)] for a in range(3)} for s in range(2)}

        def observation(self, observation):
            return int(observation[0] > -0.45)  # of starts that are uniform from -0.6 to -0.4

    model = MDP.from_gymnasium(Sides(), trust=True)
    assert tabrl.solve(model, gamma=1).v.tolist() == [2, 3]
    assert model.start == pytest.approx([0.75, 0.25], abs=0.02) and "starts estimated" in model.name


def test_trust_does_not_reach_a_table_under_other_spaces():
    env = gym.wrappers.TransformObservation(gym.make("FrozenLake-v1"), lambda s: s // 4, Discrete(4))
    with pytest.raises(TabrlError, match="changes its spaces"):
        MDP.from_gymnasium(env, trust=True)


def test_no_info_is_an_empty_one_and_other_things_are_refused():
    env = Scripted(lambda s, a: (0, float(a), False, False), actions=Discrete(2))
    env._info = lambda: None
    assert best(env) == 1
    env._info = lambda: "action_mask" if env.record else {}
    env.record.clear()
    with pytest.raises(TabrlError, match="dict as its info"):
        best(env)


def test_a_reward_in_an_array_of_one_is_read_and_several_are_refused():
    assert best(Scripted(lambda s, a: (0, np.array([a]), True, False), actions=Discrete(2))) == 1
    with pytest.raises(TabrlError, match="reward"):
        best(Scripted(lambda s, a: (0, np.array([1.0, 2.0]), True, False)))


def test_flags_for_several_environments_are_refused():
    with pytest.raises(TabrlError, match="one value for each flag"):
        best(Scripted(lambda s, a: (0, 0.0, np.array([True, False]), False)))
    with pytest.raises(TabrlError, match="single environment"):
        best(gym.make_vec("FrozenLake-v1", 2))


def test_a_lookalike_is_told_what_it_lacks():
    class Plain:
        step = reset = None

    with pytest.raises(TabrlError, match="subclass of gymnasium"):
        best(Plain())
    env = paying([0])
    env.observation_space = 5
    with pytest.raises(TabrlError, match="an action_space from"):
        best(env)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CartPole-v1"])
def test_an_environment_for_a_human_is_drawn(name, monkeypatch):
    env, frames = gym.make(name, render_mode="human", disable_env_checker=True), []
    monkeypatch.setattr(type(env.unwrapped), "render", lambda self: frames.append(1))
    log = tabrl.record(env, episodes=2, seed=0)
    assert len(frames) == len(log) + 2
    assert tabrl.evaluate(env, "uniform", seed=0).details["episodes"] == 3 and len(frames) > len(log) + 5


def test_only_what_tabrl_made_is_closed():
    closed = []

    def build(reward=0.0):
        env = Scripted(lambda s, a: (0, reward, True, False))
        env.close = lambda: closed.append(env)
        return env

    verbs = [
        lambda source: tabrl.learn(source, QLearning(), steps=10),
        lambda source: tabrl.predict(source, gamma=1, steps=10),
        lambda source: tabrl.evaluate(source, "uniform", episodes=2),
        lambda source: tabrl.record(source, steps=10),
    ]
    for verb in verbs:
        verb(build())
        assert not closed
        verb(build)
        with pytest.raises(TabrlError, match="reward"):
            verb(lambda: build(np.nan))
        assert len(closed) == 2
        closed.clear()
