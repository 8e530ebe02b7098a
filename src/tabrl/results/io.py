"""A result's fields in the file format."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from tabrl import archive
from tabrl.files import PathLike
from tabrl.problems.mdp.model import MDP
from tabrl.problems.spaces.grid import Grid
from tabrl.problems.spaces.labels import labels_from_json
from tabrl.results.estimate import Estimate
from tabrl.results.policy import Policy

if TYPE_CHECKING:
    from tabrl.results.result import Result

_PLAIN = ("method", "problem", "gamma", "error_bound", "seed", "steps", "episodes", "details")
_ARRAYS = ("v", "q", "visits", "v_by_time")
_GROUPS = ("columns", "action_columns", "history", "checkpoint")


def save(result: Result, path: PathLike) -> None:
    header = {name: getattr(result, name) for name in (*_PLAIN, "grid")}
    header |= {"states": result.states.to_json(), "actions": result.actions.to_json()}
    header["scores"] = {name: asdict(score) for name, score in result.scores.items()}
    arrays = {name: getattr(result, name) for name in _ARRAYS}
    arrays |= {
        f"{group}.{name}": array for group in _GROUPS for name, array in getattr(result, group).items()
    }
    if result.policy is not None:
        arrays |= {"choices": result.policy.choices, "weights": result.policy.weights}
    archive.write(path, "result", header, arrays)


def load(path: PathLike) -> Any:
    """Read a saved `Result` or `MDP`. Nothing in the file is ever run."""
    return archive.read(path, {"result": _from_saved, "model": MDP.from_saved})


def load_result(path: PathLike) -> Result:
    return archive.read(path, {"result": _from_saved})


def _from_saved(header: archive.Header, arrays: archive.Arrays) -> Result:
    from tabrl.results.result import Result

    states, actions = labels_from_json(header["states"]), labels_from_json(header["actions"])
    fields: dict[str, Any] = {name: header[name] for name in _PLAIN} | {
        name: arrays.get(name) for name in _ARRAYS
    }
    for group in _GROUPS:
        fields[group] = {
            name.partition(".")[2]: a for name, a in arrays.items() if name.startswith(f"{group}.")
        }
    if "choices" in arrays:
        fields["policy"] = Policy(states, actions, arrays["choices"], arrays.get("weights"))
    scores = {name: Estimate(**score) for name, score in header["scores"].items()}
    grid = Grid.from_json(header["grid"])

    by_state = [arrays["v"], *fields["columns"].values(), *fields["action_columns"].values()]
    by_pair = [arrays["q"]] if "q" in arrays else []
    if "visits" in arrays:
        (by_state if arrays["visits"].ndim == 1 else by_pair).append(arrays["visits"])
    if (
        any(array.shape != (states.size,) for array in by_state)
        or any(array.shape != (states.size, actions.size) for array in by_pair)
        or (grid and (len("".join(grid.rows)), len(grid.arrows)) != (states.size, actions.size))
    ):
        raise ValueError("its arrays do not match its labels")
    return Result(states=states, actions=actions, grid=grid, scoring=partial(dict, scores), **fields)
