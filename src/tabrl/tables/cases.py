"""New rows, matched with the labels that an earlier table gave its columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabrl.problems.spaces.columns import Column


def read_cases(source: Any, parts: Sequence[Column]) -> tuple[pl.DataFrame, np.ndarray]:
    """The whole table, and each row's code in each of the `parts`: -1 where it is missing or unknown."""
    frame = (
        source
        if isinstance(source, pl.DataFrame)
        else pl.DataFrame(source)
        if isinstance(source, dict)
        else pl.read_csv(source)
    )
    codes = np.empty((frame.height, len(parts)), np.int32)
    for place, part in enumerate(parts):
        codes[:, place] = list(map(part.find, frame[part.name]))
    return frame, codes
