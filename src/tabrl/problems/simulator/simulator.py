"""A problem given as the user's own step and reset functions."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl import checks
from tabrl.digests import digest
from tabrl.errors import ProblemError, SettingError
from tabrl.problems.connection import Connection, Request
from tabrl.problems.pilot import pilot
from tabrl.problems.protocol import RanOn
from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.discovered import Discovered, binned_in, observing
from tabrl.problems.spaces.intervals import Binned, laid_out
from tabrl.problems.spaces.keys import Coded, Plain
from tabrl.problems.spaces.labels import Labels, Product, Range
from tabrl.problems.spaces.view import Observe, View

if TYPE_CHECKING:
    from tabrl.compiler.api import Compiled


class Simulator:
    """A problem given as plain Python functions, which tabrl compiles into its loop.

    Parameters
    ----------
    step : callable
        `step(state, action, rng)` returns `(next_state, reward, terminated)`. `rng` is a NumPy `Generator`.
    reset : callable
        `reset(rng)` returns the first state of an episode.
    states : int or tuple of int, optional
        How many there are, or a count for each part of a tuple; each integer runs from 0. Without it, a
        state is any integer or tuple of integers, and gets its row in the table when it is first met.
    actions : int or tuple of int
        How many there are, as for `states`.
    observe : Bins or callable, optional
        What the learner sees. With `Bins`, the state is a float or a tuple of floats, and the learner sees
        its bin. A function from a state to anything hashable makes the simulator run uncompiled.
    legal : callable, optional
        `legal(state, action)` says whether the action may be taken.
    time_limit : int, optional
        The number of steps after which an episode is truncated.
    gamma : float, optional
        The problem's own discount.
    name : str
        What results call the problem.
    compile : bool
        With False, the functions run as they are: slowly, but with the same random numbers. A state that is
        not declared can then be anything hashable.

    Examples
    --------
    >>> def step(position, action, rng):
    ...     position += action - 0.5 + rng.normal(0, 0.1)
    ...     return position, -abs(position), False
    >>> drift = tabrl.Simulator(
    ...     step, lambda rng: 0.0, actions=2, observe=tabrl.Bins(4, -2, 2), time_limit=20, compile=False
    ... )
    >>> policy = tabrl.learn(drift, "q-learning", gamma=0.5, steps=2000, seed=0).policy
    >>> policy(-0.7), policy(0.7)
    (1, 0)
    """

    grid = model = None
    _in_python = False  # for the sake of the policy that will be followed

    def __init__(
        self,
        step: Callable[[Any, Any, np.random.Generator], tuple[Any, float, bool]],
        reset: Callable[[np.random.Generator], Any],
        *,
        states: int | tuple[int, ...] | None = None,
        actions: int | tuple[int, ...],
        observe: Observe = None,
        legal: Callable[[Any, Any], bool] | None = None,
        time_limit: int | None = None,
        gamma: float | None = None,
        name: str = "Simulator",
        compile: bool = True,
    ) -> None:
        for role, function in {"step": step, "reset": reset, "legal": legal or step}.items():
            if not callable(function):
                raise ProblemError(f"A Simulator's {role} must be a function, not {function!r}.")
        self.step, self.reset, self.legal, self.observe = step, reset, legal, View(observe).observe
        self._declared = None if states is None else _labels("states", states)
        self.actions = _labels("actions", actions)
        checks.table_size(1 if self._declared is None else self._declared.size, self.actions.size)
        self.time_limit = None if time_limit is None else checks.count("time_limit", time_limit)
        self.gamma = None if gamma is None else checks.discount(gamma)
        self.name, self.compile = name, compile
        self._kept: dict[str, np.ndarray] = {}

    @cached_property
    def states(self) -> Labels:
        """What the learner sees."""
        return View(self.observe).states(self._states_behind)

    def _states_behind(self, bins: Bins | None) -> Labels:
        if bins is None:
            return Discovered(Plain()) if self._declared is None else self._declared
        dimensions = np.size(self._zeros(float))
        low, high = np.full(dimensions, -np.inf), np.full(dimensions, np.inf)

        @cache
        def sample() -> np.ndarray:
            return pilot(
                self._interpreted, self.actions.size, lambda state: np.reshape(state, dimensions) + 0.0
            )

        binned = Binned(bins.for_states(low, high, sample))
        return binned if laid_out(binned, self.actions.size) else Discovered(Coded(binned))

    def _zeros(self, kind: type[int] | type[float]) -> Any:
        """A state of the form that `reset` gives, whose numbers are all `kind(0)`."""
        first = self.reset(np.random.default_rng(0))
        parts = first if isinstance(first, tuple) else (first,)
        if not parts or not all(isinstance(part, Real | np.bool_) for part in parts):
            remedy = "" if kind is float else " For other states, pass compile=False."
            raise ProblemError(
                f"reset must return a number or a tuple of numbers, not {first!r:.60}.{remedy}"
            )
        if kind is int and not all(isinstance(part, Integral | np.bool_) for part in parts):
            raise ProblemError(
                f"reset gave the state {first!r:.60}. With floats, nearly every step would be a new state. "
                "Give the Simulator observe=Bins(...), or make them whole with int()."
            )
        return (kind(0),) * len(parts) if isinstance(first, tuple) else kind(0)

    def viewed(self, view: View) -> Simulator:
        """The simulator as one call of a verb sees it."""
        if view.actions is not None:
            raise SettingError("A Simulator's actions are integers, which its step can turn into any levels.")
        if view.observe is None and (view == View() or (self._declared is not None and self.observe is None)):
            return self
        if view.observe is None and callable(self.observe):
            view = replace(view, observe=self.observe)
        view = replace(view, blind=view.blind and view.called)  # a uniform policy can stay compiled
        seen = self.seen_as(view.states(lambda bins: self._states_behind(bins) if bins else self.states))
        seen._in_python = view.consults(seen.states) or (view.followed and self.legal is not None)
        return seen

    def seen_as(self, states: Labels) -> Simulator:
        """A copy in which the learner sees these states."""
        seen = copy(self)
        seen.states = states
        return seen

    @property
    def _is_listed(self) -> bool:
        return not self.states.open_ended

    @property
    def stateful(self) -> bool:
        """Whether there is more to where a run stands than can be saved."""
        by = self.states.by if isinstance(self.states, Discovered) else None
        hidden = self._declared is not None or (not isinstance(by, Plain) and binned_in(self.states) is None)
        return self._in_python or (hidden and not self._is_listed)

    @property
    def ran_on(self) -> RanOn:
        bins = binned_in(self.states)
        fits = bins is None or bins.size < 2**63  # compiled code numbers each combination with one integer
        return "compiled simulator" if self.compile and not self.stateful and fits else "python step"

    @property
    def compiled(self) -> Compiled:
        from tabrl.problems.simulator.compilation import compile_step, compile_undeclared

        if self._is_listed:
            return compile_step(self.step, self.reset, self.states, self.actions)
        return compile_undeclared(self.step, self.reset, self.legal, self._like, self.actions)

    @property
    def _like(self) -> Any:
        bins = binned_in(self.states)
        like = self._zeros(int if bins is None else float)
        if bins is not None and np.size(like) != len(bins.parts):
            raise ProblemError(f"The states are {bins}, but the simulator's has {np.size(like)}.")
        return like

    @property
    def allowed(self) -> np.ndarray | None:
        """(S, A) bool, if `legal` was given and the states are listed."""
        from tabrl.problems.simulator.compilation import tabulate_legal

        if self.legal is None or not self._is_listed:
            return None
        mark = digest(self.legal)  # which changes with the globals that it reads
        if mark not in self._kept:
            self._kept = {mark: tabulate_legal(self.legal, self.states, self.actions, self.compile)}
        return self._kept[mark]

    def sources(self) -> dict[str, object]:
        spaces = [None if self._declared is None else self._declared.to_json(), self.actions.to_json()]
        functions = {"step": self.step, "reset": self.reset, "legal": self.legal}
        return functions | {"the spaces": spaces} | observing(self.states)

    def connect(self, request: Request) -> Connection:
        from tabrl.problems.simulator.connection import CompiledConnection
        from tabrl.problems.simulator.undeclared import UndeclaredConnection

        if self.ran_on == "python step" or request.consult is not None:
            return self._interpreted(self.states, request)
        pieces = self.compiled.address, self.states, self.actions, self.time_limit
        if self._is_listed:
            return CompiledConnection(*pieces)
        return UndeclaredConnection(*pieces, self._like, self.legal is not None, request)

    def _interpreted(self, states: Labels, request: Request) -> Connection:
        from tabrl.problems.simulator.connection import Functions, InterpretedConnection

        legal = self.legal if states.open_ended else None
        functions = Functions(self.step, self.reset, legal, self._declared)
        return InterpretedConnection(functions, states, self.actions, self.time_limit, request)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def __repr__(self) -> str:
        states = "states met on first sight" if self.states.grows else f"{self.states.size:,} states"
        return f"<{self.name}: {states}, {self.actions.size:,} actions>"


def _labels(name: str, counts: Any) -> Labels:
    if isinstance(counts, tuple | list) and counts:
        return Product([Range(checks.count(name, count)) for count in counts])
    return Range(checks.count(name, counts))
