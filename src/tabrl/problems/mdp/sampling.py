"""A model as the piece that the loop samples from."""

import numpy as np

from tabrl.kernels.learning.alias import alias_table
from tabrl.kernels.learning.environments import Outcomes, Table
from tabrl.problems.mdp.storage import ModelArrays

_CACHED_OUTCOMES = 2**21  # an alias table of more, at 32 bytes each, fits no processor's cache
_SEARCHED = 16  # outcomes of one pair, up to which a search costs less than a miss of the cache


def resting(mdp: ModelArrays) -> np.ndarray:
    """(S,) bool: states that are terminal, or as good as, since nothing leaves them or pays anything."""
    if "resting" not in mdp.derived:
        sizes: np.ndarray = np.diff(mdp.dense_indptr[:: mdp.actions.size].astype(np.int64))
        lively = mdp.successor != np.repeat(np.arange(mdp.states.size, dtype=np.uint32), sizes)
        if mdp.outcome_reward is not None:
            lively |= mdp.outcome_reward != 0
        idle = ~np.logical_or.reduceat(lively, mdp.dense_indptr[: -1 : mdp.actions.size]) & ~mdp.reward.any(
            axis=1
        )
        mdp.derived["resting"] = mdp.terminal | idle
    return np.asarray(mdp.derived["resting"])


def is_endless(mdp: ModelArrays) -> bool:
    return mdp.landing is None and not resting(mdp).any()


def table_of(mdp: ModelArrays, exploring_starts: bool = False) -> Table | Outcomes:
    if "table" not in mdp.derived:
        mdp.derived["table"] = _table(mdp)
    table: Table | Outcomes = mdp.derived["table"]
    live = ~resting(mdp)
    return table._replace(starts=_starts(live / live.sum())) if exploring_starts and live.any() else table


def _table(mdp: ModelArrays) -> Table | Outcomes:
    first, landing = mdp.dense_indptr, (mdp.successor if mdp.landing is None else mdp.landing).view(np.int32)
    # Ending at a resting state changes no value, and keeps the learner from spending the run there.
    ends = np.append(resting(mdp), True)[mdp.successor]
    reward = mdp.reward.reshape(-1, 1) if mdp.outcome_reward is None else mdp.outcome_reward
    pairs, most, starts = len(first) - 1, int(np.diff(first).max()), _starts(mdp.start)
    if len(landing) > _CACHED_OUTCOMES and most <= _SEARCHED:
        return Outcomes(
            first, mdp.probability, landing, ends, reward.ravel(), reward.ndim == 2, starts, mdp.actions.size
        )
    each = most if most * pairs <= max(2 * len(landing), 20_000) else 0
    slots = alias_table(first, np.where(ends, ~landing, landing), reward, mdp.probability, each)
    return Table(slots, first[: 0 if each else None].astype(np.int64), each, pairs, starts, mdp.actions.size)


def _starts(start: np.ndarray) -> np.ndarray:
    states = np.flatnonzero(start)
    return alias_table(np.array([0, len(states)]), states, 0.0, start[states])[:-1]
