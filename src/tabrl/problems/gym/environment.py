"""A Gymnasium environment that can only be stepped."""

import inspect
from typing import Final

import gymnasium

from tabrl.errors import ProblemError
from tabrl.problems.connection import Connection, Request
from tabrl.problems.gym import tables
from tabrl.problems.gym.spaces import labels_of
from tabrl.problems.sameness.snapshot import layers


class Stepped:
    """What tabrl knows of an environment without a trusted table."""

    gamma = model = None
    ran_on: Final = "python step"
    stateful = True
    allowed = None  # masks show only as it is stepped

    def __init__(self, env: gymnasium.Env) -> None:
        self.env = env
        self.states, self.actions = labels_of(env)
        self.name = tables.name_of(env)
        try:
            inspect.signature(env.unwrapped.reset).bind(seed=0)
        except TypeError:
            raise ProblemError(
                f"{self.name} needs Gymnasium's reset(self, *, seed=None, options=None)."
            ) from None
        self.time_limit = tables.time_limit_of(env)
        self.grid = tables.grid_of(env)

    def close(self) -> None:
        self.env.close()

    def sources(self) -> dict[str, object]:
        return layers(self.env)

    def connect(self, request: Request) -> Connection:
        from tabrl.problems.gym.connection import EnvConnection

        return EnvConnection(self.env, self.name, self.states, self.actions, request)
