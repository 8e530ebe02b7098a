"""CSV and its relatives: finding the header, and one read of the cells as text."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from tabrl.errors import FileError, LogError, SettingError
from tabrl.tables.table import HEADER_SEARCH, Conventions, Table, has_content, headed, locate, merit

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 20


@dataclass
class _Text:
    """UTF-8 text, and how its table is laid out."""

    name: str
    source: Path | bytes
    separator: str
    newline: str
    header: list[str]
    skipped: int  # lines, up to and including the header


def read_delimited(
    name: str,
    path: Path,
    wanted: Collection[str],
    optional: Collection[str],
    conventions: Conventions,
    whole: bool,
) -> Table:
    text = _laid_out(name, _utf8(path, name, conventions.encoding), wanted)
    places = locate(name, text.header, wanted, optional)
    cells, kept = _without_empty_rows(
        _cells(text, range(len(text.header)) if whole else set(places.values()))
    )
    columns = {
        column: cells[str(place)].alias(text.header[place].strip()) for column, place in places.items()
    }
    everything = headed(cells.get_columns(), text.header) if whole else None
    return Table(name, columns, conventions, text.skipped + 1, kept, text.separator, everything)


def _utf8(path: Path, name: str, encoding: str) -> Path | bytes:
    """The file itself where Polars can map it, and otherwise its text."""
    try:
        plain = codecs.lookup(encoding).name == "utf-8"
        zipped = path.suffix.lower() == ".gz"
        if plain and not zipped and path.is_file() and path.stat().st_size:
            return path
        content = gzip.decompress(path.read_bytes()) if zipped else path.read_bytes()
        return content if plain else content.decode(encoding).encode()
    except LookupError as error:
        raise SettingError(f"Unknown encoding {encoding!r}. Usual ones are cp1252 and utf-16.") from error
    except UnicodeError as error:
        raise FileError(f"{name} is not {encoding} text: {error}.") from error
    except (EOFError, zlib.error) as error:
        raise FileError(f"Cannot read {name}: {error}.") from error


def _not_text(name: str, error: UnicodeDecodeError) -> FileError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return FileError(
        f"{name}, row {line}: this is not UTF-8 text. Give the file's encoding, such as cp1252 or utf-16."
    )


def _fields(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _laid_out(name: str, source: Path | bytes, wanted: Collection[str]) -> _Text:
    """By the line and separator that show most of the wanted names; of those, the first of the widest."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
    try:
        start = io.StringIO(codecs.getincrementaldecoder("utf-8-sig")().decode(head), newline="")
    except UnicodeDecodeError as error:
        raise _not_text(name, error) from error
    lines = list(islice(start, HEADER_SEARCH)) or [""]
    newline = "\r" if lines[0].endswith("\r") else "\n"
    candidates = (
        _Text(name, source, separator, newline, _fields(line, separator), number)
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
    )
    return max(candidates, key=lambda text: merit(text.header, wanted))


def _cells(text: _Text, places: Collection[int]) -> pl.DataFrame:
    """These columns, each named by its place, and one that shows whether the others hold anything."""
    others = [str(place) for place in range(len(text.header)) if place not in places]
    query = pl.scan_csv(
        text.source,
        has_header=False,
        skip_lines=text.skipped,
        separator=text.separator,
        eol_char=text.newline,
        schema={str(place): pl.String for place in range(len(text.header))},
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    ).select(*map(str, places), *([pl.coalesce(others).alias("others")] if others else []))
    try:
        # Polars notices a row with too many fields only if it splits every column.
        return query.collect(engine="streaming", optimizations=pl.QueryOptFlags(projection_pushdown=False))
    except pl.exceptions.PolarsError as error:
        raise _diagnosis(text, error) from error


def _without_empty_rows(cells: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray | None]:
    """The rows that hold anything, and which those are if some do not."""
    if not cells.width or not (cells.to_series() < "!").fill_null(True).any():  # white space sorts first
        return cells, None
    filled = cells.select(has_content()).to_series()
    return cells.filter(filled), filled.arg_true().to_numpy()


def _diagnosis(text: _Text, error: Exception) -> Exception:
    """Find the row that Polars stumbled on, which it does not tell."""
    try:
        content = text.source if isinstance(text.source, bytes) else text.source.read_bytes()
        lines = io.StringIO(content.decode(), newline="")
    except UnicodeDecodeError as undecodable:
        return _not_text(text.name, undecodable)
    row = text.skipped
    try:
        for fields, quotes in _records(islice(lines, text.skipped, None), text.separator):
            row += 1
            if len(fields) > len(text.header):
                return LogError(
                    f"{text.name}, row {row}: {len(fields)} fields, but the header has {len(text.header)}. "
                    f"Put quotes around a value that contains {text.separator!r}."
                )
            if quotes % 2:
                return LogError(f"{text.name}, row {row}: a quotation mark has no partner.")
    except csv.Error as broken:
        return LogError(f"{text.name}, row {row + 1}: a quotation mark is out of place ({broken}).")
    return FileError(f"Cannot read {text.name}: {str(error).splitlines()[0]}")


def _records(lines: Iterator[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each record's fields, and the number of quotation marks so far."""
    quotes = 0

    def counted(line: str) -> str:
        nonlocal quotes
        quotes += line.count('"')
        return line

    for fields in csv.reader(map(counted, lines), delimiter=separator, strict=True):
        yield fields, quotes
