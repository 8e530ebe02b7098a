"""What the results of `learn`, `predict`, `solve` and `fit` have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from tabrl import archive, checks
from tabrl.errors import LabelError, SettingError
from tabrl.files import PathLike
from tabrl.problems.spaces.grid import Grid
from tabrl.problems.spaces.kinds import labels_from_json
from tabrl.problems.spaces.labels import Labels
from tabrl.results import display, frames
from tabrl.results.estimate import Estimate
from tabrl.results.policy import Policy

if TYPE_CHECKING:
    import polars as pl

_SAVED_APART = ("states", "actions", "policy", "grid", "scoring")


class _Absent:
    """What only some kinds of result have. On the others it reads as None."""

    visits: np.ndarray | None = None
    v_by_time: np.ndarray | None = None
    error_bound: float | None = None
    seed: int | None = None
    steps: int | None = None
    episodes: int | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Result(_Absent):
    """Values and a policy, with how they were obtained.

    `learn` and `predict` return a `Learned`, `solve` a `Solution` and `fit` a `Fitted`. Each is a `Result`.

    Attributes
    ----------
    method, problem : str
        What was run, and on what.
    gamma : float
        The discount.
    states, actions : Labels
        Your own labels, in the order of the arrays.
    v : ndarray of shape (S,)
        Each state's value; with a horizon, at t = 0.
    q : ndarray of shape (S, A), or None
        Each action's value: -inf where it is illegal, NaN where a log never showed it. None after `predict`.
    policy : Policy
        What to do in each state. None only for values predicted from a log.
    details : dict
        Further plain facts, which are shown and saved.

    Examples
    --------
    >>> result = tabrl.solve("forest")
    >>> round(result.value(0), 3), result.states.size
    (26.244, 3)
    """

    method: str
    problem: str
    gamma: float
    states: Labels
    actions: Labels
    v: np.ndarray
    q: np.ndarray | None = None
    policy: Policy = None  # type: ignore[assignment]
    grid: Grid | None = None
    details: dict[str, Any] = field(default_factory=dict)
    history: dict[str, np.ndarray] = field(default_factory=dict)  # the curve's columns
    # Exact scores can cost more than the run did, so they are computed when first looked at.
    scoring: Callable[[], dict[str, Estimate]] = dict

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        """Every estimate that the result holds, by name."""
        return self.scoring()

    def skip_scores(self) -> None:
        """Go without those that have not been computed yet, as after Ctrl-C."""
        self.scoring = dict

    @property
    def estimate(self) -> Estimate | None:
        """The value of `policy` from the start, at `gamma` and with no time limit."""
        return self.scores.get("estimate")

    @property
    def optimum(self) -> Estimate | None:
        """The best possible `estimate`, where there is a model."""
        return self.scores.get("optimum")

    @property
    def logged(self) -> Estimate | None:
        """The value of what was done in the log."""
        return self.scores.get("logged")

    @property
    def gain(self) -> Estimate | None:
        """`estimate` minus `logged`."""
        return self.scores.get("gain")

    @property
    def curve(self) -> pl.DataFrame:
        """A row for each stretch of the run."""
        return frames.frame(self.history)

    def value(self, state: Any, t: int = 0) -> float:
        """The value of `state`; with a horizon, `t` steps into the episode."""
        return float(self.v[self.states.index(state)])

    def q_value(self, state: Any, action: Any) -> float:
        """The value of taking `action` in `state`: -inf if it is illegal, NaN if a log never showed it."""
        return float(self._q_row(self.states.index(state))[self.actions.index(action, "action")])

    def best_actions(self, state: Any, tol: float | None = None) -> list[Any]:
        """Every action within `tol` of the best; by default, those that the error bound cannot tell apart."""
        row = self._q_row(self.states.index(state))
        if np.isnan(row).all():
            raise LabelError(f"No action was seen in state {state!r}.")
        tol = 2 * (self.error_bound or 0.0) if tol is None else tol
        return [self.actions[int(action)] for action in np.flatnonzero(row >= np.nanmax(row) - tol)]

    def _q_row(self, state: int) -> np.ndarray:
        return np.asarray(self._action_values()[state])

    def _action_values(self) -> np.ndarray:
        if self.q is None:
            raise SettingError(f"{self.method} gives the values of states only; use value(state).")
        return self.q

    def to_frame(self, by: Literal["state", "action", "time"] = "state") -> pl.DataFrame:
        """A row for each state; with `by="action"`, for each state and legal action; `by="time"` likewise."""
        if checks.choice("by", by, ("state", "action", "time")) == "state":
            return self._by_state(np.arange(self.states.size))
        return self._by_action() if by == "action" else self._by_time()

    def _by_state(self, shown: np.ndarray) -> pl.DataFrame:
        parts = [frames.labelled(self.states, "state", shown)]
        if self.policy is not None:
            parts.append(
                frames.labelled(self.actions, "action", np.atleast_2d(self.policy.choices)[0, shown])
            )
        numbers = {"value": self.v[shown]}
        if self.visits is not None:
            numbers["visits"] = self.visits.reshape(len(self.v), -1)[shown].sum(axis=1)
        return frames.beside(*parts, frames.frame(numbers))

    def _by_action(self) -> pl.DataFrame:
        q = self._action_values()
        states, actions = np.nonzero(q != -np.inf)
        numbers = {"q": q[states, actions]}
        if self.visits is not None:
            numbers["visits"] = self.visits[states, actions]
        return frames.beside(
            frames.labelled(self.states, "state", states),
            frames.labelled(self.actions, "action", actions),
            frames.frame(numbers),
        )

    def _by_time(self) -> pl.DataFrame:
        raise SettingError("Only a solution with a horizon depends on time.")

    def _facts(self) -> dict[str, Any]:
        facts = {"states": self.states.size, "actions": self.actions.size}
        facts |= {name: getattr(self, name) for name in ("gamma", "steps", "episodes", "seed", "error_bound")}
        return {name: value for name, value in (facts | self.details).items() if value is not None}

    def summary(self) -> dict[str, Any]:
        """The facts that the repr shows, as plain data."""
        scores = {name: asdict(score) for name, score in self.scores.items()}
        return {"method": self.method, "problem": self.problem, **self._facts(), **scores}

    def __repr__(self) -> str:
        return display.listed(f"{self.method} on {self.problem}", display.lines(self._facts(), self.scores))

    def _repr_html_(self) -> str:
        shown = display.arrows(self.grid, self.policy) or self._by_state(np.arange(min(self.states.size, 10)))
        return display.html(
            f"{self.method} on {self.problem}", display.lines(self._facts(), self.scores), shown
        )

    def save(self, path: PathLike) -> None:
        """Write the result to the file `path`, atomically; `tabrl.load` reads it."""
        archive.write(path, "result", *self.to_saved())

    def to_saved(self) -> tuple[archive.Header, archive.Arrays]:
        """A field is saved by its value: an array or a dict of them as such, and anything else as JSON."""
        header: archive.Header = {"type": type(self).__name__, "grid": self.grid}
        header |= {"states": self.states.to_json(), "actions": self.actions.to_json()}
        header["scores"] = {name: asdict(score) for name, score in self.scores.items()}
        arrays = {}
        for name in (
            own.name
            for own in fields(self)
            if own.name not in _SAVED_APART and own.metadata.get("saved", True)
        ):
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                arrays[name] = value
            elif isinstance(value, dict) and any(isinstance(part, np.ndarray) for part in value.values()):
                arrays |= {f"{name}.{key}": array for key, array in value.items()}
            else:
                header[name] = value
        if self.policy is not None:
            arrays["choices"] = self.policy.choices
            arrays |= {} if self.policy.weights is None else {"weights": self.policy.weights}
        return header, arrays

    @classmethod
    def from_saved(cls, header: archive.Header, arrays: archive.Arrays) -> Self:
        """The inverse of `to_saved`."""
        found: dict[str, Any] = header | {name: array for name, array in arrays.items() if "." not in name}
        for name, array in arrays.items():
            group, dot, key = name.partition(".")
            if dot:
                found.setdefault(group, {})[key] = array
        states, actions = labels_from_json(header["states"]), labels_from_json(header["actions"])
        found |= {"states": states, "actions": actions, "grid": Grid.from_json(header["grid"])}
        found["scoring"] = partial(
            dict, {name: Estimate(**score) for name, score in header["scores"].items()}
        )
        if "choices" in arrays:
            found["policy"] = Policy(states, actions, arrays["choices"], arrays.get("weights"))
        result = cls(**{own.name: found[own.name] for own in fields(cls) if own.name in found})
        if not result._fits_its_labels():
            raise ValueError("its arrays do not match its labels")
        return result

    def _fits_its_labels(self) -> bool:
        shape = (self.states.size, self.actions.size)
        return (
            self.v.shape == shape[:1]
            and (self.q is None or self.q.shape == shape)
            and (self.visits is None or self.visits.shape in (shape, shape[:1]))
            and (self.grid is None or (len("".join(self.grid.rows)), len(self.grid.arrows)) == shape)
        )
