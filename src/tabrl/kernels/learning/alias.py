"""Drawing from a fixed distribution in constant time and without a branch: Walker's alias method."""

import numpy as np

from tabrl.kernels.intrinsics import either, u, wide_product
from tabrl.kernels.jit import inline, kernel

# One column of an alias table, with both of its outcomes, so that a draw touches one cache line.
# `successors` holds the slot's own in its low half, and its alias in the high half.
SLOT = np.dtype([("cut", "u8"), ("successors", "i8"), ("reward", "f8", 2)])


def alias_table(
    first: np.ndarray, successor: np.ndarray, reward: np.ndarray | float, shares: np.ndarray
) -> np.ndarray:
    """Slots for groups of outcomes that start at `first`. `shares` average 1 in each, and are used up."""
    slots = np.zeros(len(successor) + 1, SLOT)  # the spare one keeps even an empty last group in bounds
    slots["successors"][:-1] = successor.astype(np.int64) << 32 | successor.astype(np.uint32)
    slots["reward"][:-1] = np.reshape(reward, (-1, 1))
    if shares.min() < 1 - 1e-15:
        pair_up(slots, first, shares)
    return slots


@inline
def sample(slots: np.ndarray, first: int, count: int, word: np.uint64) -> tuple[int, float]:
    place, fraction = wide_product(word, count)
    slot = slots[u(first) + place]
    aliased = fraction >= slot.cut
    successor = either(aliased, slot.successors >> 32, slot.successors << 32 >> 32)
    return successor, slot.reward[u(aliased)]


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
                slot.successors = slots[giver].successors << 32 | slot.successors & 0xFFFFFFFF
                slot.reward[1] = slots[giver].reward[0]
                shares[giver] -= 1 - shares[taker]
                taker = giver
