"""Compiled expressions against Python's own, on ordinary and on extreme numbers."""

import itertools
import math
import random
import warnings

import numpy as np
from numba import types

from tabrl.compiler.api import compile_closure
from tabrl.errors import ProblemError
from tabrl.kernels.users.generators import generator_at

INTS = [0, 1, -1, 2, -3, 7, 10]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 2.675, 0.1, 25.0]
HUGE_INTS = [63, 64, -70, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
HUGE_FLOATS = [1e-300, 800.0, 1e19, -1e308, math.inf, -math.inf, math.nan]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<", "==", "!=", ">="]


def both(value):
    return float(value), int(value) if abs(float(value)) < 9e18 else 0


def two_ways(expressions):
    """Each expression of the ints i and j, the floats x and y, and rng: as Python, and compiled."""
    lines = [f" if which == {place}: return both({text})" for place, text in enumerate(expressions)]
    scope = {"math": math, "np": np, "both": both, "WEIGHTS": [0.2, 0.3, 0.5]}
    scope |= {"BYTES": np.array([0, 3, 200], np.uint8), "SINGLES": np.array([0.1, 0.7, 3], np.float32)}
    exec("\n".join(["def choose(which, i, j, x, y, rng):", *lines, " return 0.0, 0"]), scope)
    choose = scope["choose"]

    def entry(which, i, j, x, y, address):
        return choose(which, i, j, x, y, generator_at(address))

    signature = (*[types.int64] * 3, *[types.float64] * 2, types.intp)
    return choose, compile_closure(entry, signature, "").call


def outcome(function, *arguments):
    try:
        with warnings.catch_warnings(action="ignore"):
            return repr(function(*arguments))
    except Exception as error:
        return type(error)


def differences(expressions, cases, may_give_up):
    plain, compiled = two_ways(expressions)
    ours, theirs = np.random.SFC64(0), np.random.SFC64(0)
    rng, address, found = np.random.Generator(theirs), ours.ctypes.bit_generator.value, []
    for (which, text), case in itertools.product(enumerate(expressions), cases):
        start = ours.state
        got = outcome(compiled, which, *case, address)
        if got is ProblemError and may_give_up(case):
            continue
        theirs.state = start
        expected = outcome(plain, which, *case, rng)
        is_complex = expected is TypeError and got is ProblemError
        if got != expected and not is_complex:
            found.append((text, case, got, expected))
    return list({one[0]: one for one in found}.values())


def cases_of(ints, floats, count):
    draw = random.Random(0)
    return [(*draw.choices(ints, k=2), *draw.choices(floats, k=2)) for _ in range(count)]


ORDINARY, EXTREME = cases_of(INTS, FLOATS, 150), cases_of(INTS + HUGE_INTS, FLOATS + HUGE_FLOATS, 600)


def test_each_operator_and_function():
    pairs = [
        ("i", "j"),
        ("i", "x"),
        ("x", "j"),
        ("x", "y"),
        ("(i < 1)", "(x < 1)"),
        ("(2 ** (i % 7 - 3))", "j"),
    ]
    expressions = [f"{a} {operator} {b}" for a, b in pairs for operator in OPERATORS]
    expressions += [f"{a} {operator} j" for a in ("i", "2 ** i") for operator in ("<<", ">>", "&", "|", "^")]
    of_one = ("-", "abs", "int", "round", "float", "math.floor", "math.ceil", "math.sqrt", "math.log")
    expressions += [f"{name}({a})" for name in of_one for a in "ix"]
    of_float = ("exp", "log1p", "log2", "log10", "sin", "acos", "cosh", "atanh")
    expressions += [f"math.{name}(x)" for name in of_float]
    of_two = ("min", "max", "math.pow", "math.fmod", "math.log")
    expressions += [f"{name}({a}, y)" for name in of_two for a in "ix"]
    expressions += ["~i", "x ** 2", "(x + 0.3) ** 3", "max(x, y, i)", "min([x, y, 1.0])", "sum((i, j, i))"]
    expressions += ["round(x, j % 5 - 2)", "round(i * 5, -1)", "divmod(i, j)[1]", "sum([x, y, 0.1])"]
    expressions += [
        "math.comb(i, j)",
        "math.factorial(i)",
        "math.prod((i, j))",
        "math.ldexp(x, j)",
        "any([x, y]) + all((i, j))",
        "i if x < y else x",
    ]
    assert differences(expressions, ORDINARY + EXTREME, EXTREME.__contains__) == []


def test_random_expressions():
    draw = random.Random(1)

    def expression(depth):
        if not depth:
            return draw.choice(["i", "j", "x", "y", "2", "3", "0.5", "(i > 0)"])
        a, b = expression(depth - 1), expression(draw.randrange(depth))
        forms = [f"({a} {operator} {b})" for operator in OPERATORS[:8]]
        return draw.choice([*forms, f"max({a}, {b})", f"int({a})", f"-({a})", f"({a} if x < y else {b})"])

    expressions = [expression(3) for _ in range(40)]
    found = differences(expressions, ORDINARY + EXTREME, lambda case: True)
    assert [one for one in found if one[2].replace("-0.0", "0.0") != one[3].replace("-0.0", "0.0")] == []


def test_numpys_small_types():
    expressions = [f"BYTES[i % 3] {operator} j" for operator in ("+", "-", "*", "<", "&")]
    expressions += [f"SINGLES[i % 3] {operator} x" for operator in ("+", "*", "<", "==")]
    assert differences([*expressions, "np.int8(i * 20)"], ORDINARY, lambda case: case[:2] != (1, 1)) == []


def test_each_draw_is_numpys_or_raises_as_numpy_does():
    one = "standard_gamma standard_t exponential rayleigh pareto power weibull chisquare poisson geometric"
    two = "uniform normal laplace gumbel logistic lognormal vonmises gamma beta wald noncentral_chisquare f"
    calls = [f"{name}()" for name in ("random", "standard_normal", "standard_exponential", "standard_cauchy")]
    calls += [f"{name}(x)" for name in f"{one} logseries zipf".split()] + [
        f"{name}(x, y)" for name in two.split()
    ]
    calls += [
        "noncentral_f(x, j, y)",
        "triangular(x, y, i)",
        "binomial(i * 20, x)",
        "negative_binomial(i, x)",
    ]
    calls += ["hypergeometric(i, j, 3)", "integers(i)", "integers(i, j, endpoint=True)", "integers(i << 40)"]
    calls += ["choice(i)", "choice(WEIGHTS)", "choice(2, p=[x, 1 - x])", "choice((4, 5, 6.5), p=WEIGHTS)"]
    calls += ["permutation(5)[i]", "normal(scale=x, size=(2, 2))[1, 1]", "poisson(30, 3)[2]"]
    assert differences([f"rng.{call}" for call in calls], ORDINARY, lambda case: False) == []
