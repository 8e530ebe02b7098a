"""Batch TD(0) and batch Monte Carlo: where the online rules settle if a log is replayed for ever."""

from typing import Any

import numpy as np

from tabrl import checks
from tabrl.errors import SettingError
from tabrl.kernels.logs.passes import returns
from tabrl.learning.agents.monte_carlo import MonteCarlo
from tabrl.learning.agents.td import TD
from tabrl.logs.chains import Chain, Pool
from tabrl.logs.counts import indptr, share
from tabrl.logs.log import Log, checked
from tabrl.logs.model import FINE, Model
from tabrl.logs.steps import END, UNSEEN
from tabrl.planning.bellman import SparseModel
from tabrl.results.learned import Learned
from tabrl.tables.codes import factorize


def predict_log(log: Log, method: Any, gamma: float | None) -> Learned:
    """The values of the logged behaviour. They are NaN in states from which no step is known."""
    gamma = checks.discount(gamma, checked(log).gamma)
    if type(method) not in (TD, MonteCarlo):
        raise SettingError(f"A log has the batch forms of TD and MonteCarlo only, not of {method!r}.")
    model, seen = Model.of(log, log.outcomes, gamma), log.outcomes
    if isinstance(method, MonteCarlo):
        name, chain = (
            f"Batch Monte Carlo ({method.visits} visit)",
            _of_returns(log, gamma, method.visits == "every"),
        )
    else:
        name, chain = "Batch TD(0)", model.logged[0]
    return Learned(
        method=name,
        problem=log.name,
        gamma=gamma,
        states=log.states,
        actions=log.actions,
        v=np.where(chain.holes, np.nan, model.values(chain, FINE)[:-1]),
        visits=seen.by_state(seen.visits).astype(np.int64),
        steps=len(log),
        episodes=log.episodes,
        details={"cut_off": log.cut_off},
    )


def _of_returns(log: Log, gamma: float, every_visit: bool) -> Chain:
    """A chain whose one step is the rest of the episode. After a cut-off it goes on, by the discount left."""
    size = log.states.size
    total, reach = np.empty(len(log)), np.empty(len(log))
    returns(
        log.first, log.state, log.successor, log.reward, gamma, every_visit, np.full(size, -1), total, reach
    )
    last = log.first[1:] - 1
    cut = np.where(log.successor[last] == UNSEEN, log.state[last], log.successor[last])
    counted = ~np.isnan(total)
    state, cut = log.state[counted], cut.repeat(np.diff(log.first))[counted]
    total, reach = total[counted], np.where(cut == END, 0.0, reach[counted])
    visits = np.bincount(state, minlength=size)
    going = reach > 0
    keys = np.append(state[going] * np.int64(size + 1) + cut[going], np.arange(size) * (size + 1) + size)
    keys, places = factorize(keys)
    mass = np.bincount(places, np.append(reach[going], np.bincount(state, 1 - reach, size)))
    origin, successor = np.divmod(keys[mass > 0], size + 1)
    mass = mass[mass > 0]
    begins, paid = np.arange(size + 1, dtype=np.uint32), share(np.bincount(state, total, size), visits)
    steps = SparseModel(
        begins, indptr(origin, size), successor.astype(np.uint32), mass / visits[origin], paid
    )
    return Chain(
        steps, visits == 0, Pool(np.bincount(successor, mass, size + 1) / len(state), total.mean()), 1.0
    )
