"""What the verbs print and write."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabrl.files import check_writable

if TYPE_CHECKING:
    import polars as pl

    from tabrl.results.result import Result

_TABLES = (".csv", ".parquet")
_LARGEST_MAP = 2500


def check_paths(*paths: Path | None) -> None:
    """Fail before the work if an output could not be written after it."""
    for path in paths:
        if path is not None:
            check_writable(path)


def write(result: Result, out: Path | None) -> None:
    from tabrl.results.tables import write_table

    if out is not None and out.suffix.lower() in _TABLES:
        write_table(result.to_frame("state" if result.v_by_time is None else "time"), out)
    elif out is not None:
        result.save(out)


def report(result: Result, out: Path | None, as_json: bool) -> None:
    """Write the result, then describe it."""
    from tabrl.results.display import arrows

    write(result, out)
    if as_json:
        print_json(result.summary())
        return
    print(result)
    if result.states.size <= _LARGEST_MAP and (picture := arrows(result)):
        print(f"\n{picture}")
    if out is not None:
        print(f"\nWrote {out}")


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
    from tabrl.results.tables import as_text

    print(as_text(table, rows))
