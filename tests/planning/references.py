"""Slow, plain answers to compare the planners with, and random models to ask about."""

from itertools import product
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from tabrl import MDP


class Dense(NamedTuple):
    """The last state is terminal if `ends`."""

    P: np.ndarray
    R: np.ndarray
    legal: np.ndarray
    ends: bool

    def mdp(self, start=None):
        terminal = (np.arange(len(self.R)) == len(self.R) - 1) & self.ends
        return MDP.from_arrays(self.P, self.R, legal=self.legal, terminal=terminal, start=start)

    def chain(self, choices):
        states = np.arange(len(self.R))
        return self.P[states, choices], self.R[states, choices]

    def policies(self):
        return product(*map(np.flatnonzero, self.legal))


@st.composite
def models(draw, rewards=(-2, -1, 0, 0, 0, 1, 3), ends=None):
    """Few outcomes and few different rewards, so that ties, loops and traps are common."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    states, actions = draw(st.integers(2, 5)), draw(st.integers(1, 3))
    ends = draw(st.booleans()) if ends is None else ends
    P = np.zeros((states, actions, states))
    for pair in np.ndindex(states, actions):
        np.add.at(P[pair], rng.integers(states, size=rng.choice([1, 1, 2, 3])), 1.0)
    P /= P.sum(axis=2, keepdims=True)
    R = rng.choice(rewards, (states, actions)).astype(float)
    legal = rng.random((states, actions)) < 0.8
    legal[np.arange(states), rng.integers(actions, size=states)] = True
    if ends:
        P[-1], R[-1] = np.eye(states)[-1], 0
    return Dense(P, R, legal, ends)


def linear_program(model, gamma):
    """The least values that no action can improve on."""
    states, actions = np.nonzero(model.legal)
    rows = gamma * model.P[states, actions] - np.eye(len(model.R))[states]
    return linprog(np.ones(len(model.R)), rows, -model.R[states, actions], bounds=(None, None)).x


def discounted_values(P, r, gamma):
    return np.linalg.solve(np.eye(len(r)) - gamma * P, r)


def limit(P):
    """The long-run share of time in each state, from each state."""
    lazy = (P + np.eye(len(P))) / 2
    for _ in range(40):
        lazy = lazy @ lazy
        lazy /= lazy.sum(axis=1, keepdims=True)
    return lazy


def total_values(P, r):
    """Undiscounted values: ±inf where a class that gains or loses can be reached, NaN for both or neither."""
    shares = limit(P)
    recurrent = shares.diagonal() > 1e-9
    gain, activity = shares @ r, shares @ abs(r)
    up, down = (shares @ (recurrent & (activity > 1e-9) & (sign * gain > -1e-9)) > 1e-9 for sign in (1, -1))
    v = np.linalg.solve(np.eye(len(r)) - P * ~recurrent[:, None], r * ~recurrent)
    return np.select([up & down, up, down], [np.nan, np.inf, -np.inf], v)


def sparse_model(successors, chances):
    """P with row s*A + a, from (S, A, K) successors and their probabilities."""
    states, actions, width = successors.shape
    rows = np.arange(states * actions).repeat(width)
    data = np.broadcast_to(chances, successors.shape).ravel()
    return sparse.csr_array((data, (rows, successors.ravel())), (states * actions, states))


def table(start, **moves):
    """A model from state=dict(action=(next state or None to end, reward))."""

    def events(state, action):
        target, reward = moves[state][action]
        yield 1.0, target or "end", reward, target is None

    return MDP.from_events(start, moves.get, events)
