"""The Cholesky and LU factors, and the solves that use them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from linalgd._attributes import bad_attribute
from linalgd._linalg.arguments import (
    Argument,
    Functions,
    at_least,
    check_matrices,
    check_rows,
    check_stack,
    lapack_dtype,
    note_finite,
    to_source,
    to_value,
)
from linalgd._linalg.resident import ResidentFactor
from linalgd._linalg.warning import warn
from linalgd._tensor import Array
from linalgd._value import Value

if TYPE_CHECKING:
    from linalgd._client import Job


class Factors(Functions):
    def cholesky(
        self, a: Argument, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
    ) -> Array:
        """As `scipy.linalg.cholesky`.

        >>> client.linalg.cholesky([[4, 2], [2, 10]])
        array([[2., 1.],
               [0., 3.]])
        """
        job = self._client.job()
        factor: Array = job.run(self._add_cholesky(job, a, lower, check_finite))
        return factor

    def cho_factor(
        self, a: Argument, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
    ) -> tuple[ResidentFactor, Any]:
        """As `scipy.linalg.cho_factor`, but the factor stays on the server.

        >>> client.linalg.cho_factor([[4, 2], [2, 10]])
        (<linalgd.ResidentFactor float64 (2, 2)>, False)
        """
        job = self._client.job()
        handle = job.keep(self._add_cholesky(job, a, lower, check_finite))
        job.run()
        if check_finite:
            note_finite(handle)  # No element exceeds the root of the largest in a.
        stack = handle.shape[:-2]
        return ResidentFactor(self._client, handle), np.full(stack, lower) if stack else lower

    def cho_solve(
        self,
        c_and_lower: tuple[Argument, ArrayLike],
        b: Argument,
        overwrite_b: bool = False,
        check_finite: bool = True,
    ) -> Array:
        """As `scipy.linalg.cho_solve`.

        >>> client.linalg.cho_solve(([[2, 0], [1, 3]], True), [8, 22])
        array([1., 2.])
        """
        c, lower = c_and_lower
        c, b = self._read("c", c, check_finite), self._read("b", b, check_finite)
        check_matrices("c", c.shape, square=True)
        check_rows(c.shape, b.shape)
        check_stack(c.shape, b.shape)
        flags = np.asarray(lower, bool)  # `cho_factor` gives one for each matrix of a stack.
        if flags.any() != flags.all():
            raise bad_attribute("lower", lower, "the same for every matrix")
        job, dtype = self._client.job(), lapack_dtype(c, b)
        factor, right = to_value(job, c, dtype), to_value(job, b, dtype)
        x: Array = job.run(
            job.cho_solve(factor, right, lower=bool(flags.all()), check_singular=False)
        )
        return x

    def lu_factor(
        self, a: Argument, overwrite_a: bool = False, check_finite: bool = True
    ) -> tuple[ResidentFactor, Array]:
        """As `scipy.linalg.lu_factor`, but the factor stays on the server.

        >>> client.linalg.lu_factor([[1, 3], [2, 4]])
        (<linalgd.ResidentFactor float64 (2, 2)>, array([1, 1], dtype=int32))
        """
        a = self._read("a", a, check_finite)
        check_matrices("a", a.shape, square=False)
        stack, job = check_stack(a.shape), self._client.job()
        lu, swaps = job.lu_factor(to_value(job, a, lapack_dtype(a)))
        handle = job.keep(lu)
        diagonal, pivots = job.run(job.diagonal(lu), swaps)
        if not diagonal.all():
            matrix, row = divmod(int(np.argmax(diagonal == 0)), diagonal.shape[-1])
            subject = f"Matrix {matrix} of a" if stack else "a"
            warn(f"Diagonal number {row + 1} is exactly zero. {subject} is singular.", depth=1)
        return ResidentFactor(self._client, handle), pivots

    def lu_solve(
        self,
        lu_and_piv: tuple[Argument, Argument],
        b: Argument,
        trans: int = 0,
        overwrite_b: bool = False,
        check_finite: bool = True,
    ) -> Array:
        """As `scipy.linalg.lu_solve`.

        >>> client.linalg.lu_solve(client.linalg.lu_factor([[1, 3], [2, 4]]), [7, 10])
        array([1., 2.])
        """
        lu, piv = lu_and_piv
        lu, b = self._read("lu", lu, check_finite=False), self._read("b", b, check_finite)
        check_matrices("lu", lu.shape, square=True)
        check_rows(lu.shape, b.shape)
        check_stack(lu.shape, b.shape)
        if trans not in (0, 1, 2):
            raise bad_attribute("trans", trans, "0, 1 or 2")
        job, dtype = self._client.job(), lapack_dtype(lu, b)
        factor, right = to_value(job, lu, dtype), to_value(job, b, dtype)
        source = to_source(piv)
        # The server's cast saturates, where NumPy's could wrap a bad pivot into a good one.
        pivots = job.input(source) if source.dtype == np.int32 else job.cast(source, np.int32)
        x: Array = job.run(
            job.lu_solve(factor, pivots, right, trans=trans != 0, check_singular=False)
        )
        return x

    def _add_cholesky(self, job: Job, a: Argument, lower: bool, check_finite: bool) -> Value:
        a = self._read("a", a, check_finite)
        shape = at_least(2, a.shape)
        check_matrices("a", shape, square=True)
        check_stack(shape)
        return job.cholesky(to_value(job, a, lapack_dtype(a), shape), lower=bool(lower))
