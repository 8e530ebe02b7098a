"""From whatever names a problem to the problem itself."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from typing import Any

import gymnasium

from tabrl import archive
from tabrl.errors import ProblemError
from tabrl.problems.builtin import CATALOG
from tabrl.problems.gym import classic, tables
from tabrl.problems.gym.environment import Stepped, SteppedModel
from tabrl.problems.importing import importing, member
from tabrl.problems.mdp.model import MDP
from tabrl.problems.protocol import Problem
from tabrl.problems.simulator.simulator import Simulator
from tabrl.problems.spaces.view import View

ProblemLike = str | os.PathLike[str] | gymnasium.Env | MDP | Simulator | Callable[[], Any]


def make(name: str | os.PathLike[str], /, **arguments: Any) -> gymnasium.Env | MDP | Simulator:
    """The problem that `name` stands for, built with `arguments`.

    `name` is a built-in problem, a Gymnasium id, a saved model (`.npz`), or an import path such as
    `shop:Shop` or `shop.py:build` that leads to a problem or to something that builds one.
    """
    name = os.fspath(name)
    if name in CATALOG:
        return call(name, CATALOG[name], arguments)
    if name.endswith(".npz") or (
        name not in gymnasium.registry and os.path.isfile(name) and ".py" not in name
    ):
        return call(name, lambda: archive.read(name, {"model": MDP.from_saved}), arguments)
    module, colon, attribute = name.rpartition(":")
    if name.endswith(".py"):
        raise ProblemError(f"Say which object in {name} is the problem, as in {name}:MyEnv.")
    if not (colon and module):
        return tables.make_env(name, arguments, CATALOG)
    with importing(module) as scope:
        if not hasattr(scope, attribute) and attribute in gymnasium.registry:
            return tables.make_env(attribute, arguments)
        found = member(scope, attribute)
        return call(name, found if is_builder(found) else lambda: found, arguments)


def resolve(problem: Any, view: View | None = None) -> Problem:
    """The form in which tabrl works on a problem: a model or compiled code wherever one can be trusted."""
    view, made = view or View(), isinstance(problem, str | os.PathLike) or is_builder(problem)
    if isinstance(problem, str) and problem in CATALOG:
        problem = _built_in(problem)
    elif isinstance(problem, str) and problem in gymnasium.registry:
        known = None if view.asks else _registered(problem, repr(gymnasium.registry[problem]))
        problem = known or tables.make_env(problem, {})
    elif isinstance(problem, str | os.PathLike):
        problem = make(problem)
    elif made:
        problem = call(getattr(problem, "__name__", "The problem"), problem, {})
    if isinstance(problem, gymnasium.Env):
        with ExitStack() as cleanup:
            if made:
                cleanup.callback(problem.close)
            resolved = _of_environment(problem, view)
            if isinstance(resolved, Stepped):
                resolved.made = made
                cleanup.pop_all()
        return resolved
    if isinstance(problem, Simulator):
        return problem.viewed(view)
    if isinstance(problem, MDP) and view.asks:
        return SteppedModel(problem, view)
    if isinstance(problem, MDP | Problem):  # asking a model for `allowed` would make its dense table
        return problem
    raise ProblemError(
        "A problem is a Gymnasium id or environment, an MDP, a Simulator or the name of a built-in problem, "
        f"not {type(problem).__name__}." + _hint(problem)
    )


def is_builder(problem: object) -> bool:
    """Whether it is a class or a function that makes a problem. An environment may be callable too."""
    return callable(problem) and not isinstance(problem, gymnasium.Env)


@contextmanager
def opened(problem: Any, view: View | None = None) -> Iterator[Problem]:
    """`resolve`, and afterwards close the environment if it was made here."""
    resolved = resolve(problem, view)
    try:
        yield resolved
    finally:
        if isinstance(resolved, Stepped) and resolved.made and resolved is not problem:
            resolved.env.close()


def _of_environment(env: gymnasium.Env[Any, Any], view: View) -> Problem:
    drawn = view.drawn and env.render_mode == "human"
    if not (drawn or view.asks or tables.doubt_about(env)):
        return MDP.from_gymnasium(env)
    stepped = Stepped(env, view, classic.names_of(env))
    return stepped if drawn or view.consults(stepped.states) else classic.compiled(stepped) or stepped


def _hint(problem: object) -> str:
    if isinstance(problem, gymnasium.vector.VectorEnv):
        return " Give a single environment; sweep runs many at once."
    if hasattr(problem, "step") and hasattr(problem, "reset"):
        return " An environment must be a subclass of gymnasium.Env."
    return ""


def model_of(problem: Any) -> MDP:
    """The problem's model, or an error that says why it has none."""
    with opened(problem, View(blind=True)) as resolved:
        if isinstance(resolved, Stepped):
            return MDP.from_gymnasium(resolved.env)
    if resolved.model is None:
        raise ProblemError(
            f"{resolved.name} has no model. Use learn, or write the model with MDP.from_events."
        )
    return resolved.model


@lru_cache(maxsize=8)
def _built_in(name: str) -> MDP:
    return CATALOG[name]()


@lru_cache(maxsize=8)
def _registered(name: str, spec: str) -> MDP | None:
    """Building Taxi's table costs as much as millions of steps on it. `spec` keys out re-registered ids."""
    if "toy_text" not in spec:
        return None
    with closing(tables.make_env(name, {})) as env:
        return None if tables.doubt_about(env) else MDP.from_gymnasium(env)


def call(name: str, build: Any, arguments: dict[str, Any]) -> gymnasium.Env[Any, Any] | MDP | Simulator:
    signature = inspect.signature(build)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise ProblemError(
            f"{name}: {error}. It takes {', '.join(signature.parameters) or 'none'}."
        ) from error
    built: gymnasium.Env[Any, Any] | MDP | Simulator = build(**arguments)  # `resolve` checks that
    return built
