"""QR, eigenvalues and singular values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linalgd import _errors
from linalgd._attributes import bad_attribute
from linalgd._linalg.arguments import (
    Argument,
    Functions,
    bad_shape,
    check_matrices,
    check_stack,
    lapack_dtype,
    to_source,
    to_value,
)
from linalgd._tensor import Array

_STANDARD_DRIVERS = ("ev", "evd", "evr", "evx")
_GENERALISED_DRIVERS = ("gv", "gvd", "gvx")
_SUBSET_DRIVERS = ("evr", "evx", "gvx")
_MAX_LAPACK_ELEMENTS = 2**31 - 1


class Decompositions(Functions):
    def qr(
        self,
        a: Argument,
        overwrite_a: bool = False,
        lwork: int | None = None,
        mode: str = "full",
        pivoting: bool = False,
        check_finite: bool = True,
    ) -> Any:
        """As `scipy.linalg.qr`, without `pivoting` and the mode "raw". `lwork` is ignored.

        >>> client.linalg.qr([[3], [4]], mode="r")
        (array([[-5.],
               [ 0.]]),)
        """
        if mode not in ("full", "qr", "r", "economic", "raw"):
            raise bad_attribute("mode", mode, "'full', 'r', 'economic' or 'raw'")
        if pivoting or mode == "raw":
            raise NotImplementedError("linalgd has no pivoted QR, and no raw mode")
        a = self._read("a", a, check_finite)
        check_matrices("a", a.shape, square=False)
        stack, job = check_stack(a.shape), self._client.job()
        matrix = to_value(job, a, lapack_dtype(a))
        if mode != "r":
            return job.run(*job.qr(matrix, "reduced" if mode == "economic" else "complete"))
        top = job.run(job.qr(matrix, "r"))
        r = np.zeros(a.shape, top.dtype)
        r[..., : top.shape[-2], :] = top
        return r if stack else (r,)  # SciPy's loop over a stack unwraps a lone result.

    def eigh(
        self,
        a: Argument,
        b: Argument | None = None,
        *,
        lower: bool = True,
        eigvals_only: bool = False,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        type: int = 1,
        check_finite: bool = True,
        subset_by_index: Sequence[int] | None = None,
        subset_by_value: Sequence[float] | None = None,
        driver: str | None = None,
    ) -> Any:
        """As `scipy.linalg.eigh`, without `b`. Every driver runs as evd, even for a subset.

        >>> client.linalg.eigh([[2, 1], [1, 2]], eigvals_only=True, subset_by_index=[1, 1]).round(6)
        array([3.])
        """
        _check_driver(driver, b is not None, subset_by_index, subset_by_value)
        a = self._read("a", a, check_finite)
        check_matrices("a", a.shape, square=True)
        check_stack(a.shape)
        wanted = _index_range(subset_by_index, a.shape[-1])
        if subset_by_value is not None and not subset_by_value[0] < subset_by_value[1]:
            raise bad_attribute("subset_by_value", subset_by_value, "low and high, with low < high")
        if b is not None:
            if (shape := to_source(b).shape)[-2:] != a.shape[-2:]:
                raise bad_shape(f"b has shape {shape}; expected that of a, {a.shape}")
            if type not in (1, 2, 3):
                raise bad_attribute("type", type, "1, 2 or 3")
            raise NotImplementedError("linalgd has no generalised eigenvalue problem; leave b out")

        job = self._client.job()
        matrix = to_value(job, a, lapack_dtype(a))
        if eigvals_only:
            values = [job.eigh(matrix, lower=bool(lower), vectors=False)]
        else:
            values = list(job.eigh(matrix, lower=bool(lower)))
        if wanted:
            values = [job.slice(value, *wanted, axis=-1) for value in values]
        results = job.run(*values)
        if subset_by_value is None:
            return results
        w, v = (results, None) if eigvals_only else results
        return _within(w, v, *subset_by_value)

    def svd(
        self,
        a: Argument,
        full_matrices: bool = True,
        compute_uv: bool = True,
        overwrite_a: bool = False,
        check_finite: bool = True,
        lapack_driver: str = "gesdd",
    ) -> Any:
        """As `scipy.linalg.svd`. Both drivers run as gesdd.

        >>> client.linalg.svd([[3, 0], [0, -4]], compute_uv=False)
        array([4., 3.])
        """
        if not isinstance(lapack_driver, str):
            raise TypeError(f"lapack_driver is {lapack_driver!r}; expected a string")
        if lapack_driver not in ("gesdd", "gesvd"):
            raise bad_attribute("lapack_driver", lapack_driver, "'gesdd' or 'gesvd'")
        a = self._read("a", a, check_finite)
        check_matrices("a", a.shape, square=False)
        check_stack(a.shape)
        short, long = sorted(a.shape[-2:])
        if compute_uv and long * (long if full_matrices else short) > _MAX_LAPACK_ELEMENTS:
            raise bad_shape(f"a has shape {a.shape}, so u or vh would overflow LAPACK's indices")
        job = self._client.job()
        matrix = to_value(job, a, lapack_dtype(a))
        if compute_uv:
            return job.run(*job.svd(matrix, full_matrices=bool(full_matrices)))
        return job.run(job.svd(matrix, vectors=False))


def _check_driver(driver: str | None, generalised: bool, *subsets: object) -> None:
    asked = sum(subset is not None for subset in subsets)
    if asked > 1:
        raise _errors.invalid("BAD_ATTRIBUTE", "give subset_by_index or subset_by_value, not both")
    allowed = _GENERALISED_DRIVERS if generalised else _STANDARD_DRIVERS
    fitting = [name for name in allowed if not asked or name in _SUBSET_DRIVERS]
    if driver is not None and driver not in fitting:
        raise bad_attribute("driver", driver, f"one of {', '.join(fitting)} for this problem")


def _index_range(subset: Sequence[int] | None, n: int) -> tuple[int, int] | None:
    if subset is None or not n:
        return None
    first, last = map(int, subset)
    if not 0 <= first <= last < n:
        raise bad_attribute("subset_by_index", subset, f"two ascending indices from 0 to {n - 1}")
    return first, last + 1


def _within(w: Array, v: Array | None, low: float, high: float) -> Any:
    """The eigenvalues above `low` and up to `high`, with their vectors if there are any."""
    first = np.sum(w <= low, axis=-1, keepdims=True)
    counts = np.sum(w <= high, axis=-1, keepdims=True) - first
    if counts.min() != counts.max():
        raise bad_shape("the matrices have different numbers of eigenvalues in subset_by_value")
    columns = first + np.arange(counts.max())
    w = np.take_along_axis(w, columns, -1)
    return w if v is None else (w, np.take_along_axis(v, columns[..., None, :], -1))
