"""Agents by their names."""

import re
from typing import Any

from tabrl.errors import SettingError, suggestion
from tabrl.learning.agents import model_based, monte_carlo  # noqa: F401 (agents register their names)
from tabrl.learning.agents.agent import BY_NAME, Agent
from tabrl.learning.agents.settings import from_text

__all__ = ["BY_NAME", "as_agent"]


def as_agent(agent: Any, verb: str | None = None) -> Agent:
    """An agent from itself, its class, its name or its text, checked to suit "learn" or "predict"."""

    def suits(kind: Any) -> bool:
        return verb is None or (kind.controls if verb == "learn" else kind.predicts)

    if isinstance(agent, str):
        bare = {name.replace("-", ""): kind for name, kind in BY_NAME.items()}
        agent = from_text(agent) if "(" in agent else bare.get(re.sub("[-_ ]", "", agent.lower()), agent)
    if isinstance(agent, type) and issubclass(agent, Agent):
        agent = agent()
    if not isinstance(agent, Agent) or not suits(agent):
        names = [name for name, kind in BY_NAME.items() if suits(kind)]
        near = suggestion(agent, names) if isinstance(agent, str) else ""
        raise SettingError(
            f"{agent!r} is not an agent for {verb or 'tabrl'}.{near} Use one of {', '.join(names)}."
        )
    return agent
