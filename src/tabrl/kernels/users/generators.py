"""The `rng` that compiled code gets. It calls NumPy's own C routines, so its draws are NumPy's.

NumPy checks the arguments in Python, before those routines, so the checks are repeated here.
"""

import ctypes
import inspect
import math
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, models, overload_method, register_model

from tabrl.kernels.users.conversions import Emitter, is_number
from tabrl.kernels.users.sequences import uniform as same_type

_COUNTS = "poisson binomial negative_binomial geometric hypergeometric zipf logseries bounded_uint64 interval"
_REALS = (
    "standard_uniform uniform standard_normal normal standard_exponential exponential standard_gamma gamma "
    "beta f noncentral_f chisquare noncentral_chisquare standard_cauchy standard_t pareto weibull power "
    "laplace gumbel logistic lognormal rayleigh wald triangular vonmises"
)
_LIBRARY = ctypes.CDLL(np.random._generator.__file__)  # as in NumPy's guide to extending its generators
for _name in f"{_COUNTS} {_REALS}".split():
    binding.add_symbol(f"numpy_{_name}", ctypes.cast(_LIBRARY[f"random_{_name}"], ctypes.c_void_p).value)
_LARGEST_MEAN = 2.0**63 - 10 * 2**31.5


class Rng(types.Type):
    """The address of a `bitgen_t`."""


RNG = Rng("rng")
register_model(Rng)(models.OpaqueModel)


@intrinsic
def generator_at(typing: Any, address: Any) -> Any:
    """A generator over the `bitgen_t` struct at `address`."""
    return RNG(types.intp), lambda context, builder, signature, arguments: builder.inttoptr(
        arguments[0], cgutils.voidptr_t
    )


def _is_given(argument: Any) -> bool:
    return not (argument is None or isinstance(argument, types.NoneType | types.Omitted))


@intrinsic(prefer_literal=True)
def _draw(typing: Any, name: Any, rng: Any, size: Any, parameters: Any) -> Any:
    """What the C routine `random_<name>` gives for these parameters, or an array of `size` such draws."""
    if not isinstance(name, types.StringLiteral):
        return None
    routine = name.literal_value
    kind = types.int64 if routine in _COUNTS.split() else types.float64
    result = kind
    if _is_given(size):
        size = types.unliteral(size)
        result = types.Array(kind, len(size) if isinstance(size, types.BaseTuple) else 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [arguments[1], *cgutils.unpack_tuple(builder, arguments[3], len(parameters))]
        if routine == "binomial":  # it keeps its set-up in a struct of 17 words
            values.append(cgutils.alloca_once(builder, ir.ArrayType(cgutils.intp_t, 32), zfill=True))
        prototype = ir.FunctionType(context.get_value_type(kind), [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, prototype, f"numpy_{routine}")
        if routine == "standard_uniform":  # the commonest draw only calls the struct's `next_double(state)`
            fields = builder.bitcast(values[0], cgutils.voidptr_t.as_pointer())
            values = [builder.load(fields)]
            function = builder.bitcast(builder.load(cgutils.gep(builder, fields, 3)), prototype.as_pointer())
        if result == kind:
            return builder.call(function, values)
        empty = _empty_counts if kind == types.int64 else _empty_reals
        array = context.compile_internal(builder, empty, result(size), [arguments[2]])
        view = context.make_array(result)(context, builder, array)
        with cgutils.for_range(builder, view.nitems) as loop:
            builder.store(builder.call(function, values), builder.gep(view.data, [loop.index]))
        return array

    return result(name, rng, size, parameters), emit


def _empty_counts(size: Any) -> Any:
    return np.empty(size, np.int64)


def _empty_reals(size: Any) -> Any:
    return np.empty(size)


def _number(target: Any, problem: Any = None, message: str = "") -> Any:
    """An intrinsic `(value, name)` that converts an argument, and raises if `problem(builder, value)`."""

    @intrinsic(prefer_literal=True)
    def checked(typing: Any, value: Any, name: Any) -> Any:
        value = value.type if isinstance(value, types.Optional) else value
        if not isinstance(name, types.StringLiteral):
            return None
        if not is_number(value):
            raise TypingError(f"tabrl: compiled, rng takes one number as {name.literal_value}, not {value}.")

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            emitter = Emitter(context, builder)
            if target == types.int64:
                whole = (
                    emitter.llvm("trunc", arguments[0]) if isinstance(value, types.Float) else arguments[0]
                )
                return emitter.convert(whole, value, target)
            number = context.cast(builder, arguments[0], value, target)
            if problem:
                emitter.raise_if(problem(builder, number), ValueError, f"{name.literal_value} {message}")
            return number

        return target(value, name), emit

    return checked


def _has_sign(builder: Any, value: Any) -> Any:
    negative = builder.icmp_signed("<", builder.bitcast(value, ir.IntType(64)), ir.IntType(64)(0))
    return builder.or_(negative, builder.fcmp_unordered("uno", value, value))


_whole, _real = _number(types.int64), _number(types.float64)
_not_negative = _number(types.float64, _has_sign, "< 0 or is NaN")
_positive = _number(
    types.float64, lambda builder, x: builder.fcmp_unordered("<=", x, x.type(0)), "<= 0 or is NaN"
)


def _method(code: Any) -> Any:
    """Make `code` a method of `rng`."""

    def choose(*given: Any, **named: Any) -> Any:
        return code

    choose.__signature__ = inspect.signature(code)  # type: ignore[attr-defined]
    overload_method(Rng, code.__name__, jit_options={"forceinline": True}, strict=False)(choose)
    return code


@_method
def random(rng: Any, size: Any = None) -> Any:
    return _draw("standard_uniform", rng, size, ())


@_method
def uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    width = _real(high, "high") - _real(low, "low")
    if not math.isfinite(width):
        raise OverflowError("high - low range exceeds valid bounds")
    return _draw("uniform", rng, size, (_real(low, "low"), _not_negative(width, "high - low")))


@_method
def integers(
    rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: Any = False
) -> Any:
    _only_int64(dtype)
    if high is None:
        start, stop = 0, _whole(low, "low")
    else:
        start, stop = _whole(low, "low"), _whole(high, "high")
    if start > stop or (start == stop and not endpoint):
        raise ValueError("low >= high")
    return _draw("bounded_uint64", rng, size, (start, stop - start - (0 if endpoint else 1), 0, 0))


@intrinsic
def _only_int64(typing: Any, dtype: Any) -> Any:
    if getattr(dtype, "dtype", None) != types.int64 and getattr(dtype, "typing_key", None) is not int:
        raise TypingError("tabrl: compiled, rng.integers draws only np.int64. Leave dtype out.")
    return types.none(dtype), lambda context, *_: context.get_dummy_value()


@_method
def standard_normal(rng: Any, size: Any = None) -> Any:
    return _draw("standard_normal", rng, size, ())


@_method
def standard_exponential(rng: Any, size: Any = None) -> Any:
    return _draw("standard_exponential", rng, size, ())


@_method
def standard_cauchy(rng: Any, size: Any = None) -> Any:
    return _draw("standard_cauchy", rng, size, ())


@_method
def standard_gamma(rng: Any, shape: Any, size: Any = None) -> Any:
    return _draw("standard_gamma", rng, size, (_not_negative(shape, "shape"),))


@_method
def standard_t(rng: Any, df: Any, size: Any = None) -> Any:
    return _draw("standard_t", rng, size, (_positive(df, "df"),))


@_method
def normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _draw("normal", rng, size, (_real(loc, "loc"), _not_negative(scale, "scale")))


@_method
def laplace(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _draw("laplace", rng, size, (_real(loc, "loc"), _not_negative(scale, "scale")))


@_method
def gumbel(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _draw("gumbel", rng, size, (_real(loc, "loc"), _not_negative(scale, "scale")))


@_method
def logistic(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _draw("logistic", rng, size, (_real(loc, "loc"), _not_negative(scale, "scale")))


@_method
def lognormal(rng: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return _draw("lognormal", rng, size, (_real(mean, "mean"), _not_negative(sigma, "sigma")))


@_method
def vonmises(rng: Any, mu: Any, kappa: Any, size: Any = None) -> Any:
    return _draw("vonmises", rng, size, (_real(mu, "mu"), _not_negative(kappa, "kappa")))


@_method
def exponential(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _draw("exponential", rng, size, (_not_negative(scale, "scale"),))


@_method
def rayleigh(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _draw("rayleigh", rng, size, (_not_negative(scale, "scale"),))


@_method
def gamma(rng: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _draw("gamma", rng, size, (_not_negative(shape, "shape"), _not_negative(scale, "scale")))


@_method
def beta(rng: Any, a: Any, b: Any, size: Any = None) -> Any:
    return _draw("beta", rng, size, (_positive(a, "a"), _positive(b, "b")))


@_method
def wald(rng: Any, mean: Any, scale: Any, size: Any = None) -> Any:
    return _draw("wald", rng, size, (_positive(mean, "mean"), _positive(scale, "scale")))


@_method
def pareto(rng: Any, a: Any, size: Any = None) -> Any:
    return _draw("pareto", rng, size, (_positive(a, "a"),))


@_method
def power(rng: Any, a: Any, size: Any = None) -> Any:
    return _draw("power", rng, size, (_positive(a, "a"),))


@_method
def weibull(rng: Any, a: Any, size: Any = None) -> Any:
    return _draw("weibull", rng, size, (_not_negative(a, "a"),))


@_method
def chisquare(rng: Any, df: Any, size: Any = None) -> Any:
    return _draw("chisquare", rng, size, (_positive(df, "df"),))


@_method
def noncentral_chisquare(rng: Any, df: Any, nonc: Any, size: Any = None) -> Any:
    return _draw("noncentral_chisquare", rng, size, (_positive(df, "df"), _not_negative(nonc, "nonc")))


@_method
def f(rng: Any, dfnum: Any, dfden: Any, size: Any = None) -> Any:
    return _draw("f", rng, size, (_positive(dfnum, "dfnum"), _positive(dfden, "dfden")))


@_method
def noncentral_f(rng: Any, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Any:
    parameters = _positive(dfnum, "dfnum"), _positive(dfden, "dfden"), _not_negative(nonc, "nonc")
    return _draw("noncentral_f", rng, size, parameters)


@_method
def triangular(rng: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    if not left <= mode <= right or left == right:
        raise ValueError("left <= mode <= right and left < right must hold")
    return _draw("triangular", rng, size, (_real(left, "left"), _real(mode, "mode"), _real(right, "right")))


@_method
def poisson(rng: Any, lam: Any = 1.0, size: Any = None) -> Any:
    if not 0 <= _real(lam, "lam") <= _LARGEST_MEAN:
        raise ValueError("lam < 0, lam is NaN or lam is too large")
    return _draw("poisson", rng, size, (_real(lam, "lam"),))


@_method
def binomial(rng: Any, n: Any, p: Any, size: Any = None) -> Any:
    if not 0 <= _real(p, "p") <= 1 or _whole(n, "n") < 0:
        raise ValueError("n < 0, p < 0, p > 1 or p is NaN")
    return _draw("binomial", rng, size, (_real(p, "p"), _whole(n, "n")))


@_method
def negative_binomial(rng: Any, n: Any, p: Any, size: Any = None) -> Any:
    if not 0 < p <= 1 or (1 - p) / p * (_positive(n, "n") + 10 * math.sqrt(n)) > _LARGEST_MEAN:
        raise ValueError("p <= 0, p > 1, p is NaN, or n is too large for p")
    return _draw("negative_binomial", rng, size, (_real(n, "n"), _real(p, "p")))


@_method
def geometric(rng: Any, p: Any, size: Any = None) -> Any:
    if not 0 < _real(p, "p") <= 1:
        raise ValueError("p <= 0, p > 1 or p is NaN")
    return _draw("geometric", rng, size, (_real(p, "p"),))


@_method
def logseries(rng: Any, p: Any, size: Any = None) -> Any:
    if not 0 <= _real(p, "p") < 1:
        raise ValueError("p < 0, p >= 1 or p is NaN")
    return _draw("logseries", rng, size, (_real(p, "p"),))


@_method
def zipf(rng: Any, a: Any, size: Any = None) -> Any:
    if not _real(a, "a") > 1:
        raise ValueError("a <= 1 or a is NaN")
    return _draw("zipf", rng, size, (_real(a, "a"),))


@_method
def hypergeometric(rng: Any, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
    good, bad, drawn = _whole(ngood, "ngood"), _whole(nbad, "nbad"), _whole(nsample, "nsample")
    if not (0 <= good < 10**9 and 0 <= bad < 10**9 and 0 <= drawn <= good + bad):
        raise ValueError("ngood and nbad must be from 0 to 10**9, and nsample from 0 to their sum")
    return _draw("hypergeometric", rng, size, (good, bad, drawn))


@overload_method(Rng, "shuffle", strict=False)
def _shuffle(rng: Any, x: Any) -> Any:
    def shuffle(rng: Any, x: Any) -> None:
        for last in range(len(x) - 1, 0, -1):
            other = _draw("interval", rng, None, (last,))
            x[last], x[other] = x[other], x[last]

    return shuffle if getattr(x, "ndim", 1) == 1 else None


@overload_method(Rng, "permutation", strict=False)
def _permutation(rng: Any, x: Any) -> Any:
    def of_count(rng: Any, x: Any) -> Any:
        return rng.permutation(np.arange(x))

    def of_sequence(rng: Any, x: Any) -> Any:
        items = np.asarray(x).copy()
        rng.shuffle(items)
        return items

    return of_count if isinstance(x, types.Integer) else of_sequence


@overload_method(Rng, "choice", jit_options={"forceinline": True}, strict=False)
def _choice(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    """One of `a`, or a number below it."""

    def of_sequence(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        return same_type(a)[rng.choice(len(a), p=p)]

    def evenly(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        if a < 1:
            raise ValueError("there is nothing to choose from")
        return _draw("bounded_uint64", rng, None, (0, _whole(a, "a") - 1, 0, 0))

    def weighted(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        total = 0.0
        for weight in same_type(p):
            if not weight >= 0:
                raise ValueError("a probability is negative or NaN")
            total += weight
        if len(p) != a or not abs(total - 1) <= tolerance:
            raise ValueError("p needs one probability for each choice, and they must sum to 1")
        point, running, passed = _draw("standard_uniform", rng, None, ()), 0.0, 0
        for weight in same_type(p):
            running += weight
            passed += running / total <= point
        return passed

    if _is_given(size) or not (replace is True or isinstance(replace, types.Omitted)):
        raise TypingError(
            "tabrl: compiled, rng.choice draws one value. Call it in a loop, or use permutation."
        )
    tolerance = math.sqrt(np.finfo(np.float32 if getattr(p, "dtype", 0) == types.float32 else float).eps)
    return of_sequence if not isinstance(a, types.Integer) else weighted if _is_given(p) else evenly
