"""What each check found, in plain words."""

import math

from tabrl.logs.assumptions.associations import FOUND
from tabrl.logs.assumptions.suspects import Suspect
from tabrl.results.estimate import short
from tabrl.results.findings import Finding

# What each kind of suspect is called, and what to do about it.
_WORDS = {
    "time": ("The time", "Add the period, or whatever changed over time, to the state."),
    "step": ("The number of steps so far", "Add the step number to the state."),
    "previous action": ("The previous action", "Add the previous action to the state."),
    "habit": (
        "How often an action was taken before",
        "Add what makes people keep to an action to the state.",
    ),
    "cluster": ("Which cluster a row belongs to", "Add what sets the clusters apart to the state."),
    "previous row": ("The previous row", "Add the previous action and reward to the state."),
    "previous visit": (
        "The last visit to the same state",
        "Add what was done last time, and how it went, to the state.",
    ),
    "bins": ("The value of {} inside a bin", "Use more bins for {}."),
    "episode": ("Which episode a row belongs to", "Add what sets the episodes apart to the state."),
}


def of_suspect(suspect: Suspect, shift: float | None, matters: bool) -> Finding:
    """`shift` is None if there was no cause to refit, and NaN if the refit left the data."""
    subject, advice = (text.format(suspect.column) for text in _WORDS[suspect.kind])
    predicts = suspect.predicts
    targets = ["the action"] * (predicts.action > FOUND) + ["the outcome"] * (predicts.outcome > FOUND)
    text = f"{subject} predicts {' and '.join(targets) or 'neither the action nor the outcome'}."
    if matters and not targets:
        text = f"{subject} may predict the outcome."
    if matters and shift is not None and math.isnan(shift):
        text += " With that allowed for, the log does not show what the first choice of policy would do."
    elif matters:
        text += f" Allowing for it moves the gain by {short(shift or 0.0)}."
    elif targets:
        text += " That makes no real difference to the gain."
    return Finding(suspect.name, matters, shift or 0.0, text, advice * matters)


def of_propensities(shift: float | None, matters: bool) -> Finding:
    if shift is None:
        return Finding("propensities", False, 0.0, "The propensities depend on the state alone.", "")
    text = "The propensities show that more than the state drove the decisions, so rows are weighted by them."
    advice = "Add what the logged policy looked at to the state."
    return Finding(
        "propensities", matters, shift, f"{text} That moves the gain by {short(shift)}.", advice * matters
    )


def of_units(units: int, what: str, matters: bool) -> Finding:
    text = f"Rows are taken to be alike within {what}, so the intervals rest on {units:,} of those."
    return Finding("dependent rows", matters, 0.0, text, "")


def of_returns(logged: float, modelled: float, matters: bool, explained: bool) -> Finding:
    text = "The model agrees with the returns in the log."
    if matters:
        text = (
            f"The log's episodes earned {short(logged)}, where its model expects {short(modelled)}, "
            "so the state leaves out something that matters."
        )
    return Finding("returns", matters, 0.0, text, _WORDS["step"][1] * (matters and not explained))


def of_rare_losses(tries: float, loss: float) -> Finding:
    text = (
        f"The changes rest on about {tries:,.0f} tries, which could have missed something that happens once "
        f"in {max(tries / 3, 1):,.0f}. A loss of {short(loss)} that rare would undo the gain."
    )
    return Finding("rare losses", False, 0.0, text, "")


def of_columns(left_out: list[str]) -> Finding:
    text = f"States that differ only in {', '.join(left_out)} share their rows"
    text += ": telling them apart gains nothing here."
    return Finding("columns", False, 0.0, text, "")
