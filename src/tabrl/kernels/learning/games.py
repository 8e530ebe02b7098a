"""Environments for several players. `Played` joins the rules of a game, its turns and its views."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline
from tabrl.kernels.learning.environments import (
    GO_ON,
    TRUNCATED,
    Compiled,
    Interpreted,
    Outcome,
    Outcomes,
    Table,
    begin,
    has_left,
    is_to_move,
    move,
    reward_of,
    takes_turns,
    view,
)
from tabrl.kernels.rng import START, below, draw

WAITING, LEFT = -1, -2


class Played(NamedTuple):
    rules: Any  # has `begin`, `move` and `reward_of`
    turns: Any  # has `takes_turns`, `is_to_move` and `has_left`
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

    def has_left(self, state: int, player: int) -> bool:
        return has_left(self.turns, state, player)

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


class Roster(NamedTuple):
    """Turns and views that Python writes down as it steps. The state says only which row is current."""

    rows: np.ndarray  # (2, players): what each mover sees, or else WAITING or LEFT

    def takes_turns(self) -> bool:
        return True

    def is_to_move(self, state: int, player: int) -> bool:
        return self.rows[u(state), player] >= 0

    def has_left(self, state: int, player: int) -> bool:
        return self.rows[u(state), player] == LEFT

    def view(self, state: int, player: int) -> int:
        return self.rows[u(state), player]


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
        joint = joint_index(actions, self.counts) & 0x7FFFFFFF  # which shows the compiler that it never ends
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
    """A model whose action is the `joint_index` or the mover's, and whose reward is a row of `payoffs`."""

    table: Table | Outcomes
    payoffs: np.ndarray  # (rows, players)
    counts: tuple[int, ...]
    turns: bool

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return begin(self.table, word)

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        chosen = max(actions) if self.turns else joint_index(actions, self.counts)  # the idle are negative
        return move(self.table, state, (chosen,), word)

    def reward_of(self, payoff: float, player: int) -> float:
        return self.payoffs[u(signed(payoff)), player]


class Mailed(NamedTuple):
    """A compiled function, which finds the actions in one array, and leaves the rewards in the one behind it.

    In place of one learner's action, it is given their address.
    """

    function: Compiled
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


class Coded(NamedTuple):
    """Python functions, which take all the actions as one number, and leave the rewards in an array.

    Its digit for a player is 0 if that player is idle, and otherwise the action plus 1.
    """

    functions: Interpreted
    bases: tuple[int, ...]  # each player's actions, plus 1
    rewards: np.ndarray

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return begin(self.functions, word)

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        code = 0
        for player in range(len(actions)):
            code = code * self.bases[player] + max(actions[player] + 1, 0)
        return move(self.functions, state, (code,), word)

    def reward_of(self, payoff: float, player: int) -> float:
        return self.rewards[player]


class Scored(NamedTuple):
    """Rules that also add up each episode's returns. A player discounts once per move of its own."""

    rules: Any
    gamma: float
    negligible: float  # an episode is cut once no weight is above this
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
        faded = signal == GO_ON
        for player in range(len(actions)):
            if actions[player] >= 0:
                self.weights[player] = 1.0 if self.weights[player] < 0 else self.weights[player] * self.gamma
            reward = reward_of(self.rules, payoff, player)
            self.returns[self.begun[0] - 1, player] += abs(self.weights[player]) * reward
            faded &= abs(self.weights[player]) <= self.negligible
        return successor, payoff, TRUNCATED if faded else signal

    def reward_of(self, payoff: Any, player: int) -> float:
        return reward_of(self.rules, payoff, player)
