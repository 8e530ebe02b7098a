"""Labels that came from a table's columns, and that are also found by the raw values there."""

import math
import unicodedata
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from tabrl.problems.spaces import serialization
from tabrl.problems.spaces.discovered import intervals_by_column
from tabrl.problems.spaces.labels import Columns, Labels


class Column(Labels):
    """The labels of one column: its distinct `values` in order, or the bins between its `edges`."""

    def __init__(self, name: str, values: Sequence[Hashable], edges: Sequence[float] | None = None) -> None:
        self.name, self.values, self.size = name, list(values), len(values)
        self.edges = None if edges is None else list(edges)

    @classmethod
    def binned(cls, name: str, edges: Sequence[float]) -> "Column":
        """Bin i holds the numbers from edge i - 1 up to, but not including, edge i."""
        ends = [repr(float(edge)).removesuffix(".0") for edge in (-math.inf, *edges, math.inf)]
        return cls(name, [f"[{low}, {high})" for low, high in pairwise(ends)], edges)

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        return dict(zip(self.values, range(self.size), strict=True))

    def __getitem__(self, index: int) -> Any:
        return self.values[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    @cached_property
    def _aliases(self) -> dict[Hashable, int]:
        """Labels as another type would hold them: dates as text, and text such as "9.90" as a number."""
        aliases: dict[Hashable, int] = {}
        for index, value in enumerate(self.values):
            alias = _meaning(value) if isinstance(value, str) else str(value)
            aliases[alias] = -1 if alias in aliases else index
        return aliases

    def find(self, label: Any) -> int:
        label = _plain(label)
        try:
            return self._indices[label]
        except TypeError:
            return -1
        except KeyError:
            return self._find_raw(label)

    def _find_raw(self, label: Any) -> int:
        readings: list[Hashable]
        if isinstance(label, str):
            label = unicodedata.normalize("NFC", label.strip())
            readings = [label, _meaning(label)]
        elif isinstance(label, Decimal | Real):
            exact = label == label and abs(float(label)) < 2**53
            readings = [float(label), rounded(float(label)), str(label)] if exact else [str(label)]
        else:
            readings = [str(label)]  # such as a date, or a pandas interval
        if self.edges is not None:
            number = _meaning(label) if isinstance(label, str) else label
            if isinstance(number, Decimal | Real) and number == number:
                return bisect_right(self.edges, float(number))
        for reading in readings:
            if (found := self._indices.get(reading)) is not None:
                return found
        return self._aliases.get(readings[0], -1)

    def columns(self, name: str) -> Columns:
        return {self.name: self.values}

    def to_json(self) -> dict[str, Any]:
        if self.edges is not None:
            return {"name": self.name, "edges": self.edges}
        return {"name": self.name, "labels": serialization.encode_all(self.values)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Column":
        if "edges" in saved:
            return cls.binned(saved["name"], [float(edge) for edge in saved["edges"]])
        return cls(saved["name"], serialization.decode_all(saved["labels"]))


def rounded(number: float) -> float:
    """Without the last digits, in which arithmetic leaves its noise."""
    return float(f"{number:.14g}") if abs(number) < 1e12 else number


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.ravel()[0]
    if isinstance(value, np.float32 | np.float16):
        return float(str(value))  # the number that was meant: 0.1, not 0.10000000149
    if isinstance(value, np.datetime64) and np.datetime_data(value.dtype)[0] == "ns":
        value = value.astype("datetime64[us]")
    return value.item() if isinstance(value, np.generic) else value


def _meaning(text: str) -> Hashable:
    """The number or truth value that the text spells, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


class Combinations(Labels):
    """The rows that occur among some columns. Label i has the value `codes[i, j]` of the column `parts[j]`.

    With one column a label is its value, and with more it is a tuple.
    """

    def __init__(self, parts: Sequence[Column], codes: np.ndarray) -> None:
        self.parts, self.codes, self.size = list(parts), codes, len(codes)

    @classmethod
    def of(cls, labels: Labels, name: str = "state") -> "Combinations":
        """Any labels, by the columns in which a table shows them."""
        if isinstance(labels, cls):
            return labels
        parts, codes = [], []
        bins = intervals_by_column(labels)
        for place, (title, column) in enumerate(labels.columns(name).items()):
            if place in bins:
                parts.append(Column.binned(title, bins[place].edges))
                codes.append(list(map(bins[place].find, column)))
                continue
            values = column.tolist() if isinstance(column, np.ndarray) else column
            distinct = list(dict.fromkeys(values))
            with suppress(TypeError):
                distinct = sorted(distinct)
            parts.append(Column(title, distinct))
            codes.append([parts[-1]._indices[value] for value in values])
        return cls(parts, np.array(codes, np.int32).reshape(len(parts), labels.size).T)

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.parts]

    @cached_property
    def _indices(self) -> dict[tuple[int, ...], int]:
        return dict(zip(map(tuple, self.codes.tolist()), range(self.size), strict=True))

    def __getitem__(self, index: int) -> Any:
        values = tuple(map(Column.__getitem__, self.parts, self.codes[index].tolist()))
        return values[0] if len(values) == 1 else values

    def __iter__(self) -> Iterator[Any]:
        columns = self._by_part()
        return iter(columns[0]) if len(columns) == 1 else zip(*columns, strict=True)

    def codes_of(self, label: Any) -> tuple[int, ...]:
        """Each column's code for a label, its raw values, or a dict of them by column; -1 where unknown."""
        if isinstance(label, Mapping):
            return tuple(part.find(label[part.name]) if part.name in label else -1 for part in self.parts)
        if len(self.parts) == 1:
            return (self.parts[0].find(label),)
        if isinstance(label, np.ndarray):
            label = list(label.ravel())
        if not isinstance(label, tuple | list) or len(label) != len(self.parts):
            return (-1,) * len(self.parts)
        return tuple(map(Column.find, self.parts, label))

    def find(self, label: Any) -> int:
        return self._indices.get(self.codes_of(label), -1)

    def indices(self, codes: np.ndarray) -> np.ndarray:
        """The label that each row of per-column codes stands for, or -1 if that row does not occur."""
        keys = np.zeros(self.size + len(codes), np.int64)
        for place, part in enumerate(self.parts):
            if keys.max() >= 2**62 // (part.size + 1):
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * (part.size + 1) + np.concatenate([self.codes[:, place], codes[:, place]]) + 1
        own, asked = keys[: self.size], keys[self.size :]
        order = np.argsort(own, kind="stable")
        found = order[np.searchsorted(own, asked, sorter=order).clip(max=self.size - 1)]
        return np.where(own[found] == asked, found, -1)

    def _by_part(self) -> list[list[Any]]:
        by_part = zip(self.parts, self.codes.T.tolist(), strict=True)
        return [[part.values[code] for code in codes] for part, codes in by_part]

    def columns(self, name: str) -> Columns:
        return dict(zip(self.names, self._by_part(), strict=True))

    def to_json(self) -> dict[str, Any]:
        return {"columns": [part.to_json() for part in self.parts], "codes": self.codes.T.tolist()}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Combinations":
        parts = [Column.from_json(part) for part in saved["columns"]]
        codes = np.array(saved["codes"], np.int32).T
        if codes.shape[1:] != (len(parts),) or not ((codes >= 0) & (codes < list(map(len, parts)))).all():
            raise ValueError("its labels do not match their columns")
        return cls(parts, codes)
