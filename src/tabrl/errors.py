"""The errors that tabrl raises."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class TabrlError(Exception):
    """A mistake in what tabrl was given. The message names the cause and the remedy.

    `tabrl.errors` has its subclasses.

    Examples
    --------
    >>> try:
    ...     tabrl.QLearning(alpha=2)
    ... except tabrl.TabrlError as error:
    ...     print(error)
    alpha must be a finite number above 0 and at most 1, not 2.
    """


class SettingError(TabrlError, ValueError):
    """A setting is missing, of the wrong kind or out of range."""


class ProblemError(TabrlError, ValueError):
    """An environment, simulator or model is not a valid finite decision problem."""


class PolicyError(TabrlError, ValueError):
    """A policy does not fit its problem."""


class RuleError(TabrlError):
    """A `Custom` agent's function cannot be compiled, or did something that it may not."""


class LabelError(TabrlError, LookupError):
    """A state or action is not known."""


class SolveError(TabrlError, ArithmeticError):
    """Values are unbounded, or could not be computed to the accuracy asked for."""


class LogError(TabrlError, ValueError):
    """A log is broken, ambiguous or cannot support what was asked."""


class FileError(TabrlError):
    """A file cannot be read or written, or is damaged."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. It is a `KeyboardInterrupt`.

    Attributes
    ----------
    result : Result, GameResult or Sweep
        What was learned until then. A result can be saved and continued.

    Examples
    --------
    >>> def impatient(done, total):
    ...     raise KeyboardInterrupt
    >>> try:
    ...     tabrl.learn("forest", "q-learning", steps=1e12, progress=impatient)
    ... except tabrl.Interrupted as stop:
    ...     print(stop.result.details["interrupted"])
    True
    """

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


def suggestion(word: object, known: Iterable[str]) -> str:
    """' Did you mean ...?' for the nearest known name, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    near = get_close_matches(str(word).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""
