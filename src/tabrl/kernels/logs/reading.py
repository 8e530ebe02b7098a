"""Passes that make reading a clean file cheap."""

import numpy as np

from tabrl.kernels.compiling import inline, kernel

_ZERO, _NINE, _MINUS, _PLUS, _QUOTE, _SPACE = b'09-+" '


@inline
def _opens_field(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _QUOTE) | (byte == _PLUS) | (byte <= _SPACE)


@kernel
def leading_zeros(text: np.ndarray, separator: int) -> int:
    """How many fields may start like 007 or -07, which a number parser would confuse with 7 or -7."""
    found = 0
    for place in range(len(text) - 3):  # without branches, so that it runs in vector lanes
        earlier, before, digit = text[place], text[place + 1], text[place + 3]
        # After a digit and a space comes the hour of a timestamp.
        hour = (before == _SPACE) & (earlier >= _ZERO) & (earlier <= _NINE)
        signed = (before == _MINUS) & _opens_field(earlier, separator)
        opens = (_opens_field(before, separator) & (not hour)) | signed
        found += opens & (text[place + 2] == _ZERO) & (digit >= _ZERO) & (digit <= _NINE)
    return found


@kernel
def group_rows(groups: np.ndarray, places: np.ndarray, order: np.ndarray) -> None:
    """A stable counting sort. `places` holds where each group starts, and is used up."""
    for row in range(len(groups)):
        order[places[groups[row]]] = row
        places[groups[row]] += 1
