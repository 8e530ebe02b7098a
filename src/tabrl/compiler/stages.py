"""What is done to each of the user's functions on its way through Numba."""

from dataclasses import dataclass
from types import FunctionType

import numba
from numba.extending import is_jitted

from tabrl.compiler.ambiguities import Ambiguities
from tabrl.compiler.editing import Node, statements
from tabrl.compiler.returns import unify_listings
from tabrl.compiler.substitution import Substitution
from tabrl.compiler.unassigned import guard_unassigned
from tabrl.kernels.internals import ir, pipeline
from tabrl.kernels.users.conversions import Emitter

_OPTIONS = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True, "forceinline": True, "_nrt": True}


@dataclass(frozen=True)
class Stages:
    ambiguities: Ambiguities
    has_powers: bool
    is_outermost: bool  # tabrl calls the function, and not the user's code
    item: object = None  # if it lists items for tabrl, an example of one

    def jit(self, function: FunctionType) -> object:
        decorate = numba.njit(
            boundscheck=True, error_model="python", pipeline_class=pipeline(self), **_OPTIONS
        )
        dispatcher = decorate(function)
        dispatcher.is_faithful = True
        return dispatcher

    def with_variables(self, function: Node) -> None:
        guard_unassigned(function)
        if self.item is not None:
            unify_listings(function, self.item)

    def before_typing(self, function: Node) -> None:
        for statement in statements(function):
            node = getattr(statement, "value", None)
            # Numba has jitted an inner function that is passed on, such as a sort key, in its own way.
            if (
                isinstance(node, ir.Global)
                and is_jitted(node.value)
                and not hasattr(node.value, "is_faithful")
            ):
                node.value = Stages(self.ambiguities, self.has_powers, False).jit(node.value.py_func)
        substitution = Substitution(function, self.has_powers, self.is_outermost)
        substitution.visit(substitution.change)

    def after_typing(self, function: Node, kinds: dict[str, Node]) -> None:
        self.ambiguities.check(function, kinds, self.is_outermost)

    def convert(self, context: Node, builder: Node, value: Node, source: Node, target: Node) -> Node:
        return Emitter(context, builder).convert(value, source, target)
