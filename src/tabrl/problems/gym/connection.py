"""How the loop steps a Gymnasium environment."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from copy import deepcopy
from math import isfinite
from typing import Any

import gymnasium
import numpy as np

from tabrl.errors import ProblemError
from tabrl.kernels.learning.environments import GO_ON, TRUNCATED, Interpreted, Outcome
from tabrl.kernels.streams import Stream
from tabrl.problems.connection import Connection, Request, reward_of
from tabrl.problems.gym.masks import MASK, mask_noter, other_source
from tabrl.problems.gym.tables import without_time_limit
from tabrl.problems.spaces.indexing import Capacity, indexer, key_function
from tabrl.problems.spaces.labels import Labels, Product, Range

Bridge = tuple[Callable[[int], Outcome], Callable[[int], Outcome]]  # reset and step


class EnvConnection(Connection):
    """An environment applies its own time limit."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], name: str, states: Labels, actions: Labels, request: Request
    ) -> None:
        states, index_of = indexer(states, name)
        self._env, self._stream = env, Stream()
        self.functions = _bridge(env, name, index_of, actions, request)
        reset, step = map(id, self.functions)
        environment = Interpreted(reset, step, self._stream.words)
        super().__init__(environment, [states], None, Capacity(states, actions.size))

    def without_own_limit(self) -> AbstractContextManager[None]:
        return without_time_limit(self._env)


def _bridge(
    env: gymnasium.Env[Any, Any], name: str, index_of: Callable[[Any], int], actions: Labels, request: Request
) -> Bridge:
    """This runs on every step, so the usual path is a few look-ups."""
    env_step, send, consult, mask_of = env.step, sender(actions), request.consult, other_source(env)
    note_mask, masks = mask_noter(request, actions)
    attentive = consult is not None or mask_of is not None
    seeds, exact = [request.seed], None

    def arrive(state: int, observation: Any, info: Any, truncated: Any) -> None:
        nonlocal exact
        if not (info is None or isinstance(info, Mapping)):
            raise ProblemError(f"{name} must give a dict as its info, not {info!r:.60}.")
        if info and MASK in info:
            note_mask(state, observation, info[MASK], truncated)
        elif mask_of is not None or state in masks:
            note_mask(state, observation, mask_of and mask_of(observation), truncated)
        if consult is not None:
            exact = consult(state, observation)

    def reset(_: int) -> Outcome:
        opening: Any = env.reset(seed=seeds.pop() if seeds else None)
        if not (isinstance(opening, tuple) and len(opening) == 2 and isinstance(opening[1], Mapping | None)):
            raise ProblemError(f"{name}.reset must return (observation, info), not {opening!r:.60}.")
        state = index_of(opening[0])
        arrive(state, *opening, False)
        return state, 0.0, GO_ON

    def step(action: int) -> Outcome:
        outcome: Any = env_step(action if send is None else send(action) if exact is None else exact)
        try:
            observation, reward, terminated, truncated, info = outcome
            signal, ended = TRUNCATED if truncated else GO_ON, bool(terminated)
        except (TypeError, ValueError):
            wanted = "(observation, reward, terminated, truncated, info), with one value for each flag"
            raise ProblemError(f"{name}.step must return {wanted}, not {outcome!r:.60}.") from None
        state = index_of(observation)
        if type(reward) is int and -1e300 < reward < 1e300:
            reward += 0.0
        elif type(reward) is not float or not isfinite(reward):
            reward = reward_of(name, reward)
        if ended:
            return ~state, reward, GO_ON
        if attentive or masks or type(info) is not dict or MASK in info:
            arrive(state, observation, info, signal)
        return state, reward, signal

    return reset, step


def sender(actions: Labels) -> Callable[[int], Any] | None:
    """What turns an index into the environment's action, or None if that is the index itself."""
    if not isinstance(actions, Product):
        return None if actions == Range(actions.size) else list(actions).__getitem__
    if actions.size > 10_000:
        return actions.native
    natives = [actions.native(index) for index in range(actions.size)]
    if key_function(actions) is None:
        return natives.__getitem__
    copy = np.ndarray.copy if actions.array else deepcopy  # the environment may keep or change what it gets
    return lambda index: copy(natives[index])
