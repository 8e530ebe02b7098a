"""When a classic control environment can run on tabrl's own compiled equations.

As with tables, that takes the exact class under harmless wrappers. The equations are then also compared
with the real `reset` and `step`, which catches a patched class or a release that changes the physics.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from tabrl.problems.gym import equations, tables
from tabrl.problems.gym.environment import Stepped
from tabrl.problems.simulator.simulator import Simulator
from tabrl.problems.spaces.discovered import binned_in
from tabrl.problems.spaces.labels import Range

CHECKED_STEPS = 200


class _Task(NamedTuple):
    build: Callable[[Any], Simulator]
    names: tuple[str, ...]  # of the observation's dimensions
    span: Callable[[Any], Any]  # the lowest and highest inner states to check at
    observed: Callable[[Any], Any] = tuple  # from an inner state


_TASKS = {
    "cartpole.CartPoleEnv": _Task(
        equations.cart_pole,
        ("position", "velocity", "angle", "angular_velocity"),
        lambda env: np.outer([-1, 1], [env.x_threshold, 3, env.theta_threshold_radians, 3]),
    ),
    "mountain_car.MountainCarEnv": _Task(
        equations.mountain_car,
        ("position", "velocity"),
        lambda env: [(env.min_position, -env.max_speed), (env.max_position, env.max_speed)],
    ),
    "acrobot.AcrobotEnv": _Task(
        equations.acrobot,
        ("cos_1", "sin_1", "cos_2", "sin_2", "angular_velocity_1", "angular_velocity_2"),
        lambda env: np.outer([-1, 1], [np.pi, np.pi, env.MAX_VEL_1, env.MAX_VEL_2]),
        equations.acrobot_observation,
    ),
}


def _task(env: gymnasium.Env[Any, Any]) -> _Task | None:
    kind = type(env.unwrapped)
    return _TASKS.get(
        f"{kind.__module__}.{kind.__qualname__}".removeprefix("gymnasium.envs.classic_control.")
    )


def names_of(env: gymnasium.Env[Any, Any]) -> tuple[str, ...] | None:
    """What the dimensions of the observation mean, if that is known."""
    task = _task(env)
    return task.names if task and env.observation_space is env.unwrapped.observation_space else None


def compiled(stepped: Stepped) -> Simulator | None:
    """The same problem as a compiled simulator, or None if it has to be stepped."""
    env, task, bins = stepped.env, _task(stepped.env), binned_in(stepped.states)
    if task is None or bins is None or len(bins.parts) != len(task.names):
        return None
    if tables.alteration(env) or _is_patched(type(env.unwrapped)):
        return None
    try:
        simulator = task.build(env.unwrapped)
        if stepped.actions != Range(simulator.actions.size) or not _agrees(simulator, env.unwrapped, task):
            return None
    except (ArithmeticError, AttributeError, TypeError, ValueError):  # its parameters are not plain numbers
        return None
    simulator.name, simulator.time_limit = stepped.name, stepped.time_limit
    return simulator.seen_as(stepped.states)


def _is_patched(kind: type) -> bool:
    """A replaced method might differ too rarely for the comparison to notice."""
    codes = [method.__code__ for method in vars(kind).values() if hasattr(method, "__code__")]
    return len({code.co_filename for code in codes}) > 1


def _agrees(simulator: Simulator, core: Any, task: _Task) -> bool:
    real, rng = copy.copy(core), np.random.default_rng(0)
    real.render_mode = None
    low, high = task.span(core)
    ours, theirs = [], []
    for trial, inner in enumerate(rng.uniform(low, high, (CHECKED_STEPS, len(low)))):
        own_rng, real.np_random = np.random.default_rng(trial), np.random.default_rng(trial)
        action, start = trial % simulator.actions.size, real.reset()[0]
        real.state = inner.copy()
        observation, *outcome = real.step(action)[:4]
        theirs.append([*start, *observation, *outcome])
        start = simulator.reset(own_rng)
        observation, *outcome = simulator.step(task.observed(inner.tolist()), action, own_rng)
        ours.append([*start, *observation, *outcome, False])
    return bool(np.allclose(ours, theirs, rtol=1e-6, atol=1e-7))  # observations have single precision
