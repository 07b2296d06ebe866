"""The timing loops of libbench_kernels.so. Each returns the mean seconds of `repeats` calls."""

import ctypes
import functools
from ctypes import c_char_p, c_double, c_int, c_int64, c_void_p
from typing import NamedTuple

import numpy as np

from bench.timing import repeated
from support.server import BIN_DIR

CACHE_LINE = 64
SOLVE_ARGUMENTS = [*[c_int] * 6, c_int64, c_int64, *[c_void_p] * 3, c_int]
SIGNATURES = {
    "time_solve": SOLVE_ARGUMENTS,
    "time_solve_launch": SOLVE_ARGUMENTS,
    "time_solve_tiled": SOLVE_ARGUMENTS,
    "time_tpsv": [c_void_p, *[c_int] * 4, c_int64, *[c_void_p] * 3, c_int],
    "time_argmin": [c_char_p, c_int64, c_int64, c_void_p, c_void_p, c_int],
    "time_read": [c_void_p, c_int64, c_int],
    "time_read_in_streams": [c_void_p, c_int64, c_int],
    "time_multiply_adds": [c_int64, c_int],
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
    library.simd_target.restype = c_char_p
    return library


def _time(name, *arguments):
    function = getattr(_library(), name)
    function.argtypes, function.restype = SIGNATURES[name], c_double
    seconds = function(*arguments)
    if seconds < 0:
        raise RuntimeError(f"{name}{arguments} failed")
    return seconds


def _addresses(*arrays):
    if not all(array.flags.c_contiguous for array in arrays):
        raise ValueError("the arrays must be contiguous")
    return [array.ctypes.data for array in arrays]


def aligned(array):
    """A copy that starts on a cache line, as every side prefers."""
    room = np.empty(array.nbytes + CACHE_LINE, "uint8")
    start = -room.ctypes.data % CACHE_LINE
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def simd_target():
    return _library().simd_target().decode()


def time_solve(threads, variant, a, b, x, repeats, name="time_solve"):
    """Our kernel on a copy of `b` in `x`, or one of the other timers with these arguments.

    `a` is packed if it has one dimension; `b` and `x` are [n] or [n, k].
    """
    flags = (a.dtype == "float64", *variant, a.ndim == 1)
    sizes = (len(b), b.size // len(b))
    return _time(name, threads, *flags, *sizes, *_addresses(a, b, x), repeats)


def tiled_copy(variant, packed, n):
    """What the server makes of a resident float32 matrix, for time_solve_tiled."""
    make = _library().make_tiled_copy
    make.argtypes, make.restype = [*[c_int] * 3, c_int64, c_void_p, c_void_p], c_int64
    copy = aligned(np.empty(make(*variant, n, None, None) // 4, "float32"))
    make(*variant, n, *_addresses(packed, copy))
    return copy


def time_tpsv(blas, variant, a, b, x, repeats):
    """The tpsv of a bench.blas.Blas, on a copy of `b` in `x`. It releases the GIL."""
    tpsv, flags = blas.routine("tpsv", a.dtype), (a.dtype == "float64", *variant)
    return _time("time_tpsv", tpsv, *flags, len(b), *_addresses(a, b, x), repeats)


def time_argmin(x, indices, repeats):
    """Our argmin of each row, on one thread."""
    return _time("time_argmin", x.dtype.name.encode(), *x.shape, *_addresses(x, indices), repeats)


def time_read(data, repeats, in_streams=False):
    name = "time_read_in_streams" if in_streams else "time_read"
    return _time(name, *_addresses(data), data.nbytes, repeats)


def time_multiply_adds(count, repeats):
    return _time("time_multiply_adds", count, repeats)


def plain_read(data):
    """The Side that is the floor for any work on `data`. It has no answer."""
    return repeated("plain read", functools.partial(time_read, data), np.empty(0), lambda _: True)
