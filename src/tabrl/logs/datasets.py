"""Minari datasets, as a table with a row for each step."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tabrl.errors import FileError, LogError

PREFIX = "minari:"
MAX_PARTS = 1000  # numbers in one observation or action


class Dataset(NamedTuple):
    name: str
    columns: dict[str, np.ndarray]
    following: dict[str, str]  # for each column of the observation, that of the next one
    action: list[str]


def read_dataset(source: Any) -> Dataset | None:
    """A `MinariDataset`, "minari:ID" for one that is on this computer, or its folder. Else None."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        folders = [Path(name).expanduser() / part for part in ("data", "")]
        folder = next((folder for folder in folders if (folder / "metadata.json").is_file()), None)
        if folder is None and not name.startswith(PREFIX):
            return None
        try:
            return _tabulated(name, _opened(name, folder))
        except LogError:
            raise
        except (OSError, ValueError, KeyError, AssertionError, ImportError) as error:
            raise FileError(f"Cannot read the Minari dataset {name}: {error}") from error
    return _tabulated(source.id, source) if hasattr(source, "iterate_episodes") else None


def _opened(name: str, folder: Path | None) -> Any:
    try:
        from minari import MinariDataset
        from minari.storage.datasets_root_dir import get_dataset_path
    except ImportError as error:
        raise FileError(f"Reading {name} needs Minari: pip install 'tabrl[minari]'.") from error
    if folder is None:
        folder = get_dataset_path(name.removeprefix(PREFIX)) / "data"
        if not folder.is_dir():
            raise FileError(
                f"{name} is not on this computer. Fetch it: minari download {name.removeprefix(PREFIX)}"
            )
    # Without its spaces, Minari would find them by running whatever code the file names.
    if not {"observation_space", "action_space"} <= set(json.loads((folder / "metadata.json").read_bytes())):
        raise FileError(
            f"{name} does not describe its spaces, so opening it would run the code that it names. If you "
            "trust it, open it with minari.load_dataset, and pass that to read_log."
        )
    return MinariDataset(folder)


def _tabulated(name: str, dataset: Any) -> Dataset:
    pieces: dict[str, list[np.ndarray]] = {}
    seen: dict[str, np.ndarray] = {}
    taken: dict[str, np.ndarray] = {}
    for number, episode in enumerate(dataset.iterate_episodes()):
        steps = len(episode.rewards)
        seen, taken = (
            dict(_parts("observation", episode.observations)),
            dict(_parts("action", episode.actions)),
        )
        columns = {
            "episode": np.full(steps, number),
            "reward": episode.rewards,
            "terminated": episode.terminations,
            "truncated": episode.truncations,
            **{title: values[:-1] for title, values in seen.items()},
            **{f"next_{title}": values[1:] for title, values in seen.items()},
            **taken,
        }
        for title, values in columns.items():
            pieces.setdefault(title, []).append(np.asarray(values))
    if not pieces:
        raise LogError(f"{name} has no episodes.")
    joined = {title: np.concatenate(values) for title, values in pieces.items()}
    return Dataset(name, joined, {title: f"next_{title}" for title in seen}, list(taken))


def _parts(title: str, values: Any) -> Iterator[tuple[str, np.ndarray]]:
    """A column for each number or text in a value of any space: observation_0, observation_image_5."""
    if isinstance(values, Mapping | tuple):
        for key, part in values.items() if isinstance(values, Mapping) else enumerate(values):
            yield from _parts(f"{title}_{key}", part)
        return
    array = np.asarray(values)
    if (width := int(np.prod(array.shape[1:]))) > MAX_PARTS:
        raise LogError(
            f"Each {title} has {width:,} numbers, too many for a table: the limit is {MAX_PARTS:,}."
        )
    if array.ndim == 1:
        yield title, array
    else:
        yield from ((f"{title}_{place}", part) for place, part in enumerate(array.reshape(-1, width).T))
