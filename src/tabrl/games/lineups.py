"""Who sits in each seat: an agent that learns, or a fixed policy."""

from collections.abc import Sequence
from typing import Any

from tabrl.errors import SettingError
from tabrl.games.builtin.pricing_agent import PricingAgent
from tabrl.games.protocol import Multiplayer, seated
from tabrl.learning.agents.agent import Agent
from tabrl.learning.agents.model_based import ModelBased
from tabrl.learning.agents.names import as_agent
from tabrl.learning.agents.td import TD, QLearning
from tabrl.learning.api import control_gamma
from tabrl.learning.runtime.fixed_policy import FixedPolicy
from tabrl.learning.runtime.learner import Player

Lineup = object  # an agent or policy for all seats, or a list or tuple with one for each
Discounts = float | Sequence[float | None] | None


def is_agent(game: Multiplayer, entry: object) -> bool:
    if isinstance(entry, str):
        return entry != "uniform" and entry not in game.strategies
    return entry is None or isinstance(entry, Agent) or (isinstance(entry, type) and issubclass(entry, Agent))


def agent_of(game: Multiplayer, entry: object) -> Agent:
    if entry is None:  # rivals change, and a counted model never forgets what they used to do
        entry = game.usual_agent or (QLearning() if game.players > 1 else ModelBased())
    try:
        return as_agent(entry, "learn")
    except SettingError as error:
        names = ", ".join(["uniform", *game.strategies])
        raise SettingError(f"{error} Or name a fixed policy: {names}.") from None


def seated_agent(game: Multiplayer, entry: object, player: int, gamma: float | None) -> Agent:
    """The agent as it runs in this seat."""
    agent = agent_of(game, entry)
    if isinstance(agent, PricingAgent):
        return agent.seated(getattr(game, "form", None), player, control_gamma(game, agent, gamma))
    return agent


def players_of(game: Multiplayer, lineup: Lineup, gamma: Discounts) -> list[Player]:
    """A fixed policy learns nothing but its own state values."""
    discounts: list[Any] = seated(gamma, game.players, "discounts")
    entries, players = seated(lineup, game.players, "agents or policies"), []
    for number, (seat, entry, discount) in enumerate(zip(game.seats, entries, discounts, strict=True)):
        learns = is_agent(game, entry)
        agent = seated_agent(game, entry, number, discount) if learns else TD()
        policy = None if learns else FixedPolicy(seat, game.policy(entry, number))
        players.append(Player(seat, agent, control_gamma(game, agent, discount), policy))
    return players


def labels_of(game: Multiplayer, lineup: Lineup) -> list[str]:
    """What results call those in the seats."""
    entries = seated(lineup, game.players, "agents or policies")
    return [repr(agent_of(game, own)) if is_agent(game, own) else policy_label(own) for own in entries]


def policy_label(entry: object) -> str:
    name = entry if isinstance(entry, str) else getattr(entry, "__name__", "")
    return name if name and name != "<lambda>" else "fixed policy"
