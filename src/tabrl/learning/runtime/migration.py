"""Checkpoints that earlier releases saved, in today's layout."""

import numpy as np

from tabrl.kernels.learning.behaviours import NO_ACTION
from tabrl.kernels.learning.learner import CURSOR
from tabrl.kernels.learning.loop import PLACE
from tabrl.kernels.learning.q_table import WATCH
from tabrl.kernels.learning.rules.centring import BASELINE, FIRST_REWARDS
from tabrl.kernels.learning.rules.counts import EDGE, ENDING
from tabrl.kernels.learning.rules.optimism import OUTLOOK
from tabrl.kernels.learning.rules.optimistic_sweeping import PROGRESS, SUMS, TOLD
from tabrl.kernels.learning.rules.prioritized_sweeping import BACKUP
from tabrl.learning.agents.memory import require


def upgraded(saved: dict[str, np.ndarray], states: int) -> dict[str, np.ndarray]:
    """Format 1 had one cursor for run and learner, and counted an ending as the state after the last."""
    if "place" in saved:
        return saved
    old = saved.get("cursor", np.empty(0))
    carried = ("steps", "age", "banked", "earned", "errors")
    wanted = {*carried, *(PLACE.names or ()), "action"}
    require(old.shape == (1,) and set(old.dtype.names or ()) == wanted, "cursor")
    place, cursor = np.zeros(1, PLACE), np.zeros(1, CURSOR)
    for name in PLACE.names or ():
        place[name] = old[name]
    for name in carried:
        cursor[name] = old[name]
    cursor["state"], cursor["action"] = old["state"].clip(min=0), NO_ACTION
    cursor["next_action"] = np.where(old["state"] < 0, NO_ACTION, old["action"])
    watch = np.array([(old["steps"][0], 0.0)], WATCH)
    saved = saved | {"place": place, "cursor": cursor, "watch": watch, "leaders": np.zeros(states, np.int32)}
    saved |= _textbook(saved)
    if "causes" in saved:
        saved |= {"causes": saved["causes"][:-1], "pool": _edges(saved, states)}
        saved |= _from_counts(saved, states) if "outlook" in saved else {}
    if "backups" in saved:
        saved["backups"] = _recast(saved, "backups", BACKUP)
    return saved


def _textbook(saved: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Agents did not adapt at their defaults, and go on as they began."""
    found = {"adapts": np.zeros(1, bool), "baseline": np.zeros(1, BASELINE), "first": np.zeros(FIRST_REWARDS)}
    return found | ({"repeats": np.zeros(saved["tallies"].shape)} if "tallies" in saved else {})


def _recast(saved: dict[str, np.ndarray], name: str, dtype: np.dtype, new: str = "") -> np.ndarray:
    """Saved records with the fields of `dtype`, of which the `new` one is 0."""
    old, fields = saved.get(name, np.empty(0)), [field for field in dtype.names or () if field != new]
    require(set(fields) <= set(old.dtype.names or ()), name)
    records = np.zeros(old.shape, dtype)
    records[fields] = old[fields]
    return records


def _edges(saved: dict[str, np.ndarray], states: int) -> np.ndarray:
    edges = _recast(saved, "pool", EDGE, new="truncated")
    edges["successor"][edges["successor"] == states] = ENDING
    return edges


def _from_counts(saved: dict[str, np.ndarray], states: int) -> dict[str, np.ndarray]:
    """The default agent keeps only its counts. A review is due at once, which derives all else from them."""
    edges = saved["pool"]
    met = np.union1d(edges["state"], edges["successor"][edges["successor"] != ENDING])
    require(bool((met < states).all() and (edges["count"] > 0).all()), "pool")
    told, progress, rewards = np.zeros(states, TOLD), np.zeros(1, PROGRESS), edges["rewards"] / edges["count"]
    told["met"][met], progress["met"] = True, len(met)
    if len(edges):
        progress["lowest"], progress["highest"] = rewards.min(), rewards.max()
    return {
        "sums": np.zeros(np.size(saved.get("outcomes", ())), SUMS),
        "told": told,
        "met": np.pad(met, (0, states - len(met))),
        "outlook": np.zeros(1, OUTLOOK),
        "progress": progress,
    }
