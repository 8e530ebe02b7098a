"""Calls from a kernel to the user's code, by address, so that one cached loop serves all of it."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

RAISED = 2  # the signal of a Python call that raised; `reraise` passes its exception on
_OUTCOME = types.Tuple((types.int64, types.float64, types.int64))  # successor, reward, signal
COMPILED_SIGNATURE = _OUTCOME(types.int64, types.int64, types.intp)  # state, action, bit generator


@intrinsic
def call_compiled(typing: Any, address: Any, state: Any, action: Any, generator: Any) -> Any:
    """Call a Numba function of `COMPILED_SIGNATURE`. Its exceptions propagate as usual."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, kinds = context.call_conv, COMPILED_SIGNATURE.args
        function = builder.inttoptr(arguments[0], convention.get_function_type(_OUTCOME, kinds).as_pointer())
        status, outcome = convention.call_function(builder, function, _OUTCOME, kinds, arguments[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return outcome

    return _OUTCOME(types.intp, *COMPILED_SIGNATURE.args), emit


def address_of(dispatcher: Any) -> int:
    """Where `call_compiled` finds a function that was compiled for `COMPILED_SIGNATURE`."""
    compiled = dispatcher.overloads[COMPILED_SIGNATURE.args]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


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
