"""From a CSV file to a policy with intervals, against what Polars needs just to read and count it.

Run `python -m benchmarks.logs_speed [ROWS]`.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import tabrl


def sales(rows):
    frame = tabrl.record("airline", steps=rows, seed=0).to_frame()
    periods, seats, price = frame.columns[:3]
    table = frame.select("episode", "step", periods, seats, price, "reward", "done")
    return table, {"state": [periods, seats], "action": price, "done": "done"}, 1.0


def wide(rows, states=100_000, length=20, reach=3):
    """Many states: each episode wanders on a ring from a random place."""
    rng = np.random.default_rng(0)
    action = rng.integers(4, size=(rows // length, length))
    moves = action + rng.integers(reach, size=action.shape)
    state = (rng.integers(states, size=(len(action), 1)) + moves.cumsum(axis=1) - moves) % states
    episode, step = np.indices(action.shape)
    columns = {"episode": episode, "step": step, "state": state, "action": action}
    columns["reward"] = ((action == state % 4) + rng.normal(size=action.shape)).round(2)
    table = pl.DataFrame({name: column.ravel() for name, column in columns.items()})
    return table, {"state": ["state"], "action": "action", "ends": "cutoff"}, 0.9


def scattered(rows):
    """Any state may follow any other, so hardly an outcome occurs twice."""
    return wide(rows, reach=100_000)


def clicks(rows):
    """Every row is an episode of its own."""
    rng = np.random.default_rng(0)
    state, action = rng.integers(1000, size=rows), rng.integers(5, size=rows)
    columns = {"episode": np.arange(rows), "step": np.arange(rows), "state": state, "action": action}
    table = pl.DataFrame(columns | {"reward": 1 * (rng.random(rows) < 0.1 + 0.05 * (action == state % 5))})
    return table, {"state": ["state"], "action": "action", "ends": "terminal"}, 1.0


def words(rows):
    """As a business exports it: text for labels, identifiers and times, and a column to bin."""
    rng = np.random.default_rng(0)
    offer, row = rng.integers(3, size=rows), np.arange(rows)
    table = pl.DataFrame(
        {
            "episode": "customer " + pl.Series(row // 10).cast(pl.String),
            "step": np.datetime64("2024-01-01", "ms") + 1000 * row,
            "region": pl.Series(["north", "south", "east", "west"]).gather(rng.integers(4, size=rows)),
            "age": rng.integers(18, 90, size=rows),
            "offer": pl.Series(["letter", "call", "discount"]).gather(offer),
            "reward": (offer + 10 * rng.normal(size=rows)).round(2),
        }
    )
    return table, {"state": ["region", "age"], "action": "offer", "bins": {"age": 5}, "ends": "cutoff"}, 0.9


def fastest(work, *arguments, **settings):
    """The least time of three, which leaves out compiling, and the work's result."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        result = work(*arguments, **settings)
        times.append(time.perf_counter() - began)
    return min(times), result


def count(path, keys):
    return pl.read_csv(path).group_by(keys).agg(pl.len(), pl.col("reward").sum())


def main(rows=5_000_000):
    print("| log | rows | states | Polars, s | read_log, × | fit, × | both, × |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for build in (sales, words, clicks, wide, scattered):
            table, columns, gamma = build(rows)
            path = Path(folder, "log.csv")
            table.write_csv(path)
            del table
            columns |= {"episode": "episode", "time": "step", "reward": "reward"}
            baseline, _ = fastest(count, path, [*columns["state"], columns["action"]])
            reading, log = fastest(tabrl.read_log, path, **columns)
            fitting, _ = fastest(fresh_fit, log, gamma)
            print(
                f"| {build.__name__} | {len(log):,} | {log.states.size:,} | {baseline:.2f} "
                f"| {reading / baseline:.1f} | {fitting / baseline:.1f} "
                f"| {(reading + fitting) / baseline:.1f} |"
            )


def fresh_fit(log, gamma):
    """On a copy, since a log keeps its counts."""
    return tabrl.fit(replace(log), gamma=gamma, seed=0)


if __name__ == "__main__":
    main(*(int(float(text)) for text in sys.argv[1:]))
