"""How the loop steps a Gymnasium environment."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from math import isfinite
from operator import itemgetter
from typing import Any

import gymnasium
import numpy as np

from tabrl.errors import ProblemError
from tabrl.kernels.learning.environments import GO_ON, TRUNCATED, Interpreted, Outcome
from tabrl.kernels.streams import Stream
from tabrl.problems.connection import Connection, Request, bad_outcome, is_finite
from tabrl.problems.spaces.labels import Labels, Product

Bridge = tuple[Callable[[int], Outcome], Callable[[int], Outcome]]  # reset and step


class EnvConnection(Connection):
    """An environment applies its own time limit."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], name: str, states: Labels, actions: Labels, request: Request
    ) -> None:
        self._stream, self.functions = Stream(), _bridge(env, name, states, actions, request)
        reset, step = map(id, self.functions)
        super().__init__(Interpreted(reset, step, self._stream.words), [states], None)


def _bridge(
    env: gymnasium.Env[Any, Any], name: str, states: Labels, actions: Labels, request: Request
) -> Bridge:
    """This runs on every step, so the usual path is a few dict look-ups."""
    env_step = env.step
    key_of, send = _key_function(states), _sender(actions)
    indices: dict[Any, int] = {}
    masks: dict[int, Any] = {}
    seeds = [request.seed]

    def index_of(observation: Any, reward: Any) -> int:
        index = states.find(observation)
        if index < 0 or not is_finite(reward):
            raise bad_outcome(states, name, observation, reward)
        try:
            indices[observation if key_of is None else key_of(observation)] = index
        except (TypeError, AttributeError):
            return index  # such as a list in place of a tuple: it is looked up each time
        return index

    def note_mask(state: int, mask: Any, truncated: Any) -> None:
        key = mask.tobytes() if type(mask) is np.ndarray else repr(mask)
        if masks.get(state) != key:
            allowed = _allowed(mask, actions)
            if allowed.any():
                masks[state] = key
                request.restrict(0, state, allowed)
            elif not truncated:
                raise ProblemError(
                    f"The action mask allows nothing in state {states[state]!r}, but it goes on."
                )

    def reset(_: int) -> Outcome:
        opening: Any = env.reset(seed=seeds.pop() if seeds else None)
        if not (isinstance(opening, tuple) and len(opening) == 2 and isinstance(opening[1], Mapping)):
            raise ProblemError(f"{name}.reset must return (observation, info), not {opening!r:.60}.")
        observation, info = opening
        state = index_of(observation, 0.0)
        if "action_mask" in info or state in masks:
            note_mask(state, info.get("action_mask"), False)
        return state, 0.0, GO_ON

    def step(action: int) -> Outcome:
        outcome: Any = env_step(action if send is None else send(action))
        try:
            observation, reward, terminated, truncated, info = outcome
        except (TypeError, ValueError):
            wanted = "(observation, reward, terminated, truncated, info)"
            raise ProblemError(f"{name}.step must return {wanted}, not {outcome!r:.60}.") from None
        try:
            state = indices[observation if key_of is None else key_of(observation)]
            if not isfinite(reward):
                raise TypeError
        except (KeyError, TypeError, AttributeError):
            state = -1
        if state < 0:
            state = index_of(observation, reward)
        if terminated:
            return ~state, reward, GO_ON
        if "action_mask" in info:
            note_mask(state, info["action_mask"], truncated)
        return state, reward, TRUNCATED if truncated else GO_ON

    return reset, step


def _key_function(labels: Labels) -> Callable[[Any], Any] | None:
    """What makes an observation hashable, or None if it already is."""
    if not isinstance(labels, Product):
        return None
    if labels.array is not None:
        return np.ndarray.tobytes
    inner = [_key_function(part) for part in labels.parts]
    if not any(inner):
        return None if labels.keys is None else itemgetter(*labels.keys)
    parts = list(zip(labels.keys or range(len(inner)), inner, strict=True))
    return lambda observation: tuple(
        observation[k] if key is None else key(observation[k]) for k, key in parts
    )


def _sender(actions: Labels) -> Callable[[int], Any] | None:
    """What turns an index into the environment's action, or None if that is the index itself."""
    if not isinstance(actions, Product):
        return None if actions[0] == 0 else list(actions).__getitem__
    if actions.size > 10_000:
        return actions.native
    natives = [actions.native(index) for index in range(actions.size)]
    if _key_function(actions) is None:
        return natives.__getitem__
    copy = np.ndarray.copy if actions.array else deepcopy  # the environment may keep or change what it gets
    return lambda index: copy(natives[index])


def _allowed(mask: Any, actions: Labels) -> np.ndarray:
    """A mask over all actions, or one for each of their parts as `Space.sample` takes it."""
    if mask is None:
        return np.ones(actions.size, bool)
    if isinstance(actions, Product) and isinstance(mask, tuple | dict) and len(mask) == len(actions.parts):
        allowed = np.ones(1, bool)
        for key, part in zip(actions.keys or range(len(mask)), actions.parts, strict=True):
            allowed = np.outer(allowed, _allowed(mask[key], part)).ravel()
        return allowed
    if np.size(mask) != actions.size:
        raise ProblemError(
            f"The action mask has {np.size(mask)} entries, but there are {actions.size} actions."
        )
    return np.ravel(mask).astype(bool)
