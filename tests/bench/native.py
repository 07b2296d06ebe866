"""The timing loops of libbench_kernels.so. Each returns the mean seconds of `repeats` calls."""

import ctypes
import functools
from ctypes import c_char_p, c_double, c_int, c_int64, c_void_p
from typing import NamedTuple

from support.server import BIN_DIR

SIGNATURES = {
    "time_solve": [*[c_int] * 6, c_int64, c_int64, *[c_void_p] * 3, c_int],
    "time_tpsv": [c_void_p, *[c_int] * 4, c_int64, *[c_void_p] * 3, c_int],
    "time_argmin": [c_char_p, c_int64, c_int64, c_void_p, c_void_p, c_int],
    "time_read": [c_void_p, c_int64, c_int],
}


class Variant(NamedTuple):
    lower: bool = True
    trans: bool = False
    unit: bool = False

    def __str__(self):
        triangle = "lower" if self.lower else "upper"
        return triangle + " transposed" * self.trans + " unit" * self.unit


@functools.cache
def _library():
    library = ctypes.CDLL(str(BIN_DIR / "libbench_kernels.so"))
    for name, arguments in SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes, function.restype = arguments, c_double
    library.simd_target.restype = c_char_p
    return library


def _time(name, *arguments):
    seconds = getattr(_library(), name)(*arguments)
    if seconds < 0:
        raise RuntimeError(f"{name}{arguments} failed")
    return seconds


def _addresses(*arrays):
    if not all(array.flags.c_contiguous for array in arrays):
        raise ValueError("the arrays must be contiguous")
    return [array.ctypes.data for array in arrays]


def simd_target():
    return _library().simd_target().decode()


def time_solve(threads, variant, a, b, x, repeats):
    """Our solve. `a` is packed if it has one dimension; `b` and `x` are [n] or [n, k]."""
    flags = (a.dtype == "float64", *variant, a.ndim == 1)
    sizes = (len(b), b.size // len(b))
    return _time("time_solve", threads, *flags, *sizes, *_addresses(a, b, x), repeats)


def time_tpsv(blas, variant, a, b, x, repeats):
    """The tpsv of a bench.blas.Blas, on a copy of `b` in `x`. It releases the GIL."""
    tpsv, flags = blas.routine("tpsv", a.dtype), (a.dtype == "float64", *variant)
    return _time("time_tpsv", tpsv, *flags, len(b), *_addresses(a, b, x), repeats)


def time_argmin(x, indices, repeats):
    """Our argmin of each row, on one thread."""
    return _time("time_argmin", x.dtype.name.encode(), *x.shape, *_addresses(x, indices), repeats)


def time_read(data, repeats):
    return _time("time_read", *_addresses(data), data.nbytes, repeats)
