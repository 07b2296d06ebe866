"""Triangles, Cholesky factors and products. All but the last need a well-conditioned matrix."""

import math

import numpy as np
import scipy.linalg

from support.references.expected import Within, eps, least, widened
from support.references.stacks import over_stacks
from support.triangles import pack


def _unpacked(a, lower):
    if a.ndim > 1:
        return a
    order = math.isqrt(2 * len(a))
    full = np.zeros((order, order), a.dtype)
    full.T[np.triu_indices(order) if lower else np.tril_indices(order)] = a
    return full


def triangle(a, lower):
    return (np.tril if lower else np.triu)(widened(_unpacked(a, lower)))


def _left_factor(factor, lower):
    return triangle(factor, lower) if lower else triangle(factor, lower).T


def _bound(x, dtype, axis=None):
    largest = abs(x).max(axis, initial=0, where=np.isfinite(x))
    return max(len(x), 16) * (eps(dtype) * largest + least(dtype))


def solution(x, dtype):
    return Within(x, _bound(x, dtype, 0), dtype)


def substitute(a, b, lower):
    """BLAS may skip zeros or multiply by reciprocals, which would change NaNs and infinities."""
    x = widened(b)
    for row in range(len(a)) if lower else reversed(range(len(a))):
        known = slice(row) if lower else slice(row + 1, None)
        x[row] = (x[row] - np.einsum("j,j...", a[row, known], x[known])) / a[row, row]
    return x


def solve_triangular(a, b, lower, trans=False, unit_diagonal=False, check_singular=True):
    a = triangle(a, lower)
    if unit_diagonal:
        np.fill_diagonal(a, 1)
    return solution(substitute(a.T if trans else a, b, lower != trans), b.dtype)


def cho_solve(factor, b, lower, check_singular=True):
    left = _left_factor(factor, lower)
    return solution(substitute(left.T, substitute(left, b, True), False), b.dtype)


def _factored(a, lower, packed, dtype):
    factor = scipy.linalg.cholesky(a, lower=lower)
    bound = triangle(np.full(factor.shape, _bound(factor, dtype)), lower)
    if packed:
        factor, bound = pack(factor, lower), pack(bound, lower)
    return Within(factor, bound, dtype)


def cholesky(a, lower, packed=None, check_singular=True):
    return _factored(triangle(a, lower), lower, a.ndim == 1 if packed is None else packed, a.dtype)


def cholesky_update(factor, v, lower, downdate=False):
    left, change = _left_factor(factor, lower), np.outer(widened(v), widened(v))
    changed = left @ left.T + (-change if downdate else change)
    return _factored(changed, lower, factor.ndim == 1, factor.dtype)


def cholesky_append(factor, column, lower):
    left = _left_factor(factor, lower)
    grown = np.pad(left @ left.T, (0, 1))
    grown[-1] = grown[:, -1] = column
    # An empty stack asks only for the shape, with a column of zeros.
    grown[-1, -1] = column[-1] or 1
    return _factored(grown, lower, factor.ndim == 1, factor.dtype)


def matmul(a, b, trans_a=False, trans_b=False):
    left, right = widened(a.T if trans_a else a), widened(b.T if trans_b else b)
    axes = f"{'ij'[2 - a.ndim :]},{'jk'[: b.ndim]}"
    sizes = np.einsum(axes, abs(left), abs(right))
    bound = len(right) * (eps(a.dtype) * sizes + least(a.dtype))
    return Within(np.einsum(axes, left, right), bound, a.dtype)


REFERENCES = {
    "solve_triangular": over_stacks(solve_triangular, 2, 2),
    "cho_solve": over_stacks(cho_solve, 2, 2),
    "cholesky": over_stacks(cholesky, 2),
    "cholesky_update": over_stacks(cholesky_update, 2, 1),
    "cholesky_append": over_stacks(cholesky_append, 2, 1),
    "matmul": over_stacks(matmul, 2, 2),
    "diagonal": lambda x, lower=None: _unpacked(x, lower).diagonal(0, -2, -1),
}
