"""A PettingZoo environment as a game. Its `possible_agents` are the players, in their order."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, Final

from tabrl import checks
from tabrl.errors import PolicyError, ProblemError
from tabrl.games.forms.form import MAX_PLAYERS
from tabrl.games.protocol import GameSeat, own_part
from tabrl.problems.connection import Connection, Request
from tabrl.problems.spaces.discovered import observing
from tabrl.problems.spaces.view import View


def is_zoo(source: object) -> bool:
    """Asked without importing PettingZoo: if it was never imported, this is not one."""
    zoo = sys.modules.get("pettingzoo")
    return zoo is not None and isinstance(source, zoo.AECEnv | zoo.ParallelEnv)


def made(name: str, arguments: dict[str, Any]) -> Any:
    """The environment with this id, in its parallel form if it has one. None if it is no such id."""
    if (
        name.partition("/")[0] not in ("atari", "butterfly", "classic", "sisl")
        and "pettingzoo" not in sys.modules
    ):
        return None
    if find_spec("pettingzoo") is None:
        raise ProblemError(f"{name} needs PettingZoo: install tabrl with its extra, as tabrl[pettingzoo].")
    import pettingzoo

    for kind, registry in (("parallel", pettingzoo.parallel_registry), ("aec", pettingzoo.aec_registry)):
        if name in registry:
            try:
                return pettingzoo.make(kind, name, **arguments)
            except Exception as error:  # a missing package, or an argument that it does not take
                raise ProblemError(f"PettingZoo cannot make {name}: {error}") from error
    return None


class ZooGame:
    """`views` say how each player's observations become states."""

    gamma = usual_agent = None
    ran_on: Final = "python step"
    stateful = True
    endless = False

    def __init__(self, env: Any, views: Sequence[View] = ()) -> None:
        self.env, self.name = (
            env,
            str(getattr(env, "metadata", {}).get("name") or type(env.unwrapped).__name__),
        )
        self.agents = list(getattr(env, "possible_agents", ()))
        if not self.agents:
            raise ProblemError(f"{self.name} needs possible_agents, which lists every agent that may play.")
        self.players = checks.count("The number of agents", len(self.agents), high=MAX_PLAYERS)
        self.strategies: Mapping[str, Callable[[int], object]] = {}
        self.seats = list(map(self._seat, self.agents, views))

    def _seat(self, agent: object, view: View) -> GameSeat:
        from tabrl.problems.gym.spaces import actions_of, states_of

        known = view.known_actions
        keeps_levels = view.actions is None and known is not None and known.open_ended
        actions = known if keeps_levels and known else actions_of(self.env.action_space(agent), view.actions)
        states = view.states(partial(states_of, self.env.observation_space(agent), actions.size))
        return GameSeat(self.name, states, actions)

    def policy(self, given: object, player: int) -> object:
        if given is None or (isinstance(given, str) and given != "uniform"):
            raise PolicyError(f"Player {player} needs a policy, such as 'uniform', and not {given!r}.")
        return own_part(given, player)

    def close(self) -> None:
        self.env.close()

    def sources(self) -> dict[str, object]:
        functions = {
            f"{name} {agent}": function
            for agent, seat in zip(self.agents, self.seats, strict=True)
            for name, function in observing(seat.states).items()
        }
        return {"the environment": self.env} | functions

    def connect(self, request: Request) -> Connection:
        from tabrl.games.zoo.connection import ParallelConnection, TurnsConnection

        kind = TurnsConnection if hasattr(type(self.env), "agent_iter") else ParallelConnection
        return kind(self.env, self.agents, self.seats, request)
