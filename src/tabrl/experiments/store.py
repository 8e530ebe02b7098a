"""Finished runs on disk: a folder for each exact job, and a Parquet file for each batch of seeds."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from tabrl.errors import FileError
from tabrl.experiments.batches import Batch, joined
from tabrl.files import PathLike, replacing
from tabrl.results.frames import frame, write_table

VERSION = 2
Settings = dict[str, Any]  # as JSON has them
_MEASURE = "measure."  # begins the name of a measure's column


class Store:
    """The folder under `out` that is named after `settings`."""

    def __init__(self, out: PathLike, settings: Settings) -> None:
        self.settings, self._text = settings, json.dumps(settings, indent=1, sort_keys=True).encode()
        self.folder = Path(out).expanduser() / hashlib.sha256(self._text).hexdigest()[:16]
        self._written = np.empty(0, np.int64)

    @classmethod
    def at(cls, folder: Path) -> "Store":
        """One that exists."""
        try:
            store = cls(folder.parent, json.loads((folder / "settings.json").read_bytes()))
            version, store.folder = store.settings["version"], folder
            if version > VERSION:
                raise FileError(f"{folder} has format version {version}. Upgrade tabrl to open it.")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise FileError(f"The settings in {folder} are damaged ({error!r}).") from error
        return store

    def create(self) -> None:
        self._make(self.folder)
        with replacing(self.folder / "settings.json") as file:
            file.write(self._text)

    def read(self) -> Batch:
        """Every stored run, with the paths of the results that were kept."""
        import polars as pl

        batches = []
        for path in sorted(self.folder.glob("*.parquet")):
            try:
                rows = pl.read_parquet(path.read_bytes()).drop("agent")
                columns = {one.name: one.to_numpy().reshape(rows["seed"].n_unique(), -1) for one in rows}
                batch = Batch(columns.pop("seed")[:, 0], columns)
            except (pl.exceptions.PolarsError, OSError, ValueError, KeyError):
                warnings.warn(f"{path} is damaged; a sweep makes its runs again.", stacklevel=2)
                continue
            for name in [name for name in columns if name.startswith(_MEASURE)]:
                batch.measures[name.removeprefix(_MEASURE)] = columns.pop(name)[:, 0]
            batches.append(batch)
        stored = joined(batches)
        self._written = stored.seeds
        kept = {path.stem: path for path in self.folder.glob("results/*.npz")}
        stored.results = {seed: kept[str(seed)] for seed in stored.seeds.tolist() if str(seed) in kept}
        return stored

    def write(self, batch: Batch) -> None:
        import polars as pl

        for seed, result in batch.results.items():
            assert not isinstance(result, Path)
            self._make(self.folder / "results")
            result.save(self.folder / "results" / f"{seed}.npz")
        batch = batch.only(~np.isin(batch.seeds, self._written))  # some are made again only to be kept
        if len(batch.seeds):
            points = batch.curves["steps"].shape[1]
            columns = {"seed": np.repeat(batch.seeds, points)}
            columns |= {name: column.ravel() for name, column in batch.curves.items()}
            columns |= {_MEASURE + name: np.repeat(column, points) for name, column in batch.measures.items()}
            rows = frame(columns).select(pl.lit(self.settings["agent"]).alias("agent"), pl.all())
            name = f"{batch.seeds[0]}-{hashlib.sha256(batch.seeds.tobytes()).hexdigest()[:8]}.parquet"
            write_table(rows, self.folder / name)

    def _make(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"Cannot make a folder in {self.folder.parent}: {error.strerror}.") from error
