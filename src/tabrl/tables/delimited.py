"""CSV and its relatives: finding the header, then one typed read, or a read as text if that fails."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabrl.errors import FileError, LogError, SettingError
from tabrl.kernels.logs.rows import leading_zeros
from tabrl.tables.table import Sheet, Wanted, has_content, locate, matches

HEADER_SEARCH = 100  # lines
_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 20
_WHOLE = re.compile(r"-?\d{1,18}")
_DECIMAL = re.compile(r"-?\d{1,15}(\.\d+)?([eE][-+]?\d+)?")


@dataclass
class _Text:
    """UTF-8 text, and how its table is laid out."""

    name: str
    source: Path | bytes
    content: np.ndarray  # the same as bytes
    separator: str
    newline: str
    header: list[str]
    skipped: int  # lines, up to and including the header

    def scan(self, types: dict[int, Any]) -> pl.LazyFrame:
        return pl.scan_csv(
            self.source,
            has_header=False,
            skip_lines=self.skipped,
            separator=self.separator,
            eol_char=self.newline,
            schema={str(place): types.get(place, pl.String) for place in range(len(self.header))},
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )


def read_delimited(
    path: Path, name: str, wanted: Wanted, optional: Sequence[str], encoding: str, decimal: str | None
) -> Sheet:
    source = _utf8(path, name, encoding)
    content = np.frombuffer(source, np.uint8) if isinstance(source, bytes) else np.memmap(source, mode="r")
    head = content[:_SAMPLE_BYTES].tobytes()
    try:
        lines = io.StringIO(codecs.getincrementaldecoder("utf-8-sig")().decode(head), newline="").readlines()
    except UnicodeDecodeError as error:
        raise _not_text(name, error) from error
    separator, header, skipped = _find_header(lines, wanted)
    newline = "\r" if lines and lines[0].endswith("\r") else "\n"
    text = _Text(name, source, np.asarray(content), separator, newline, header, skipped)
    places = locate(name, header, wanted, optional)
    sample = [_fields(line, separator) for line in lines[skipped : skipped + 200]]
    labels = {place for column, place in places.items() if wanted[column] == "label"}
    as_text = {
        p: pl.Categorical(pl.Categories.random()) if p in labels else pl.String for p in places.values()
    }
    points = decimal == "." or (decimal is None and separator == ",")
    typed = as_text | _number_types(text, sample, list(as_text), labels, points)
    try:
        table, kept = _read(text, typed, as_text)
    except pl.exceptions.PolarsError as error:
        raise _diagnosis(text, error) from error
    columns = {column: table[str(place)] for column, place in places.items()}
    titles = {column: header[place].strip() for column, place in places.items()}
    return Sheet(name, columns, titles, skipped + 1, kept, decimal, separator)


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


def _find_header(lines: list[str], wanted: Wanted) -> tuple[str, list[str], int]:
    """The line and separator that show most of the wanted names; of those, the first of the widest."""
    candidates = (
        (separator, _fields(line, separator), number)
        for number, line in enumerate(lines[:HEADER_SEARCH] or [""], 1)
        for separator in _SEPARATORS
    )

    def merit(candidate: tuple[str, list[str], int]) -> tuple[int, int]:
        return matches(candidate[1], wanted), sum(map(bool, candidate[1]))

    return max(candidates, key=merit)


def _number_types(
    text: _Text, sample: list[list[str]], places: list[int], labels: set[int], points: bool
) -> dict[int, Any]:
    """The columns that Polars can parse itself with nothing lost, if the rest is like the sample."""
    types: dict[int, Any] = {}
    for place in places:
        cells = [row[place] for row in sample if place < len(row) and row[place]]
        if place not in labels and points and all(map(_DECIMAL.fullmatch, cells)):
            types[place] = pl.Float64
        elif all(map(_WHOLE.fullmatch, cells)):
            types[place] = pl.Int64
        elif place not in labels and all(cell.lower() in ("true", "false") for cell in cells):
            types[place] = pl.Boolean
    if labels & types.keys() and leading_zeros(text.content, ord(text.separator)):
        return {place: kind for place, kind in types.items() if place not in labels}
    return types


def _read(text: _Text, typed: dict[int, Any], as_text: dict[int, Any]) -> tuple[pl.DataFrame, Any]:
    """The wanted columns without empty rows, and which rows those are if there were any."""
    try:
        table = _collect(text.scan(typed).select(map(str, typed)))
    except pl.exceptions.PolarsError:
        table = _collect(text.scan(as_text).select(map(str, as_text)))
    if not any(column.has_nulls() or column.dtype == pl.String for column in table):
        return table, None
    # Only a row that is blank in every wanted column is worth a second look at the whole file.
    blank = table.select(
        pl.all_horizontal(
            pl.col(column.name).is_null()
            if column.dtype.is_numeric() or column.dtype == pl.Boolean
            else pl.col(column.name).cast(pl.String).str.strip_chars().fill_null("") == ""
            for column in table
        )
    ).to_series()
    if not blank.any():
        return table, None
    filled = _collect(text.scan({}).select(has_content())).to_series()
    return table.filter(filled), filled.arg_true().to_numpy()


def _collect(query: pl.LazyFrame) -> pl.DataFrame:
    # Polars notices a row with too many fields only if it splits every column.
    return query.collect(engine="streaming", optimizations=pl.QueryOptFlags(projection_pushdown=False))


def _diagnosis(text: _Text, error: Exception) -> Exception:
    """Find the row that Polars stumbled on, which it does not tell."""
    try:
        lines = io.StringIO(text.content.tobytes().decode(), newline="")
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
