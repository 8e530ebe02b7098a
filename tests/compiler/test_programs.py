"""Whole functions: compiled, each gives what Python gives, or says why it cannot."""

import enum
import functools
import math
import random
import types
from typing import NamedTuple

import numba
import numpy as np
import pytest

import tabrl
from tabrl.compiler.api import compile_closure
from tabrl.errors import ProblemError
from tabrl.kernels.users.generators import generator_at

PRICES = [50, 100, 150]
NEIGHBOURS = [[1], [0, 2], [], [0.5]]
MOVES = [(0, 1), (1, 0), (0, -1)]
TABLE = np.array([3.0, 1.0, 2.0])
SINGLES = TABLE.astype(np.float32)
LARGE = np.arange(300_000.0).reshape(3, -1)
settings = types.ModuleType("settings")
settings.COSTS, settings.halved = [1, 2, 4], lambda k: 2**-k
BITS = np.random.SFC64(0)
OWN_RNG = np.random.default_rng(0)
count = 0


class Point(NamedTuple):
    x: int
    y: float


class Move(enum.IntEnum):
    STAY = 0
    GO = 1


def compiled(function):
    def entry(k, address):
        return function(k, generator_at(address))

    call = compile_closure(entry, (numba.int64, numba.intp), "Try otherwise.").call
    return lambda k: call(k, BITS.ctypes.bit_generator.value)


def bit(k):
    return 2**k


def fibonacci(k):
    if k < 2:
        return k
    return fibonacci(k - 1) + fibonacci(k - 2)


def is_cheap(k):
    return TABLE[k] < 2.5


def powers_as_indices_and_as_chances(k, rng):
    mask = 0
    for place in range(k + 1):
        mask += 2 ** (place + 1)
    return PRICES[bit(k) % 3] + len(range(bit(k))) + (mask & bit(k)) + math.sqrt(bit(-k)), 3 ** (
        k + 35
    ) % 1000


def global_lists(k, rng):
    return (
        PRICES[k > 0] + sum(PRICES[k:]) + PRICES.index(100) + len(list(PRICES) * 2) + (k * 50 in PRICES),
        sum(NEIGHBOURS[k]) + MOVES[k][1] + (np.asarray(PRICES) * 2)[k] + (0, 0.5, 1)[k] + LARGE[k, 7],
    )


def modules_classes_and_inner_functions(k, rng):
    def shrunk(n):
        return 2 ** -(n + k)

    chosen = Point(k, 0.5).y + (k == Move.GO) + fibonacci(k + 5) + shrunk(1)
    return settings.COSTS[k] * settings.halved(k) + chosen + max(map(int, [0.5, k + 0.5]))


def lists_of_its_own(k, rng):
    found = []
    for n in range(k + 1):
        found.append(2**-n)
    squares = np.array([n * n for n in range(3)])
    return min(found) + squares[k] + (k > 0) + (k > 1), ((k > 0) + (k > 1)) * 3


@pytest.mark.parametrize(
    "function",
    [powers_as_indices_and_as_chances, global_lists, modules_classes_and_inner_functions, lists_of_its_own],
)
def test_as_python(function):
    assert list(map(compiled(function), range(3))) == [function(k, None) for k in range(3)]


def unassigned(k, rng):
    if k < 2:
        reward = 1.0
    return reward


def after_an_empty_loop(k, rng):
    for last in range(2 - k):  # noqa: B007
        pass
    return last


def truncating_list(k, rng):
    totals = [0, 0]
    totals[0] += 1 / (1 + k // 2)
    return totals[0]


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (unassigned, UnboundLocalError, r"'reward' .*line \d+, in unassigned"),
        (after_an_empty_loop, UnboundLocalError, "'last'"),
        (truncating_list, ProblemError, "float does not fit in int64.* 0.0"),
        (lambda k, rng: k * 6364136223846793005 % 7, ProblemError, "64 bits.*compile=False"),
        (lambda k, rng: [2**53 - 1 + k, 0.5][0] % 2, ProblemError, r"2\*\*53"),
        (lambda k, rng: sum(map(lambda n: n << 62, [k])), ProblemError, "64 bits"),  # noqa: C417
        (lambda k, rng: PRICES[2 ** (1 - k)], TypeError, "float"),
        (lambda k, rng: TABLE[np.arange(2) + k].sum(), IndexError, "out of bounds"),
    ],
)
def test_a_fault_raises_when_it_is_met(function, error, message):
    call = compiled(function)
    assert [call(0), call(1)] == [function(0, None), function(1, None)]
    with pytest.raises(error, match=message):
        call(2)


def counting(k, rng):
    global count
    count += 1
    return count


def counter():
    calls = 0

    def counting(k, rng):
        nonlocal calls
        calls += 1
        return calls

    return counting


def catching(k, rng):
    try:
        return bit(100 * k)
    except Exception:
        return 0


def writing(k, rng):
    TABLE[k] = 0


def adding_in_place(k, rng):
    table = TABLE
    table += 1


def extending(k, rng):
    found = [k]
    found += [0.5]


def storing_in_dict(k, rng):
    found = {0: 1}
    found[1] = 0.5
    return found[k]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (counting, "changes `count`"),
        (counter(), "changes `calls`"),
        (writing, "global array"),
        (adding_in_place, "global array"),
        (lambda k, rng: TABLE.fill(k), "global array"),
        (lambda k, rng: TABLE.sort(), "global array"),
        (lambda k, rng: rng.shuffle(TABLE), "global array"),
        (lambda k, rng: PRICES.append(k), "global list"),
        (lambda k, rng: (PRICES * 2)[k], "global list"),
        (lambda k, rng: (PRICES[1:] + PRICES[:1])[k], "global list"),
        (extending, "Use extend"),
        (lambda k, rng: isinstance(k or 0.5, int), "one type"),
        (lambda k, rng: np.argsort(TABLE * k)[0], "ties"),
        (catching, "exception"),
        (storing_in_dict, "setitem"),
        (lambda k, rng: sum(n for n in range(k)), r"Put \[ \] around"),
        (lambda k, rng: next(iter({k, 8, 1})), "order"),
        (lambda k, rng: (TABLE[k] > 1) + (TABLE[0] > 1), "truth values"),
        (lambda k, rng: is_cheap(k) + is_cheap(1), "truth values"),
        (lambda k, rng: ~(k > 0), "Write `not`"),
        (lambda k, rng: round(TABLE[k] * 0.335, 2), r"round\(float"),
        (lambda k, rng: SINGLES[k] * TABLE[k], "float32"),
        (lambda k, rng: (SINGLES * 0.1)[k], "astype"),
        (lambda k, rng: (2 ** -np.arange(3))[k], "Use floats"),
        (lambda k, rng: np.random.rand(), "Use `rng`"),
        (lambda k, rng: random.random(), "Use `rng`"),
        (lambda k, rng: OWN_RNG.random(), "Use `rng`"),
        (lambda k, rng: rng.choice(3, 2), "one value"),
        (functools.partial(bit), "plain functions"),
    ],
)
def test_what_would_mean_something_else_is_refused(function, message):
    with pytest.raises(ProblemError, match=message) as refusal:
        compiled(function)
    assert str(refusal.value).endswith("Try otherwise.") and len(str(refusal.value)) < 500
    assert message == "plain functions" or f"of {__file__}" in str(refusal.value)


def rare_loss(state, action, rng):
    return 0, -1000.0 if rng.random() < 10 ** -(3 + action) else 0.0, False


def rare_gain(state, action, rng):
    return 0, rng.exponential(10) if rng.random() < 2 ** -(action + 1) else 0.0, False


@pytest.mark.parametrize(("step", "means"), [(rare_loss, [-1, -0.1]), (rare_gain, [5, 2.5])])
def test_a_simulators_negative_powers(step, means):
    def values(steps, compile):
        world = tabrl.Simulator(step, lambda rng: 0, states=1, actions=2, compile=compile)
        agent = tabrl.QLearning(alpha=tabrl.Power(1), epsilon=1)
        return tabrl.learn(world, agent, gamma=0, steps=steps, seed=0).q[0]

    assert values(1e7, True) == pytest.approx(means, rel=0.15)
    assert np.array_equal(values(5000, True), values(5000, False))


def test_a_simulators_fault_late_in_a_run():
    def step(state, action, rng):
        if state < 999 or action != 0:
            reward = 1.0
        if state == 999 and action == 1:
            reward = rng.poisson(-3) + rng.binomial(10, 0.5)
        if state == 999 and action > 1:
            reward = rng.binomial(10, 1.2) if action == 2 else rng.integers(0, 0)
        return state + 1, reward, False

    world = tabrl.Simulator(step, lambda rng: 0, states=2000, actions=4)
    for action, error in enumerate([UnboundLocalError, ValueError, ValueError, ValueError]):
        with pytest.raises(error):
            tabrl.predict(world, np.full(2000, action), gamma=0.5, steps=1500)
