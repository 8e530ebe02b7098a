"""Putting operations that mean what Python's do in place of Numba's."""

import operator
from collections.abc import Hashable

import numpy as np
from numba.core.errors import TypingError

from tabrl.compiler.editing import UNKNOWN, Editor, Node, operation
from tabrl.kernels.internals import ir
from tabrl.kernels.users.arithmetic import whole_power
from tabrl.kernels.users.conversions import as_float, as_int
from tabrl.kernels.users.functions import REPLACEMENTS
from tabrl.kernels.users.sequences import SHARED_BYTES, for_numpy, shared, subscript, uniform

_POWERS = (operator.pow, operator.ipow, pow)


def replacement(function: object, count: int | None) -> object:
    if not isinstance(function, Hashable) or not callable(function):
        return None
    return REPLACEMENTS.get((function, count)) or REPLACEMENTS.get((function, None))


def _usual(function: object) -> object:
    """The replacement when the number of arguments is not known."""
    return replacement(function, 1) or replacement(function, 2)


def is_numpys(thing: object) -> bool:
    home = getattr(thing, "__module__", None) or ""
    return isinstance(thing, np.ufunc) or home.partition(".")[0] == "numpy"


class Substitution(Editor):
    """If the program `has_powers`, an int-or-float becomes a float wherever it leaves the user's code."""

    def __init__(self, function: Node, has_powers: bool, is_outermost: bool) -> None:
        super().__init__(function)
        self._has_powers, self._is_outermost = has_powers, is_outermost

    def change(self, statement: Node) -> None:
        if isinstance(statement, ir.SetItem):
            statement.index = self.through(subscript, statement.target, statement.index)
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            statement.value = self._settled(statement.value)
        elif isinstance(statement, ir.Assign):
            named = None if isinstance(statement.value, ir.Var) else self.constant(statement.target)
            # Here for a function that is passed on, or that Numba lacks. A class may yet be a dtype.
            if not isinstance(named, type) and (faithful := _usual(named)):
                statement.value = ir.Global("function", faithful, self.place)
            else:
                statement.value = self._expression(statement.value)

    def _expression(self, node: Node) -> Node:
        kind = operation(node)
        if kind in ("binop", "inplace_binop", "unary"):
            return self._operator(node, [node.value] if kind == "unary" else [node.lhs, node.rhs])
        if kind == "call":
            return self._call(node)
        if kind == "getitem":
            node.index = self.through(subscript, node.value, node.index)
        if kind in ("getitem", "getiter") and self._is_tuple(node.value):
            node.value = self.through(uniform, node.value)
        elif kind in ("build_list", "build_set"):
            node.items = [self._settled(item) for item in node.items]
        elif self._is_outermost and (kind == "cast" or isinstance(node, ir.Yield)):
            node.value = self._settled(node.value)
        elif isinstance(node, ir.Global | ir.FreeVar) and getattr(node.value, "nbytes", 0) > SHARED_BYTES:
            return self.call(shared(node.value))
        return node

    def _operator(self, node: Node, operands: list[Node]) -> Node:
        if faithful := self._faithful(node.fn, operands):
            return self.call(faithful, *operands)
        if node.op == "unary":
            node.value = self._settled(node.value)
        else:
            node.lhs, node.rhs = map(self._settled, operands)
        return node

    def _faithful(self, function: object, operands: list[Node]) -> object:
        if function in _POWERS and len(operands) == 2 and self._is_natural(operands[1]):
            return whole_power
        return replacement(function, len(operands))

    def _call(self, node: Node) -> Node:
        callee = self.constant(node.func)
        operands = [*node.args, *(value for _, value in node.kws)]
        faithful = (
            replacement(callee, None) or _usual(callee) if node.vararg else self._faithful(callee, operands)
        )
        if faithful and not (node.kws and callee in (min, max)):
            node.func = self.add(ir.Global("function", faithful, self.place))
            return node
        if _usual(callee) and not isinstance(callee, type):
            raise TypingError("tabrl: it does not support that function with these arguments.", loc=node.loc)
        if hasattr(callee, "py_func"):  # the user's own
            return node

        def adapted(argument: Node) -> Node:
            given = self.constant(argument)
            if faithful := callee is map and _usual(given):
                return self.add(ir.Global("function", faithful, self.place))
            if given is not UNKNOWN and not isinstance(given, np.ndarray):
                return argument
            if callee in (range, slice):
                return self.through(as_int, argument)
            return self.through(for_numpy, argument) if is_numpys(callee) else self._settled(argument)

        node.args = [adapted(argument) for argument in node.args]
        node.kws = [(name, adapted(argument)) for name, argument in node.kws]
        node.vararg = node.vararg and self._settled(node.vararg)
        return node

    def _settled(self, variable: Node) -> Node:
        known = not self._has_powers or self.constant(variable) is not UNKNOWN
        return variable if known else self.through(as_float, variable)

    def _is_tuple(self, variable: Node) -> bool:
        found = self.definition(variable)
        return operation(found) == "build_tuple" or isinstance(self.constant(variable), tuple)

    def _is_natural(self, variable: Node) -> bool:
        """Whether this is a constant that is not negative, or the counter of a loop over `range(n)`."""
        value = self.constant(variable)
        if isinstance(value, int | np.integer):
            return bool(value >= 0)
        found = self.definition(variable)
        while operation(found) in ("pair_first", "iternext", "getiter"):
            found = self.definition(found.value)
        return operation(found) == "call" and self.constant(found.func) is range and len(found.args) == 1
