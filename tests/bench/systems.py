"""Triangular systems with a known solution, so that checking an answer costs almost nothing."""

import itertools

import numpy as np

from bench.native import CACHE_LINE, Variant, aligned

VARIANTS = [Variant(*flags) for flags in itertools.product([False, True], repeat=3)]
# Columns that are widened to float64 at a time.
BLOCK = 512


def padded(rows):
    """A copy with room after each row. A stride of a power of two makes BLAS thrash the cache."""
    return aligned(np.pad(rows, [(0, 0), (0, CACHE_LINE // rows.itemsize)]))[:, : rows.shape[1]]


class Systems:
    """Every variant of one matrix. `b[variant]` is [n, k], and all have the same `solution`."""

    def __init__(self, n, k, dtype):
        rng = np.random.default_rng(n)
        # Small enough to be well conditioned with a unit diagonal too, and large enough that one
        # element left out makes a wrong answer.
        self._columns = rng.random((n, n), dtype)
        self._columns -= 0.5
        self._columns /= np.sqrt(n, dtype=dtype)
        np.fill_diagonal(self._columns, rng.uniform(1, 2, n))
        self.solution = rng.uniform(-1, 1, (n, k)).astype(dtype)
        self._tolerance = 16 * np.sqrt(n) * np.finfo(dtype).eps

        x = self.solution.astype("float64")
        diagonals = {True: x, False: self._columns.diagonal()[:, None] * x}
        products = {lower: self._off_diagonal_products(lower, x) for lower in (False, True)}
        self.b = {
            v: aligned((diagonals[v.unit] + products[v.lower][v.trans]).astype(dtype))
            for v in VARIANTS
        }

    def packed(self, lower):
        parts = [c[j:] if lower else c[: j + 1] for j, c in enumerate(self._columns)]
        return aligned(np.concatenate(parts))

    def full(self):
        """Both triangles, column after column."""
        return padded(self._columns).T

    def is_right(self, x):
        return x.shape == self.solution.shape and np.abs(x - self.solution).max() < self._tolerance

    def _off_diagonal_products(self, lower, x):
        """The strict triangle times x, and its transpose times x."""
        plain, transposed = np.zeros_like(x), np.zeros_like(x)
        for j in range(0, len(x), BLOCK):
            block = self._columns[j : j + BLOCK].astype("float64")
            block = np.triu(block, j + 1) if lower else np.tril(block, j - 1)
            plain += block.T @ x[j : j + BLOCK]
            transposed[j : j + BLOCK] = block @ x
        return plain, transposed
