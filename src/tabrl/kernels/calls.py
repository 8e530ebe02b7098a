"""Calls from a kernel to the user's code: by address, where one cached loop serves all, or inline."""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

RAISED = 2  # the signal of a Python call that raised; `reraise` passes its exception on
_OUTCOME = types.Tuple((types.int64, types.float64, types.int64))  # successor, reward, signal
COMPILED_SIGNATURE = _OUTCOME(types.int64, types.int64, types.intp)  # state, action, bit generator


def caller(callee: Any) -> Any:
    """`call(address, *arguments)`, for a kernel to call what `tabrl.compiler` compiled for the signature
    `callee`. Its exceptions propagate as usual."""

    @intrinsic
    def call(typing: Any, address: Any, *given: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            convention, returned, kinds = context.call_conv, callee.return_type, callee.args
            pointer = convention.get_function_type(returned, kinds).as_pointer()
            triples = zip(cgutils.unpack_tuple(builder, arguments[1]), given, kinds, strict=True)
            values = [context.cast(builder, *triple) for triple in triples]
            function = builder.inttoptr(arguments[0], pointer)
            status, outcome = convention.call_function(builder, function, returned, kinds, values)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return outcome

        return callee.return_type(types.intp, types.StarArgTuple.from_types(given)), emit

    return call


call_compiled = caller(COMPILED_SIGNATURE)

# By the name of a type that stands for a user's function: what gives its dispatcher, compiled for some types.
LINKED: dict[str, Callable[[tuple[Any, ...]], Any]] = {}


@intrinsic
def invoke(typing: Any, code: Any, fixed: Any, further: Any) -> Any:
    """`function(*fixed, *further)`, compiled into the kernel. `code` is from `compiler.api.link`."""
    kinds = tuple(map(types.unliteral, (*fixed, *further)))
    function = typing.resolve_value_type(LINKED[code.instance_type.name](kinds))
    call = typing.resolve_function_type(function, kinds, {})

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [value for group in arguments[1:] for value in cgutils.unpack_tuple(builder, group)]
        return context.get_function(function, call)(builder, values)

    return call.return_type(code, fixed, further), emit


@intrinsic
def call_python(typing: Any, identity: Any, argument: Any) -> Any:
    """Call the Python function with this `id`, which returns (int, finite number, int).

    A ctypes callback would cost several times more, and would swallow exceptions.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        outcome = cgutils.alloca_once(builder, context.get_value_type(_OUTCOME))
        builder.store(context.get_constant_generic(builder, _OUTCOME, (0, 0.0, RAISED)), outcome)
        lock = python.gil_ensure()
        boxed = python.long_from_longlong(arguments[1])
        returned = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), [boxed])
        python.decref(boxed)
        with cgutils.if_likely(builder, cgutils.is_not_null(builder, returned)):
            readers = (python.long_as_longlong, python.float_as_double, python.long_as_longlong)
            parts = [read(python.tuple_getitem(returned, place)) for place, read in enumerate(readers)]
            builder.store(context.make_tuple(builder, _OUTCOME, parts), outcome)
            python.decref(returned)
        python.gil_release(lock)
        return builder.load(outcome)

    return _OUTCOME(types.intp, types.int64), emit


@intrinsic
def reraise(typing: Any, condition: Any) -> Any:
    """If `condition`, leave the kernel with the exception that a Python call left pending."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        with cgutils.if_unlikely(builder, arguments[0]):
            context.call_conv.return_exc(builder)

    return types.void(types.boolean), emit
