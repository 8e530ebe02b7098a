"""Labels as JSON and back, without ever running code."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, cast

import numpy as np

from tabrl.digests import attributes, digest

COLUMN_TYPES = {bool, int, float, str, date, datetime, time, timedelta, Decimal}
_PLAIN = {type(None), bool, int, float, str}


@dataclass(frozen=True)
class Described:
    """Stands in for an object of the user's own class. That object still finds its row, by its repr.

    Where labels share a repr, `mark` keeps them apart.
    """

    text: str
    mark: str | int = ""

    def __repr__(self) -> str:
        return self.text


# tag: (type, to JSON, from JSON). A datetime is also a date, so it comes first.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Hashable]]] = {
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "duration": (timedelta, lambda d: [d.days, d.seconds, d.microseconds], lambda d: timedelta(*d)),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, Fraction.as_integer_ratio, lambda ratio: Fraction(*ratio)),
}


def encode(label: Any, marked: bool = False) -> Any:
    """With `marked`, the user's objects are told apart by their data as well as their repr."""
    if type(label) in _PLAIN:
        return label
    if isinstance(label, tuple | list):
        return [encode(part, marked) for part in label]
    if isinstance(label, np.generic | np.ndarray):
        return encode(label.tolist(), marked)
    if isinstance(label, int | float | str):  # such as an IntEnum, which equals its value
        return label
    if isinstance(label, frozenset):
        return {"set": sorted((encode(member, marked) for member in label), key=repr)}
    for tag, (kind, to_json, _) in _TAGGED.items():
        if isinstance(label, kind):
            return {tag: to_json(label)}
    mark = label.mark if isinstance(label, Described) else _mark(label) if marked else ""
    return {"object": repr(label)} if mark == "" else {"marked": [repr(label), mark]}


def _mark(label: object) -> str:
    """A digest of the data that makes the label what it is, and not of its class's code."""
    if is_dataclass(label):
        data = {field.name: getattr(label, field.name) for field in fields(label) if field.compare}
    else:
        data = attributes(label)
    # Only dataclasses are followed, since other objects may refer to each other in circles.
    inner = {name: encode(value, is_dataclass(value) and is_dataclass(label)) for name, value in data.items()}
    return digest((type(label).__name__, json.dumps(inner, sort_keys=True)))[:16]


def decode(saved: Any) -> Hashable:
    if isinstance(saved, list):
        return tuple(map(decode, saved))
    if not isinstance(saved, dict):
        return cast(Hashable, saved)
    ((tag, value),) = saved.items()
    if tag == "set":
        return frozenset(map(decode, value))
    if tag in ("object", "marked"):
        return Described(value) if tag == "object" else Described(*value)
    return _TAGGED[tag][2](value)


def encode_all(labels: Sequence[Hashable]) -> list[Any]:
    """Distinct labels stay distinct, even if they print alike."""
    saved = [encode(label) for label in labels]
    if not _PLAIN.issuperset(map(type, saved)):
        for place in _repeated(list(map(repr, saved))):
            saved[place] = encode(labels[place], marked=True)
    return saved


def decode_all(saved: Sequence[Any]) -> list[Hashable]:
    """Labels that were saved alike keep their rows, but no object finds one: it might be the other's."""
    labels = [decode(label) for label in saved]
    for place in _repeated(labels):
        if _stands_in(
            labels[place]
        ):  # plain labels that repeat were meant to, as two of blackjack's hands do
            labels[place] = Described(repr(labels[place]), place)
    return labels


def _stands_in(label: Hashable) -> bool:
    return isinstance(label, Described) or (
        isinstance(label, tuple | frozenset) and any(map(_stands_in, label))
    )


def _repeated(values: Sequence[Hashable]) -> list[int]:
    counts = Counter(values)
    return [] if len(counts) == len(values) else [i for i, value in enumerate(values) if counts[value] > 1]


def place_of(label: Any, places: Mapping[Hashable, int]) -> int:
    """Where a label is among those that were saved and loaded, or -1."""
    key = decode(encode(label))
    return places[key] if key in places else places.get(decode(encode(label, marked=True)), -1)
