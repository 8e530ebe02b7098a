"""Gymnasium environments by id, and their tables where those can be trusted.

`P` is a convention, not an API. Wrappers, subclasses and some options change what `step` does without
changing `P`, at times too rarely for sampling to notice. So only exact known classes are believed.
"""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from tabrl.errors import ProblemError, suggestion
from tabrl.problems.gym.spaces import labels_of
from tabrl.problems.mdp.assembly import assemble
from tabrl.problems.mdp.storage import ModelArrays
from tabrl.problems.spaces.grid import Grid

_KNOWN = (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv)
_HARMLESS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_OUTCOME = np.dtype([("probability", float), ("landing", np.int64), ("reward", float), ("ends", bool)])


def make_env(name: str, arguments: dict[str, Any], other_names: Iterable[str] = ()) -> gymnasium.Env:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*out of date")
            return gymnasium.make(name, **arguments)
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
        near = suggestion(name, [*gymnasium.registry, *other_names])
        raise ProblemError(
            f"Unknown problem {name!r}.{near or ' `tabrl problems` lists the built-in ones.'}"
        ) from error
    except (gymnasium.error.Error, ImportError) as error:
        raise ProblemError(f"Gymnasium cannot make {name!r}: {error}") from error
    except (TypeError, KeyError, ValueError, AssertionError) as error:
        if not arguments:
            raise
        cause = str(error).split(" was raised from")[0]
        raise ProblemError(f"{name} does not take the arguments {arguments}: {cause}.") from error


def _layers(env: gymnasium.Env) -> Iterator[gymnasium.Env]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def name_of(env: gymnasium.Env) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def time_limit_of(env: gymnasium.Env) -> int | None:
    return min(
        (e._max_episode_steps for e in _layers(env) if isinstance(e, wrappers.TimeLimit)), default=None
    )


@contextmanager
def without_time_limit(env: gymnasium.Env) -> Iterator[None]:
    limits = [
        (layer, layer._max_episode_steps) for layer in _layers(env) if isinstance(layer, wrappers.TimeLimit)
    ]
    try:
        for layer, _ in limits:
            layer._max_episode_steps = sys.maxsize
        yield
    finally:
        for layer, limit in limits:
            layer._max_episode_steps = limit


def grid_of(env: gymnasium.Env) -> Grid | None:
    core: Any = env.unwrapped
    if env.observation_space != core.observation_space or env.action_space != core.action_space:
        return None
    if isinstance(core, FrozenLakeEnv):
        return Grid(tuple(row.tobytes().decode() for row in np.asarray(core.desc)), "←↓→↑", "HG")
    if type(core) is CliffWalkingEnv:
        return Grid(("." * 12,) * 3 + ("S" + "C" * 10 + "G",), "↑→↓←", "CG")
    return None


def doubt_about(env: gymnasium.Env) -> str | None:
    """Why the environment's table may differ from its `step`, or None if it cannot."""
    *outer, core = _layers(env)
    if not hasattr(core, "P"):
        return f"{type(core).__name__} has no table"
    if type(core) not in _KNOWN:
        return f"{type(core).__name__}'s table is not known to match its step"
    for layer in outer:
        if type(layer) not in _HARMLESS:
            return f"the wrapper {type(layer).__name__} may change what step does"
    if any(method in vars(layer) for layer in (*outer, core) for method in ("step", "reset", "action_mask")):
        return "one of its methods was replaced"
    if getattr(core, "fickle_passenger", False):
        return "a fickle passenger is not in Taxi's table"
    return None


def from_gymnasium(env: str | gymnasium.Env, trust: bool) -> ModelArrays:
    env = make_env(env, {}) if isinstance(env, str) else env
    states, actions = labels_of(env)
    core: Any = env.unwrapped
    doubt = doubt_about(env)
    if doubt and not (trust and hasattr(core, "P")):
        remedy = "MDP.from_gymnasium(env, trust=True) uses the table anyway" if hasattr(core, "P") else None
        remedy = remedy or ("The built-in 'blackjack' is its model" if "Blackjack" in doubt else "Use learn")
        raise ProblemError(f"{name_of(env)} has no model to rely on: {doubt}. {remedy}.")
    if not hasattr(core, "initial_state_distrib"):
        raise ProblemError(
            f"{name_of(env)} needs `initial_state_distrib`, its start probabilities, beside `P`."
        )
    try:
        listed = list(actions)
        rows = [core.P[state][action] for state in states for action in listed]
        outcomes: Any = chain.from_iterable(rows)
        if doubt:
            outcomes = ((p, states.find(landing), reward, ends) for p, landing, reward, ends in outcomes)
        table = np.fromiter(map(tuple, outcomes), _OUTCOME)
    except (LookupError, TypeError, ValueError) as error:
        raise ProblemError(
            f"Each P[state][action] must list (probability, next_state, reward, terminated): {error!r}."
        ) from error
    first = np.concatenate([[0], np.cumsum(list(map(len, rows)))])
    origin = np.repeat(np.arange(states.size), np.diff(first[:: actions.size]))
    idle = table["ends"] & (table["landing"] == origin) & (table["reward"] == 0)
    terminal = np.bincount(origin[~idle], minlength=states.size) == 0
    terminal[table["landing"][~table["ends"] & (table["landing"] >= 0)].clip(max=states.size - 1)] = False
    masked = isinstance(core, TaxiEnv)
    return assemble(
        states,
        actions,
        indptr=first,
        landing=table["landing"],
        probability=table["probability"],
        reward=table["reward"],
        ends=table["ends"],
        terminal=terminal & (np.diff(first[:: actions.size]) > 0),
        start=core.initial_state_distrib,
        mask=[core.action_mask(state) for state in states] if masked else None,
        name=name_of(env),
        time_limit=time_limit_of(env),
        grid=grid_of(env),
    )
