"""A hash table that numbers tuples of integers in the order in which they are first seen.

Open addressing with linear probing, at most half full. Kernels cannot allocate, so a full table says so,
and Python replaces it with `with_room`.
"""

from typing import Any, NamedTuple

import numpy as np

from tabrl.kernels.intrinsics import signed, u
from tabrl.kernels.jit import inline, kernel
from tabrl.kernels.rng import STRIDE, below, draw

ABSENT = -1


class TupleIndex(NamedTuple):
    keys: np.ndarray  # (capacity, width) int64: row i is the tuple numbered i
    slots: np.ndarray  # (2 * capacity,) int32: a number, or ABSENT
    size: np.ndarray  # (1,) int64: the rows in use


def tuple_index(keys: np.ndarray, capacity: int) -> TupleIndex:
    """A table with room for `capacity` tuples, which starts with the distinct rows of `keys`."""
    rows = np.zeros((capacity, keys.shape[1]), np.int64)
    rows[: len(keys)] = keys
    table = TupleIndex(rows, np.full(2 * capacity, ABSENT, np.int32), np.zeros(1, np.int64))
    if len(keys):
        _enter(table, len(keys))
    return table


def with_room(table: TupleIndex, capacity: int) -> TupleIndex:
    return tuple_index(table.keys[: table.size[0]], capacity)


@inline
def find(table: TupleIndex, key: Any) -> int:
    """The number of `key`, a tuple of int64 or an array row. If it is new, `~slot` of its free slot."""
    mixed, weight = STRIDE, STRIDE
    for part in key:  # the weights are constants for a tuple, so the products do not wait for each other
        weight = draw(weight) | u(1)
        mixed += weight * u(part)
    slot = below(draw(mixed), u(len(table.slots)))
    while table.slots[u(slot)] != ABSENT:
        known, same = signed(table.slots[u(slot)]), True
        for place in range(len(key)):
            same &= table.keys[u(known), place] == key[place]
        if same:
            return known
        slot = slot + 1 if slot + 1 < len(table.slots) else 0
    return ~slot


@inline
def number(table: TupleIndex, key: Any) -> int:
    """The number of `key`, which is added if it is new. `ABSENT` if it is new and the table is full."""
    found, size = find(table, key), table.size[0]
    if found >= 0:
        return found
    if size == len(table.keys):
        return ABSENT
    for place in range(len(key)):
        table.keys[size, place] = key[place]
    table.slots[~found], table.size[0] = size, size + 1
    return size


@kernel
def _enter(table: TupleIndex, count: int) -> None:
    for row in range(count):
        number(table, table.keys[row])
