"""The same rows with a suspect taken into account.

One that drove decisions is answered with weights: the inverse of each action's chance at that level. One that
the policy itself moves, such as an age inside a bin, must become part of the state.
"""

from dataclasses import replace

import numpy as np

from tabrl.kernels.logs.screening import merge_levels
from tabrl.logs.assumptions.associations import FOUND
from tabrl.logs.assumptions.suspects import Suspect
from tabrl.logs.counts import Outcomes, share
from tabrl.logs.model import PairPolicy
from tabrl.logs.sample import Sample, Split, Weights
from tabrl.logs.steps import UNSEEN
from tabrl.problems.spaces.labels import Range
from tabrl.tables.codes import factorize

_PRIOR = 4.0  # rows: how far a cell's own frequencies lean to those of a model that all states share
_RAKINGS = 20
_SHOWN = 5.0  # expected rows, from which it is no accident that there is none
_ROWS = 8.0  # of the policy's action, that a cell must be expected to have


def _rows_by_state(seen: Outcomes, counts: np.ndarray) -> np.ndarray:
    return np.column_stack([seen.by_state(column) for column in counts.T])


def propensities(seen: Outcomes, suspect: Suspect) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance of its action, and each pair's share of visits at levels that never take it."""
    counts = suspect.cells[:, :, 0]
    rows = _rows_by_state(seen, counts)[seen.state]
    by_action = np.column_stack([np.bincount(seen.action, column, seen.width) for column in counts.T])
    # Iterative proportional fitting: a level shifts the odds of an action alike in every state.
    fitted = rows * share(seen.visits, rows.sum(axis=1))[:, None]
    absent = (counts == 0) & (fitted > _SHOWN)
    for _ in range(int(np.clip(2e7 // counts.size, 3, _RAKINGS))):
        totals = np.column_stack([np.bincount(seen.action, column, seen.width) for column in fitted.T])
        fitted *= share(by_action, totals)[seen.action]
        fitted *= share(seen.visits, fitted.sum(axis=1))[:, None]
        fitted *= share(rows, _rows_by_state(seen, fitted)[seen.state])
    absent |= (
        (counts == 0)
        & (by_action == 0)[seen.action]
        & (seen.visits.sum() / counts.shape[1] > 10 * _SHOWN * seen.width)
    )
    chance = (counts + _PRIOR * share(fitted, rows)) / (rows + _PRIOR)
    return chance[seen.pair_of_row, suspect.levels.of_row], (rows * absent).sum(axis=1) / rows.sum(axis=1)


def reweighted(sample: Sample, suspect: Suspect, strict: bool) -> Sample:
    """Unless it is `strict`, levels that never take an action are trusted to be like the others."""
    chance, missing = propensities(sample.seen, suspect)
    return Sample(sample.log, sample.seen, sample.gamma, Weights.of(sample.seen, chance, missing * strict))


def refined(sample: Sample, suspect: Suspect, policy: PairPolicy, seed: int) -> Sample:
    """Each state in as many cells as can still show what the policy does there."""
    log, whole, levels = sample.log, sample.seen, suspect.levels
    chosen = whole.by_state(policy.weights)
    usual = np.where(chosen > 0, share(chosen, whole.by_state(share(policy.weights, whole.behaviour))), 1.0)
    needed = _ROWS / usual.clip(max=0.5)
    cell = np.empty((whole.size, levels.size), np.int64)
    merge_levels(_rows_by_state(whole, suspect.cells[:, :, 0]), needed, cell)
    width = levels.size + 2
    keys = cell[log.state, levels.of_row]
    if levels.edge is not None and whole.goes_on:
        # The extremes stand alone, however few their rows: a policy that passes them leaves the data.
        keys = np.where(levels.edge > 0, levels.size - 1 + levels.edge.astype(np.int64), keys)
    cells, state = factorize(keys + log.state * np.int64(width))
    parent, last = cells // width, log.first[1:] - 1
    successor = np.where(log.successor >= 0, np.roll(state, -1), log.successor)
    cut = log.successor[last] >= 0
    if cut.any():  # the next state is known, but perhaps not its cell: then that of any row there will do
        onward = log.successor[last[cut]]
        order = np.argsort(log.state, kind="stable")
        begin, end = (log.state.searchsorted(onward, side, order) for side in ("left", "right"))
        drawn = np.random.default_rng(seed).integers(begin, np.maximum(end, begin + 1))
        found = np.where(end > begin, state[order[drawn.clip(max=len(log) - 1)]], UNSEEN)
        if levels.after is not None:
            wanted = onward * np.int64(width) + cell[onward, levels.after[cut]]
            place = cells.searchsorted(wanted).clip(max=len(cells) - 1)
            found = np.where(cells[place] == wanted, place, found)
        successor[last[cut]] = found

    steps = replace(log, states=Range(len(cells)), state=state, successor=successor)
    seen = Outcomes(steps)
    pair = (whole.state * whole.width + whole.action).searchsorted(
        parent[seen.state] * whole.width + seen.action
    )
    shown = seen.by_state(seen.visits) * usual[parent] > _SHOWN
    extreme = (cells % width >= levels.size) & ~shown
    mixes, weights = suspect.predicts.action > FOUND, None
    if log.propensity is not None and sample.weights is not None:
        chance = log.propensity
        if suspect.kind == "previous action":  # what drove that action must not come into the state with it
            chance = chance / np.where(levels.of_row > 0, np.roll(sample.weights.rows, 1), 1.0)
        weights = Weights.of(seen, chance, sample.weights.missing[pair])
    elif mixes and log.propensity is None:  # for the states that are too thin to split
        weights = Weights.of(seen, propensities(whole, suspect)[0], np.zeros(len(pair)))
    return Sample(
        steps, seen, sample.gamma, weights, Split(whole, parent, pair, shown | extreme, extreme, mixes)
    )
