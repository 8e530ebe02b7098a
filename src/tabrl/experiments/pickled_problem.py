"""A problem on its way to a worker, which may be in this process or another."""

import inspect
import uuid
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from tabrl.errors import ProblemError
from tabrl.problems.fingerprints import is_installed
from tabrl.problems.gym.environment import Stepped
from tabrl.problems.protocol import Problem
from tabrl.problems.resolution import resolve
from tabrl.problems.simulator.simulator import Simulator

_HERE: WeakValueDictionary[str, "PickledProblem"] = WeakValueDictionary()


class PickledProblem:
    """`source` is a resolved problem, or a function that builds an environment."""

    def __init__(self, source: Any) -> None:
        self.source, self.token = source, uuid.uuid4().hex
        _HERE[self.token] = self

    def open(self) -> Problem:
        """The problem. An environment has state, so each run gets its own."""
        try:
            source = deepcopy(self.source) if isinstance(self.source, Stepped) else self.source
        except Exception as error:
            raise _cannot_copy(error) from error
        return resolve(source)

    @cached_property
    def pickled(self) -> bytes:
        """With the user's own modules inside, since a worker may not have their files."""
        parts = [self.source]
        if isinstance(self.source, Simulator):
            parts = [self.source.step, self.source.reset, self.source.legal or self.source.step]
        elif isinstance(self.source, Stepped):
            parts = [type(self.source.env), type(self.source.env.unwrapped)]
        own = {module for part in parts if not is_installed(part) and (module := inspect.getmodule(part))}
        own = {module for module in own if module.__name__ not in cloudpickle.list_registry_pickle_by_value()}
        try:
            for module in own:
                cloudpickle.register_pickle_by_value(module)
            return cloudpickle.dumps(self.source)
        except Exception as error:
            raise _cannot_copy(error) from error
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.token, self.pickled)


def _arrive(token: str, pickled: bytes) -> PickledProblem:
    """Never unpickle at home: cloudpickle would put frozen copies of methods on the user's classes."""
    return _HERE.get(token) or _unpacked(pickled)


@lru_cache(maxsize=2)  # so that a simulator compiles once in each worker
def _unpacked(pickled: bytes) -> PickledProblem:
    return PickledProblem(cloudpickle.loads(pickled))


def _cannot_copy(error: Exception) -> ProblemError:
    return ProblemError(
        f"The problem cannot be copied for each run ({error}). Give sweep a function that builds it."
    )
