"""Gymnasium environments by id, and their tables where those can be trusted.

`P` is a convention, not an API. Wrappers, subclasses and some options change what `step` does without
changing `P`, at times too rarely for sampling to notice. So only exact known classes are believed.
"""

import inspect
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.metadata import packages_distributions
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
from tabrl.problems.spaces.labels import Labels

_KNOWN = (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv)
_HARMLESS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_RESETS = 10_000
_OUTCOME = np.dtype([("probability", float), ("landing", np.int64), ("reward", float), ("ends", bool)])


def make_env(
    name: str, arguments: dict[str, Any], other_names: Iterable[str] = ()
) -> gymnasium.Env[Any, Any]:
    # Ids such as MiniGrid-Empty-5x5-v0 are registered by importing the package that they are named after.
    package = re.split(r"[-/]", name)[0].lower()
    needed = (
        name not in gymnasium.registry and package != name.lower() and package in packages_distributions()
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*out of date")
            return gymnasium.make(f"{package}:{name}" if needed else name, **arguments)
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


def _layers(env: gymnasium.Env[Any, Any]) -> Iterator[gymnasium.Env[Any, Any]]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def name_of(env: gymnasium.Env[Any, Any]) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def time_limit_of(env: gymnasium.Env[Any, Any]) -> int | None:
    return min(
        (e._max_episode_steps for e in _layers(env) if isinstance(e, wrappers.TimeLimit)), default=None
    )


@contextmanager
def without_time_limit(env: gymnasium.Env[Any, Any]) -> Iterator[None]:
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


def grid_of(env: gymnasium.Env[Any, Any]) -> Grid | None:
    core: Any = env.unwrapped
    if env.observation_space != core.observation_space or env.action_space != core.action_space:
        return None
    if isinstance(core, FrozenLakeEnv):
        return Grid(tuple(row.tobytes().decode() for row in np.asarray(core.desc)), "←↓→↑", "HG")
    if type(core) is CliffWalkingEnv:
        return Grid(("." * 12,) * 3 + ("S" + "C" * 10 + "G",), "↑→↓←", "CG")
    return None


def doubt_about(env: gymnasium.Env[Any, Any]) -> str | None:
    """Why the environment's table may differ from its `step`, or None if it cannot."""
    core = env.unwrapped
    if _holder(env, "P") is None:
        return f"{type(core).__name__} has no table"
    if type(core) not in _KNOWN:
        return f"{type(core).__name__}'s table is not known to match its step"
    if getattr(core, "fickle_passenger", False):
        return "a fickle passenger is not in Taxi's table"
    return alteration(env)


def alteration(env: gymnasium.Env[Any, Any]) -> str | None:
    """What may make the environment act otherwise than its class does, if anything."""
    *outer, core = _layers(env)
    for layer in outer:
        if type(layer) not in _HARMLESS:
            return f"the wrapper {type(layer).__name__} may change what step does"
    for layer in (*outer, core):
        if any(inspect.isfunction(getattr(type(layer), name, None)) for name in vars(layer)):
            return "one of its methods was replaced"
    return None


def _holder(env: gymnasium.Env[Any, Any], attribute: str) -> Any:
    """The outermost layer that has the attribute, since a wrapper's own overrides what it wraps."""
    return next(
        (layer for layer in _layers(env) if inspect.getattr_static(layer, attribute, None) is not None), None
    )


def _start(env: gymnasium.Env[Any, Any], states: Labels) -> tuple[Any, str]:
    """The start probabilities, and what the model's name has to say of them."""
    holder = _holder(env, "initial_state_distrib")
    if holder is not None and holder.observation_space == env.observation_space:
        return holder.initial_state_distrib, ""
    starts = [states.index(env.reset(seed=None if count else 0)[0]) for count in range(_RESETS)]
    shares = np.bincount(starts, minlength=states.size) / _RESETS
    return shares, "" if shares.max() == 1 else f" (starts estimated from {_RESETS:,} resets)"


def from_gymnasium(env: str | gymnasium.Env[Any, Any], trust: bool) -> ModelArrays:
    if isinstance(env, str):
        with closing(make_env(env, {})) as made:
            return from_gymnasium(made, trust)
    holder, doubt = _holder(env, "P"), doubt_about(env)
    if doubt and not (trust and holder is not None):
        remedy = None if holder is None else "MDP.from_gymnasium(env, trust=True) uses the table anyway"
        remedy = remedy or ("The built-in 'blackjack' is its model" if "Blackjack" in doubt else "Use learn")
        raise ProblemError(f"{name_of(env)} has no model to rely on: {doubt}. {remedy}.")
    states, actions = labels_of(env)
    if (states, actions) != labels_of(holder):
        raise ProblemError(
            f"A wrapper of {name_of(env)} changes its spaces, so its table `P` does not apply."
        )
    try:
        listed, by_state = list(actions), holder.P
        rows = [by_state[state][action] for state in states for action in listed]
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
    nowhere = table["ends"] & (table["landing"] < 0)  # some tables name no state for an ending, or -1
    table["landing"][nowhere] = origin[nowhere]
    idle = table["ends"] & (table["landing"] == origin) & (table["reward"] == 0)
    terminal = np.bincount(origin[~idle], minlength=states.size) == 0
    terminal[table["landing"][~table["ends"] & (table["landing"] >= 0)].clip(max=states.size - 1)] = False
    core: Any = env.unwrapped
    masked = isinstance(core, TaxiEnv) and (states, actions) == labels_of(core)
    start, remark = _start(env, states)
    return assemble(
        states,
        actions,
        indptr=first,
        landing=table["landing"],
        probability=table["probability"],
        reward=table["reward"],
        ends=table["ends"],
        terminal=terminal & (np.diff(first[:: actions.size]) > 0),
        start=start,
        mask=[core.action_mask(state) for state in states] if masked else None,
        name=name_of(env) + remark,
        time_limit=time_limit_of(env),
        grid=grid_of(env),
    )
