"""The solve inside each peer service, by any of the BLAS libraries that its author might pick."""

import ctypes
from functools import partial

import numpy as np

from bench import blas
from bench.native import aligned
from bench.systems import padded

# These are called through ctypes, which releases the GIL. OpenBLAS is the BLAS inside SciPy.
LIBRARIES = {
    "MKL": partial(blas.Mkl, as_intel=False),
    "MKL as on Intel": partial(blas.Mkl, as_intel=True),
    "OpenBLAS": partial(blas.OpenBlas, core=None),
}
COLUMN_MAJOR, NO_TRANS, TRANS, UPPER, LOWER, NON_UNIT, LEFT = 102, 111, 112, 121, 122, 131, 141


def make_solver(matrix, routine, library, order, blas_threads=1):
    """Returns a function that gives the solution for each row of its argument.

    `matrix` is the file of a full matrix, of which the lower triangle counts. Stored in the order
    of "rows", that is to BLAS the transpose of an upper triangle.
    """
    lower = order == "columns"
    full = np.load(matrix)
    columns = full.T if lower else full
    if routine == "tpsv":
        used = np.tri(len(full), dtype=bool)
        columns = columns[used.T if lower else used]
    if library == "SciPy":
        solve_in_place = _scipy(routine, columns, lower, blas_threads)
    else:
        solve_in_place = _cblas(LIBRARIES[library](), routine, columns, lower, blas_threads)

    def solve(right_sides):
        x = right_sides.copy()
        for part in [x] if routine == "trsm" else x:
            solve_in_place(part)
        return x

    return solve


def _scipy(routine, columns, lower, threads):
    from scipy.linalg.blas import stpsv, strsm, strsv
    from threadpoolctl import threadpool_limits

    threadpool_limits(threads)
    a, trans = np.asfortranarray(columns.T), not lower
    return {
        "tpsv": lambda x: stpsv(len(x), a, x, lower=lower, trans=trans, overwrite_x=True),
        "trsv": lambda x: strsv(a, x, lower=lower, trans=trans, overwrite_x=True),
        "trsm": lambda x: strsm(1, a, x.T, lower=lower, trans_a=trans, overwrite_b=True),
    }[routine]


def _cblas(library, routine, columns, lower, threads):
    library.set_threads(threads)
    call = partial(library.routine(routine, "float32"), COLUMN_MAJOR)
    shape = (LOWER, NO_TRANS, NON_UNIT) if lower else (UPPER, TRANS, NON_UNIT)
    if routine == "tpsv":
        a = aligned(columns).ctypes
        return lambda x: call(*shape, len(x), a, x.ctypes, 1)
    full = padded(np.ascontiguousarray(columns))
    n, a, stride = len(full), full.ctypes, full.strides[0] // full.itemsize
    if routine == "trsv":
        return lambda x: call(*shape, n, a, stride, x.ctypes, 1)
    return lambda x: call(LEFT, *shape, n, len(x), ctypes.c_float(1), a, stride, x.ctypes, n)
