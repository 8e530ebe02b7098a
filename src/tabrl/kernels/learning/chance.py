"""Random numbers as a pure function of the seed, the step and the purpose.

With no generator state to carry, a run is the same however it is chunked, batched or continued. Each
purpose reads its own stretch of Wang Yi's wyrand sequence.
"""

import numpy as np

from tabrl.kernels.compiling import inline
from tabrl.kernels.machine import wide_product

STRIDE = np.uint64(0xA0761D6478BD642F)  # a step's `noise` is the run's key plus the step times this
_MIXER = np.uint64(0xE7037ED1A0B428DB)

# Offsets from a step's noise: the fractional bits of the square roots of the first primes.
START = np.uint64(0x6A09E667F3BCC908)
ACTION = np.uint64(0xBB67AE8584CAA73B)
OUTCOME = np.uint64(0x3C6EF372FE94F82B)
RULE = np.uint64(0xA54FF53A5F1D36F1)


def keys(seeds: np.ndarray) -> np.ndarray:
    """Scatter neighbouring seeds over the whole sequence, by SplitMix64's finaliser."""
    mixed = (seeds.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline
def draw(noise: np.uint64, purpose: np.uint64) -> np.uint64:
    """64 random bits. Drawing on a word that was drawn gives another, for pieces that need several."""
    position = noise + purpose
    high, low = wide_product(position, position ^ _MIXER)
    return high ^ low


@inline
def below(word: np.uint64, count: int) -> int:
    return np.int64(wide_product(word, count)[0])  # type: ignore[return-value]


@inline
def unit(word: np.uint64) -> float:
    """Uniform on [0, 1)."""
    return np.int64(word >> np.uint64(11)) * 2.0**-53
