"""Random numbers as a pure function of the seed and the step.

With no generator state to carry, a run is the same however it is chunked, batched or continued. The
sequence is Wang Yi's wyrand. One word serves a step: whether to explore, which action, and which outcome.
"""

import numpy as np

from tabrl.kernels.intrinsics import signed, wide_product
from tabrl.kernels.jit import inline

STRIDE = np.uint64(0xA0761D6478BD642F)  # a step draws its word at the run's key plus the step times this
_MIXER = np.uint64(0xE7037ED1A0B428DB)
_MULTIPLIER = np.uint64(0xF1357AEA2E62A9C5)  # of Steele and Vigna's, for its spectral quality

# Offsets into the sequence: the fractional bits of the square roots of the first primes.
START = np.uint64(0x6A09E667F3BCC908)
RULE = np.uint64(0xBB67AE8584CAA73B)
STREAM = np.uint64(0x3C6EF372FE94F82B)
CHOICE = np.uint64(0x510E527FADE682D1)
PLAYER = np.uint64(0xA54FF53A5F1D36F1)


def keys(seeds: np.ndarray) -> np.ndarray:
    """Scatter neighbouring seeds over the whole sequence, by SplitMix64's finaliser."""
    mixed = (seeds.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline
def draw(position: np.uint64) -> np.uint64:
    """64 random bits. Drawing at a word plus an offset gives another, for pieces that need several."""
    high, low = wide_product(position, position ^ _MIXER)
    return high ^ low


@inline
def again(word: np.uint64) -> np.uint64:
    """A word whose high bits are independent of this one's. Cheap, and good for two or three in a row."""
    return word * _MULTIPLIER


@inline
def below(word: np.uint64, count: int) -> int:
    return signed(wide_product(word, count)[0])


@inline
def unit(word: np.uint64) -> float:
    """Uniform on [0, 1)."""
    return signed(word >> np.uint64(11)) * 2.0**-53
