"""Reading and changing a function in Numba's intermediate representation."""

import itertools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from tabrl.kernels.internals import ir

Node = Any  # of `numba.core.ir`, which has no type annotations
UNKNOWN = object()
_numbers = itertools.count()


def statements(function: Node) -> Iterator[Node]:
    return (statement for block in function.blocks.values() for statement in block.body)


def operation(node: Node) -> str | None:
    """The kind of expression that `node` is or assigns."""
    value = node.value if isinstance(node, ir.Assign) else node
    return value.op if isinstance(value, ir.Expr) else None


class Editor:
    """Inserts statements in a function, and knows what its variables were defined as before that."""

    def __init__(self, function: Node) -> None:
        self.function = function
        self._definitions: dict[str, list[Node]] = {}
        for statement in statements(function):
            if isinstance(statement, ir.Assign):
                self._definitions.setdefault(statement.target.name, []).append(statement.value)

    def definition(self, variable: Node) -> Node:
        """The variable's only definition, through any copies, or None."""
        found = self._definitions.get(variable.name, [])
        if len(found) != 1:
            return None
        return self.definition(found[0]) if isinstance(found[0], ir.Var) else found[0]

    def constant(self, variable: Node) -> object:
        """The value of a literal, a global or a module's attribute, or `UNKNOWN`."""
        found = self.definition(variable)
        if isinstance(found, ir.Const | ir.Global | ir.FreeVar):
            return found.value
        if operation(found) == "getattr" and isinstance(owner := self.constant(found.value), ModuleType):
            return getattr(owner, found.attr, UNKNOWN)
        return UNKNOWN

    def visit(self, change: Callable[[Node], None]) -> None:
        """Call `change` on each statement. What it adds goes before that statement."""
        for block in self.function.blocks.values():
            self._block, old, block.body = block, block.body, []
            for statement in old:
                self.place = statement.loc
                change(statement)
                self._block.body.append(statement)

    def add(self, value: Node, name: str | None = None) -> Node:
        target = self._block.scope.get_or_define(name or f"$tabrl{next(_numbers)}", self.place)
        self._block.body.append(ir.Assign(value, target, self.place))
        return target

    def call(self, function: object, *arguments: Node) -> Node:
        callee = self.add(ir.Global("function", function, self.place))
        return ir.Expr.call(callee, list(arguments), (), self.place)

    def through(self, function: object, *arguments: Node) -> Node:
        """A new variable that holds `function(*arguments)`."""
        return self.add(self.call(function, *arguments))
