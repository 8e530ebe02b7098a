"""Breadth-first search over a model's states, which merges the outcomes that an action repeats."""

from typing import NamedTuple

import numpy as np

from tabrl.kernels.calls import caller
from tabrl.kernels.hashing import TupleIndex, number
from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline, kernel
from tabrl.kernels.rng import STRIDE, below
from tabrl.kernels.users.listing import EVENT_WORDS, LISTING, read_label

GOES_ON, ENDS, QUEUED = 1, 2, 4  # a state's marks: how outcomes arrive there, and whether it has had its turn
CURSOR = np.dtype([(name, np.int64) for name in ("head", "tail", "pairs", "outcomes", "needed")])
_list_outcomes = caller(LISTING)


class Frontier(NamedTuple):
    states: TupleIndex
    marks: np.ndarray  # uint8, by state
    queue: np.ndarray  # int32


class Batch(NamedTuple):
    """Pairs in the order of finding, and their outcomes. All arrays have one length."""

    state: np.ndarray  # int32
    action: np.ndarray  # int32
    counts: np.ndarray  # int32
    landing: np.ndarray  # uint32
    probability: np.ndarray
    reward: np.ndarray
    ends: np.ndarray


@inline
def _slot(
    batch: Batch, repeats: np.ndarray, first: int, landing: int, bits: int, reward: float, ends: bool
) -> int:
    """Where `repeats` holds this outcome, or else a free slot: one whose outcome came before `first`."""
    slot = below((((u(bits) ^ (u(bits) >> u(32))) * STRIDE) ^ u(landing)) * STRIDE, u(len(repeats)))
    while repeats[u(slot)] >= first:
        known = u(repeats[u(slot)])
        if batch.landing[known] == landing and batch.reward[known] == reward and batch.ends[known] == ends:
            break
        slot = slot + 1 if slot + 1 < len(repeats) else 0
    return slot


@kernel
def explore(
    function: int,
    frontier: Frontier,
    actions: TupleIndex,
    batch: Batch,
    cursors: np.ndarray,
    words: np.ndarray,
    reals: np.ndarray,
    repeats: np.ndarray,
    blanks: tuple[tuple[int, ...], tuple[int, ...]],
    work: int,
) -> None:
    """Take states from the queue until `work` words were listed, or until the next one may not fit.

    The cursor's `needed` then says how many words that one lists. `reals` is `words` read as floats, and
    `repeats`, which is as long, is a hash table of the batch's outcomes that starts as -1. `blanks` are
    tuples as wide as a state and an action, so that loops over their integers are unrolled.
    """
    cursor, (states, marks, queue) = cursors[0], frontier
    state_width, action_width = len(blanks[0]), len(blanks[1])
    listed = signed(words.ctypes.data)
    while cursor.head < cursor.tail and work > 0:
        state = queue[cursor.head]
        address = signed(states.keys.ctypes.data) + 8 * state_width * state
        cursor.needed = used = _list_outcomes(function, address, listed, len(words))
        most = used // 2  # pairs, or outcomes
        if (
            used > len(words)
            or cursor.pairs + most > len(batch.state)
            or cursor.outcomes + most > len(batch.state)
            or states.size[0] + most > len(states.keys)
            or actions.size[0] + most > len(actions.keys)
        ):
            return
        at, end = 0, cursor.outcomes
        while at < used:
            count, first = words[at], end
            slots = repeats[: 4 * count]
            batch.action[cursor.pairs] = number(actions, read_label(listed + 8 * (at + 1), blanks[1]))
            at += 1 + action_width
            for _ in range(count):
                chance, reward, ends = reals[u(at)], reals[u(at + 1)], words[u(at + 2)] != 0
                landing = number(states, read_label(listed + 8 * (at + EVENT_WORDS), blanks[0]))
                if not ends and not marks[u(landing)] & QUEUED:
                    queue[cursor.tail] = landing
                    cursor.tail += 1
                marks[u(landing)] |= ENDS if ends else GOES_ON | QUEUED
                slot = _slot(batch, slots, first, landing, words[u(at + 1)], reward, ends)
                known = slots[u(slot)]
                if known >= first and chance > 0:  # a bad probability is kept apart, to be refused
                    batch.probability[u(known)] += chance
                else:
                    batch.landing[u(end)], batch.probability[u(end)] = landing, chance
                    batch.reward[u(end)], batch.ends[u(end)] = reward, ends
                    if chance > 0:
                        slots[u(slot)] = end
                    end += 1
                at += EVENT_WORDS + state_width
            batch.state[cursor.pairs], batch.counts[cursor.pairs] = state, end - first
            cursor.pairs += 1
        cursor.head, cursor.outcomes, cursor.needed, work = cursor.head + 1, end, 0, work - used - 1


@kernel
def scatter(batch: Batch, starts: np.ndarray, place: np.ndarray, model: Batch) -> None:
    """Copy each pair's outcomes to where they start in `model`, with the states renumbered by `place`."""
    source = u(0)
    for pair in range(len(starts)):
        for offset in range(batch.counts[pair]):
            target = u(starts[pair] + offset)
            model.landing[target], model.ends[target] = place[batch.landing[source]], batch.ends[source]
            model.probability[target], model.reward[target] = batch.probability[source], batch.reward[source]
            source += u(1)
