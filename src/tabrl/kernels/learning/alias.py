"""Drawing from a fixed distribution in constant time and without a branch: Walker's alias method."""

import numpy as np

from tabrl.kernels.intrinsics import either, signed, u, wide_product
from tabrl.kernels.jit import inline, kernel

# One column of an alias table, with both of its outcomes, so that a draw touches one cache line.
# `successors` holds the slot's own in its low half, and its alias in the high half.
SLOT = np.dtype([("cut", "u8"), ("successors", "i8"), ("reward", "f8", 2)])


def alias_table(
    indptr: np.ndarray,
    successor: np.ndarray,
    reward: np.ndarray | float,
    probability: np.ndarray,
    each: int = 0,
) -> np.ndarray:
    """Slots for groups of outcomes, given as in a CSR matrix. A `reward` of one column is by group.

    A group's slots lie where its outcomes do. With `each`, every group is padded to that many, and slot k of
    group g lies at k × groups + g: a draw then picks its slot before it knows the group.
    """
    groups, counts = len(indptr) - 1, np.diff(indptr)
    slots = np.zeros((each * groups or len(successor)) + 1, SLOT)  # the spare keeps an empty group in bounds
    by_group = np.ndim(reward) != 1
    paid = np.broadcast_to(reward, (groups, 1)) if by_group else reward
    outcomes = _fixed(successor, np.int32), _fixed(paid, np.float64), _fixed(probability, np.float64)
    fill(slots, _fixed(indptr, np.int64), *outcomes, by_group, each, np.empty(counts.max(initial=each)))
    return slots


def _fixed(values: np.ndarray | float, dtype: type) -> np.ndarray:
    """Flat and read-only, so that one compiled version serves every caller."""
    array: np.ndarray = np.ascontiguousarray(values, dtype).ravel().view()
    array.flags.writeable = False
    return array


@inline
def sample(slots: np.ndarray, first: int, count: int, word: np.uint64, stride: int = 1) -> tuple[int, float]:
    place, fraction = wide_product(word, count)
    slot = slots[place * u(stride) + u(first)]
    aliased = fraction >= slot.cut
    successor = either(aliased, slot.successors >> 32, slot.successors << 32 >> 32)
    return successor, slot.reward[u(aliased)]


@kernel
def fill(
    slots: np.ndarray,
    indptr: np.ndarray,
    successor: np.ndarray,
    reward: np.ndarray,
    probability: np.ndarray,
    by_group: bool,
    each: int,
    shares: np.ndarray,
) -> None:
    groups = len(indptr) - 1
    for group in range(groups):
        begin, count = indptr[group], indptr[group + 1] - indptr[group]
        size, first, stride = (each, group, groups) if each else (count, begin, 1)
        for place in range(size if count else 0):  # each starts with its own outcome, twice
            outcome, slot = begin + place * (place < count), slots[first + place * stride]
            slot.successors = signed(successor[outcome]) << 32 | signed(successor[outcome]) & 0xFFFFFFFF
            slot.reward[0] = slot.reward[1] = reward[group if by_group else outcome]
            shares[place] = probability[outcome] * size if place < count else 0.0
        giver = 0
        for scan in range(size if count else 0):
            taker = scan
            # A giver that has itself dropped below 1, and that the scan has passed, takes next.
            while taker <= scan and shares[taker] < 1:
                while giver < size and shares[giver] < 1:
                    giver += 1
                if giver == size:
                    break
                slot, alias = slots[first + taker * stride], slots[first + giver * stride]
                slot.cut = np.uint64(shares[taker] * 2.0**64)
                slot.successors = alias.successors << 32 | slot.successors & 0xFFFFFFFF
                slot.reward[1] = alias.reward[0]
                shares[giver] -= 1 - shares[taker]
                taker = giver
