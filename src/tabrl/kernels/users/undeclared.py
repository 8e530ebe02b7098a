"""Simulators whose states are not declared: floats behind bins, or integers numbered on first sight.

Both are called as a declared one is, so the same compiled loop serves all. In place of a generator they
get the address of a WORKSPACE, which leads to everything that may differ between runs.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from tabrl.kernels.hashing import ABSENT, TupleIndex, number
from tabrl.kernels.intrinsics import seldom, signed, u
from tabrl.kernels.jit import inline
from tabrl.kernels.users.conversions import Emitter, is_number
from tabrl.kernels.users.generators import generator_at
from tabrl.kernels.users.labels import Counts, label_of, outcome_of
from tabrl.kernels.users.simulators import BadOutcome

_ADDRESSES = ("generator", "here", "mask", "cuts", "edges", "keys", "slots", "size", "box", "shortcuts")
# `capacity` is that of the TupleIndex, and 0 where the bins are laid out.
WORKSPACE = np.dtype([(name, "i8") for name in (*_ADDRESSES, "capacity")])
# One dimension's bins. From `first` on, the edges hold -inf, its own, and NaN, which no number reaches.
CUT = np.dtype([("first", "i8"), ("count", "i8"), ("origin", "f8"), ("scale", "f8")])


def _viewer(item: Any) -> Any:
    """`view(address, shape)` gives an array of `item`. Numba's own `carray` fails in kernels."""

    @intrinsic
    def view(typing: Any, address: Any, shape: Any) -> Any:
        kind = types.Array(item, len(shape), "C")

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array, sizes = (
                context.make_array(kind)(context, builder),
                cgutils.unpack_tuple(builder, arguments[1]),
            )
            strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(item)))]
            for size in sizes[:0:-1]:
                strides.insert(0, builder.mul(size, strides[0]))
            data = builder.inttoptr(arguments[0], array.data.type)
            context.populate_array(
                array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return kind(types.intp, types.UniTuple(types.intp, len(shape))), emit

    return view


_workspace_at, _cuts_at = _viewer(from_dtype(WORKSPACE)), _viewer(from_dtype(CUT))
_floats_at, _flags_at = _viewer(types.float64), _viewer(types.boolean)
_integers_at, _slots_at = _viewer(types.int64), _viewer(types.int32)


@intrinsic
def _flattened(typing: Any, state: Any, like: Any) -> Any:
    """The state as a tuple of the numbers that `like`, a number or a tuple of one type, is made of."""
    is_tuple = isinstance(like, types.BaseTuple)
    kind, count = (like.dtype, len(like)) if is_tuple else (types.unliteral(like), 1)
    parts = list(state) if isinstance(state, types.BaseTuple) else [state]
    if (
        isinstance(state, types.BaseTuple) != is_tuple
        or len(parts) != count
        or not all(map(is_number, parts))
    ):
        form = f"a tuple of {count} numbers" if is_tuple else "a number"
        raise TypingError(f"tabrl: A state must be {form}, as the first that reset gave is, not {state}.")
    if kind == types.int64 and any(isinstance(part, types.Float) for part in parts):
        raise TypingError(
            "tabrl: A state holds floats, so nearly every step would be a new state. Give the Simulator "
            "observe=Bins(...), or make them whole with int()."
        )

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0], count) if is_tuple else arguments[:1]
        convert = Emitter(context, builder).convert
        converted = [convert(value, part, kind) for value, part in zip(values, parts, strict=True)]
        return context.make_tuple(builder, signature.return_type, converted)

    return types.UniTuple(kind, count)(state, like), emit


@intrinsic
def _read(typing: Any, address: Any, like: Any) -> Any:
    """A number or tuple of the type of `like`, from memory."""
    kind = types.unliteral(like)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], context.get_value_type(kind).as_pointer()))

    return kind(types.intp, like), emit


@inline
def _numbered(space: Any, key: Any) -> int:
    keys = _integers_at(space.keys, (space.capacity, len(key)))
    slots, size = _slots_at(space.slots, (2 * space.capacity,)), _integers_at(space.size, (1,))
    return number(TupleIndex(keys, slots, size), key)


@inline
def _binned(space: Any, values: Any) -> int:
    """The index among all combinations of bins, or -1 for NaN. The values become the state at hand."""
    here, cuts = _floats_at(space.here, (len(values),)), _cuts_at(space.cuts, (len(values),))
    edges, code = _floats_at(space.edges, (cuts[-1].first + cuts[-1].count + 1,)), 0
    for place in range(len(values)):
        value, cut = values[place], cuts[place]
        if seldom(value != value):
            return -1
        # The guess is right where bins are equal, but for rounding.
        at = cut.first + np.int64(min(max((value - cut.origin) * cut.scale, 0.0), cut.count - 1.0))
        while seldom(value < edges[u(at)]):
            at -= 1
        while seldom(value >= edges[u(at + 1)]):
            at += 1
        here[place], code = value, code * cut.count + at - cut.first
    return _numbered(space, (code,)) if space.capacity else code


@inline
def _met(space: Any, values: Any) -> int:
    """The index of a tuple of integers, which becomes the state at hand.

    Where states fill much of a box, its cells remember their indices. That spares the hash table's two
    cache misses, which would otherwise cost as much as the rest of a step.
    """
    here, box = _integers_at(space.here, (len(values),)), _integers_at(space.box, (len(values), 2))
    cell, volume, inside = 0, 1, True
    for place in range(len(values)):
        offset, extent = values[place] - box[place, 0], box[place, 1]
        here[place], cell, volume = values[place], cell * extent + offset, volume * extent
        inside &= u(offset) < u(extent)
    shortcuts = _slots_at(space.shortcuts, (volume,))
    index = signed(shortcuts[u(cell)]) if inside else ABSENT
    if index == ABSENT:
        index = _numbered(space, values)
        if inside:
            shortcuts[u(cell)] = index
    return index


@inline
def anything(state: Any, action: Any) -> bool:
    """Stands in for a `legal` that was not given."""
    return True


def on_workspace(
    step: Callable, reset: Callable, legal: Callable, like: Any, actions: Counts, masks: int
) -> Any:
    """The function that the learning loop calls, as `simulators.on_indices` is.

    `like` is a state of zeros. `masks` is the number of actions to ask `legal` about at each step.
    """
    index_of = _binned if np.asarray(like).dtype.kind == "f" else _met

    def advance(state: int, action: int, address: int) -> tuple[int, float, int]:
        space = _workspace_at(address, (1,))[0]
        rng = generator_at(space.generator)
        if state < 0:
            values, paid, ended = _flattened(reset(rng), like), 0.0, False
        else:
            reached, reward, terminated = outcome_of(
                step(_read(space.here, like), label_of(action, actions), rng)
            )
            values, paid, ended = _flattened(reached, like), np.float64(reward), bool(terminated)
        index = index_of(space, values)
        if index < 0 or not math.isfinite(paid):
            raise BadOutcome(state, action, values, paid)
        for one in range(0 if ended else masks):
            _flags_at(space.mask, (masks,))[one] = bool(
                legal(_read(space.here, like), label_of(one, actions))
            )
        return ~index if ended else index, paid, 0

    return advance
