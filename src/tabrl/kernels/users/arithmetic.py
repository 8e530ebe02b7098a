"""Python's operators and numeric functions on machine numbers: each gives Python's result, or raises.

They are written as machine code, because a function that Numba compiles adds 30 ms to a first run for
each combination of types. NumPy's small types combine as in NumPy 2, where Python's numbers adapt to them.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from tabrl.kernels.users.conversions import EXACT, INT_OR_FLOAT, Emitter, is_integral, is_number
from tabrl.kernels.users.sequences import refuse_operands

INT, FLOAT, BOOL = types.int64, types.float64, types.boolean
_ADAPTING = {INT: 0, FLOAT: 0.0, BOOL: False}
# From the operands' types, the result's type and `write(emitter, *values)`; None if Python has no result.
Rule = Callable[..., tuple[Any, Callable[..., Any]] | None]


def _defined(original: Any, rule: Rule, count: int) -> Any:
    """An intrinsic of `count` arguments, which follows `rule` on numbers and is `original` on the rest."""

    def define(typing: Any, *given: Any) -> Any:
        if original not in (operator.eq, operator.ne):
            given = tuple(kind.type if isinstance(kind, types.Optional) else kind for kind in given)
        if not all(map(is_number, given)):
            return _numbas_own(typing, original, given)
        kinds = [types.unliteral(kind) for kind in given]
        result = _result(rule, kinds)
        if result is None:
            raise _unsupported(original, kinds)
        return result(*kinds), lambda context, builder, signature, values: _write(
            Emitter(context, builder), rule, kinds, list(values), result
        )

    def unary(typing: Any, a: Any) -> Any:
        return define(typing, a)

    def binary(typing: Any, a: Any, b: Any) -> Any:
        return define(typing, a, b)

    definition: Any = unary if count == 1 else binary
    definition.__name__ = original.__name__
    return intrinsic(definition)


def _unsupported(original: Any, kinds: Sequence[Any]) -> Exception:
    return TypingError(f"tabrl: it does not support {original.__name__}({', '.join(map(str, kinds))}).")


def _numbas_own(typing: Any, original: Any, given: Sequence[Any]) -> Any:
    refuse_operands(original, given)
    callee = typing.resolve_value_type(original)
    try:
        signature = callee.get_call_type(typing, tuple(given), {})
    except TypingError:
        raise _unsupported(original, given) from None
    return signature, lambda context, builder, _, values: context.get_function(callee, signature)(
        builder, values
    )


def _with(items: list[Any], place: int, item: Any) -> list[Any]:
    return [*items[:place], item, *items[place + 1 :]]


def _result(rule: Rule, kinds: list[Any]) -> Any:
    if INT_OR_FLOAT not in kinds:
        found = rule(*kinds)
        return found and found[0]
    results = {_result(rule, _with(kinds, kinds.index(INT_OR_FLOAT), kind)) for kind in (INT, FLOAT)} - {None}
    return INT_OR_FLOAT if len(results) > 1 else next(iter(results), None)


def _write(emit: Emitter, rule: Rule, kinds: list[Any], values: list[Any], result: Any) -> Any:
    """Apply `rule`, in a branch for each thing that an int-or-float can be."""
    builder = emit.builder
    if INT_OR_FLOAT not in kinds:
        if found := rule(*kinds):
            return emit.convert(found[1](emit, *values), found[0], result)
        emit.raise_if(cgutils.true_bit, TypeError, "unsupported operand type: 'float'")
        return emit.context.get_constant_null(result)
    place = kinds.index(INT_OR_FLOAT)
    either = emit.context.make_helper(builder, INT_OR_FLOAT, values[place])
    slot = cgutils.alloca_once(builder, emit.context.get_value_type(result))
    with builder.if_else(either.is_float) as branches:
        for branch, kind, field in zip(branches, (FLOAT, INT), ("as_float", "as_int"), strict=True):
            with branch:
                known = _with(values, place, getattr(either, field))
                builder.store(_write(emit, rule, _with(kinds, place, kind), known, result), slot)
    return builder.load(slot)


def _common(*kinds: Any) -> Any:
    kind = from_dtype(np.result_type(*(_ADAPTING[k] if k in _ADAPTING else np.dtype(k.name) for k in kinds)))
    return INT if all(map(is_integral, kinds)) and not isinstance(kind, types.Integer) else kind


def _rounded(emit: Emitter, values: Sequence[Any], kinds: Sequence[Any], target: Any) -> list[Any]:
    """As floats. Arithmetic rounds a large integer in Python too."""
    return [emit.context.cast(emit.builder, *pair, target) for pair in zip(values, kinds, strict=True)]


def _exact(emit: Emitter, values: Sequence[Any], kinds: Sequence[Any], target: Any) -> list[Any]:
    return [emit.convert(*pair, target) for pair in zip(values, kinds, strict=True)]


def _arithmetic(on_ints: Callable[..., Any], on_floats: Callable[..., Any] | None = None) -> Rule:
    def rule(*kinds: Any) -> Any:
        kind = _common(*kinds)
        if is_integral(kind):
            return kind, lambda emit, *values: emit.convert(
                on_ints(emit, *_exact(emit, _exact(emit, values, kinds, kind), [kind] * len(kinds), INT)),
                INT,
                kind,
            )
        return on_floats and (
            kind,
            lambda emit, *values: on_floats(emit, *_rounded(emit, values, kinds, kind)),
        )

    return rule


# Integers


def _overflow_if(emit: Emitter, condition: Any) -> None:
    emit.give_up_if(condition, "an integer passed 64 bits", "Use floats there")


def _checked(name: str) -> Callable[..., Any]:
    def write(emit: Emitter, a: Any, b: Any) -> Any:
        pair = getattr(emit.builder, f"s{name}_with_overflow")(a, b)
        _overflow_if(emit, emit.builder.extract_value(pair, 1))
        return emit.builder.extract_value(pair, 0)

    return write


def _is(emit: Emitter, a: Any, relation: str, b: Any) -> Any:
    compare = emit.builder.icmp_signed if isinstance(a.type, ir.IntType) else emit.builder.fcmp_ordered
    return compare(relation, a, b if isinstance(b, ir.Value) else a.type(b))


def _negative(emit: Emitter, a: Any) -> Any:
    return _checked("sub")(emit, a.type(0), a)


def _divided(function: Any) -> Callable[..., Any]:
    def write(emit: Emitter, a: Any, b: Any) -> Any:
        emit.raise_if(_is(emit, b, "==", 0), ZeroDivisionError, "division by zero")
        if isinstance(a.type, ir.IntType):
            _overflow_if(emit, emit.builder.and_(_is(emit, a, "==", -(2**63)), _is(emit, b, "==", -1)))
            return emit.numba(function, (INT, INT), a, b)
        if function is operator.truediv:
            return emit.builder.fdiv(a, b)
        # A variable that holds ints and floats is a float, and past this it may have lost the last digits.
        huge = _is(emit, emit.llvm("fabs", a), ">", float(EXACT))
        emit.give_up_if(huge, "a float past 2**53 has no exact remainder", "Use only integers there")
        kind = FLOAT if isinstance(a.type, ir.DoubleType) else types.float32
        return emit.numba(function, (kind, kind), a, b)

    return write


def _shifted(left: bool) -> Callable[..., Any]:
    def write(emit: Emitter, a: Any, count: Any) -> Any:
        builder = emit.builder
        emit.raise_if(_is(emit, count, "<", 0), ValueError, "negative shift count")
        far = _is(emit, count, ">", 63)
        count = builder.select(far, count.type(63), count)
        if not left:
            return builder.ashr(a, count)
        moved = builder.shl(a, count)
        lost = _is(emit, builder.ashr(moved, count), "!=", a)
        _overflow_if(emit, builder.or_(lost, builder.and_(far, _is(emit, a, "!=", 0))))
        return moved

    return write


def _integer_power(emit: Emitter, base: Any, exponent: Any) -> Any:
    """By squaring, from the exponent's lowest bit."""
    builder, times = emit.builder, partial(_checked("mul"), emit)
    emit.raise_if(_is(emit, exponent, "<", 0), ValueError, "Integers to negative powers are not allowed")
    start, loop, end = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    product, square, rest = nodes = [builder.phi(base.type) for _ in range(3)]
    one = base.type(1)
    grown = times(product, builder.select(builder.trunc(rest, cgutils.bool_t), square, one))
    left = builder.lshr(rest, one)
    more = _is(emit, left, "!=", 0)
    squared = times(square, builder.select(more, square, one))
    for node, first, following in zip(nodes, (one, base, exponent), (grown, squared, left), strict=True):
        node.add_incoming(first, start)
        node.add_incoming(following, builder.block)
    builder.cbranch(more, loop, end)
    builder.position_at_end(end)
    return grown


# Floats


def _is_finite(emit: Emitter, *values: Any) -> Any:
    finite = cgutils.true_bit
    for value in values:
        finite = emit.builder.and_(finite, _is(emit, emit.llvm("fabs", value), "<", math.inf))
    return finite


def _c_power(emit: Emitter, base: Any, exponent: Any) -> Any:
    """C's `pow`, which Python calls. LLVM would swap in routines that round differently."""
    builder = emit.builder
    if isinstance(base.type, ir.FloatType):
        return emit.llvm("pow", base, exponent)
    # `pow` errs by under 0.55 of the last digit, so it agrees with a product that erred by under 0.45.
    square = builder.fmul(base, base)
    error = emit.llvm("fma", base, base, builder.fneg(square))
    agrees = _is(emit, builder.fadd(square, builder.fmul(error, error.type(1.12))), "==", square)
    result = cgutils.alloca_once_value(builder, square)
    with builder.if_then(builder.not_(builder.and_(_is(emit, exponent, "==", 2.0), agrees))):
        kind = ir.FunctionType(base.type, [base.type] * 2)
        function = cgutils.get_or_insert_function(builder.module, kind, "pow")
        for attribute in ("nobuiltin", "readnone", "nounwind"):
            function.attributes.add(attribute)
        builder.store(builder.call(function, [base, exponent]), result)
    return builder.load(result)


def _float_power(emit: Emitter, base: Any, exponent: Any) -> Any:
    result = _c_power(emit, base, exponent)
    failed = emit.builder.and_(emit.builder.not_(_is_finite(emit, result)), _is_finite(emit, base, exponent))
    with cgutils.if_unlikely(emit.builder, failed):
        emit.raise_if(_is(emit, base, "==", 0), ZeroDivisionError, "0 cannot be raised to a negative power")
        emit.raise_if(_is(emit, result, "==", result), OverflowError, "the power is too large")
        emit.give_up_if(cgutils.true_bit, "a root of a negative number is complex", "Keep the base positive")
    return result


_plain_power = _arithmetic(_integer_power, _float_power)


def _power(*kinds: Any) -> Any:
    if _common(*kinds) != INT:
        return _plain_power(*kinds)

    def write(emit: Emitter, *values: Any) -> Any:
        either = emit.context.make_helper(emit.builder, INT_OR_FLOAT)
        base, exponent = _exact(emit, values, kinds, INT)
        either.is_float = _is(emit, exponent, "<", 0)
        with emit.builder.if_else(either.is_float) as (negative, otherwise):
            with negative:
                either.as_float = _float_power(emit, *_rounded(emit, values, kinds, FLOAT))
            with otherwise:
                either.as_int = _integer_power(emit, base, exponent)
        return either._getvalue()

    return INT_OR_FLOAT, write


def _quotient(*kinds: Any) -> Any:
    whole = all(map(is_integral, kinds))  # Python then rounds once, after dividing
    kind, convert = (FLOAT, _exact) if whole else (_common(*kinds), _rounded)
    return kind, lambda emit, *values: _divided(operator.truediv)(emit, *convert(emit, values, kinds, kind))


def _to_integer(rounding: str, target: Any = INT) -> Rule:
    def rule(kind: Any) -> Any:
        def write(emit: Emitter, value: Any) -> Any:
            if not is_integral(kind):
                value = emit.llvm(rounding, value)
                with cgutils.if_unlikely(
                    emit.builder, emit.builder.not_(_is(emit, emit.llvm("fabs", value), "<", 2.0**63))
                ):
                    is_nan = emit.builder.fcmp_unordered("uno", value, value)
                    emit.raise_if(is_nan, ValueError, "cannot convert float NaN to integer")
                    infinite = emit.builder.not_(_is_finite(emit, value))
                    emit.raise_if(infinite, OverflowError, "cannot convert float infinity to integer")
                    _overflow_if(emit, cgutils.true_bit)
                return emit.convert(emit.builder.fptosi(value, ir.IntType(64)), INT, target)
            return emit.convert(value, kind, target)

        return target, write

    return rule


def _to_float(kind: Any) -> Any:
    return FLOAT, lambda emit, value: _rounded(emit, [value], [kind], FLOAT)[0]


def _of_math(function: Any) -> Rule:
    """As Python's `math`: a result that is not finite is an error, unless an argument explains it."""

    def rule(*kinds: Any) -> Any:
        def write(emit: Emitter, *given: Any) -> Any:
            builder, values = emit.builder, _rounded(emit, given, kinds, FLOAT)
            if function is math.pow:
                result = _c_power(emit, *values)
            elif function is math.fmod:
                result = builder.frem(*values)
            else:
                result = emit.numba(function, [FLOAT] * len(values), *values)
            with cgutils.if_unlikely(builder, builder.not_(_is_finite(emit, result))):
                numbers = builder.fcmp_ordered("ord", values[0], values[-1])
                undefined = builder.and_(numbers, builder.fcmp_unordered("uno", result, result))
                pole = builder.or_(_is(emit, values[0], "==", 0), cgutils.bool_t(function not in _GROWING))
                finite = _is_finite(emit, *values)
                emit.raise_if(
                    builder.or_(undefined, builder.and_(finite, pole)), ValueError, "math domain error"
                )
                emit.raise_if(finite, OverflowError, "math range error")
            return result

        return FLOAT, write

    return rule


_GROWING = (math.exp, math.exp2, math.expm1, math.sinh, math.cosh, math.pow, math.gamma, math.lgamma)


# Both


def _comparison(relation: str) -> Callable[..., Any]:
    def rule(*kinds: Any) -> Any:
        kind = INT if all(map(is_integral, kinds)) else _common(*kinds)

        def write(emit: Emitter, *values: Any) -> Any:
            a, b = _exact(emit, values, kinds, kind)
            return emit.builder.not_(_is(emit, a, "==", b)) if relation == "!=" else _is(emit, a, relation, b)

        return BOOL, write

    return rule


def _extreme(relation: str) -> Rule:
    """The first, unless the second is strictly beyond it. That decides what becomes of a NaN."""

    def rule(*kinds: Any) -> Any:
        kind = kinds[0] if kinds[0] == kinds[1] else INT if all(map(is_integral, kinds)) else FLOAT

        def write(emit: Emitter, *values: Any) -> Any:
            beyond = _comparison(relation)(*kinds[::-1])[1](emit, *values[::-1])
            return emit.builder.select(beyond, *_exact(emit, values, kinds, kind)[::-1])

        return kind, write

    return rule


def _instruction(name: str) -> Callable[..., Any]:
    return lambda emit, *values: getattr(emit.builder, name)(*values)


def _bitwise(name: str) -> Rule:
    write = _instruction(name)
    return lambda *kinds: (BOOL, write) if kinds == (BOOL, BOOL) else _arithmetic(write)(*kinds)


def _inverse(kind: Any) -> Any:
    if kind == BOOL:
        raise TypingError("tabrl: ~ on a truth value is `not` in NumPy, but -1 or -2 in Python. Write `not`.")
    return (kind, _instruction("not_")) if is_integral(kind) else None


_RELATIONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}
_OPERATORS: dict[str, Rule] = {
    **{name: _arithmetic(_checked(name), _instruction(f"f{name}")) for name in ("add", "sub", "mul")},
    **{name: _arithmetic(*[_divided(getattr(operator, name))] * 2) for name in ("floordiv", "mod")},
    **{name: _bitwise(name) for name in ("and_", "or_", "xor")},
    "truediv": _quotient,
    "pow": _power,
    "lshift": _arithmetic(_shifted(left=True)),
    "rshift": _arithmetic(_shifted(left=False)),
}
_absolute = _arithmetic(
    lambda emit, a: emit.builder.select(_is(emit, a, "<", 0), _negative(emit, a), a),
    lambda emit, a: emit.llvm("fabs", a),
)
_MATH = "sqrt exp exp2 expm1 log log1p log2 log10 sin cos tan asin acos sinh cosh acosh atanh gamma lgamma"
_SIZED = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
_RULES: dict[tuple[Any, int], Rule] = {
    **{(getattr(operator, name), 2): rule for name, rule in _OPERATORS.items()},
    **{(getattr(operator, f"i{name.rstrip('_')}"), 2): rule for name, rule in _OPERATORS.items()},
    **{(getattr(operator, name), 2): _comparison(relation) for name, relation in _RELATIONS.items()},
    **{(getattr(math, name), 1): _of_math(getattr(math, name)) for name in _MATH.split()},
    **{(getattr(math, name), 1): _to_integer(name) for name in ("floor", "ceil", "trunc")},
    **{(function, 2): _of_math(function) for function in (math.pow, math.fmod)},
    **{(kind, 1): _to_integer("trunc", from_dtype(np.dtype(kind))) for kind in _SIZED},
    (operator.neg, 1): _arithmetic(_negative, _instruction("fneg")),
    (operator.pos, 1): _arithmetic(lambda emit, a: a, lambda emit, a: a),
    (operator.invert, 1): _inverse,
    (abs, 1): _absolute,
    (int, 1): _to_integer("trunc"),
    (round, 1): _to_integer("rint"),
    (float, 1): _to_float,
    (pow, 2): _power,
    (np.power, 2): _plain_power,
    (min, 2): _extreme("<"),
    (max, 2): _extreme(">"),
}
# By function and number of arguments.
FAITHFUL = {key: _defined(key[0], rule, key[1]) for key, rule in _RULES.items()}
whole_power = _defined(operator.pow, _plain_power, 2)  # for an exponent that cannot be negative


@intrinsic
def product_error(typing: Any, a: Any, b: Any) -> Any:
    """What rounding took from `a * b`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return Emitter(context, builder).llvm("fma", *values, builder.fneg(builder.fmul(*values)))

    return FLOAT(FLOAT, FLOAT), emit
