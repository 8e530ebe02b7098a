"""Where steps come from. A world is a NamedTuple with the methods `begin` and `move`.

Both return (successor, reward, signal). A step that terminates has the negative successor `~state`.
"""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.calls import call_compiled, call_python
from tabrl.kernels.intrinsics import seldom, signed, u
from tabrl.kernels.jit import by_type, inline
from tabrl.kernels.learning.alias import sample
from tabrl.kernels.learning.q_table import Values
from tabrl.kernels.learning.schedules import Now
from tabrl.kernels.rng import RULE, START, STREAM, again, below, draw

GO_ON, TRUNCATED = 0, 1  # signals, beside calls.RAISED
Outcome = tuple[int, float, int]

ROW = np.dtype([("state", "i4"), ("action", "i4"), ("successor", "i8"), ("reward", "f8")])


@by_type
def begin(world: Any, word: np.uint64) -> Outcome:
    """Start an episode."""
    raise NotImplementedError


@by_type
def move(world: Any, state: int, action: int, word: np.uint64) -> Outcome:
    """Take one step."""
    raise NotImplementedError


class Table(NamedTuple):
    slots: np.ndarray  # SLOT
    first: np.ndarray  # each pair's first slot
    each: int  # slots per pair where all have the same number, which saves reading `first`; else 0
    starts: np.ndarray  # SLOT
    actions: int

    def begin(self, word: np.uint64) -> Outcome:
        if len(self.starts) == 1:
            return self.starts[0].successors >> 32, 0.0, GO_ON
        return sample(self.starts, 0, len(self.starts), draw(word + START))[0], 0.0, GO_ON

    def move(self, state: int, action: int, word: np.uint64) -> Outcome:
        pair = state * self.actions + action
        if self.each == 1:
            slot = self.slots[u(pair)]
            return slot.successors >> 32, slot.reward[0], GO_ON
        first, count = pair * self.each, self.each
        if seldom(self.each == 0):
            first = self.first[u(pair)]
            count = self.first[u(pair + 1)] - first
        successor, reward = sample(self.slots, first, count, again(again(word)))
        return successor, reward, GO_ON


class Compiled(NamedTuple):
    """A simulator's compiled function, by address. It resets when given the state -1."""

    function: int
    generator: int
    stream: np.ndarray  # the generator's state

    def begin(self, word: np.uint64) -> Outcome:
        _reseed(self.stream, draw(word + START))
        return call_compiled(self.function, -1, 0, self.generator)

    def move(self, state: int, action: int, word: np.uint64) -> Outcome:
        _reseed(self.stream, draw(word + STREAM))
        return call_compiled(self.function, state, action, self.generator)


class Interpreted(NamedTuple):
    """Two Python functions, by identity, which keep the state themselves."""

    reset: int
    step: int
    stream: np.ndarray  # the state of a generator that they may use

    def begin(self, word: np.uint64) -> Outcome:
        _reseed(self.stream, draw(word + START))
        return call_python(self.reset, 0)

    def move(self, state: int, action: int, word: np.uint64) -> Outcome:
        _reseed(self.stream, draw(word + STREAM))
        return call_python(self.step, action)


@inline
def _reseed(stream: np.ndarray, word: np.uint64) -> None:
    """Give an SFC64 generator a fresh random state, and drop the half word that it may have saved."""
    stream[0], stream[1], stream[2], stream[3] = (
        word,
        draw(word + START),
        draw(word + STREAM),
        draw(word + RULE),
    )
    stream[4] = 0


class Replay(NamedTuple):
    """Logged steps in random order, each an episode of its own. It is the behaviour too."""

    rows: np.ndarray  # ROW
    current: np.ndarray

    def begin(self, word: np.uint64) -> Outcome:
        self.current[0] = below(draw(word + START), len(self.rows))
        return signed(self.rows[self.current[0]].state), 0.0, GO_ON

    def choose(self, values: Values, state: int, now: Now, word: np.uint64) -> int:
        return signed(self.rows[self.current[0]].action)

    def move(self, state: int, action: int, word: np.uint64) -> Outcome:
        row = self.rows[self.current[0]]
        return row.successor, row.reward, TRUNCATED
