"""The lists, tuples and arrays that the user's code reads."""

import hashlib
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import binding
from numba import from_dtype, typeof, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, models, overload, overload_method, register_model, typeof_impl

from tabrl.kernels.users.conversions import Emitter, converter, is_like, settled

SHARED_BYTES = 2**16  # a larger array is slow to compile into the code


class FrozenList(np.ndarray):
    """A global list of numbers. It is stored as an array, but does not compute like one."""

    holds_numpy_scalars = False


class FrozenListType(types.Array):
    def __init__(self, dtype: Any, layout: str = "C") -> None:
        super().__init__(dtype, 1, layout, readonly=True, name=f"global list({dtype}, {layout})")

    def copy(self, **changes: Any) -> Any:
        """A slice is a list too."""
        kind = super().copy(**changes)
        return kind if kind.mutable or kind.ndim != 1 else FrozenListType(kind.dtype, kind.layout)


register_model(FrozenListType)(models.ArrayModel)
typeof_impl.register(FrozenList)(lambda value, _: FrozenListType(from_dtype(value.dtype)))
READ_ONLY = "tabrl: compiled code cannot change a global array. Work on a copy."
COPY_IT = "tabrl: a global list can only be read. Make a copy with list() first."


@overload_method(FrozenListType, "index")
def _index(items, value):  # type: ignore[no-untyped-def]
    return lambda items, value: list(items).index(value)


@overload_method(FrozenListType, "count")
def _count(items, value):  # type: ignore[no-untyped-def]
    return lambda items, value: list(items).count(value)


def is_array(kind: Any) -> bool:
    return isinstance(kind, types.Array) and not isinstance(kind, FrozenListType)


def is_small(kind: Any) -> bool:
    """Whether this is a type of number that only NumPy has."""
    kind = types.unliteral(kind)
    return isinstance(kind, types.Integer | types.Float) and kind not in (types.int64, types.float64)


def refuse_operands(function: Any, kinds: Sequence[Any]) -> None:
    """Refuse the operations on whole sequences in which Numba departs from Python or NumPy."""
    if any(isinstance(kind, FrozenListType) for kind in kinds):
        raise TypingError(COPY_IT)
    if (
        function is operator.iadd
        and isinstance(kinds[0], types.List)
        and kinds[0].dtype != getattr(kinds[1], "dtype", None)
    ):
        raise TypingError("tabrl: += would convert what it adds to the list's type. Use extend.")
    if not any(map(is_array, kinds)):
        return
    if function.__name__[0] == "i" and len(kinds) == 2 and is_array(kinds[0]) and not kinds[0].mutable:
        raise TypingError(READ_ONLY)  # such as `iadd`
    items = [getattr(kind, "dtype", kind) for kind in kinds]
    compares = function.__name__ in ("lt", "le", "eq", "ne", "ge", "gt")
    if len(set(items)) > 1 and (types.float32 in items or (any(map(is_small, items)) and not compares)):
        raise TypingError(
            f"tabrl: NumPy and Numba combine {items[0]} and {items[1]} differently. "
            "Convert the array with astype(np.int64) or astype(np.float64)."
        )
    if "pow" in function.__name__ and all(isinstance(item, types.Integer) for item in items):
        raise TypingError("tabrl: a power of an integer array is 0 where NumPy raises. Use floats.")


@intrinsic(prefer_literal=True)
def for_numpy(typing: Any, value: Any) -> Any:
    """`value` as an argument of a NumPy function, to which a list is an array."""
    if not isinstance(value, FrozenListType):
        return converter(value, settled(value, types.float64))
    array = types.Array(value.dtype, 1, value.layout, readonly=True)
    return array(value), lambda context, builder, signature, arguments: arguments[0]


@intrinsic
def uniform(typing: Any, items: Any) -> Any:
    """A tuple such as (0, 0.5) with one type for its items, which Numba needs to index it or loop over it."""
    kind = items
    if isinstance(items, types.Tuple) and len(items) and (common := typing.unify_types(*items)):
        kind = types.UniTuple(types.unliteral(common), len(items))
    return converter(items, kind)


@intrinsic
def _like(typing: Any, item: Any, example: Any) -> Any:
    if not is_like(item, example):
        raise TypingError(f"tabrl: each item that it lists must be like {example}, but one is {item}.")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def rebuilt(value: Any, kind: Any, wanted: Any) -> Any:
            if not isinstance(kind, types.BaseTuple):
                return Emitter(context, builder).convert(value, kind, wanted)
            parts = cgutils.unpack_tuple(builder, value, len(kind))
            return context.make_tuple(builder, wanted, list(map(rebuilt, parts, kind, wanted)))

        return rebuilt(arguments[0], item, example)

    return example(item, example), emit


def list_like(items: Any, example: Any) -> Any:
    """A list of `items`, each with the type of `example`."""


@overload(list_like, strict=False)
def _choose_list(items: Any, example: Any) -> Any:
    if isinstance(items, types.BaseTuple) and not len(items):
        return lambda items, example: [example for _ in range(0)]
    return lambda items, example: [_like(item, example) for item in uniform(items)]


@intrinsic
def subscript(typing: Any, container: Any, index: Any) -> Any:
    """`index` as `container[index]` reads it, once it is known to be safe."""
    parts = list(index) if isinstance(index, types.BaseTuple) else [index]
    fancy = [part for part in parts if isinstance(part, types.Array | types.List)]
    kind = settled(index, types.int64)
    if index == types.boolean and isinstance(container, types.List | types.BaseTuple | FrozenListType):
        kind = types.int64
    if fancy and (not is_array(container) or fancy != [index] or not is_array(index)):
        raise TypingError("tabrl: only a NumPy array can be indexed by an array, and only on its first axis.")
    if isinstance(container, types.NumpyFlatType):
        raise TypingError("tabrl: an index of `flat` is not checked. Use ravel().")
    convert = converter(index, kind)[1]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if fancy:  # Numba's bounds checks leave these out
            Emitter(context, builder).numba(_check_bounds, signature.args, *arguments)
        return convert(context, builder, signature, arguments[1:])

    return kind(container, index), emit


def _check_bounds(array: Any, index: Any) -> None: ...


@overload(_check_bounds, strict=False)
def _choose_bounds(array: Any, index: Any) -> Any:
    def of_mask(array: Any, index: Any) -> None:
        if index.shape != array.shape[: index.ndim]:
            raise IndexError("boolean index did not match indexed array")

    def of_integers(array: Any, index: Any) -> None:
        for place in index.flat:
            if not -len(array) <= place < len(array):
                raise IndexError("index is out of bounds")

    return of_mask if index.dtype == types.boolean else of_integers


_shared: dict[str, Any] = {}


def shared(array: np.ndarray) -> Any:
    """A function that gives compiled code the array, under a name that any process can link it by."""
    kind = typeof(array).copy(readonly=True)
    name = f"tabrl_data_{hashlib.sha256(f'{kind}{array.shape}'.encode() + array.tobytes()).hexdigest()}"
    if name in _shared:
        return _shared[name]

    @intrinsic
    def load(typing: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            module, view = builder.module, context.make_array(kind)(context, builder)
            data = module.globals.get(name) or cgutils.add_global_variable(module, cgutils.int8_t, name)
            context.populate_array(
                view,
                data=builder.bitcast(data, view.data.type),
                shape=[cgutils.intp_t(size) for size in array.shape],
                strides=[cgutils.intp_t(stride) for stride in array.strides],
                itemsize=cgutils.intp_t(array.itemsize),
                meminfo=None,
            )
            return view._getvalue()

        return kind(), emit

    binding.add_symbol(name, array.ctypes.data)
    _shared[name] = load
    return load
