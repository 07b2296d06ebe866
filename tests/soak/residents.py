"""Resident tensors whose size shifts from small to middling to large, and round again.

What one phase's evictions free is the wrong size for the next, so an allocator that keeps those
blocks goes past the budget.
"""

import time

import numpy as np

from soak.jobs import same
from support.messages import KIB, MIB

SIZES = (256 * KIB, 3 * MIB, 20 * MIB)


class ShiftingResidents:
    def __init__(self, client, rng):
        self._client = client
        self._values = rng.integers(-8, 8, max(SIZES) // 4, "int32")
        self._size = self._first = None

    def fill(self, store_bytes):
        """Replaces the whole store with tensors of each size in turn."""
        for size in SIZES:
            self._put(size, 1.1 * store_bytes)

    def cycle(self, seconds):
        """Returns an action that puts some more tensors. Their size goes round in `seconds`."""
        start = time.monotonic()

        def put_more():
            phase = int((time.monotonic() - start) / seconds * len(SIZES))
            self._put(SIZES[phase % len(SIZES)], max(SIZES))

        return put_more

    def _put(self, size, total_bytes):
        if size != self._size and self._first:
            # After a long phase it has been evicted, and the SDK must restore it.
            handle, values = self._first
            same(self._client.get(handle), values, "a phase's first tensor")
            self._first = None
        self._size, values = size, self._values[: size // 4]
        for _ in np.arange(0, total_bytes, size):
            values[0] += 1  # Equal tensors would share one entry.
            handle = self._client.put(values)
            self._first = self._first or (handle, values.copy())
        same(self._client.sum(handle), values.sum(), "a resident tensor's sum")
