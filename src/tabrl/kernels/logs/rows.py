"""Passes that make reading a clean file cheap."""

import numpy as np

from tabrl.kernels.jit import inline, kernel

_ZERO, _NINE, _MINUS, _PLUS, _QUOTE, _SPACE = np.frombuffer(b'09-+" ', np.uint8)


@inline
def _opens_field(byte: np.uint8, separator: np.uint8) -> bool:
    return (byte == separator) | (byte == _QUOTE) | (byte == _PLUS) | (byte <= _SPACE)


@kernel
def leading_zeros(text: np.ndarray, separator: int) -> bool:
    """Whether a field may start like 007 or -07, which a number parser would confuse with 7 or -7."""
    found, second, third, fourth = False, text[1:], text[2:], text[3:]
    mark = np.uint8(separator)
    for place in range(len(fourth)):  # bytes only and no branches, so that it runs in vector lanes
        earlier, before, digit = text[place], second[place], fourth[place]
        # After a digit and a space comes the hour of a timestamp.
        hour = (before == _SPACE) & (earlier >= _ZERO) & (earlier <= _NINE)
        signed = (before == _MINUS) & _opens_field(earlier, mark)
        opens = (_opens_field(before, mark) & (not hour)) | signed
        found |= opens & (third[place] == _ZERO) & (digit >= _ZERO) & (digit <= _NINE)
    return found


@kernel
def group_rows(groups: np.ndarray, places: np.ndarray, order: np.ndarray) -> None:
    """A stable counting sort. `places` holds where each group starts, and is used up."""
    for row in range(len(groups)):
        order[places[groups[row]]] = row
        places[groups[row]] += 1
