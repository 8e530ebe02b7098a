"""What a run was, kept with its checkpoint, so that only the same run is continued."""

import json
from typing import Any

import numpy as np

from tabrl.errors import SettingError
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.settings import from_text
from tabrl.learning.runtime.learner import Player
from tabrl.problems.fingerprints import fingerprint
from tabrl.problems.gym.environment import Stepped
from tabrl.results.learned import Learned


def identity(player: Player, track: str | None) -> np.ndarray:
    uniform = player.policy and player.policy.uniform
    facts = {
        "problem": _problem(player),
        "agent": player.agent.bare().text(),
        "uniform": uniform,
        "track": track,
    }
    return np.frombuffer(json.dumps(facts).encode(), np.uint8)


def _problem(player: Player) -> list[object]:
    seat = player.seat
    parts: list[object] = [seat.states.size, seat.actions.size, seat.time_limit]
    parts.append(fingerprint(seat.model) if seat.model else seat.name)
    if isinstance(seat, Stepped) and seat.env.unwrapped.spec:
        parts.append(fingerprint(seat.env.unwrapped.spec.kwargs))
    return parts


def _saved(result: Learned) -> dict[str, Any]:
    if "identity" not in result.checkpoint:
        raise SettingError(
            f"Only a result of learn or predict on a problem can be continued, not of {result.method}."
        )
    facts: dict[str, Any] = json.loads(result.checkpoint["identity"].tobytes())
    return facts


def check_same_problem(earlier: Learned, player: Player) -> None:
    if _saved(earlier)["problem"] != _problem(player):
        raise SettingError(
            f"The run was on another problem, or with other arguments or another policy "
            f"({earlier.problem}). To start from its values here, give them as `initial`."
        )


def inherited(earlier: Learned, agent: Agent | None, gamma: float | None, seed: int | None) -> dict[str, Any]:
    """The earlier run's settings. Those given again must be the same."""
    facts = _saved(earlier)
    kept = facts | {
        "agent": _agent(facts["agent"], agent or earlier.agent),
        "gamma": earlier.gamma,
        "seed": earlier.seed,
    }
    for name, given in {"agent": agent and agent.bare(), "gamma": gamma, "seed": seed}.items():
        if given is not None and given != kept[name]:
            raise SettingError(
                f"The run to continue has the {name} {kept[name]!r}, not {given!r}. Leave {name} out, "
                "or start a new run with the old values as `initial`."
            )
    return kept


def _agent(text: str, at_hand: object) -> object:
    """The agent that `text` describes. A file holds no code, so a `Custom` one has to be at hand."""
    if not text.startswith("Custom("):
        return from_text(text)
    if not isinstance(at_hand, Agent):
        raise SettingError(f"The run's agent was {text}. A file holds no code, so give that agent again.")
    if at_hand.bare().text() != text:
        raise SettingError(
            f"The run to continue has the agent {text}, not {at_hand.bare().text()}: its code or settings "
            "differ. To go on from the old values, start a new run with them as `initial`."
        )
    return at_hand.bare()
