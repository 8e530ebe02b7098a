"""Seeing a problem as the policy does that is to be followed there."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tabrl.problems.spaces.bins import Bins
from tabrl.problems.spaces.discovered import Discovered
from tabrl.problems.spaces.keys import Observed
from tabrl.problems.spaces.view import Observe, View
from tabrl.results.policy import Policy
from tabrl.results.result import Result
from tabrl.results.seating import is_uniform


def view_for(
    policy: Any,
    observe: Observe = None,
    actions: Bins | None = None,
    *,
    drawn: bool = False,
    blind: bool = False,
) -> View:
    """Where `observe` and `actions` are not given, they are the policy's own. The flags are `View`'s."""
    view = View(observe, actions, followed=True, drawn=drawn)
    table = policy.policy if isinstance(policy, Result) else policy
    if not isinstance(table, Policy):
        called = callable(table) or isinstance(table, Mapping)
        return replace(view, called=called, blind=blind and (callable(table) or is_uniform(policy)))
    by = table.states.by if isinstance(table.states, Discovered) else None
    if callable(observe) and not (isinstance(by, Observed) and by.function in (None, observe)):
        return replace(view, known_actions=table.actions, called=True)
    return replace(view, known_states=table.states, known_actions=table.actions)
