"""Gymnasium's discrete spaces as labels."""

import math

import numpy as np
from gymnasium import Env, spaces

from tabrl import checks
from tabrl.errors import ProblemError
from tabrl.problems.spaces.labels import Labels, Product, Range


def labels_of(env: Env) -> tuple[Labels, Labels]:
    """An environment's states and actions."""
    if not (hasattr(env, "observation_space") and hasattr(env, "action_space")):
        raise ProblemError(f"{type(env).__name__} needs an observation_space and an action_space.")
    states, actions = _labels(env.observation_space, "observation"), _labels(env.action_space, "action")
    checks.table_size(states.size, actions.size)
    return states, actions


def _labels(space: spaces.Space, role: str) -> Labels:
    if isinstance(space, spaces.Discrete):
        return Range(int(space.n), int(space.start))
    if isinstance(space, spaces.Tuple):
        return Product([_labels(part, role) for part in space.spaces])
    if isinstance(space, spaces.Dict):
        return Product([_labels(part, role) for part in space.spaces.values()], keys=list(space.spaces))
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        if math.prod(space.shape) > 64:
            raise ProblemError(
                f"The {role} space is too large: a table's limit is {checks.MAX_PAIRS:,} pairs."
            )
        sizes = getattr(space, "nvec", np.full(space.shape, 2))
        starts = getattr(space, "start", np.zeros(space.shape, int))
        parts = [Range(size, start) for size, start in zip(sizes.flat, starts.flat, strict=True)]
        return Product(parts, array=(space.shape, str(space.dtype)))
    raise ProblemError(
        f"The {role} space is a {type(space).__name__}, but a table needs a discrete one. "
        f"Wrap the environment in gymnasium.wrappers.Discretize{role.title()}."
    )
