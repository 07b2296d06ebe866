"""What `assume_a` means: which elements of a matrix count, and how it is factored."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linalgd._graph import Handle
from linalgd._linalg.arguments import DType, Source, to_value
from linalgd._value import Value

if TYPE_CHECKING:
    from linalgd._client import Job

# Each value of `assume_a`, and the one that it is short for or amounts to on real matrices.
INV_STRUCTURES = {
    None: None,
    "general": "general",
    "gen": "general",
    "diagonal": "diagonal",
    "upper triangular": "upper triangular",
    "lower triangular": "lower triangular",
    "pos": "positive definite",
    "sym": "symmetric",
    "her": "symmetric",
}
SOLVE_STRUCTURES = INV_STRUCTURES | {
    "tridiagonal": "tridiagonal",
    "banded": "general",
    "positive definite": "positive definite",
    "symmetric": "symmetric",
    "hermitian": "symmetric",
}


class System(NamedTuple):
    matrix: Value  # In full, whatever was read of it.
    solve: Callable[[Value, bool], Value]  # Takes b, and whether to transpose the matrix.


def factor(
    job: Job,
    source: Source,
    shape: tuple[int, ...],
    dtype: DType,
    structure: str | None,
    lower: bool,
) -> System:
    structure = structure or _detect(source)
    a = to_value(job, source, dtype, shape)
    matrix = _complete(job, a, shape[-1], structure, lower)
    if structure == "positive definite":
        cholesky = job.cholesky(a, lower=lower)
        return System(matrix, lambda b, trans: job.cho_solve(cholesky, b, lower=lower))
    if structure in ("diagonal", "upper triangular", "lower triangular"):
        below = structure == "lower triangular"
        return System(matrix, lambda b, trans: job.solve_triangular(matrix, b, trans, below))
    lu, pivots = job.lu_factor(matrix)
    return System(matrix, lambda b, trans: job.lu_solve(lu, pivots, b, trans=trans))


def _detect(source: Source) -> str:
    """Pivoting leaves an upper triangle alone, but could hide a zero on a lower one's diagonal."""
    if isinstance(source, Handle) or source.ndim < 2:
        return "general"
    # The first row settles it for most matrices, without a pass over the rest.
    above = source[..., :1, 1:].astype(bool).any() or np.triu(source, 1).astype(bool).any()
    return "general" if above else "lower triangular"


def _complete(job: Job, a: Value, n: int, structure: str, lower: bool) -> Value:
    if structure == "general":
        return a
    positions = np.arange(n, dtype=np.int32)
    depth = job.subtract(positions[:, None], positions)  # How far below the diagonal.
    if structure in ("symmetric", "positive definite"):
        return job.where(depth >= 0 if lower else depth <= 0, a, a.mT)
    if structure in ("diagonal", "tridiagonal"):
        return job.where(abs(depth) <= int(structure == "tridiagonal"), a, 0)
    return job.where(depth >= 0 if structure == "lower triangular" else depth <= 0, a, 0)
