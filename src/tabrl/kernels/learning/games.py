"""Environments for several players. `Played` joins the rules of a game, its turns and its views."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.environments import (
    GO_ON,
    Outcome,
    Table,
    begin,
    is_to_move,
    move,
    reward_of,
    takes_turns,
    view,
)
from tabrl.kernels.rng import START, below, draw


class Played(NamedTuple):
    rules: Any  # has `begin`, `move` and `reward_of`
    turns: Any  # has `takes_turns` and `is_to_move`
    views: Any  # has `view`

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return begin(self.rules, word)

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        return move(self.rules, state, actions, word)

    def reward_of(self, payoff: Any, player: int) -> float:
        return reward_of(self.rules, payoff, player)

    def takes_turns(self) -> bool:
        return takes_turns(self.turns)

    def is_to_move(self, state: int, player: int) -> bool:
        return is_to_move(self.turns, state, player)

    def view(self, state: int, player: int) -> int:
        return view(self.views, state, player)


class Plain(NamedTuple):
    """As turns, everyone moves on every step. As views, everyone sees the whole state."""


class Turns(NamedTuple):
    movers: np.ndarray  # by state

    def takes_turns(self) -> bool:
        return True

    def is_to_move(self, state: int, player: int) -> bool:
        return self.movers[u(state)] == player


class Views(NamedTuple):
    rows: np.ndarray  # (states, players)

    def view(self, state: int, player: int) -> int:
        return signed(self.rows[u(state), player])


@inline
def joint_index(actions: tuple[int, ...], counts: tuple[int, ...]) -> int:
    """The actions as one number, with the first player's as its leading digit."""
    joint = actions[0]
    for player in range(1, len(actions)):
        joint = joint * counts[player] + actions[player]
    return joint


class Repeated(NamedTuple):
    """A repeated game whose state is the last joint action. A payoff is an index of joint actions."""

    payoffs: np.ndarray  # of joint action j and player i, at j × players + i
    counts: tuple[int, ...]  # each player's actions
    states: int

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return below(draw(word + START), self.states), GO_ON

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        joint = joint_index(actions, self.counts)
        return joint, joint, GO_ON

    def reward_of(self, payoff: int, player: int) -> float:
        return self.payoffs[u(payoff * len(self.counts) + player)]


class Remembered(NamedTuple):
    """A repeated game with any other memory."""

    stage: Repeated
    kept: np.ndarray  # each state without its oldest joint action, shifted to make room for the new one
    remembers: bool

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return begin(self.stage, word)

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        joint = joint_index(actions, self.stage.counts)
        return self.kept[u(state)] + joint * self.remembers, joint, GO_ON

    def reward_of(self, payoff: int, player: int) -> float:
        return reward_of(self.stage, payoff, player)


class Tabled(NamedTuple):
    """A model over joint actions, whose reward is a row of `payoffs`."""

    table: Table
    payoffs: np.ndarray  # (rows, players)
    columns: np.ndarray  # the model's action for each `joint_index`, or with turns for the mover's action
    counts: tuple[int, ...]
    turns: bool

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return begin(self.table, word)

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        chosen = max(actions) if self.turns else joint_index(actions, self.counts)  # the idle are negative
        return move(self.table, state, (signed(self.columns[u(chosen)]),), word)

    def reward_of(self, payoff: float, player: int) -> float:
        return self.payoffs[u(signed(payoff)), player]


class Mailed(NamedTuple):
    """A function for one learner, which finds the actions in one array and leaves the rewards in another."""

    function: Any  # `Compiled` or `Interpreted`
    actions: np.ndarray
    rewards: np.ndarray

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return begin(self.function, word)

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        for player in range(len(actions)):
            self.actions[player] = actions[player]
        return move(self.function, state, (signed(self.actions.ctypes.data),), word)

    def reward_of(self, payoff: float, player: int) -> float:
        return self.rewards[player]


class Scored(NamedTuple):
    """Rules that also add up each episode's returns. A player discounts once per move of its own."""

    rules: Any
    gamma: float
    returns: np.ndarray  # (episodes, players), zeroed
    weights: np.ndarray  # of each player's rewards; negative until its first move
    begun: np.ndarray  # the number of episodes

    def begin(self, word: np.uint64) -> tuple[int, int]:
        self.begun[0] += 1
        for player in range(len(self.weights)):
            self.weights[player] = -1.0
        return begin(self.rules, word)

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        successor, payoff, signal = move(self.rules, state, actions, word)
        for player in range(len(actions)):
            if actions[player] >= 0:
                self.weights[player] = 1.0 if self.weights[player] < 0 else self.weights[player] * self.gamma
            reward = reward_of(self.rules, payoff, player)
            self.returns[self.begun[0] - 1, player] += abs(self.weights[player]) * reward
        return successor, payoff, signal

    def reward_of(self, payoff: Any, player: int) -> float:
        return reward_of(self.rules, payoff, player)
