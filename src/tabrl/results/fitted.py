"""What `fit` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tabrl.results import display, frames
from tabrl.results.estimate import Estimate
from tabrl.results.findings import Finding
from tabrl.results.fitted_policy import FittedPolicy, Origin, fingerprint
from tabrl.results.policy_table import ORIGIN, probability_names
from tabrl.results.result import Result
from tabrl.text import printable

if TYPE_CHECKING:
    import polars as pl

_SHOWN, _WIDTH = 10, 100  # changes in the summary, and its columns of text


@dataclass(eq=False, repr=False, kw_only=True)
class Fitted(Result):
    """A policy that `fit` found in a log, what it would gain, and how far that can be trusted.

    Attributes
    ----------
    estimate, logged, gain : Estimate
        The value of `policy`, that of what was done, and their difference, each with a 95% interval.
    verdict : str
        Those in a sentence.
    checks : polars.DataFrame
        A row for each assumption that was tested.
    visits : ndarray of shape (S, A)
        How often the log shows each state and action.

    Examples
    --------
    >>> sales = {"offer": ["mug", "pen"] * 50, "profit": [3, 1] * 50}
    >>> result = tabrl.fit(tabrl.read_log(sales, action="offer", reward="profit", ends="terminal"), gamma=1)
    >>> round(result.gain.value, 6), result.gain.low > 0
    (1.0, True)
    """

    policy: FittedPolicy = None  # type: ignore[assignment]
    visits: np.ndarray
    steps: int
    episodes: int
    seed: int
    columns: dict[str, np.ndarray]  # further (S,) arrays for `to_frame`
    action_columns: dict[str, np.ndarray]  # likewise, of action indices or -1
    findings: list[Finding] = field(default_factory=list)
    coarser: dict[str, np.ndarray] = field(default_factory=dict)  # see `FittedPolicy`
    fingerprint: str = ""  # of the log
    costs: bool = False  # whether the log gave costs, of which the values are the negative

    def __post_init__(self) -> None:
        self.findings = [Finding(*finding) for finding in self.findings]
        self.fingerprint = self.fingerprint or fingerprint(self.visits[self.visits > 0])
        self.policy = FittedPolicy(
            self.policy, Origin(self.fingerprint, self.gamma, self.scores), self.coarser
        )

    @property
    def estimate(self) -> Estimate:
        """The value of `policy` from the start."""
        return self.scores["estimate"]

    @property
    def logged(self) -> Estimate:
        """The value of what was done in the log."""
        return self.scores["logged"]

    @property
    def gain(self) -> Estimate:
        """`estimate` minus `logged`."""
        return self.scores["gain"]

    @property
    def verdict(self) -> str:
        """Whether the policy is better than what was done."""
        if math.isnan(self.gain.value):
            return "This log cannot tell whether the recommended policy is better."
        if self.gain.low > 0:
            return (
                "The recommended policy is better than what was done, "
                "if nothing unrecorded drove the decisions."
            )
        if self.gain.high < 0:
            return "The recommended policy would do worse than what was done. Keep to what was done."
        return "No gain is shown: the difference could be chance."

    @property
    def checks(self) -> pl.DataFrame:
        """For each `check`: whether it `matters`, the `shift` of the gain, the `finding`, and `advice`."""
        import polars as pl

        kinds = pl.String, pl.Boolean, pl.Float64, pl.String, pl.String
        return pl.DataFrame(
            self.findings, dict(zip(Finding._fields, kinds, strict=True)), orient="row"
        ).fill_nan(None)

    def changes(self) -> pl.DataFrame:
        """The states in which the policy always takes one action, those that gain most first.

        Where states borrow from one another, a row stands for all that share its columns.

        Returns
        -------
        polars.DataFrame
            The state's columns, the action, the `usual_` one, the rows behind the recommendation
            (`action_visits`), and the model's share of the `gain` per episode.

        Examples
        --------
        >>> log = tabrl.record("forest", steps=5000, seed=0)
        >>> tabrl.fit(log, seed=0).changes()["action"].to_list()
        ['wait', 'wait', 'wait']
        """
        labels, columns = self.policy.combinations, self.columns
        states, kept = np.flatnonzero(columns["changed"]), np.ones(len(labels.parts), bool)
        worth = columns.get("gain", columns["expected_visits"])[states]
        if columns.get("borrowed", np.zeros(1)).any():
            kept = self.coarser["codes"][0] >= 0
            _, first, group = np.unique(self.policy.lenders(labels.codes[states]), True, True)
            states, worth = states[first], np.bincount(group, worth)
        order = np.argsort(-worth, kind="stable")
        states, numbers = states[order], {"gain": worth[order]} if "gain" in columns else {}
        named = frames.labelled(self.states, "state", states)
        return frames.beside(
            named.select(np.array(named.columns)[kept & (self.states.size > 1)].tolist()),
            frames.labelled(self.actions, "action", self.policy.choices[states]),
            *self._other_actions(states),
            frames.frame({"action_visits": columns["action_visits"][states], **numbers}),
        )

    def recommend(
        self,
        cases: Any,
        *,
        decimal: Literal[".", ","] | None = None,
        encoding: str = "utf-8",
        sheet: str | None = None,
    ) -> pl.DataFrame:
        """What to do in each of some new cases.

        Parameters
        ----------
        cases : file, data frame or dict of columns
            A row for each case, with the state's columns. A binned column holds raw numbers.
        decimal, encoding, sheet : str, optional
            How to read a file, as for `read_log`.

        Returns
        -------
        polars.DataFrame
            The cases, with three more columns. `recommended` is the action, and null where the log gives no
            answer. `changed` is false where the advice is to go on as before, and the action merely the most
            usual one. `borrowed` marks an answer that comes from a coarser state.

        Examples
        --------
        >>> past = {"age": [20, 20, 70, 70] * 25, "offer": ["a", "b"] * 50, "sold": [1, 0, 0, 1] * 25}
        >>> columns = {"state": "age", "action": "offer", "reward": "sold", "bins": {"age": [50]}}
        >>> result = tabrl.fit(tabrl.read_log(past, **columns, ends="terminal"), gamma=1)
        >>> result.recommend({"age": [31, 64, None]})["recommended"].to_list()
        ['a', 'b', None]
        """
        import polars as pl

        from tabrl.tables.cases import read_cases

        labels = self.policy.combinations
        stateless = self.states.size == 1 and labels.names == ["state"] and labels[0] == 0
        parts = [] if stateless else labels.parts
        table, codes = read_cases(cases, parts, decimal=decimal, encoding=encoding, sheet=sheet)
        state = np.zeros(table.height, int) if stateless else labels.indices(codes)
        action = np.where(state >= 0, self.policy.choices[state], -1)
        changed = self.columns["changed"][state]
        borrowed = self.columns.get("borrowed", np.zeros(self.states.size, bool))[state]
        if self.coarser:
            lender = self.policy.lenders(codes)
            lent = (action < 0) & (lender >= 0)
            action[lent] = self.coarser["weights"].argmax(axis=1)[lender[lent]]
            changed[lent], borrowed[lent] = self.coarser["changed"][lender[lent]], True
        named = frames.labelled(self.actions, "action", action)
        recommended = named.to_series() if named.width == 1 else named.to_struct()
        answers = pl.DataFrame({"recommended": recommended, "changed": changed, "borrowed": borrowed})
        answers = answers.select(
            pl.when(pl.Series(action >= 0)).then(pl.col(name)) for name in answers.columns
        )
        # An earlier answer is replaced, so that `recommended` is always this policy's.
        earlier = answers.columns if set(answers.columns) <= set(table.columns) else []
        table = table.drop(set(earlier) - set(labels.names))
        table.columns = [name + "_" * (name == "recommended") for name in table.columns]
        return frames.beside(table, answers)

    def _other_actions(self, shown: np.ndarray) -> list[pl.DataFrame]:
        return [
            frames.labelled(self.actions, "action", indices[shown]).rename(f"{name}_{{}}".format)
            for name, indices in self.action_columns.items()
        ]

    def _by_state(self, shown: np.ndarray) -> pl.DataFrame:
        common = super()._by_state(shown)
        numbers: dict[str, Any] = {name: column[shown] for name, column in self.columns.items()}
        if self.policy.weights is not None:
            numbers |= zip(probability_names(self.actions), self.policy.weights[shown].T, strict=True)
        numbers[ORIGIN] = [self.fingerprint] * len(shown)
        return frames.beside(
            common[:, :-2], *self._other_actions(shown), common[:, -2:], frames.frame(numbers)
        )

    def summary(self) -> dict[str, Any]:
        """The facts that the repr shows, as plain data."""
        return super().summary() | {"verdict": self.verdict, "checks": self.checks.to_dicts()}

    def _description(self) -> tuple[str, pl.DataFrame]:
        title = (
            f"{self.problem}: {self.steps:,} decisions in {self.episodes:,} episodes "
            f"({self.details['cut_off']:,} cut off), "
            f"{self.states.size:,} states, {self.actions.size:,} actions"
        )
        paid = "reward (the negative of the cost)" if self.costs else "reward"
        counting = "" if self.gamma == 1 else f", each step counting {self.gamma:g} times the one before"
        scores = {"as logged": str(self.logged), "recommended": str(self.estimate), "gain": str(self.gain)}
        lines = [printable(title), "", display.listed(f"Total {paid} per episode{counting}", scores), ""]

        told = [one for one in self.findings if one.matters or one.check in ("rare losses", "columns")]
        points = [f"{one.finding} {one.advice}".strip() for one in told]
        if quiet := [one.check for one in self.findings if one not in told]:
            points.append(f"Checked, with no real effect on the gain: {', '.join(quiet)}.")
        lines += [
            self.verdict,
            *(fill(printable(p), _WIDTH, initial_indent="- ", subsequent_indent="  ") for p in points),
        ]

        changed, size = self.details["changed_states"], self.states.size
        rest = ", and copies the logged mix of actions in the others" * (changed < size)
        if changed:
            lines += ["", f"It picks one action in {changed:,} of {size:,} states{rest}."]
        lines += (
            ["The changes that matter most:"] if changed else ["", "It copies the logged mix of actions."]
        )
        return "\n".join(lines), self.changes().head(_SHOWN)

    def __repr__(self) -> str:
        text, changes = self._description()
        table = f"\n{frames.as_text(changes)}" if changes.height else ""
        return f"{text}{table}\n\n{self.method}, seed {self.seed}"

    def _repr_html_(self) -> str:
        text, changes = self._description()
        return f"<div><pre>{escape(text)}</pre>{changes._repr_html_() if changes.height else ''}</div>"

    def _fits_its_labels(self) -> bool:
        columns = (self.columns | self.action_columns).values()
        count = len(self.coarser.get("changed", ()))
        shapes = {
            "codes": (count, count and len(self.policy.combinations.parts)),
            "weights": (count, self.actions.size),
            "changed": (count,),
        }
        return (
            super()._fits_its_labels()
            and all(column.shape == self.v.shape for column in columns)
            and {name: array.shape for name, array in self.coarser.items()} in ({}, shapes)
        )
