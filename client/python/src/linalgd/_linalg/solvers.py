"""The functions that take a matrix and give a solution, an inverse or a determinant."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from linalgd import _errors
from linalgd._attributes import bad_attribute
from linalgd._linalg import conditioning, structure
from linalgd._linalg.arguments import (
    Argument,
    DType,
    Functions,
    Source,
    at_least,
    bad_shape,
    check_matrices,
    check_rows,
    check_stack,
    dtype_of,
    lapack_dtype,
    stack_of,
    to_source,
    to_value,
)
from linalgd._tensor import Array
from linalgd._value import Value

if TYPE_CHECKING:
    from linalgd._client import Job


class Solvers(Functions):
    def solve(
        self,
        a: Argument,
        b: Argument,
        lower: bool = False,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        assume_a: str | None = None,
        transposed: bool = False,
    ) -> Array:
        """As `scipy.linalg.solve`, with its warning of an ill-conditioned matrix.

        >>> client.linalg.solve([[4, 2], [0, 10]], [8, 22], assume_a="pos")
        array([1., 2.])
        """
        if assume_a not in structure.SOLVE_STRUCTURES:
            names = ", ".join(map(repr, structure.SOLVE_STRUCTURES))
            raise bad_attribute("assume_a", assume_a, f"one of {names}")
        a, b = self._read("a", a, check_finite), self._read("b", b, check_finite)
        dtype = _solve_dtype(a, b)
        a_shape, b_shape = at_least(2, a.shape), at_least(1, b.shape)
        check_matrices("a", a_shape, square=True)
        stack = stack_of(a_shape, b_shape)
        x_shape = stack + b_shape[-2:]
        assumed = structure.SOLVE_STRUCTURES[assume_a]
        # SciPy divides a b with any number of rows by a lone number, unless b is a stack.
        if math.prod(a_shape) == 1 and math.prod(stack) <= 1:
            assumed, b_shape = "general", (1, math.prod(b_shape))
        check_rows(a_shape, b_shape)
        if not math.prod(x_shape):
            return np.empty(x_shape, dtype)

        job = self._client.job()
        system = structure.factor(job, a, a_shape, dtype, assumed, bool(lower))
        x = system.solve(to_value(job, b, dtype, b_shape), bool(transposed))
        inverse_norm = conditioning.estimate_inverse_norm(job, system, a_shape[-1], dtype)
        solution, *norms = _run(job, x, conditioning.one_norm(job, system.matrix), inverse_norm)
        conditioning.warn_if_ill_conditioned(*norms)
        return solution.reshape(x_shape)

    def inv(
        self,
        a: Argument,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        assume_a: str | None = None,
        lower: bool = False,
    ) -> Array:
        """As `scipy.linalg.inv`, with its warning of an ill-conditioned matrix.

        >>> client.linalg.inv([[2, 4], [4, 4]])
        array([[-0.5 ,  0.5 ],
               [ 0.5 , -0.25]])
        """
        a = self._read("a", a, check_finite)
        check_matrices("a", a.shape, square=True)
        dtype = lapack_dtype(a)
        if not math.prod(a.shape):
            return np.empty(a.shape, dtype)

        job, assumed = self._client.job(), structure.INV_STRUCTURES[assume_a]
        system = structure.factor(job, a, a.shape, dtype, assumed, bool(lower))
        x = system.solve(job.eye(a.shape[-1], dtype), False)
        inverse, *norms = _run(job, x, *(conditioning.one_norm(job, m) for m in (system.matrix, x)))
        conditioning.warn_if_ill_conditioned(*norms)
        return inverse

    def solve_triangular(
        self,
        a: Argument,
        b: Argument,
        trans: int | str = 0,
        lower: bool = False,
        unit_diagonal: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
    ) -> Array:
        """As `scipy.linalg.solve_triangular`.

        >>> client.linalg.solve_triangular(np.float32([[2, 1], [0, 4]]), [4, 8])
        array([1., 2.])
        """
        a, b = self._read("a", a, check_finite), self._read("b", b, check_finite)
        check_matrices("a", a.shape, square=True)
        check_rows(a.shape, b.shape)
        check_stack(a.shape, b.shape)
        job, dtype = self._client.job(), lapack_dtype(a, b)
        x = job.solve_triangular(
            to_value(job, a, dtype),
            to_value(job, b, dtype),
            trans,
            bool(lower),
            bool(unit_diagonal),
            check_singular=math.prod(b.shape) > 0,
        )
        solution: Array = job.run(x)
        return solution

    def det(self, a: Argument, overwrite_a: bool = False, check_finite: bool = True) -> Any:
        """As `scipy.linalg.det`: always float64, and a scalar for one matrix.

        >>> print(client.linalg.det([[1, 3], [2, 4]]))
        -2.0
        """
        a = to_source(a)
        if not np.can_cast(dtype_of(a), np.complex128):
            raise TypeError(f"a is {a.dtype}, which cannot be cast to float(32, 64) without loss")
        a = self._read("a", a, check_finite)
        check_matrices("a", a.shape, square=True)
        job = self._client.job()
        lu, pivots = job.lu_factor(to_value(job, a, lapack_dtype(a)))
        # The exponential of `slogdet` would spoil the last digits of an exact determinant.
        diagonal, swaps = job.run(job.diagonal(lu), pivots)
        signed = np.where(swaps == np.arange(a.shape[-1]), diagonal, -diagonal)
        with np.errstate(all="ignore"):
            return np.where(diagonal.all(axis=-1), signed.prod(axis=-1, dtype=np.float64), 0)[()]

    def lstsq(
        self,
        a: Argument,
        b: Argument,
        cond: float | None = None,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        lapack_driver: str | None = None,
    ) -> tuple[Array, Any, Any, Any]:
        """As `scipy.linalg.lstsq`: returns `(x, residues, rank, s)`. Every driver runs as gelsd.

        >>> x, residues, rank, s = client.linalg.lstsq([[1], [1]], [1, 3])
        >>> print(x.round(6), residues.round(6), rank)
        [2.] 2.0 1
        """
        a, b = self._read("a", a, check_finite), self._read("b", b, check_finite)
        check_matrices("a", a.shape, square=False)
        check_rows(a.shape, b.shape)
        stack, (m, n), dtype = check_stack(a.shape, b.shape), a.shape[-2:], lapack_dtype(a, b)
        rcond = _cutoff(cond, lapack_driver, dtype)
        one_vector = len(b.shape) == 1

        job = self._client.job()
        matrix = to_value(job, a, dtype)
        columns = to_value(job, b, dtype, (m, 1) if one_vector else None)
        values = job.lstsq(matrix, columns, rcond)
        if n == 0 or (m > n and lapack_driver != "gelsy"):
            values += (job.sum((columns - matrix @ values[0]) ** 2, axis=-2),)
        x, rank, s, *squares = job.run(*values)

        residues = np.empty((*stack, 0), dtype)
        if squares and (rank == n).any():
            if not (rank == n).all():
                raise bad_shape("only some matrices have full rank, so their residues do not stack")
            residues = squares[0][..., 0][()] if one_vector else squares[0]
        if lapack_driver == "gelsy" and m and n:
            s = np.full(stack, None)[()]
        return x[..., 0] if one_vector else x, residues, rank if stack else int(rank), s


def _solve_dtype(a: Source, b: Source) -> DType:
    """Unlike its other functions, SciPy's `solve` makes even the narrowest integers float64."""
    common = np.result_type(dtype_of(a), dtype_of(b))
    return np.dtype(np.float32 if common.kind == "f" and common.itemsize <= 4 else np.float64)


def _cutoff(cond: float | None, driver: str | None, dtype: DType) -> float:
    if driver not in (None, "gelsd", "gelss", "gelsy"):
        raise bad_attribute("lapack_driver", driver, "'gelsd', 'gelss' or 'gelsy'")
    eps = float(np.finfo(dtype).eps)
    if cond is None:
        return eps
    if 0 < cond < 1:
        return float(cond)
    if driver in ("gelss", "gelsy"):
        raise NotImplementedError(f"{driver} reads cond={cond} unlike gelsd, which linalgd runs")
    return eps / 2  # What gelsd puts in place of any other cutoff.


def _run(job: Job, *values: Value) -> tuple[Array, ...]:
    """The server would blame a step, such as `lu_solve`, that the caller never wrote."""
    try:
        results: tuple[Array, ...] = job.run(*values)
    except _errors.FactorError as error:
        subject = "a" if error.matrix is None else f"matrix {error.matrix} of a"
        other = "finite" if error.reason == "SINGULAR" else "positive definite"
        error.message, error.step = f"{subject} is singular, or not {other}", None
        error.args = (error.code, error.reason, error.message)
        raise
    return results
