"""Where steps come from. A world is a NamedTuple with the methods `begin` and `move`.

Both return (successor, reward, signal). A step that terminates has the negative successor `~state`.
"""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.calls import call_compiled, call_python
from tabrl.kernels.compiling import by_type, inline, kernel
from tabrl.kernels.learning.chance import OUTCOME, RULE, START, below, draw
from tabrl.kernels.learning.schedules import Now
from tabrl.kernels.learning.values import Values, u
from tabrl.kernels.machine import either, wide_product

GO_ON, TRUNCATED = 0, 1  # signals, beside calls.RAISED
Outcome = tuple[int, float, int]

# One column of Walker's alias table, with both of its outcomes, so that a draw touches one cache line.
SLOT = np.dtype([("cut", "u8"), ("successor", "i4", 2), ("reward", "f8", 2)])
ROW = np.dtype([("state", "i4"), ("action", "i4"), ("successor", "i8"), ("reward", "f8")])


@by_type
def begin(world: Any, noise: np.uint64) -> Outcome:
    """Start an episode."""
    raise NotImplementedError


@by_type
def move(world: Any, state: int, action: int, noise: np.uint64) -> Outcome:
    """Take one step."""
    raise NotImplementedError


class Table(NamedTuple):
    slots: np.ndarray  # SLOT
    first: np.ndarray  # each pair's first slot
    each: int  # slots per pair where all have the same number, which saves reading `first`; else 0
    starts: np.ndarray  # SLOT
    actions: int

    def begin(self, noise: np.uint64) -> Outcome:
        return _sample(self.starts, 0, len(self.starts), draw(noise, START))

    def move(self, state: int, action: int, noise: np.uint64) -> Outcome:
        pair = state * self.actions + action
        if self.each == 1:
            slot = self.slots[u(pair)]
            return np.int64(slot.successor[0]), slot.reward[0], GO_ON  # type: ignore[return-value]
        first, count = pair * self.each, self.each
        if self.each == 0:
            first = self.first[u(pair)]
            count = self.first[u(pair + 1)] - first
        return _sample(self.slots, first, count, draw(noise, OUTCOME))


@inline
def _sample(slots: np.ndarray, first: int, count: int, word: np.uint64) -> Outcome:
    place, fraction = wide_product(word, count)
    slot = slots[u(first) + place]
    aliased = fraction >= slot.cut
    successor = either(aliased, slot.successor[1], slot.successor[0])
    return np.int64(successor), slot.reward[u(aliased)], GO_ON  # type: ignore[return-value]


@kernel
def pair_up(slots: np.ndarray, first: np.ndarray, shares: np.ndarray) -> None:
    """Make alias tables of slots that each hold their own outcome twice. `shares` average 1 in each group."""
    for group in range(len(first) - 1):
        end = first[group + 1]
        giver = scan = first[group]
        while scan < end:
            taker = scan
            scan += 1
            # A giver that has itself dropped below 1, and that the scan has passed, takes next.
            while taker < scan and shares[taker] < 1:
                while giver < end and shares[giver] < 1:
                    giver += 1
                if giver == end:
                    break
                slot = slots[taker]
                slot.cut = np.uint64(shares[taker] * 2.0**64)
                slot.successor[1], slot.reward[1] = slots[giver].successor[0], slots[giver].reward[0]
                shares[giver] -= 1 - shares[taker]
                taker = giver


class Compiled(NamedTuple):
    """A simulator's compiled function, by address. It resets when given the state -1."""

    function: int
    generator: int
    stream: np.ndarray  # the generator's state

    def begin(self, noise: np.uint64) -> Outcome:
        _reseed(self.stream, draw(noise, START))
        return call_compiled(self.function, -1, 0, self.generator)

    def move(self, state: int, action: int, noise: np.uint64) -> Outcome:
        _reseed(self.stream, draw(noise, OUTCOME))
        return call_compiled(self.function, state, action, self.generator)


class Interpreted(NamedTuple):
    """Two Python functions, by identity, which keep the state themselves."""

    reset: int
    step: int
    stream: np.ndarray  # the state of a generator that they may use

    def begin(self, noise: np.uint64) -> Outcome:
        _reseed(self.stream, draw(noise, START))
        return call_python(self.reset, 0)

    def move(self, state: int, action: int, noise: np.uint64) -> Outcome:
        _reseed(self.stream, draw(noise, OUTCOME))
        return call_python(self.step, action)


@inline
def _reseed(stream: np.ndarray, word: np.uint64) -> None:
    """Give an SFC64 generator a fresh random state, and drop the half word that it may have saved."""
    stream[0], stream[1], stream[2], stream[3] = (
        word,
        draw(word, START),
        draw(word, OUTCOME),
        draw(word, RULE),
    )
    stream[4] = 0


class Replay(NamedTuple):
    """Logged steps in random order, each an episode of its own. It is the behaviour too."""

    rows: np.ndarray  # ROW
    current: np.ndarray

    def begin(self, noise: np.uint64) -> Outcome:
        self.current[0] = below(draw(noise, START), len(self.rows))
        return np.int64(self.rows[self.current[0]].state), 0.0, GO_ON  # type: ignore[return-value]

    def choose(self, values: Values, state: int, now: Now, word: np.uint64) -> int:
        return np.int64(self.rows[self.current[0]].action)  # type: ignore[return-value]

    def move(self, state: int, action: int, noise: np.uint64) -> Outcome:
        row = self.rows[self.current[0]]
        return row.successor, row.reward, TRUNCATED
