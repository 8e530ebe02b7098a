"""What the verbs print and write."""

from __future__ import annotations

import json
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabrl import plots
from tabrl.errors import SettingError
from tabrl.files import check_writable
from tabrl.text import printable

if TYPE_CHECKING:
    import polars as pl

    from tabrl.games.result import GameResult
    from tabrl.results.estimate import Estimate
    from tabrl.results.result import Result

_TABLES = (".csv", ".parquet")


def check_paths(out: Path | None, plot: Path | None, *inputs: str | Path | None) -> None:
    """Fail before the work if an output could not be written after it, or would replace an input."""
    if plot is not None:
        plots.check_picture_path(plot)
    for path in filter(None, (out, plot)):
        check_writable(path)
        for source in filter(None, inputs):
            if path.exists() and os.path.exists(source) and path.samefile(source):
                raise SettingError(f"That would overwrite the input {source}. Name another file to write.")


def write(result: Result | GameResult, out: Path | None, plot: Path | None) -> None:
    from tabrl.results.frames import write_table

    if out is not None and out.suffix.lower() in _TABLES:
        by: Any = "state" if getattr(result, "v_by_time", None) is None else "time"
        write_table(result.to_frame(by), out)
    elif out is not None:
        result.save(out)
    if plot is not None:
        plots.plot(result, plot)


def report(result: Result | GameResult, out: Path | None, plot: Path | None, as_json: bool) -> None:
    """Write the result, then describe it."""
    from tabrl.results import display
    from tabrl.results.result import Result

    write(result, out, plot)
    if as_json:
        print_json(result.summary())
        return
    print(result)
    if not isinstance(result, Result):
        if out is None:
            print("\nAdd --out game.npz to keep it, for tabrl show and tabrl play.")
    elif result.error_bound is None and result.q is None:  # a solution makes its table of q only on demand
        print()
        print_table(
            result.to_frame().drop(result.actions.columns("action") if result.policy else [], strict=False)
        )
    elif picture := display.arrows(result.grid, result.policy):
        print(f"\n{picture}")
    elif out is None:
        print("\nAdd --out policy.csv to get the policy as a table.")
    print_written(out, plot)


def print_written(*paths: Path | None) -> None:
    if any(paths):
        print("\nWrote", printable(" and ".join(str(path) for path in paths if path)))


def print_estimate(estimate: Estimate) -> None:
    from tabrl.results import display

    print(display.estimate_text(estimate))


def print_json(facts: Any) -> None:
    print(json.dumps(_strict(facts)))


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null and "inf" or "-inf"."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, int | float | str) else str(value)


def print_table(table: pl.DataFrame, rows: int = 20) -> None:
    from tabrl.results.frames import as_text

    print(as_text(table, rows))
