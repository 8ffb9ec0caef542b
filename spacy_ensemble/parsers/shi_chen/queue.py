"""A bounded priority queue that keeps the best-scoring entries, as a binary min-heap.

A queue is a (max_capacity + 1, 2) array. Row 0 holds its size and its capacity, and each other row
a score and an integer payload.
"""

import numpy as np

from ...runtime.compiler import compile_inline, compile_without_refcounts
from ...types import Floats

SCORE, PAYLOAD = range(2)
SIZE, CAPACITY = range(2)


@compile_without_refcounts
def clear_queue(queue: Floats, capacity: int) -> None:
    """Empty `queue`, and set its `capacity`."""
    queue[0, SIZE], queue[0, CAPACITY] = 0, capacity


@compile_without_refcounts
def get_threshold(queue: Floats) -> float:
    """Return the score that a new entry must exceed to enter `queue`."""
    return queue[1, SCORE] if queue[0, SIZE] == queue[0, CAPACITY] else -np.inf


@compile_inline
def push_candidate(queue: Floats, score: float, payload: int) -> None:
    """Add `payload` with `score` to `queue`. A full queue then drops its worst entry."""
    if queue[0, SIZE] < queue[0, CAPACITY]:
        queue[0, SIZE] += 1
        index = int(queue[0, SIZE])
        while index > 1 and queue[index // 2, SCORE] > score:
            queue[index, SCORE] = queue[index // 2, SCORE]
            queue[index, PAYLOAD] = queue[index // 2, PAYLOAD]
            index //= 2
        queue[index, SCORE], queue[index, PAYLOAD] = score, payload
    elif score > queue[1, SCORE]:
        _replace_worst(queue, score, float(payload))


@compile_inline
def pop_worst(queue: Floats) -> tuple[float, int]:
    """Remove the worst entry of `queue`, and return its score and payload."""
    score, payload, last = queue[1, SCORE], int(queue[1, PAYLOAD]), int(queue[0, SIZE])
    queue[0, SIZE] -= 1
    _replace_worst(queue, queue[last, SCORE], queue[last, PAYLOAD])
    return score, payload


@compile_without_refcounts
def _replace_worst(queue: Floats, score: float, payload: float) -> None:
    """Replace the worst entry, and restore the heap order."""
    size, index = int(queue[0, SIZE]), 1
    while 2 * index <= size:
        child = 2 * index
        child += child < size and queue[child + 1, SCORE] < queue[child, SCORE]
        if queue[child, SCORE] >= score:
            break
        queue[index, SCORE], queue[index, PAYLOAD] = queue[child, SCORE], queue[child, PAYLOAD]
        index = child
    queue[index, SCORE], queue[index, PAYLOAD] = score, payload
