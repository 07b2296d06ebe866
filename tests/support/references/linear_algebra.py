"""Solves, factors and products. The bounds of the first two need a well-conditioned matrix."""

import math

import numpy as np
import scipy.linalg

from support.references.expected import Within, eps, least, widened
from support.triangles import pack


def _unpacked(a, lower):
    if a.ndim == 2:
        return a
    order = math.isqrt(2 * len(a))
    full = np.zeros((order, order), a.dtype)
    full.T[np.triu_indices(order) if lower else np.tril_indices(order)] = a
    return full


def _triangle(a, lower):
    return (np.tril if lower else np.triu)(widened(_unpacked(a, lower)))


def _bound(x, dtype, axis=None):
    largest = abs(x).max(axis, initial=0, where=np.isfinite(x))
    return max(len(x), 16) * (eps(dtype) * largest + least(dtype))


def _substitute(a, b, lower):
    """BLAS may skip zeros or multiply by reciprocals, which would change NaNs and infinities."""
    x = widened(b)
    for row in range(len(a)) if lower else reversed(range(len(a))):
        known = slice(row) if lower else slice(row + 1, None)
        x[row] = (x[row] - np.einsum("j,j...", a[row, known], x[known])) / a[row, row]
    return x


def solve_triangular(a, b, lower, trans=False, unit_diagonal=False, check_singular=True):
    a = _triangle(a, lower)
    if unit_diagonal:
        np.fill_diagonal(a, 1)
    x = _substitute(a.T if trans else a, b, lower != trans)
    return Within(x, _bound(x, b.dtype, 0), b.dtype)


def cho_solve(factor, b, lower):
    left = _triangle(factor, lower) if lower else _triangle(factor, lower).T
    x = _substitute(left.T, _substitute(left, b, True), False)
    return Within(x, _bound(x, b.dtype, 0), b.dtype)


def cholesky(a, lower, packed=None):
    factor = scipy.linalg.cholesky(_triangle(a, lower), lower=lower)
    bound = _triangle(np.full(factor.shape, _bound(factor, a.dtype)), lower)
    if a.ndim == 1 if packed is None else packed:
        factor, bound = pack(factor, lower), pack(bound, lower)
    return Within(factor, bound, a.dtype)


def matmul(a, b, trans_a=False, trans_b=False):
    left, right = widened(a.T if trans_a else a), widened(b.T if trans_b else b)
    axes = f"{'ij'[2 - a.ndim :]},{'jk'[: b.ndim]}"
    sizes = np.einsum(axes, abs(left), abs(right))
    bound = len(right) * (eps(a.dtype) * sizes + least(a.dtype))
    return Within(np.einsum(axes, left, right), bound, a.dtype)


REFERENCES = {
    "solve_triangular": solve_triangular,
    "cho_solve": cho_solve,
    "cholesky": cholesky,
    "matmul": matmul,
    "diagonal": lambda x, lower=None: _unpacked(x, lower).diagonal(),
}
