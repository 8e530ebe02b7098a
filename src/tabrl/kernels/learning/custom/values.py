"""The `q` that a user's rule gets: the learner's table, with every index and value checked.

`Values` is plain Python over small kernels, and its methods are also compiled as they stand. So a rule sees
the same table, and the same errors, with and without the compiler.
"""

import math
import operator
from functools import wraps
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.errors import TypingError
from numba.extending import (
    intrinsic,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_jitable,
    register_model,
)

from tabrl.errors import RuleError
from tabrl.kernels.jit import ALLOCATING, INLINED, kernel
from tabrl.kernels.learning import q_table
from tabrl.kernels.learning.custom.packing import unpack

NO_TABLE = q_table.empty(np.zeros(1, q_table.PAIR), np.zeros(1, q_table.WATCH), 1)
_TABLE = numba.typeof(NO_TABLE)


class Fault(RuleError):
    """Compiled code cannot format a message, so it raises the parts."""

    def __init__(self, message: str, *numbers: object) -> None:
        super().__init__(message.format(*numbers) if numbers else message)


class Values:
    """The action values. States and actions are indices, from 0."""

    def __init__(self, table: Any) -> None:
        self._table = table  # in Python, the address of the packed `QTable`

    @property
    def shape(self) -> tuple[int, int]:
        """The table's rows and columns."""
        return _shape(self._table)

    def __getitem__(self, pair: tuple[int, int]) -> float:
        state, action = _checked_pair(self._table, pair)
        return _value(self._table, state, action)

    def __setitem__(self, pair: tuple[int, int], value: float) -> None:
        state, action = _checked_pair(self._table, pair)
        if not math.isfinite(value):
            raise Fault(
                "The rule set q[{}, {}] to {}; a value must be a finite number.", state, action, value
            )
        _assign(self._table, state, action, value * 1.0)

    def max(self, state: int) -> float:
        """The best legal action's value, or 0 where nothing is legal."""
        return _max(self._table, _checked_state(self._table, state))

    def argmax(self, state: int) -> int:
        """The first of the best legal actions."""
        return _argmax(self._table, _checked_state(self._table, state))

    def visits(self, state: int, action: int) -> int:
        """How often the action was taken in the state, before this step."""
        row, column = _checked_pair(self._table, (state, action))
        return _visits(self._table, row, column)

    def actions(self, state: int) -> np.ndarray:
        """The legal actions, in rising order."""
        row = _checked_state(self._table, state)
        legal = np.empty(_legal_count(self._table, row), np.int64)
        _list_legal(self._table, row, legal)
        return legal

    def _checked_choice(self, state: int, chosen: int) -> int:
        action = whole(chosen)
        if not _is_legal(self._table, state, action):
            raise Fault("choose returned the action {}, which is not legal in state {}.", action, state)
        return action


def whole(index: Any) -> int:
    """A state or action as an integer. Anything else is refused, as Python's own lists do."""
    try:
        return operator.index(index)
    except TypeError:
        raise RuleError(f"States and actions are integers, not {index!r}.") from None


@overload(whole, jit_options=ALLOCATING, strict=False)
def _choose_whole(index: Any) -> Any:
    if not isinstance(index, types.Integer | types.Boolean):
        raise TypingError(f"tabrl: States and actions are integers, not {index}.")
    return lambda index: np.int64(index)


def _two(pair: Any) -> tuple[Any, Any]:
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise RuleError(_TWO)
    return pair


_TWO = "q takes a state and an action, as in q[state, action]; for a state's best, use q.max or q.argmax."


@overload(_two, jit_options=ALLOCATING, strict=False)
def _choose_two(pair: Any) -> Any:
    if not isinstance(pair, types.BaseTuple) or len(pair) != 2:
        raise TypingError(f"tabrl: {_TWO}")
    return lambda pair: pair


@register_jitable(**ALLOCATING)
def _checked_state(table: Any, given: int) -> int:
    state, rows = whole(given), _shape(table)[0]
    if not 0 <= state < rows:
        raise Fault("The rule used the state {}, but the states are 0 to {}.", state, rows - 1)
    return state


@register_jitable(**ALLOCATING)
def _checked_pair(table: Any, pair: Any) -> tuple[int, int]:
    state, action, width = _checked_state(table, _two(pair)[0]), whole(_two(pair)[1]), _shape(table)[1]
    if not 0 <= action < width:
        raise Fault("The rule used the action {}, but the actions are 0 to {}.", action, width - 1)
    return state, action


def _accessor(function: Any) -> Any:
    """Inlined into compiled code, and a kernel for Python."""
    from_python = kernel(function)

    def either_way(*arguments: Any) -> Any:
        return from_python(*arguments)

    overload(either_way, jit_options=INLINED, strict=False)(lambda *_: function)
    return either_way


@_accessor
def _shape(table: Any) -> tuple[int, int]:
    return len(unpack(table, _TABLE).states), unpack(table, _TABLE).width


@_accessor
def _value(table: Any, state: int, action: int) -> float:
    return q_table.q_value(unpack(table, _TABLE), state, action)


@_accessor
def _assign(table: Any, state: int, action: int, value: float) -> None:
    q_table.assign(unpack(table, _TABLE), state, action, value)


@_accessor
def _max(table: Any, state: int) -> float:
    return q_table.max_value(unpack(table, _TABLE), state)


@_accessor
def _argmax(table: Any, state: int) -> int:
    return q_table.best_action(unpack(table, _TABLE), state, 0)


@_accessor
def _visits(table: Any, state: int, action: int) -> int:
    return q_table.visits(unpack(table, _TABLE), state, action)


@_accessor
def _legal_count(table: Any, state: int) -> int:
    return q_table.legal_count(unpack(table, _TABLE), state)


@_accessor
def _list_legal(table: Any, state: int, legal: np.ndarray) -> None:
    for place in range(len(legal)):
        legal[place] = q_table.legal_action(unpack(table, _TABLE), state, place)


@_accessor
def _is_legal(table: Any, state: int, action: int) -> bool:
    return q_table.is_legal(unpack(table, _TABLE), state, action)


class _ValuesType(types.Type):
    pass


_VALUES = _ValuesType("q")


@register_model(_ValuesType)
class _ValuesModel(models.PrimitiveModel):
    """Laid out as a `QTable`, but opaque, so that the user's code counts no references to its arrays."""

    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, manager.lookup(_TABLE).get_value_type())


@intrinsic
def values_of(typing: Any, table: Any) -> Any:
    """`Values`, in compiled code."""
    return _VALUES(_TABLE), lambda context, builder, signature, arguments: arguments[0]


def _register(decorator: Any, method: Any) -> None:
    @wraps(method)  # Numba reads the parameters from here
    def choose(self: Any, *rest: Any) -> Any:
        return method if self == _VALUES else None

    decorator(choose)


_OPTIONS = {"jit_options": ALLOCATING, "strict": False}
_register(overload_attribute(_ValuesType, "shape", **_OPTIONS), vars(Values)["shape"].fget)
_register(overload_attribute(_ValuesType, "_table", **_OPTIONS), lambda self: self)
_register(overload(operator.getitem, **_OPTIONS), Values.__getitem__)
_register(overload(operator.setitem, **_OPTIONS), Values.__setitem__)
for _name in ("max", "argmax", "visits", "actions", "_checked_choice"):
    _register(overload_method(_ValuesType, _name, **_OPTIONS), getattr(Values, _name))
