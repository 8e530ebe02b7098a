"""What some runs of one job gave."""

import traceback
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tabrl.games.result import GameResult
from tabrl.results.result import Result

Columns = dict[str, np.ndarray]


@dataclass
class Batch:
    """The seeds that finished, with what they gave, and why the others did not finish."""

    seeds: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    curves: Columns = field(default_factory=dict)  # each (runs, points)
    measures: Columns = field(default_factory=dict)  # each (runs,)
    results: dict[int, Result | GameResult | Path] = field(default_factory=dict)  # by seed, if they are kept
    failures: dict[int, str] = field(default_factory=dict)
    error: Exception | None = None  # the first failure itself, if any process can rebuild its kind

    def only(self, chosen: np.ndarray) -> "Batch":
        """The finished runs at these places."""
        seeds = self.seeds[chosen]
        return Batch(
            seeds,
            {name: column[chosen] for name, column in self.curves.items()},
            {name: column[chosen] for name, column in self.measures.items()},
            {seed: self.results[seed] for seed in seeds.tolist() if seed in self.results},
        )


def failed(seeds: np.ndarray, error: Exception) -> Batch:
    report = "".join(traceback.format_exception(error))
    portable = type(error).__module__ in ("builtins", "tabrl.errors")
    return Batch(failures=dict.fromkeys(seeds.tolist(), report), error=error if portable else None)


def joined(batches: list[Batch]) -> Batch:
    """All of the batches, by rising seed and with no seed twice. A measure that a run lacks is NaN."""
    filled, whole = [batch for batch in batches if len(batch.seeds)], Batch()
    if filled:
        whole.seeds, firsts = np.unique(np.concatenate([batch.seeds for batch in filled]), return_index=True)
        for name in filled[0].curves:
            whole.curves[name] = np.concatenate([batch.curves[name] for batch in filled])[firsts]
        for name in dict.fromkeys(name for batch in filled for name in batch.measures):
            whole.measures[name] = np.concatenate([measured(batch, name) for batch in filled])[firsts]
    for batch in batches:
        whole.results |= batch.results
        whole.failures |= batch.failures
        whole.error = whole.error or batch.error
    return whole


def measured(batch: Batch, name: str) -> np.ndarray:
    return batch.measures[name] if name in batch.measures else np.full(len(batch.seeds), np.nan)
