"""Checkpoints that earlier releases saved, in today's layout."""

import numpy as np

from tabrl.kernels.learning.behaviours import NO_ACTION
from tabrl.kernels.learning.learner import CURSOR
from tabrl.kernels.learning.loop import PLACE
from tabrl.kernels.learning.q_table import WATCH
from tabrl.kernels.learning.rules.counts import EDGE, ENDING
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
    watch = np.array([(old["steps"][0],) * 2], WATCH)
    saved = saved | {"place": place, "cursor": cursor, "watch": watch, "leaders": np.zeros(states, np.int32)}
    if "causes" in saved and "pool" in saved and saved["pool"].dtype == EDGE:
        saved |= {"causes": saved["causes"][:-1], "pool": saved["pool"].copy()}
        saved["pool"]["successor"][saved["pool"]["successor"] == states] = ENDING
    return saved
