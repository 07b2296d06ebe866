"""SciPy's warning of an ill-conditioned matrix, from steps in the same job as the solve."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from linalgd._linalg.arguments import DType
from linalgd._linalg.structure import System
from linalgd._linalg.warning import warn
from linalgd._tensor import Array
from linalgd._value import Value

if TYPE_CHECKING:
    from linalgd._client import Job

_MOST_LISTED = 8


def one_norm(job: Job, a: Value) -> Value:
    return job.max(job.sum(abs(a), axis=-2))


def estimate_inverse_norm(job: Job, system: System, n: int, dtype: DType) -> Value:
    """One round of Hager's method: a lower bound, which is tight if the matrix is near singular."""
    # A vector of ones would be orthogonal to the null vector of a matrix with two equal rows.
    probe = np.cos(np.arange(n) ** 2).astype(dtype)[:, None]
    image = system.solve(job.input(probe), False)
    signs = job.where(image < 0, dtype.type(-1), dtype.type(1))
    return job.max(job.max(abs(system.solve(signs, True))))


def warn_if_ill_conditioned(norm: Array, inverse_norm: Array) -> None:
    with np.errstate(all="ignore"):
        rcond = 1 / (norm.astype(np.float64) * inverse_norm).ravel()
    # An estimate that overflowed is NaN.
    bad = np.flatnonzero(~(rcond >= np.finfo(norm.dtype).eps))
    if bad.size:
        listed = ", ".join(f"{rcond[i]:.3g} in matrix {i}" for i in bad[:_MOST_LISTED])
        found = f"{listed} ({bad.size} of {rcond.size})" if norm.ndim else f"{rcond[0]:.3g}"
        warn(f"An ill-conditioned matrix may spoil the result: rcond is {found}", depth=2)
