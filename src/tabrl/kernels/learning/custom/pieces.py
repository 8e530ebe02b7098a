"""A rule and a behaviour that call the user's functions: compiled into the loop, or in Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import types
from numba.extending import overload

from tabrl.kernels.calls import RAISED, call_python, invoke, reraise
from tabrl.kernels.intrinsics import each, seldom, signed
from tabrl.kernels.jit import ALLOCATING, by_type, inline, kernel
from tabrl.kernels.learning import q_table
from tabrl.kernels.learning.behaviours import NO_ACTION
from tabrl.kernels.learning.custom.packing import Packed, borrowed, store, unpack
from tabrl.kernels.learning.custom.values import NO_TABLE, Values, values_of
from tabrl.kernels.learning.environments import GO_ON
from tabrl.kernels.learning.q_table import QTable
from tabrl.kernels.learning.rules.protocol import Transition
from tabrl.kernels.learning.schedules import Clock, rate_at
from tabrl.kernels.rng import CHOICE, RULE, draw
from tabrl.kernels.streams import reseed
from tabrl.kernels.users.generators import generator_at


class Step(NamedTuple):
    """The `step` that a user's update gets."""

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    terminated: bool
    truncated: bool
    discount: float
    t: int
    rng: Any


class CustomRule(NamedTuple):
    function: Any  # `CompiledFunction` or `PythonFunction`
    gamma: float
    stream: np.ndarray  # the words of `step.rng`
    ahead: tuple[()] | tuple[bool]  # as tuples, empty for no, these are known when the loop is compiled
    draws: tuple[()] | tuple[bool]

    def looks_ahead(self) -> bool:
        return len(self.ahead) > 0

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        state, action, next_state = signed(step.state), signed(step.action), signed(step.next_state)
        next_action, discount = step.next_action if len(self.ahead) else NO_ACTION, self.gamma
        # The rule's own error is unknown, so the curve shows that of Q-learning's target.
        target = step.reward + (0.0 if step.terminated else discount * q_table.max_value(table, next_state))
        error = target - q_table.q_value(table, state, action)
        if step.terminated:  # where a game ended need not be among a player's own states
            next_state, next_action, discount = ~next_state if ~next_state < len(table.states) else 0, 0, 0.0
        if len(self.draws):
            reseed(self.stream, draw(step.word + RULE))
        facts = (
            state,
            action,
            step.reward,
            next_state,
            next_action,
            step.terminated,
            step.truncated,
            discount,
        )
        call_update(self.function, table, facts, step.clock, q_table.visits(table, state, action))
        return abs(error)


class CustomBehaviour(NamedTuple):
    function: Any
    stream: np.ndarray

    def choose(self, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
        if seldom(q_table.legal_count(table, state) == 0):
            return NO_ACTION
        reseed(self.stream, draw(word + CHOICE))
        return call_choose(self.function, table, state, clock, q_table.state_visits(table, state))


@by_type
def call_update(function: Any, table: QTable, facts: Any, clock: Clock, visits: int) -> None:
    """`facts` are the first fields of a `Step`. `clock` and `visits` are for the schedules."""


@by_type
def call_choose(function: Any, table: QTable, state: int, clock: Clock, visits: int) -> int:
    raise NotImplementedError


class CompiledFunction(NamedTuple):
    code: Any  # for `invoke`
    settings: tuple[Any, ...]  # numbers, arrays and rates
    generator: int

    def call_update(self, table: QTable, facts: Any, clock: Clock, visits: int) -> None:
        step = Step(*(facts + (clock.step, generator_at(self.generator))))  # noqa: RUF005 (for Numba)
        invoke(self.code, (values_of(table), step), each(_current, (self.settings,), (clock, visits)))

    def call_choose(self, table: QTable, state: int, clock: Clock, visits: int) -> int:
        q, settings = values_of(table), each(_current, (self.settings,), (clock, visits))
        return q._checked_choice(state, invoke(self.code, (q, state, generator_at(self.generator)), settings))


def _current(place: int, setting: Any, clock: Clock, visits: int) -> Any:
    """A setting as the user's function gets it: a rate at its current value, and anything else as it is."""
    return _rate(setting, clock, visits) if isinstance(setting, tuple) else setting


@kernel
def _rate(rate: Any, clock: Clock, visits: int) -> float:
    return rate_at(rate, clock, visits)


@overload(_current, jit_options=ALLOCATING, strict=False)
def _choose_current(place: Any, setting: Any, clock: Any, visits: Any) -> Any:
    if isinstance(setting, types.BaseNamedTuple):
        return lambda place, setting, clock, visits: rate_at(setting, clock, visits)
    if isinstance(setting, types.Array):
        return lambda place, setting, clock, visits: borrowed(setting)
    return lambda place, setting, clock, visits: setting


class PythonFunction(NamedTuple):
    """What `PythonCaller` makes of a function. The loop leaves each call's arguments at two addresses."""

    identity: int
    mailbox: int
    table: int

    def call_update(self, table: QTable, facts: Any, clock: Clock, visits: int) -> None:
        _send(self, table, facts, clock, visits)

    def call_choose(self, table: QTable, state: int, clock: Clock, visits: int) -> int:
        return _send(self, table, (state, 0, 0.0, 0, 0, False, False, 0.0), clock, visits)


_LETTER = ((0, 0, 0.0, 0, 0, False, False, 0.0), Clock(0, 0, 0, 0), 0)
_LETTER_TYPE = numba.typeof(_LETTER)


@inline
def _send(function: PythonFunction, table: QTable, facts: Any, clock: Clock, visits: int) -> int:
    store(function.table, table)
    store(function.mailbox, (facts, clock, visits))
    answer, _, signal = call_python(function.identity, 0)
    reraise(signal == RAISED)
    return answer


@kernel
def _receive(mailbox: int) -> Any:
    return unpack(mailbox, _LETTER_TYPE)


class PythonCaller:
    """Answers the loop's calls to `piece` with the user's `function`, for as long as this object lives."""

    def __init__(
        self, function: Callable[..., Any], settings: tuple[Any, ...], rng: Any, chooses: bool
    ) -> None:
        packed, mailbox = Packed(NO_TABLE), Packed(_LETTER)

        def answer(_: int) -> tuple[int, float, int]:
            q, (facts, clock, visits) = Values(packed.address), _receive(mailbox.address)
            current = [_current(0, setting, clock, visits) for setting in settings]
            if chooses:
                return q._checked_choice(facts[0], function(q, facts[0], rng, *current)), 0.0, GO_ON
            function(q, Step._make((*facts, clock.step, rng)), *current)
            return 0, 0.0, GO_ON

        self._answer, self.piece = answer, PythonFunction(id(answer), mailbox.address, packed.address)
