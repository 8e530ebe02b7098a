"""Refusing the few operations whose meaning Numba's types cannot tell.

`True + True` is 2, but True if either came from NumPy, and Numba has one type for both. So this follows where
values may have come from. Inside a function that is exact enough; between functions it notes only whether
anything of NumPy's passes at all.
"""

import math
import operator
from collections.abc import Callable

import numpy as np
from numba import types
from numba.core.errors import TypingError

from tabrl.compiler.editing import Editor, Node, operation, statements
from tabrl.compiler.substitution import is_numpys
from tabrl.kernels.internals import ir
from tabrl.kernels.users.functions import REPLACEMENTS
from tabrl.kernels.users.generators import RNG
from tabrl.kernels.users.sequences import COPY_IT, READ_ONLY, FrozenListType, is_array, is_small

_ORIGINAL = {stand_in: original for (original, _), stand_in in REPLACEMENTS.items()}
_GIVE_PYTHON = (int, float, bool, len, range)
_CHANGING = ("fill", "sort", "put", "shuffle", "fill_diagonal", "putmask", "place", "copyto")


class Ambiguities:
    """Of one program."""

    def __init__(self) -> None:
        self._passes_numpy = False
        self._refusal: Exception | None = None  # which applies if it does

    def check(self, function: Node, kinds: dict[str, Node], is_outermost: bool) -> None:
        flow = _Flow(function, kinds)
        from_numpy = flow.reached(flow.is_source)
        from_elsewhere = flow.reached(
            lambda one: flow.calls_helper(one.value) or (isinstance(one.value, ir.Arg) and not is_outermost)
        )
        for statement in flow.assignments:
            node = statement.value
            if refusal := flow.misuse(node) or flow.ambiguity(node, from_numpy):
                raise TypingError(refusal, loc=node.loc)
            if refusal := flow.ambiguity(node, from_elsewhere):
                self._refusal = TypingError(refusal, loc=node.loc)
            leaves = not is_outermost and (operation(node) == "cast" or isinstance(node, ir.Yield))
            if leaves or flow.calls_helper(node):
                self._passes_numpy |= any(variable.name in from_numpy for variable in node.list_vars())
        if self._passes_numpy and self._refusal:
            raise self._refusal


class _Flow(Editor):
    def __init__(self, function: Node, kinds: dict[str, Node]) -> None:
        super().__init__(function)
        self.kinds = kinds
        self.assignments = [one for one in statements(function) if isinstance(one, ir.Assign)]

    def _kind(self, variable: Node) -> Node:
        return types.unliteral(self.kinds[variable.name])

    def _callee(self, node: Node) -> object:
        callee = self.constant(node.func) if operation(node) == "call" else None
        return _ORIGINAL.get(callee, callee)

    def _method(self, node: Node) -> Node:
        """The `owner.name` that `node` calls, if it does."""
        found = self.definition(node.func) if operation(node) == "call" else None
        return found if operation(found) == "getattr" else None

    def calls_helper(self, node: Node) -> bool:
        return operation(node) == "call" and isinstance(self._kind(node.func), types.Dispatcher)

    def is_source(self, statement: Node) -> bool:
        node, method = statement.value, self._method(statement.value)
        if method is not None and self._kind(method.value) == RNG and method.attr in ("integers", "choice"):
            return True
        held = _holds_numpy(self.constant(statement.target)) or _is_numpy_type(self._kind(statement.target))
        return held or is_numpys(self._callee(node))

    def _inputs(self, node: Node) -> list[Node]:
        """The variables that make `node`'s value NumPy's if they are."""
        callee, method = self._callee(node), self._method(node)
        if (
            callee in _GIVE_PYTHON
            or getattr(callee, "__self__", None) is math
            or (callee is round and len(node.args) + len(node.kws) == 1)
            or (method is not None and self._kind(method.value) == RNG)
            or (operation(node) == "getattr" and node.attr in ("shape", "size", "ndim"))
            or (operation(node) == "unary" and node.fn is operator.not_)
        ):
            return []
        if operation(node) in ("getitem", "static_getitem"):
            return [node.value]
        return [node] if isinstance(node, ir.Var) else node.list_vars() if isinstance(node, ir.Inst) else []

    def reached(self, is_source: Callable[[Node], bool]) -> set[str]:
        """The variables whose values may come from such statements."""
        links = [(source, one.target) for one in self.assignments for source in self._inputs(one.value)]
        for one in statements(self.function):  # what is stored in a list
            if isinstance(one, ir.SetItem | ir.StaticSetItem):
                links.append((one.value, one.target))
            elif (method := self._method(getattr(one, "value", None))) and method.attr in (
                "append",
                "extend",
            ):
                links += [(argument, method.value) for argument in one.value.args]
        found = {one.target.name for one in self.assignments if is_source(one)}
        while more := {target.name for source, target in links if source.name in found} - found:
            found |= more
        return found

    def ambiguity(self, node: Node, suspects: set[str]) -> str | None:
        if operation(node) != "call" or self.constant(node.func) not in _ORIGINAL:
            return None
        callee, operands = self._callee(node), [*node.args, *(value for _, value in node.kws)]
        kinds = [self._kind(operand) for operand in operands]
        doubted = [kind for kind, operand in zip(kinds, operands, strict=True) if operand.name in suspects]
        if callee in (operator.add, operator.iadd, operator.sub) and doubted and kinds == [types.boolean] * 2:
            return "tabrl: NumPy's truth values do not add and subtract as numbers. Put int() around one."
        if (
            callee is round
            and len(kinds) == 2
            and isinstance(kinds[0], types.Float)
            and operands[0].name in suspects
        ):
            return "tabrl: NumPy and Python round to digits differently. Write round(float(x), n)."
        if types.float32 in kinds and (types.float64 in doubted or types.int64 in doubted):
            return (
                "tabrl: the precision of float32 with another NumPy number is unclear. Put float() around it."
            )
        return None

    def misuse(self, node: Node) -> str | None:
        """What Numba would do to a global list, a global array or a set, and Python would not."""
        callee, method = self._callee(node), self._method(node)
        if operation(node) == "getattr" and isinstance(self._kind(node.value), FrozenListType):
            return None if node.attr in ("index", "count") else COPY_IT
        if callee is bool and isinstance(self._kind(node.args[0]), FrozenListType):
            return COPY_IT
        if method is not None and method.attr in _CHANGING:
            of_array = isinstance(self._kind(method.value), types.Array)
            changed = self._kind(method.value if of_array or method.attr == "sort" else node.args[0])
            if isinstance(changed, types.Array) and not changed.mutable:
                return READ_ONLY
        name = method.attr if method else getattr(callee, "__name__", "")
        options = dict(node.kws) if operation(node) == "call" else {}
        if (name in ("sort", "sorted") and "key" in options) or (name == "argsort" and "kind" not in options):
            return 'tabrl: ties would come in another order. Sort tuples, or use argsort(kind="mergesort").'
        ordered = operation(node) == "getiter" or callee in (list, enumerate, zip, iter, sum)
        ordered |= method is not None and method.attr == "pop"
        if ordered and any(isinstance(self._kind(used), types.Set) for used in (method or node).list_vars()):
            return "tabrl: a compiled set has another order than Python's. Use sorted()."
        return None


def _is_numpy_type(kind: Node) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_is_numpy_type, kind))
    return is_array(kind) or is_small(kind)


def _holds_numpy(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_holds_numpy, value))
    return isinstance(value, np.generic) or getattr(value, "holds_numpy_scalars", False)
