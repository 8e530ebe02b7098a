"""A problem given as the user's own step and reset functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tabrl import checks
from tabrl.digests import digest
from tabrl.errors import ProblemError
from tabrl.problems.connection import Connection, Request
from tabrl.problems.protocol import RanOn
from tabrl.problems.spaces.labels import Labels, Product, Range


class Simulator:
    """Plain Python functions, which tabrl compiles into its loop.

    `step(state, action, rng)` returns `(next_state, reward, terminated)` and `reset(rng)` a state, where
    `rng` is a NumPy `Generator`. `states` and `actions` are counts, or tuples of counts for tuples of
    integers; each integer runs from 0. `legal(state, action)` says whether an action may be taken.
    With `compile=False` the functions run as they are: slowly, but with the same random numbers.
    """

    grid = model = None
    stateful = False

    def __init__(
        self,
        step: Callable[[Any, Any, np.random.Generator], tuple[Any, float, bool]],
        reset: Callable[[np.random.Generator], Any],
        *,
        states: int | tuple[int, ...],
        actions: int | tuple[int, ...],
        legal: Callable[[Any, Any], bool] | None = None,
        time_limit: int | None = None,
        gamma: float | None = None,
        name: str = "Simulator",
        compile: bool = True,
    ) -> None:
        for role, function in {"step": step, "reset": reset, "legal": legal or step}.items():
            if not callable(function):
                raise ProblemError(f"A Simulator's {role} must be a function, not {function!r}.")
        self.step, self.reset, self.legal = step, reset, legal
        self.states, self.actions = _labels("states", states), _labels("actions", actions)
        checks.table_size(self.states.size, self.actions.size)
        self.time_limit = None if time_limit is None else checks.count("time_limit", time_limit)
        self.gamma = None if gamma is None else checks.discount(gamma)
        self.name, self.compile = name, compile
        self._kept: dict[str, np.ndarray] = {}

    @property
    def compiled(self) -> Any:
        from tabrl.problems.simulator.compilation import compile_step

        return compile_step(self.step, self.reset, self.states, self.actions)

    @property
    def allowed(self) -> np.ndarray | None:
        """(S, A) bool, if `legal` was given."""
        from tabrl.problems.simulator.compilation import tabulate_legal

        if self.legal is None:
            return None
        mark = digest(self.legal)  # which changes with the globals that it reads
        if mark not in self._kept:
            self._kept = {mark: tabulate_legal(self.legal, self.states, self.actions, self.compile)}
        return self._kept[mark]

    @property
    def ran_on(self) -> RanOn:
        return "compiled simulator" if self.compile else "python step"

    def sources(self) -> dict[str, object]:
        spaces = [self.states.to_json(), self.actions.to_json()]
        return {"step": self.step, "reset": self.reset, "legal": self.legal, "the spaces": spaces}

    def connect(self, request: Request) -> Connection:
        from tabrl.problems.simulator.connection import CompiledConnection, InterpretedConnection

        spaces = self.states, self.actions, self.time_limit
        if self.compile:
            return CompiledConnection(self.compiled.address, *spaces)
        return InterpretedConnection(self.step, self.reset, *spaces, request.state)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def __repr__(self) -> str:
        return f"<{self.name}: {self.states.size:,} states, {self.actions.size:,} actions>"


def _labels(name: str, counts: Any) -> Labels:
    if isinstance(counts, tuple | list) and counts:
        return Product([Range(checks.count(name, count)) for count in counts])
    return Range(checks.count(name, counts))
