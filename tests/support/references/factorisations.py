"""LU, QR, least squares and the spectra, by SciPy in float64.

The bounds need a well-conditioned matrix, and one whose pivots and signs are not close calls.
"""

import numpy as np
import scipy.linalg

from support.references.expected import Within, eps, least, widened
from support.references.linear_algebra import solution, substitute, triangle
from support.references.stacks import over_stacks


def _error(a):
    """What a factorisation of `a` may lose, as a share of the largest element."""
    return 4 * max(*a.shape, 16) * eps(a.dtype)


def _near(precise, a, size=None):
    size = abs(precise).max(initial=0) if size is None else size
    return Within(precise, _error(a) * size + least(a.dtype), a.dtype)


class Eigenvectors:
    """Orthonormal columns that `symmetric` scales by `values`. Their signs are free."""

    def __init__(self, symmetric, values, example, a, by_rows=False):
        self._symmetric, self._values, self._by_rows = symmetric, values, by_rows
        self._error = _error(a)
        self.value = example.astype(a.dtype)

    def wrong(self, actual):
        v = widened(actual.T if self._by_rows else actual)
        residual = abs(self._symmetric @ v - v * self._values).max(0, initial=0)
        skew = abs(v.T @ v - np.eye(v.shape[1])).max(0, initial=0)
        size = abs(self._values).max(initial=0)
        right = (residual <= 2 * self._error * size) & (skew <= self._error)
        marks = np.broadcast_to(~right, v.shape)
        return marks.T if self._by_rows else marks


def _lu(a):
    return scipy.linalg.lu_factor(widened(a))


def lu_factor(a):
    lu, pivots = _lu(a)
    # L's elements do not grow with the matrix, as U's do.
    sizes = np.where(np.tri(*a.shape, -1, bool), 1, abs(np.triu(lu)).max(initial=0))
    return _near(lu, a, sizes), pivots[: min(a.shape)].astype("int32")


def lu_solve(lu, pivots, b, trans=False, check_singular=True):
    rows = np.arange(len(lu))
    for row, pivot in enumerate(pivots):
        rows[[row, pivot]] = rows[[pivot, row]]
    left, right = np.tril(widened(lu), -1) + np.eye(len(lu)), np.triu(widened(lu))
    if trans:
        x = substitute(left.T, substitute(right.T, b, True), False)[np.argsort(rows)]
    else:
        x = substitute(right, substitute(left, b[rows], True), False)
    return solution(x, b.dtype)


def solve(a, b, check_singular=True):
    return lu_solve(*_lu(a), b)


def inv(a, check_singular=True):
    return solve(a, np.eye(len(a), dtype=a.dtype))


def slogdet(a):
    sign, logarithm = np.linalg.slogdet(widened(a))
    size = 1 + abs(np.log(abs(_lu(a)[0].diagonal()))).max(initial=0)
    return np.asarray(sign, a.dtype), _near(logarithm, a, size)


def qr(a, mode="reduced"):
    q, r = np.linalg.qr(widened(a), "complete" if mode == "complete" else "reduced")
    upper = _near(r, a, np.triu(np.full(r.shape, abs(r).max(initial=0))))
    return upper if mode == "r" else (_near(q, a), upper)


def lstsq(a, b, rcond=None):
    rcond = eps(a.dtype) * max(a.shape) if rcond is None else rcond
    x, _, rank, s = np.linalg.lstsq(widened(a), widened(b), rcond)
    size = abs(b).max(initial=0) / s[rank - 1] if rank else 0
    return _near(x, a, 2 * size), np.int64(rank), _near(s, a)


def eigh(a, lower, vectors=True):
    half = triangle(a, lower)
    symmetric = half + half.T - np.diag(half.diagonal())
    w, v = np.linalg.eigh(symmetric)
    return (_near(w, a), Eigenvectors(symmetric, w, v, a)) if vectors else _near(w, a)


def svd(a, vectors=True, full_matrices=False):
    """It judges u and vh apart. Only a residual shows that their signs agree."""
    wide = widened(a)
    u, s, vh = np.linalg.svd(wide, full_matrices)
    if not vectors:
        return _near(s, a)
    left, right = (np.pad(s**2, (0, count - len(s))) for count in (u.shape[1], len(vh)))
    return (
        Eigenvectors(wide @ wide.T, left, u, a),
        _near(s, a),
        Eigenvectors(wide.T @ wide, right, vh, a, by_rows=True),
    )


REFERENCES = {
    "solve": over_stacks(solve, 2, 2),
    "inv": over_stacks(inv, 2),
    "slogdet": over_stacks(slogdet, 2),
    "lu_factor": over_stacks(lu_factor, 2),
    "lu_solve": over_stacks(lu_solve, 2, 1, 2),
    "qr": over_stacks(qr, 2),
    "lstsq": over_stacks(lstsq, 2, 2),
    "eigh": over_stacks(eigh, 2),
    "svd": over_stacks(svd, 2),
}
