"""Small environments for tests."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

import tabrl


class Scripted(gym.Env):
    """Steps by a function `(state, action) -> (state, reward, terminated, truncated)`, and keeps a record."""

    def __init__(self, move, observations=None, actions=None, start=0, mask=None):
        self.observation_space = Discrete(1) if observations is None else observations
        self.action_space = Discrete(1) if actions is None else actions
        self.move, self.start, self.mask, self.record = move, start, mask, []

    def _info(self):
        return {} if self.mask is None else {"action_mask": self.mask(self.state)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.start
        return self.state, self._info()

    def step(self, action):
        assert self.action_space.contains(action)
        before = self.state
        self.state, reward, terminated, truncated = self.move(before, action)
        self.record.append((before, action, reward, self.state, terminated, truncated))
        return self.state, reward, terminated, truncated, self._info()


def noisy(actions=3, truncation=0.0):
    """Four states with random moves, rewards and endings."""
    rng = np.random.default_rng(5)

    def move(state, action):
        reached = int(state + action + rng.integers(2)) % 4
        return reached, float(rng.normal(action)), rng.random() < 0.15, rng.random() < truncation

    return Scripted(move, Discrete(4), Discrete(actions))


def chain(rewards, **about):
    """One action that walks through the states, collecting `rewards`, and then ends."""
    last = len(rewards) - 1
    return tabrl.MDP.from_events(
        0, lambda s: [0], lambda s, a: [(1.0, min(s + 1, last), rewards[s], s == last)], **about
    )


def stepped(name, **arguments):
    """An environment whose table is not trusted, so that it is really stepped."""
    return gym.Wrapper(gym.make(name, **arguments))
