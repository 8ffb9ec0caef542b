"""Dropout masks from a per-network generator, so that threaded training is reproducible."""

import math

import numpy as np

from ..types import Bools, Floats


class Dropout:
    """Samples dropout masks. Rates are rounded to multiples of 1/256.

    Args:
        rate: The probability of dropping a value. At 0, the masks are all ones.
        rng: The source of all random numbers in a training step. By default, one with seed 0.
    """

    def __init__(self, rate: float = 0.0, rng: np.random.Generator | None = None) -> None:
        self.rate = rate
        self.rng = rng or np.random.default_rng(0)

    def sample_keep_mask(self, shape: tuple[int, ...], rate: float) -> Bools:
        """Return a mask of `shape` in which each entry is False with probability `rate`."""
        size = math.prod(shape)
        random_bytes = self.rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)
        return (random_bytes[:size] >= round(256 * rate)).reshape(shape)

    def sample_scaled_mask(self, shape: tuple[int, ...], rate_multiplier: float = 1.0) -> Floats:
        """Return a mask of `shape` with mean 1, for dropout at `rate_multiplier` times the rate."""
        rate = min(self.rate * rate_multiplier, 0.95)
        return self.sample_keep_mask(shape, rate) * np.float32(256 / (256 - round(256 * rate)))
