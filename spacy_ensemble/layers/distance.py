"""Signed distances between words, in buckets that widen with the distance."""

import numpy as np

from ..types import Ints

_UPPER_BOUNDS = np.array([-21, -11, -7, -5, -4, -3, -2, -1, 1, 2, 3, 4, 6, 10, 20])
ROOT_BUCKET = len(_UPPER_BOUNDS) + 1
DISTANCE_BUCKET_COUNT = ROOT_BUCKET + 1
MAX_OFFSET = 21
"""A head that is further from its dependent has the same bucket as one at this distance."""
BUCKETS_BY_OFFSET = _UPPER_BOUNDS.searchsorted(np.arange(-MAX_OFFSET, MAX_OFFSET + 1))
"""The bucket of an arc that is not from the root, at the index `head - dependent + MAX_OFFSET`."""


def compute_distance_buckets(dependents: Ints, heads: Ints) -> Ints:
    """Return each arc's bucket index. Arcs from the root have the last bucket.

    Args:
        dependents: 1-based positions in the sentence.
        heads: Likewise, with 0 for the root. The two arrays are broadcast together.
    """
    buckets = BUCKETS_BY_OFFSET.take(heads - dependents + MAX_OFFSET, mode="clip")
    return np.where(heads, buckets, ROOT_BUCKET)
