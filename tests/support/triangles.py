"""Triangular systems, and an independent judge of their solutions."""

import itertools

import numpy as np

VARIANTS = [
    {"lower": lower, "trans": trans, "unit_diagonal": unit}
    for lower, trans, unit in itertools.product([False, True], repeat=3)
]


def variant_name(variant):
    return "-".join(name for name, is_set in variant.items() if is_set) or "upper"


def well_conditioned(rng, n, dtype="float64"):
    """A full matrix of which either triangle is safe to solve with, unit diagonal or not."""
    a = rng.uniform(-1, 1, (n, n)) / max(n, 1)
    np.fill_diagonal(a, rng.uniform(1, 2, n))
    return a.astype(dtype)


def pack(a, lower):
    """BLAS's packed order: column after column."""
    return a.T[np.triu_indices(len(a)) if lower else np.tril_indices(len(a))]


def poison_unused(a, *, lower, unit_diagonal, **_):
    """A copy with NaN wherever the solve must not read."""
    used = np.tri(a.shape[-1], k=-1 if unit_diagonal else 0, dtype=bool)
    return np.where(used if lower else used.T, a, np.nan).astype(a.dtype)


def residual_ratio(a, b, x, *, lower, trans=False, unit_diagonal=False):
    """The ratio of Netlib's BLAS test, computed in a wider type."""
    matrix = (np.tril(a) if lower else np.triu(a)).astype(np.longdouble)
    if unit_diagonal:
        np.fill_diagonal(matrix, 1)
    if trans:
        matrix = matrix.T
    scale = np.finfo(a.dtype).eps * (np.abs(matrix) @ np.abs(x))
    return np.max(np.abs(matrix @ x - b) / scale, initial=0)
