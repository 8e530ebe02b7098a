"""Labels and numbers as data frames, and data frames as files."""

from __future__ import annotations

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tabrl.errors import FileError
from tabrl.files import PathLike, check_writable, replacing
from tabrl.problems.spaces.labels import Labels
from tabrl.text import printable

if TYPE_CHECKING:
    import polars as pl


def frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    """Columns as a frame, with NaN as missing."""
    import polars as pl

    return pl.DataFrame(dict(columns), nan_to_null=True)


def labelled(labels: Labels, name: str, indices: np.ndarray) -> pl.DataFrame:
    """The labels at `indices`, missing where that is -1."""
    import polars as pl

    rows = pl.Series(indices, dtype=pl.Int64).replace(-1, None)
    return frame(labels.columns(name)).select(pl.all().gather(rows))


def beside(*frames: pl.DataFrame) -> pl.DataFrame:
    """Frames side by side. The user's columns come first, so a later namesake is the one to get a '_'."""
    import polars as pl

    columns: dict[str, pl.Series] = {}
    for column in (column for part in frames for column in part):
        name = column.name
        while name in columns:
            name += "_"
        columns[name] = column
    return pl.DataFrame(columns)


def as_text(table: pl.DataFrame, rows: int = 20) -> str:
    """A plain table for people, with the middle left out if it has more than `rows` rows."""
    import polars as pl

    rounded = table.with_columns(pl.col(pl.Float64).round_sig_figs(6), pl.col(pl.Duration).dt.to_string())
    with pl.Config(
        tbl_formatting="NOTHING",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=rows,
        tbl_cols=-1,
        tbl_width_chars=-1,
        fmt_str_lengths=200,
    ):
        if 0 <= rows < len(rounded) - 2:  # only the ends are shown, and only they need to be made safe
            rounded = pl.concat([rounded.head(rows // 2 + 1), rounded.tail(rows // 2 + 1)])
        texts = rounded.select(pl.all().cast(pl.String).fill_null(""))
        return str(pl.DataFrame({printable(text.name): list(map(printable, text)) for text in texts}))


def check_table_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise FileError(f"Cannot write a table to {path}: its name must end in .csv or .parquet.")
    check_writable(path)


def write_table(table: pl.DataFrame, path: PathLike) -> None:
    """Write CSV or Parquet atomically. In CSV, an apostrophe defuses text that a spreadsheet would run."""
    import polars as pl

    def defused(text: Any) -> Any:
        return text.str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}")

    check_table_path(path)
    content = io.BytesIO()  # so that a full disk fails in one place, as an OSError
    if Path(path).suffix.lower() == ".parquet":
        table.write_parquet(content)
    else:
        table = table.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
        table = table.with_columns(defused(pl.col(pl.String)), pl.col(pl.Duration).dt.to_string())
        table.columns = defused(pl.Series(table.columns)).to_list()
        table.write_csv(content, quote_style="non_numeric")
    with replacing(path) as file:
        file.write(content.getbuffer())
