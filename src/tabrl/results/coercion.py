"""From whatever the user calls a policy to a `Policy` over given states and actions."""

import os
from collections.abc import Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from tabrl.errors import PolicyError
from tabrl.problems.spaces.labels import Labels, Range
from tabrl.results.fitted_policy import FittedPolicy
from tabrl.results.policy import NO_ACTION, Policy
from tabrl.results.policy_table import read_policy
from tabrl.results.result import Result


def as_policy(
    policy: Any,
    states: Labels,
    actions: Labels,
    *,
    allowed: np.ndarray | None = None,
    terminal: np.ndarray | None = None,
) -> Policy:
    """Tabulate a `Policy`, `Result`, table, function, mapping, array or "uniform" (over those `allowed`).

    A function or mapping gives an action, or a mapping of actions to probabilities. Where it has no answer,
    neither has the result, and whoever meets such a state must refuse. `terminal` states are not asked about.
    """
    if isinstance(policy, Result):
        if policy.policy is None:
            raise PolicyError("This result holds values only, and no policy.")
        policy = policy.policy
    if is_table(policy):
        return read_policy(policy, states, actions)
    if isinstance(policy, Policy):
        if policy.states == states and policy.actions == actions:
            return policy
        return _relabelled(policy, states, actions)
    if isinstance(policy, str) and policy == "uniform":
        allowed = np.ones((states.size, actions.size), bool) if allowed is None else allowed
        return Policy(states, actions, weights=allowed / allowed.sum(axis=1, keepdims=True).clip(min=1))
    if isinstance(policy, Mapping) and hasattr(policy, "__missing__"):  # such as a defaultdict
        policy = copy(policy).__getitem__
    if isinstance(policy, Mapping):
        by_index = {states.find(state): answer for state, answer in policy.items()}
        if by_index and max(by_index) < 0:
            raise PolicyError(
                f"The policy is for states such as {next(iter(policy))!r}, but here they are {states}."
            )
        # Look each state up, since two can share a label, as blackjack's natural and other soft 21 do.
        answers = ((index, by_index.get(states.find(state), _SILENT)) for index, state in enumerate(states))
        return _tabulated(answers, states, actions)
    if callable(policy):
        asked = range(states.size) if terminal is None else np.flatnonzero(~terminal).tolist()
        _refuse_random(policy, [states.native(index) for index in asked[:: len(asked) // 16 + 1]])
        return _tabulated(((index, _ask(policy, states.native(index))) for index in asked), states, actions)
    return _from_array(policy, states, actions)


_SILENT = object()


def is_table(policy: object) -> bool:
    """A file, or a data frame with named columns. One with numbered columns is an array."""
    if isinstance(policy, str | os.PathLike):
        return Path(policy).suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx")
    return any(isinstance(name, str) for name in getattr(policy, "columns", ()))


def _ask(policy: Any, state: Any) -> Any:
    try:
        return policy(state)
    except LookupError:  # a look-up that covers only the states that can occur
        return _SILENT


def _refuse_random(policy: Any, sample: list[Any]) -> None:
    """One draw in each state would turn a random policy into quite another."""
    for state in sample:
        if len({repr(_ask(policy, state)) for _ in range(256 // len(sample))}) > 1:
            raise PolicyError(
                f"The policy gives different answers in state {state!r}. For a random policy, return a "
                "dict of actions and their probabilities, or pass 'uniform'."
            )


def _tabulated(answers: Iterable[tuple[int, Any]], states: Labels, actions: Labels) -> Policy:
    def index_of(action: Any, state: int) -> int:
        index = actions.find(action)
        if index < 0:
            raise PolicyError(
                f"The policy takes {action!r} in state {states[state]!r}; the actions are {actions}."
            )
        return index

    choices = np.full(states.size, NO_ACTION, np.int32)
    mixed = {}
    for state, answer in answers:
        if answer is _SILENT:
            continue
        if isinstance(answer, Mapping) and actions.find(answer) < 0:
            mixed[state] = answer
        else:
            choices[state] = index_of(answer, state)
    policy = Policy(states, actions, choices)
    if not mixed:
        return policy
    weights = policy.to_weights()
    for state, answer in mixed.items():
        for action, weight in answer.items():
            if weight != 0:
                weights[state, index_of(action, state)] = weight
    return Policy(states, actions, weights=weights)


def _from_array(policy: Any, states: Labels, actions: Labels) -> Policy:
    try:
        array = np.asarray(policy, dtype=float)
    except (TypeError, ValueError):
        array = np.empty(())
    if array.ndim == 2:
        return Policy(states, actions, weights=array)
    if array.ndim != 1:
        raise PolicyError(
            "A policy is a Policy, a function or mapping from state to action, 'uniform', or an array of "
            f"shape ({states.size},) or {states.size, actions.size}, not {array.shape or repr(policy)[:60]}."
        )
    if not ((array >= 0) & (array < actions.size) & (array == np.floor(array))).all():
        raise PolicyError(f"A policy's action indices must be whole numbers from 0 to {actions.size - 1}.")
    return Policy(states, actions, array.astype(np.int32))


def _with_borrowed(policy: FittedPolicy, states: Labels, rows: np.ndarray) -> tuple[Policy, np.ndarray]:
    """The policy with its coarser states after its own, and the row there for each of `states`."""
    unseen = np.flatnonzero(rows < 0)
    lenders = policy.lenders(np.array([policy.combinations.codes_of(states[int(i)]) for i in unseen]))
    rows[unseen] = np.where(lenders >= 0, policy.states.size + lenders, -1)
    if rows.max() < 0:
        return policy, rows
    weights = np.vstack([policy.to_weights(), policy.coarser["weights"]])
    return Policy(Range(len(weights)), policy.actions, weights=weights), rows


def _relabelled(policy: Policy, states: Labels, actions: Labels) -> Policy:
    """The same policy over another listing of the states and actions."""
    if isinstance(policy.states, Range) and isinstance(states, Range) and policy.states != states:
        raise PolicyError(
            f"The policy is for {policy.states.size:,} states, but the problem has {states.size:,}."
        )
    rows = np.array([policy.states.find(state) for state in states])
    if isinstance(policy, FittedPolicy) and policy.coarser and (rows < 0).any():
        policy, rows = _with_borrowed(policy, states, rows)
    columns = np.array([*(actions.find(action) for action in policy.actions), NO_ACTION])
    known = rows >= 0
    if not known.any():
        raise PolicyError(f"The policy is for the states {policy.states}, but here they are {states}.")
    choices = np.where(known, policy.choices[..., rows], NO_ACTION)
    taken = (
        np.unique(choices)
        if policy.weights is None
        else np.flatnonzero(policy.weights[rows[known]].any(axis=0))
    )
    for action in taken[taken >= 0]:
        if columns[action] < 0:
            raise PolicyError(f"The policy takes {policy.actions[action]!r}, but the actions are {actions}.")
    if policy.weights is None:
        return Policy(states, actions, columns[choices])
    weights = np.zeros((states.size, actions.size))
    weights[np.ix_(known, columns[taken])] = policy.weights[np.ix_(rows[known], taken)]
    return Policy(states, actions, weights=weights)
