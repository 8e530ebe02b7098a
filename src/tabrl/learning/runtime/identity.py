"""What a run was, kept with its checkpoint, so that only the same run is continued."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from tabrl.errors import SettingError
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.settings import from_text
from tabrl.learning.runtime.learner import Player
from tabrl.problems.protocol import Playable
from tabrl.problems.sameness import format_1
from tabrl.problems.sameness.fingerprint import Fingerprint, difference_from
from tabrl.results.learned import Learned


def identity(player: Player, track: str | None) -> np.ndarray:
    uniform = player.policy and player.policy.uniform
    facts = {
        "problem": _sizes(player),
        "agent": player.agent.bare().text(),
        "uniform": uniform,
        "policy": player.policy and player.policy.mark,
        "track": track,
    }
    return np.frombuffer(json.dumps(facts).encode(), np.uint8)


def _sizes(player: Player) -> list[int | None]:
    seat = player.seat
    return [0 if seat.states.grows else seat.states.size, seat.actions.size, seat.time_limit]


def _saved(result: Learned) -> dict[str, Any]:
    if "identity" not in result.checkpoint:
        raise SettingError(
            f"Only a result of learn or predict on a problem can be continued, not of {result.method}."
        )
    facts: dict[str, Any] = json.loads(result.checkpoint["identity"].tobytes())
    return facts


def fingerprint_of(earlier: Learned) -> Fingerprint | None:
    """None for a run that was saved in format 1."""
    saved = earlier.checkpoint.get("fingerprint")
    return None if saved is None else Fingerprint.from_array(saved)


def check_same_problem(earlier: Sequence[Learned], players: Sequence[Player], problem: Playable) -> None:
    marks, fingerprint = [_saved(result)["problem"] for result in earlier], fingerprint_of(earlier[0])
    if [mark[:3] for mark in marks] != list(map(_sizes, players)):
        difference: str | None = "its states, actions or time limit changed"
    elif fingerprint is None:
        difference = (
            None if format_1.matches(marks[0][3:], players[0].seat) else "its name or numbers changed"
        )
    else:
        difference = difference_from(fingerprint, problem)
    if difference:
        raise SettingError(
            f"This is not known to be the problem that the run was on ({earlier[0].problem}): {difference}. "
            "To start from the run's values here, give them to an agent as `initial`."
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
