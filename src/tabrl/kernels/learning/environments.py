"""Where steps come from. An environment is a NamedTuple with those of the methods below that it needs."""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.calls import call_compiled, call_python
from tabrl.kernels.intrinsics import opaque, prefetch, seldom, signed, u
from tabrl.kernels.jit import by_type, inline
from tabrl.kernels.learning.alias import sample
from tabrl.kernels.learning.q_table import QTable, set_legal
from tabrl.kernels.learning.schedules import Clock
from tabrl.kernels.rng import START, STREAM, again, below, draw, unit
from tabrl.kernels.streams import reseed

GO_ON, TRUNCATED = 0, 1  # signals, beside calls.RAISED
Outcome = tuple[int, Any, int]

ROW = np.dtype([("state", "i4"), ("action", "i4"), ("successor", "i8"), ("reward", "f8")])


@by_type
def begin(environment: Any, word: np.uint64) -> tuple[int, int]:
    """Start an episode, and return its first state and a signal."""
    raise NotImplementedError


@by_type
def move(environment: Any, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
    """Take one step, given each player's action. Returns the successor, a payoff and a signal.

    A step that terminates has the negative successor `~state`.
    """
    raise NotImplementedError


@by_type
def reward_of(environment: Any, payoff: Any, player: int) -> float:
    """A player's reward, from the payoff of the step just taken. With one player, they are the same."""
    return payoff


@by_type
def view(environment: Any, state: int, player: int) -> int:
    """The row of the player's table that stands for the state."""
    return state


@by_type
def takes_turns(environment: Any) -> bool:
    """Whether `is_to_move` is ever false."""
    return False


@by_type
def is_to_move(environment: Any, state: int, player: int) -> bool:
    return True


@by_type
def reveal(environment: Any, table: QTable, allowed: np.ndarray, state: int) -> None:
    """Take in the legal actions of the state just reached, if those show only in play."""


@by_type
def has_left(environment: Any, state: int, player: int) -> bool:
    """Whether the episode has terminated for this player, though it goes on for others."""
    return False


@inline
def _start(starts: np.ndarray, word: np.uint64) -> int:
    return (
        starts[0].successors >> 32
        if len(starts) == 1
        else sample(starts, 0, len(starts), draw(word + START))[0]
    )


class Table(NamedTuple):
    slots: np.ndarray  # SLOT
    first: np.ndarray  # each pair's first slot
    each: int  # slots per pair where all have the same number, which saves reading `first`; else 0
    pairs: int
    starts: np.ndarray  # SLOT
    width: int

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return _start(self.starts, word), GO_ON

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        pair = state * self.width + actions[0]
        if self.each == 1:
            slot = self.slots[u(pair)]
            return slot.successors >> 32, slot.reward[0], GO_ON
        word = again(again(word))
        if seldom(self.each == 0):
            first = self.first[u(pair)]
            successor, reward = sample(self.slots, first, self.first[u(pair + 1)] - first, word)
        else:
            successor, reward = sample(self.slots, pair, self.each, word, self.pairs)
        return successor, reward, GO_ON


class Outcomes(NamedTuple):
    """A model's own arrays, searched in order. If a `Table` would miss the cache too, this saves memory."""

    first: np.ndarray  # each pair's first outcome
    probability: np.ndarray
    landing: np.ndarray
    ends: np.ndarray  # by outcome
    reward: np.ndarray  # by outcome, or by pair
    by_pair: bool
    starts: np.ndarray  # SLOT
    width: int

    def begin(self, word: np.uint64) -> tuple[int, int]:
        return _start(self.starts, word), GO_ON

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        pair, left = state * self.width + actions[0], unit(again(again(word)))
        outcome = place = signed(self.first[u(pair)])
        prefetch(self.landing, place)
        prefetch(self.reward, pair if self.by_pair else place)
        while place < self.first[u(pair + 1)] - 1:
            left -= self.probability[u(place)]
            outcome, place = outcome + (left >= 0), opaque(place + 1)
        reached = signed(self.landing[u(outcome)])
        prefetch(self.first, reached * self.width)
        reward = self.reward[u(pair if self.by_pair else outcome)]
        return ~reached if self.ends[u(outcome)] else reached, reward, GO_ON


class Compiled(NamedTuple):
    """A simulator's compiled function, by address. It resets when given the state -1."""

    function: int
    generator: int
    stream: np.ndarray  # the generator's state

    def begin(self, word: np.uint64) -> tuple[int, int]:
        reseed(self.stream, draw(word + START))
        state, _, signal = call_compiled(self.function, -1, 0, self.generator)
        return state, signal

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        reseed(self.stream, draw(word + STREAM))
        return call_compiled(self.function, state, actions[0], self.generator)


class Masked(NamedTuple):
    """A `Compiled` that leaves the legal actions of the state that it reaches in `mask`."""

    function: int
    generator: int
    stream: np.ndarray
    mask: np.ndarray

    begin, move = Compiled.begin, Compiled.move  # type: ignore[misc]

    def reveal(self, table: QTable, allowed: np.ndarray, state: int) -> None:
        changed = False
        for action in range(len(self.mask)):
            changed |= allowed[state, action] != self.mask[action]
            allowed[state, action] = self.mask[action]
        if changed:
            set_legal(table, state, self.mask)


class Interpreted(NamedTuple):
    """Two Python functions, by identity, which keep the state themselves."""

    reset: int
    step: int
    stream: np.ndarray  # the state of a generator that they may use

    def begin(self, word: np.uint64) -> tuple[int, int]:
        reseed(self.stream, draw(word + START))
        state, _, signal = call_python(self.reset, 0)
        return state, signal

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        reseed(self.stream, draw(word + STREAM))
        return call_python(self.step, actions[0])


class Replay(NamedTuple):
    """Logged steps in random order, each an episode of its own. It is the behaviour too."""

    rows: np.ndarray  # ROW
    current: np.ndarray

    def begin(self, word: np.uint64) -> tuple[int, int]:
        self.current[0] = below(draw(word + START), len(self.rows))
        return signed(self.rows[self.current[0]].state), GO_ON

    def choose(self, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
        return signed(self.rows[self.current[0]].action)

    def move(self, state: int, actions: tuple[int, ...], word: np.uint64) -> Outcome:
        row = self.rows[self.current[0]]
        return row.successor, row.reward, TRUNCATED
