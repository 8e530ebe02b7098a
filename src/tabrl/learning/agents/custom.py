"""An agent made of the user's own functions."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any, Self

import numpy as np

from tabrl import checks
from tabrl.compiler.api import link
from tabrl.digests import digest, names_in
from tabrl.errors import RuleError, SettingError, TabrlError, suggestion
from tabrl.kernels.learning.custom import pieces
from tabrl.kernels.streams import Stream
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.memory import Memory
from tabrl.learning.agents.schedules import Schedule
from tabrl.learning.agents.settings import as_text
from tabrl.learning.agents.td import QLearning
from tabrl.results.learned import OWN_ARRAY

REMEDY = "Change that, or pass compile=False to Custom to run it uncompiled."
_FIXED = {"update": ("q", "step"), "choose": ("q", "state", "rng")}

Setting = int | float | Schedule | np.ndarray


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Custom(Agent):
    """Your own update, your own way of choosing actions, or both, as plain functions that tabrl compiles.

    States and actions are indices, from 0. Both functions get the table `q`, where `q[state, action]` reads
    and writes, and which has `q.max(state)` (0 where nothing is legal), `q.argmax(state)`,
    `q.visits(state, action)`, `q.actions(state)` (the legal ones) and `q.shape`.

    Parameters
    ----------
    update : function, optional
        `update(q, step, ...)` learns from one step, which has `state`, `action`, `reward`, `next_state`,
        `terminated`, `truncated`, `discount` (γ, or 0 after an ending), `t` and `rng`. If it reads
        `step.next_action`, that action is chosen before the update, and then taken. The default is
        Q-learning's rule, with its setting `alpha`.
    choose : function, optional
        `choose(q, state, rng, ...)` returns the action to take. The default is ε-greedy.
    compile : bool
        False runs the functions in Python, as a debugger needs, with the same result.
    **settings
        The functions' further parameters, by name. A number is passed as it is, and a schedule as its current
        value. An array is copied for each run and may be written to; the result keeps it in `.arrays`.
        `epsilon`, `exploration` and `initial` mean what they do for `QLearning`.

    Examples
    --------
    >>> def hysteretic(q, step, up, down):
    ...     error = step.reward + step.discount * q.max(step.next_state) - q[step.state, step.action]
    ...     q[step.state, step.action] += (up if error > 0 else down) * error
    >>> agent = tabrl.Custom(hysteretic, up=0.1, down=0.01, epsilon=0.1)
    >>> tabrl.learn("CliffWalking-v1", agent, gamma=1, seed=0).estimate.value
    -13.0
    """

    controls = predicts = True
    _functions: dict[str, FunctionType]
    _compile: bool
    _usual: QLearning  # supplies whatever the functions leave out
    _own: dict[str, Setting]

    def __init__(
        self,
        update: Callable[..., object] | None = None,
        choose: Callable[..., object] | None = None,
        *,
        compile: bool = True,
        **settings: Any,
    ) -> None:
        given = {"update": update, "choose": choose}
        self._set(
            "_functions", {role: _plain(role, given[role]) for role in given if given[role] is not None}
        )
        self._set("_compile", bool(compile))
        named = {
            name: default for role in self._functions for name, default in self._parameters(role).items()
        }
        usual = ["initial", *([] if update else ["alpha"]), *([] if choose else ["epsilon", "exploration"])]
        for name in settings.keys() - named.keys() - set(usual):
            known = [*named, *usual]
            raise SettingError(
                f"Custom has no setting {name!r}, since no function of it has that parameter."
                f"{suggestion(name, known)} It has {', '.join(dict.fromkeys(known))}."
            )
        settings = {name: value for name, value in named.items() if value is not None} | settings
        self._set(
            "_usual",
            QLearning(initial=0.0).replaced({name: settings[name] for name in usual if name in settings}),
        )
        settings = {name: getattr(self._usual, name) for name in named if name in usual} | settings
        self._set(
            "_own", {name: _checked(name, settings[name]) for name in named if settings.get(name) is not None}
        )

    def _parameters(self, role: str) -> dict[str, Any]:
        """Those after the fixed ones, with their defaults or None."""
        listed = list(inspect.signature(self._functions[role]).parameters.values())[len(_FIXED[role]) :]
        return {one.name: None if one.default is one.empty else one.default for one in listed}

    def settings(self) -> dict[str, Any]:
        named = {name: self._own.get(name) for role in self._functions for name in self._parameters(role)}
        usual = self._usual.settings()
        unused = ["alpha"] * ("update" in self._functions) + ["epsilon", "exploration"] * (
            "choose" in self._functions
        )
        return self._functions | {name: usual[name] for name in usual if name not in unused} | named

    def replaced(self, changes: Mapping[str, Any]) -> Self:
        kept = {name: value for name, value in self.settings().items() if value is not None}
        return type(self)(**{"compile": self._compile, **kept, **changes})

    def text(self, *, full: bool = True) -> str:
        shown, defaults = [], QLearning(initial=0.0).settings()
        for name, value in self.settings().items():
            if name in _FIXED:
                shown.append(f"{name}=<{value.__name__} {digest(value)}>" if full else value.__name__)
            elif full or name in self._own or as_text(value) != as_text(defaults.get(name)):
                exact = full and isinstance(value, np.ndarray)  # whose shape and type matter too
                shown.append(f"{name}=<array {digest(value)}>" if exact else f"{name}={as_text(value, full)}")
        return f"Custom({', '.join(shown)})"

    def initial_values(self) -> float | np.ndarray:
        return self._usual.initial_values()

    def bare(self) -> Self:
        return self if "initial" in self._own else self.replaced({"initial": 0.0})

    @property
    def looks_ahead(self) -> bool:
        return "update" in self._functions and "next_action" in _names_used(self._functions["update"], set())

    @property
    def replays(self) -> bool:
        return "choose" not in self._functions and not self.looks_ahead

    def rule(self, memory: Memory) -> object:
        if "update" not in self._functions:
            # A choice reads the table, so no baseline may be taken off its values.
            return self._usual.plain_rule(memory) if self._functions else self._usual.rule(memory)
        function, stream = self._linked("update", memory)
        draws = not self._compile or "rng" in _names_used(self._functions["update"], set())
        return pieces.CustomRule(function, memory.gamma, stream, _flag(self.looks_ahead), _flag(draws))

    def behaviour(self, memory: Memory) -> object:
        if "choose" not in self._functions:
            return self._usual.behaviour(memory)
        return pieces.CustomBehaviour(*self._linked("choose", memory))

    def _linked(self, role: str, memory: Memory) -> tuple[Any, np.ndarray]:
        """The function as the loop calls it, and the words of its generator."""
        function, stream = self._functions[role], Stream()
        settings = tuple(self._for_run(role, name, memory) for name in self._parameters(role))
        if self._compile:
            memory.kept[role] = stream
            return pieces.CompiledFunction(
                link(function, REMEDY, RuleError), settings, stream.address
            ), stream.words
        caller = pieces.PythonCaller(function, settings, stream.rng, role == "choose")
        memory.kept[role] = caller
        return caller.piece, stream.words

    def _for_run(self, role: str, name: str, memory: Memory) -> object:
        if name not in self._own:
            hint = " The discount is step.discount." if name == "gamma" else ""
            raise SettingError(f"{self._functions[role].__name__} needs the setting {name!r}.{hint}")
        value = self._own[name]
        if isinstance(value, np.ndarray):
            return memory.copy_of(f"{OWN_ARRAY}{name}", value)
        return value.compiled(memory.gamma) if isinstance(value, Schedule) else value

    def explain(self, error: Exception) -> None:
        from_compiled_code = error.__traceback__ is not None and error.__traceback__.tb_next is None
        if self._compile and self._functions and from_compiled_code and not isinstance(error, TabrlError):
            raise RuleError(
                f"{type(error).__name__} in compiled code, while running {self!r}: {error}. "
                "With compile=False, the error shows the line."
            ) from error


def _flag(value: bool) -> tuple[()] | tuple[bool]:
    return (True,) if value else ()


def _plain(role: str, given: object) -> FunctionType:
    function = getattr(given, "py_func", given)
    form = f"{role}({', '.join(_FIXED[role])}, ...)"
    if not isinstance(function, FunctionType):
        raise SettingError(
            f"{role} must be a plain function, {form}, not {given!r}. Pass its data as settings."
        )
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    if len(kinds) < len(_FIXED[role]) or any(
        kind > inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds
    ):
        raise SettingError(f"{function.__name__} must have the form {form}, with no * among its parameters.")
    return function


def _checked(name: str, value: Any) -> Setting:
    if isinstance(value, Schedule):
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return checks.count(name, value, -checks.MAX_COUNT)
    if isinstance(value, float | np.floating) and not np.isnan(value):
        return float(value)
    try:
        array = np.array(value, order="C")
    except ValueError:
        array = np.empty(())
    if array.ndim == 0 or array.dtype.kind not in "biuf":
        raise SettingError(f"{name} must be a number, a schedule or an array of numbers, not {value!r:.60}.")
    array.flags.writeable = False
    return array


def _names_used(function: FunctionType, seen: set[FunctionType]) -> set[str]:
    """The attribute and global names in a function, and in the user's helpers that it calls."""
    seen.add(function)
    names = set(names_in(function.__code__))
    reached = [function.__globals__.get(name) for name in names]
    reached += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [vars(value) for value in reached if isinstance(value, ModuleType)]
    for value in reached + [module.get(name) for module in modules for name in names]:
        helper = getattr(value, "py_func", value)
        if (
            isinstance(helper, FunctionType)
            and helper not in seen
            and not helper.__module__.startswith("numpy")
        ):
            names |= _names_used(helper, seen)
    return names
