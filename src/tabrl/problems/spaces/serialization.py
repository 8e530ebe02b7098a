"""Labels as JSON and back, without ever running code."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

COLUMN_TYPES = {bool, int, float, str, date, datetime, time, timedelta, Decimal}
_PLAIN = {type(None), bool, int, float, str}


@dataclass(frozen=True)
class Described:
    """Stands in for an object of the user's own class. That object still finds its row, by its repr."""

    text: str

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
    "set": (frozenset, lambda s: sorted(map(encode, s), key=repr), lambda s: frozenset(map(decode, s))),
    "object": (object, repr, Described),
}


def encode(label: Any) -> Any:
    if type(label) in _PLAIN:
        return label
    if isinstance(label, tuple | list):
        return [encode(part) for part in label]
    if isinstance(label, np.generic | np.ndarray):
        return encode(label.tolist())
    if isinstance(label, int | float | str):  # such as an IntEnum, which equals its value
        return label
    return next(
        {tag: to_json(label)} for tag, (kind, to_json, _) in _TAGGED.items() if isinstance(label, kind)
    )


def decode(saved: Any) -> Hashable:
    if isinstance(saved, list):
        return tuple(map(decode, saved))
    if isinstance(saved, dict):
        ((tag, value),) = saved.items()
        return _TAGGED[tag][2](value)
    return saved
