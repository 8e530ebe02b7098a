"""A NumPy generator whose state the loop sets afresh on every step."""

import ctypes

import numpy as np

from tabrl.kernels.jit import inline
from tabrl.kernels.rng import RULE, START, STREAM, draw


class Stream:
    """`rng` is for Python and `address` for compiled code. Both draw from `words`, while this lives."""

    def __init__(self) -> None:
        bits = np.random.SFC64(0)
        self.rng = np.random.Generator(bits)
        self.address = bits.ctypes.bit_generator.value or 0
        self.words = np.ctypeslib.as_array((ctypes.c_uint64 * 5).from_address(bits.ctypes.state_address))


@inline
def reseed(words: np.ndarray, word: np.uint64) -> None:
    """Give an SFC64 generator a fresh random state, and drop the half word that it may have saved."""
    words[0], words[1], words[2], words[3] = word, draw(word + START), draw(word + STREAM), draw(word + RULE)
    words[4] = 0
