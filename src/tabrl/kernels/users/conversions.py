"""Numbers that pass from one machine type to another unchanged, or raise."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_cast, models, register_model

from tabrl.errors import ProblemError

EXACT = 2**53  # a float holds every integer up to here


class _IntOrFloat(types.Type):
    """The type of `2 ** k`, which is an int or a float by the sign of `k`, and of sums with it."""

    def unify(self, context: Any, other: Any) -> Any:
        return self if is_number(other) else None


INT_OR_FLOAT = _IntOrFloat("int or float")


@register_model(_IntOrFloat)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        fields = [("is_float", types.boolean), ("as_int", types.int64), ("as_float", types.float64)]
        super().__init__(manager, kind, fields)


def is_integral(kind: Any) -> bool:
    return isinstance(kind, types.Integer | types.Boolean)


def is_number(kind: Any) -> bool:
    return is_integral(kind) or isinstance(kind, types.Float | _IntOrFloat)


def is_like(kind: Any, example: Any) -> bool:
    """Whether both are numbers, or tuples of numbers with one shape."""
    if not isinstance(example, types.BaseTuple):
        return is_number(kind)
    return (
        isinstance(kind, types.BaseTuple) and len(kind) == len(example) and all(map(is_like, kind, example))
    )


class Emitter:
    """Writes machine code that raises, naming the user's line that is being compiled."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def raise_if(self, condition: Any, error: type[Exception], message: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            text = message + getattr(self.builder, "place", "")
            self.context.call_conv.return_user_exc(self.builder, error, (text,))

    def give_up_if(self, condition: Any, cause: str, remedy: str) -> None:
        """Python would go on here, with a value that machine numbers cannot hold."""
        place = getattr(self.builder, "place", "")
        message = f"Compiled code cannot follow Python{place}: {cause}. {remedy}, or pass compile=False."
        with cgutils.if_unlikely(self.builder, condition):
            self.context.call_conv.return_user_exc(self.builder, ProblemError, (message,))

    def numba(self, function: Any, kinds: Any, *values: Any) -> Any:
        """Numba's own `function`, on values of exactly the types that it takes."""
        typing = self.context.typing_context
        callee = typing.resolve_value_type(function)
        signature = callee.get_call_type(typing, tuple(kinds), {})
        return self.context.get_function(callee, signature)(self.builder, values)

    def llvm(self, name: str, *values: Any) -> Any:
        kinds = [value.type for value in values]
        function = self.builder.module.declare_intrinsic(
            f"llvm.{name}", kinds[:1], ir.FunctionType(kinds[0], kinds)
        )
        return self.builder.call(function, values)

    def convert(self, value: Any, source: Any, target: Any) -> Any:
        self._check(value, source, target)
        return self.context.cast(self.builder, value, source, target)

    def _check(self, value: Any, source: Any, target: Any) -> None:
        builder, source, target = self.builder, types.unliteral(source), types.unliteral(target)
        target = target.type if isinstance(target, types.Optional) else target
        if source == target:
            return
        if isinstance(source, types.BaseTuple) and isinstance(target, types.BaseTuple):
            for part in zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True):
                self._check(*part)
        elif isinstance(source, types.Optional) and is_number(source.type) and source.type != target:
            held = self.context.make_helper(builder, source, value)
            with builder.if_then(cgutils.as_bool_bit(builder, held.valid)):
                self._check(held.data, source.type, target)
        elif isinstance(source, types.Integer) and is_integral(target):
            wide = (builder.sext if source.signed else builder.zext)(value, ir.IntType(128))
            low, high = map(wide.type, _limits(target))
            outside = builder.or_(builder.icmp_signed("<", wide, low), builder.icmp_signed(">", wide, high))
            self.give_up_if(outside, f"an integer does not fit in {target}", _WIDEN)
        elif isinstance(source, types.Integer) and source.bitwidth == 64 and target == types.float64:
            shifted = builder.add(value, value.type(EXACT)) if source.signed else value
            with cgutils.if_unlikely(builder, builder.icmp_unsigned(">", shifted, value.type(EXACT))):
                real = self.context.cast(builder, value, source, target)
                back = self.context.cast(builder, real, target, source)
                huge = builder.fcmp_ordered(">=", real, real.type(float(_limits(source)[1] + 1)))
                changed = builder.select(huge, cgutils.true_bit, builder.icmp_signed("!=", back, value))
                self.give_up_if(
                    changed, "an integer past 2**53 is used as a float", "Convert it with float()"
                )
        elif isinstance(source, types.Float) and is_integral(target):
            low, high = _limits(target)
            held = builder.fcmp_ordered("==", self.llvm("trunc", value), value)
            held = builder.and_(held, builder.fcmp_ordered(">=", value, value.type(float(low))))
            held = builder.and_(held, builder.fcmp_ordered("<", value, value.type(float(high + 1))))
            remedy = "Start a list that is to hold floats with floats, such as 0.0"
            self.give_up_if(builder.not_(held), f"a float does not fit in {target}", remedy)


_WIDEN = "Convert NumPy's small integers with int(), use floats"


def _limits(kind: Any) -> tuple[int, int]:
    return (0, 1) if isinstance(kind, types.Boolean) else (kind.minval, kind.maxval)


@lower_cast(types.Boolean, _IntOrFloat)
@lower_cast(types.Integer, _IntOrFloat)
@lower_cast(types.Float, _IntOrFloat)
def _to_either(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    either, emitter = cgutils.create_struct_proxy(target)(context, builder), Emitter(context, builder)
    if is_integral(source):
        either.as_int = emitter.convert(value, source, types.int64)
    else:
        either.is_float, either.as_float = cgutils.true_bit, emitter.convert(value, source, types.float64)
    return either._getvalue()


@lower_cast(_IntOrFloat, types.Number)
def _from_either(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    either, emitter = cgutils.create_struct_proxy(source)(context, builder, value), Emitter(context, builder)
    whole = emitter.convert(either.as_int, types.int64, target)  # 0 if it is a float
    if is_integral(target):
        emitter.raise_if(either.is_float, TypeError, "a float cannot be interpreted as an integer")
        return whole
    return builder.select(either.is_float, emitter.convert(either.as_float, types.float64, target), whole)


def settled(kind: Any, number: Any) -> Any:
    """`kind`, with `number` in place of each int-or-float in it."""
    if isinstance(kind, types.BaseTuple) and any(settled(part, number) != part for part in kind):
        parts = [settled(part, number) for part in kind]
        return types.BaseTuple.from_types(parts, getattr(kind, "instance_class", None))
    return number if kind == INT_OR_FLOAT else kind


def converter(source: Any, target: Any) -> Any:
    """The definition of an intrinsic that converts its one argument."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = Emitter(context, builder).convert(arguments[0], source, target)
        context.nrt.incref(builder, target, value)
        return value

    return target(source), emit


@intrinsic(prefer_literal=True)
def as_float(typing: Any, value: Any) -> Any:
    """`value` for code that knows no int-or-float."""
    return converter(value, settled(value, types.float64))


@intrinsic
def as_int(typing: Any, value: Any) -> Any:
    """`value` where Python needs an integer."""
    return converter(value, types.int64 if value == types.boolean else settled(value, types.int64))


@intrinsic(prefer_literal=True)
def require_assigned(typing: Any, flag: Any, name: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        message = f"cannot access local variable {name.literal_value!r} before it is assigned"
        Emitter(context, builder).raise_if(builder.not_(arguments[0]), UnboundLocalError, message)
        return context.get_dummy_value()

    return types.none(types.boolean, name), emit
