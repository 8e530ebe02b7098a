"""A model as the alias tables that the loop samples from."""

import numpy as np

from tabrl.kernels.learning.alias import alias_table
from tabrl.kernels.learning.environments import Table
from tabrl.problems.mdp.storage import ModelArrays


def resting(mdp: ModelArrays) -> np.ndarray:
    """(S,) bool: states that are terminal, or as good as, since nothing leaves them or pays anything."""
    if "resting" not in mdp.derived:
        sizes: np.ndarray = np.diff(mdp.first[:: mdp.actions.size].astype(np.int64))
        lively = mdp.successor != np.repeat(np.arange(mdp.states.size, dtype=np.uint32), sizes)
        if mdp.outcome_reward is not None:
            lively |= mdp.outcome_reward != 0
        idle = ~np.logical_or.reduceat(lively, mdp.first[: -1 : mdp.actions.size]) & ~mdp.reward.any(axis=1)
        mdp.derived["resting"] = mdp.terminal | idle
    return mdp.derived["resting"]


def is_endless(mdp: ModelArrays) -> bool:
    return mdp.landing is None and not resting(mdp).any()


def table_of(mdp: ModelArrays, exploring_starts: bool = False) -> Table:
    if "table" not in mdp.derived:
        mdp.derived["table"] = _table(mdp)
    table = mdp.derived["table"]
    live = ~resting(mdp)
    return table._replace(starts=_starts(live / live.sum())) if exploring_starts and live.any() else table


def _table(mdp: ModelArrays) -> Table:
    first = mdp.first.astype(np.int64)
    landing = (mdp.successor if mdp.landing is None else mdp.landing).view(np.int32)
    # Ending at a resting state changes no value, and keeps the learner from spending the run there.
    successor = np.where(np.append(resting(mdp), True)[mdp.successor], ~landing, landing)
    reward = mdp.reward.reshape(-1, 1) if mdp.outcome_reward is None else mdp.outcome_reward
    pairs, most = len(first) - 1, int(np.diff(first).max())
    each = most if most * pairs <= max(2 * first[-1], 20_000) else 0
    slots = alias_table(first, successor, reward, mdp.probability, each)
    return Table(
        slots, first[: 0 if each else None].copy(), each, pairs, _starts(mdp.start), mdp.actions.size
    )


def _starts(start: np.ndarray) -> np.ndarray:
    states = np.flatnonzero(start)
    return alias_table(np.array([0, len(states)]), states, 0.0, start[states])[:-1]
