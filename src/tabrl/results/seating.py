"""A policy as a table over the listed states of the seat that it is to act in."""

from typing import Any

import numpy as np

from tabrl.problems.protocol import Seat
from tabrl.results.coercion import as_policy
from tabrl.results.policy import Policy
from tabrl.results.result import Result


def is_uniform(policy: object) -> bool:
    return policy is None or (isinstance(policy, str) and policy == "uniform")


def table_for(seat: Seat, policy: Any) -> Policy:
    """As `as_policy`. One that was learned with `observe=` is asked about each state, with its mask."""
    own = policy.policy if isinstance(policy, Result) else policy
    if isinstance(own, Policy) and own.states.open_ended and own.weights is None and own.horizon is None:
        policy = _completed(own, seat)
    terminal = seat.model.terminal if seat.model else None
    if is_uniform(policy):  # which alone needs the dense table of actions
        return as_policy("uniform", seat.states, seat.actions, allowed=seat.allowed)
    return as_policy(policy, seat.states, seat.actions, terminal=terminal)


def _completed(policy: Policy, seat: Seat) -> Any:
    allowed = seat.allowed if policy.actions == seat.actions else None
    if policy.states != seat.states:
        return lambda state: policy(state, mask=None if allowed is None else allowed[seat.states.find(state)])
    choices = policy.choices.copy()  # the seat is a model of the policy's own states
    lacking = choices < 0 if allowed is None else (choices < 0) | ~allowed[np.arange(len(choices)), choices]
    for state in np.flatnonzero(lacking):
        choices[state] = policy.fallback(None if allowed is None else allowed[state])
    return Policy(policy.states, policy.actions, choices)
