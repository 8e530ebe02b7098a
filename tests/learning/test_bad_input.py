"""Mistakes get an error that names the cause."""

import math

import numpy as np
import pytest
from gymnasium import spaces
from worlds import Scripted, chain

import tabrl
from tabrl import QLearning


def paying(observation, reward):
    return Scripted(lambda s, a: (observation, reward, False, False), spaces.Discrete(2))


MISTAKES = {
    "FrozenLake-v1": lambda: tabrl.learn("FrozenLak-v1"),
    "Taxi-v4": lambda: tabrl.learn("Taxi-v3"),
    "'airline'": lambda: tabrl.learn("airlines"),
    "not int": lambda: tabrl.learn(3),
    "too many": lambda: tabrl.learn(Scripted(None, None, spaces.MultiDiscrete([1000] * 9))),
    "alpha .* above 0": lambda: QLearning(alpha=0),
    "alpha .* at most 1": lambda: QLearning(alpha=tabrl.Linear(2, 0, over=5)),
    "not a function": lambda: QLearning(alpha=lambda t: 0.1),
    "epsilon .* nan": lambda: tabrl.Sarsa(epsilon=math.nan),
    "not both": lambda: QLearning(epsilon=0.1, exploration=tabrl.UCB()),
    "first, every": lambda: tabrl.MonteCarlo(visits="all"),
    "lam": lambda: tabrl.TDLambda(lam=1.5),
    "n must": lambda: tabrl.NStepTD(n=0),
    "planning_steps": lambda: tabrl.DynaQ(planning_steps=-1),
    "eta": lambda: tabrl.DifferentialQLearning(eta=0),
    "temperature": lambda: tabrl.Softmax(0),
    "visit, step, episode": lambda: tabrl.Power(by="time"),
    "NaN": lambda: QLearning(initial=[math.nan]),
    r"shape \(16, 4\)": lambda: tabrl.learn("FrozenLake-v1", QLearning(initial=np.zeros((3, 3)))),
    "gamma": lambda: tabrl.learn("FrozenLake-v1", gamma=1.01),
    "gamma is needed": lambda: tabrl.predict("FrozenLake-v1"),
    "steps": lambda: tabrl.learn("FrozenLake-v1", steps=0.5),
    "seed": lambda: tabrl.learn("FrozenLake-v1", seed=-1),
    "not an agent for learn": lambda: tabrl.learn("FrozenLake-v1", tabrl.TD()),
    "not an agent for predict": lambda: tabrl.predict("ludo", None, QLearning()),
    "never ends": lambda: tabrl.learn("forest", episodes=1),
    "needs a model": lambda: tabrl.learn("Blackjack-v1", track="greedy"),
    "reward nan": lambda: tabrl.learn(paying(0, math.nan), QLearning()),
    "reward None": lambda: tabrl.learn(paying(0, None), QLearning()),
    "state 2": lambda: tabrl.learn(paying(2, 0.0), QLearning()),
    "state -1": lambda: tabrl.learn(paying(-1, 0.0), QLearning()),
    "state 0.5": lambda: tabrl.learn(paying(0.5, 0.0), QLearning()),
    "overflowed": lambda: tabrl.learn(paying(0, 1e308), QLearning(), steps=50),
    "step must return": lambda: tabrl.learn(
        type("Old", (Scripted,), {"step": lambda *_: (0, 0, 0, {})})(None)
    ),
    "reset must return": lambda: tabrl.learn(type("Old", (Scripted,), {"reset": lambda _, seed: 0})(None)),
    "seed=None": lambda: tabrl.learn(type("Old", (Scripted,), {"reset": lambda _: (0, {})})(None)),
    "truncates its": lambda: tabrl.evaluate(Scripted(lambda s, a: (0, 1, False, True)), [0], time_limit=5),
    "allows nothing": lambda: tabrl.learn(Scripted(None, mask=lambda s: np.zeros(1)), QLearning()),
    "has 3 entries": lambda: tabrl.learn(Scripted(None, mask=lambda s: np.ones(3)), QLearning()),
    "each of 16 states": lambda: tabrl.evaluate("FrozenLake-v1", [0, 1]),
    "from 0 to 3": lambda: tabrl.predict("FrozenLake-v1", [4] * 16, gamma=1),
    "sum to 2": lambda: tabrl.evaluate("FrozenLake-v1", np.full((16, 4), 0.5)),
    "different answers": lambda: tabrl.evaluate("FrozenLake-v1", lambda s: np.random.randint(4)),
    "takes 9": lambda: tabrl.evaluate("FrozenLake-v1", lambda s: 9),
    "no action for state 1": lambda: tabrl.predict(chain([1, 1]), {0: 0}, gamma=1),
    "illegal": lambda: tabrl.predict("gambler", lambda s: 30, gamma=1),
    "for 16 states": lambda: tabrl.evaluate("Taxi-v4", tabrl.solve("FrozenLake-v1", gamma=0.9).policy),
    "Unknown state 16": lambda: tabrl.solve("FrozenLake-v1", gamma=0.9).policy(16),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_the_message_names_the_cause(cause):
    with pytest.raises(tabrl.TabrlError, match=cause):
        MISTAKES[cause]()


def test_the_users_exception_reaches_the_user():
    with pytest.raises(ZeroDivisionError):
        tabrl.learn(Scripted(lambda s, a: 1 / 0), QLearning())


def test_settings_are_frozen_values():
    assert QLearning(alpha=1) == QLearning(alpha=1.0) != tabrl.Sarsa(alpha=1)
    assert repr(QLearning(alpha=tabrl.Power(0.5))) == "QLearning(alpha=Power(power=0.5))"
    with pytest.raises(AttributeError):
        QLearning().alpha = 0.5
