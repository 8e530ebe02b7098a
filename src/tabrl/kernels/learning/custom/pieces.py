"""A rule and a behaviour that call the user's functions, compiled or not.

The user's code is compiled apart and called by address, so an edit compiles only that code, and one cached
loop serves every rule. Both ways run the same two closures below.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import overload

from tabrl.kernels.calls import RAISED, call_python, caller, reraise
from tabrl.kernels.intrinsics import each, seldom, signed
from tabrl.kernels.jit import INLINED, by_type, kernel
from tabrl.kernels.learning import q_table
from tabrl.kernels.learning.behaviours import NO_ACTION
from tabrl.kernels.learning.custom.packing import store, unpack
from tabrl.kernels.learning.custom.values import Fault, Values, values_at, whole
from tabrl.kernels.learning.q_table import QTable
from tabrl.kernels.learning.rules.protocol import Transition
from tabrl.kernels.learning.schedules import Clock, rate_at
from tabrl.kernels.rng import CHOICE, RULE, draw
from tabrl.kernels.streams import reseed
from tabrl.kernels.users.generators import generator_at

_INT, _FLOAT = types.int64, types.float64
_CLOCK = (_INT,) * len(Clock._fields)
# Both start with the address of a `Context`, a state, its or its pair's visits, and the clock.
UPDATE = types.void(_INT, _INT, _INT, *_CLOCK, _INT, _FLOAT, _INT, _INT, types.boolean, types.boolean)
CHOOSE = _INT(_INT, _INT, _INT, *_CLOCK)
_call_update, _call_choose = caller(UPDATE), caller(CHOOSE)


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


class Context(NamedTuple):
    """What a user's function needs beside the step. It is packed, since its settings may be of any types."""

    table: int  # the address of the packed `QTable`
    generator: int
    gamma: float
    settings: tuple[Any, ...]


class Objects(NamedTuple):
    """A `Context` as the function gets it."""

    q: Values
    rng: Any
    gamma: float
    settings: tuple[Any, ...]


def _open(context: Any, kind: Any, clock: Clock, visits: int) -> Objects:
    """With each schedule among the settings at its current value. Python passes `Objects`, not an address."""
    rates = (
        _rate(setting, clock, visits) if isinstance(setting, tuple) else setting
        for setting in context.settings
    )
    return context._replace(settings=tuple(rates))


@kernel
def _rate(rate: Any, clock: Clock, visits: int) -> float:
    return rate_at(rate, clock, visits)


@overload(_open, jit_options={"forceinline": True}, strict=False)
def _choose_open(context: Any, kind: Any, clock: Any, visits: Any) -> Any:
    def at_address(context: int, kind: Any, clock: Clock, visits: int) -> Objects:
        table, generator, gamma, settings = unpack(context, kind)
        return Objects(
            values_at(table), generator_at(generator), gamma, each(_current, (settings,), (clock, visits))
        )

    return at_address


def _current(place: int, setting: Any, clock: Clock, visits: int) -> Any: ...


@overload(_current, jit_options=INLINED, strict=False)
def _choose_current(place: Any, setting: Any, clock: Any, visits: Any) -> Any:
    if isinstance(setting, types.BaseNamedTuple):
        return lambda place, setting, clock, visits: rate_at(setting, clock, visits)
    return lambda place, setting, clock, visits: setting


def updating(update: Callable[..., Any], kind: Any) -> Callable[..., None]:
    """The function of the signature UPDATE, for a context of the type `kind`."""

    def call_update(
        context: Any,
        state: int,
        visits: int,
        t: int,
        episode: int,
        endings: int,
        age: int,
        action: int,
        reward: float,
        next_state: int,
        next_action: int,
        terminated: bool,
        truncated: bool,
    ) -> None:
        q, rng, gamma, settings = _open(context, kind, Clock(t, episode, endings, age), visits)
        discount = 0.0 if terminated else gamma
        step = Step(state, action, reward, next_state, next_action, terminated, truncated, discount, t, rng)
        update(q, step, *settings)

    return call_update


def choosing(choose: Callable[..., Any], kind: Any) -> Callable[..., int]:
    """The function of the signature CHOOSE."""

    def call_choose(
        context: Any, state: int, visits: int, t: int, episode: int, endings: int, age: int
    ) -> int:
        q, rng, _, settings = _open(context, kind, Clock(t, episode, endings, age), visits)
        action = whole(choose(q, state, rng, *settings))
        if not q._is_legal(state, action):
            raise Fault("choose returned the action {}, which is not legal in state {}.", action, state)
        return action

    return call_choose


@by_type
def _send_update(function: Any, arguments: Any) -> None: ...


@by_type
def _send_choose(function: Any, arguments: Any) -> int:
    raise NotImplementedError


class CompiledFunction(NamedTuple):
    address: int
    context: int

    def _send_update(self, arguments: Any) -> None:
        _call_update(self.address, self.context, *arguments)

    def _send_choose(self, arguments: Any) -> int:
        return _call_choose(self.address, self.context, *arguments)


class PythonFunction(NamedTuple):
    """A function by identity. It finds its arguments at the address `mailbox`."""

    identity: int
    mailbox: int

    def _send_update(self, arguments: Any) -> None:
        _send_choose(self, arguments)

    def _send_choose(self, arguments: Any) -> int:
        store(self.mailbox, arguments)
        answer, _, signal = call_python(self.identity, 0)
        reraise(signal == RAISED)
        return answer


@kernel
def read_update(mailbox: int) -> Any:
    return unpack(mailbox, _UPDATE_ARGUMENTS)


@kernel
def read_choose(mailbox: int) -> Any:
    return unpack(mailbox, _CHOOSE_ARGUMENTS)


_UPDATE_ARGUMENTS, _CHOOSE_ARGUMENTS = types.Tuple(UPDATE.args[1:]), types.Tuple(CHOOSE.args[1:])


class CustomRule(NamedTuple):
    function: CompiledFunction | PythonFunction
    gamma: float
    ahead: bool
    stream: np.ndarray  # the words of `step.rng`; empty if the function never draws

    def looks_ahead(self) -> bool:
        return self.ahead

    def update(self, table: QTable, behaviour: Any, step: Transition) -> float:
        state, action, clock = signed(step.state), signed(step.action), step.clock
        next_state, next_action = (
            max(step.next_state, ~step.next_state),
            step.next_action if self.ahead else NO_ACTION,
        )
        if step.terminated:  # where a game ended need not be among a player's own states
            next_state, next_action = next_state if next_state < len(table.states) else 0, 0
        # Its own error is unknown, so the curve shows the error of Q-learning's target.
        ahead = 0.0 if step.terminated else q_table.max_value(table, next_state)
        error = step.reward + self.gamma * ahead - q_table.q_value(table, state, action)
        if seldom(len(self.stream) > 0):
            reseed(self.stream, draw(step.word + RULE))
        before = (
            state,
            q_table.visits(table, state, action),
            clock.step,
            clock.episode,
            clock.endings,
            clock.age,
        )
        _send_update(
            self.function,
            (*before, action, step.reward, next_state, next_action, step.terminated, step.truncated),
        )
        return abs(error)


class CustomBehaviour(NamedTuple):
    function: CompiledFunction | PythonFunction
    stream: np.ndarray

    def choose(self, table: QTable, state: int, clock: Clock, word: np.uint64) -> int:
        if seldom(q_table.legal_count(table, state) == 0):
            return NO_ACTION
        reseed(self.stream, draw(word + CHOICE))
        visits = q_table.state_visits(table, state)
        return _send_choose(
            self.function, (state, visits, clock.step, clock.episode, clock.endings, clock.age)
        )
