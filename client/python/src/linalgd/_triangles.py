"""Converts between full triangular matrices and BLAS's packed storage."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from linalgd import _errors
from linalgd._array_like import to_array
from linalgd._attributes import to_flag
from linalgd._tensor import Array


def pack(a: ArrayLike, *, lower: bool) -> Array:
    """Returns one triangle of a square matrix, column after column as in BLAS.

    >>> linalgd.pack([[2, 0, 0], [1, 3, 0], [4, 5, 8]], lower=True)
    array([2, 1, 4, 3, 5, 8])
    """
    full = to_array(a)
    if full.ndim != 2 or full.shape[0] != full.shape[1]:
        raise _errors.invalid("BAD_SHAPE", f"a has shape {full.shape}; expected (n, n)")
    n = len(full)
    packed = np.empty(n * (n + 1) // 2, full.dtype)
    for column, rows, span in _columns(n, to_flag("lower", lower)):
        packed[span] = full[rows, column]
    return packed


def unpack(ap: ArrayLike, *, lower: bool) -> Array:
    """Returns the full matrix of a packed triangle, with zeros in its other triangle.

    >>> linalgd.unpack([2, 1, 4], lower=False)
    array([[2, 1],
           [0, 4]])
    """
    packed = to_array(ap)
    n = math.isqrt(2 * packed.size)
    if packed.shape != (n * (n + 1) // 2,):
        raise _errors.invalid("BAD_SHAPE", f"ap has shape {packed.shape}; expected (n(n+1)/2,)")
    full = np.zeros((n, n), packed.dtype)
    for column, rows, span in _columns(n, to_flag("lower", lower)):
        full[rows, column] = packed[span]
    return full


def _columns(n: int, lower: bool) -> Iterator[tuple[int, slice, slice]]:
    """Yields each column, its rows in the triangle, and their place in packed storage."""
    offset = 0
    for column in range(n):
        first, end = (column, n) if lower else (0, column + 1)
        yield column, slice(first, end), slice(offset, offset + end - first)
        offset += end - first
