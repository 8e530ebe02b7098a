"""Finished runs on disk: a folder for each exact setting, and a Parquet file for each batch of seeds."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from tabrl.errors import FileError
from tabrl.experiments.jobs import Batch, joined
from tabrl.files import PathLike, replacing
from tabrl.results.frames import frame, write_table

VERSION = 1


class Store:
    def __init__(self, out: PathLike, settings: dict[str, Any], points: int) -> None:
        text = json.dumps({"version": VERSION, **settings}, indent=1, sort_keys=True)
        self.folder = Path(out).expanduser() / hashlib.sha256(text.encode()).hexdigest()[:16]
        self.agent, self.points = settings["agent"], points
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"Cannot make a folder in {out}: {error.strerror}.") from error
        with replacing(self.folder / "settings.json") as file:
            file.write(text.encode())

    def read(self, seeds: np.ndarray) -> Batch:
        """The stored runs among `seeds`."""
        import polars as pl

        batches = []
        for path in sorted(self.folder.glob("*.parquet")):
            try:
                rows = pl.read_parquet(path.read_bytes()).drop("agent")
                columns = {column.name: column.to_numpy().reshape(-1, self.points) for column in rows}
                stored = columns.pop("seed")[:, 0]
            except (pl.exceptions.PolarsError, OSError, ValueError, KeyError):
                warnings.warn(f"{path} is damaged; its runs are made again.", stacklevel=2)
                continue
            wanted = np.isin(stored, seeds)
            batches.append(Batch(stored[wanted], {name: column[wanted] for name, column in columns.items()}))
        return joined(batches)

    def write(self, batch: Batch) -> None:
        import polars as pl

        if len(batch.seeds):
            columns = {name: column.ravel() for name, column in batch.curves.items()}
            rows = frame({"seed": np.repeat(batch.seeds, self.points), **columns})
            name = f"{batch.seeds[0]}-{hashlib.sha256(batch.seeds.tobytes()).hexdigest()[:8]}.parquet"
            write_table(rows.select(pl.lit(self.agent).alias("agent"), pl.all()), self.folder / name)
