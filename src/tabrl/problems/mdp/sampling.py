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
    counts = np.diff(first)
    landing = (mdp.successor if mdp.landing is None else mdp.landing).view(np.int32)
    # Ending at a resting state changes no value, and keeps the learner from spending the run there.
    successor = np.where(np.append(resting(mdp), True)[mdp.successor], ~landing, landing)
    reward = np.repeat(mdp.reward.ravel(), counts) if mdp.outcome_reward is None else mdp.outcome_reward
    each = int(counts.max())
    if each * len(counts) > max(2 * first[-1], 20_000):
        slots = alias_table(first, successor, reward, mdp.probability * np.repeat(counts, counts))
        return Table(slots, first, 0, _starts(mdp.start), mdp.actions.size)

    even = np.arange(len(first)) * each
    columns = [successor, reward, mdp.probability * each]
    if even[-1] > first[-1]:
        places = np.arange(first[-1]) + np.repeat((even - first)[:-1], counts)
        source = np.repeat(first[:-1].clip(max=first[-1] - 1), each)  # pad with impossible copies
        source[places] = np.arange(first[-1])
        shares = np.zeros(even[-1])
        shares[places] = columns[2]
        columns = [successor[source], reward[source], shares]
    return Table(alias_table(even, *columns), first[:0], each, _starts(mdp.start), mdp.actions.size)


def _starts(start: np.ndarray) -> np.ndarray:
    states = np.flatnonzero(start)
    return alias_table(np.array([0, len(states)]), states, 0.0, start[states] * len(states))[:-1]
