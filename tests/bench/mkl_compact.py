"""Cholesky and solve of a stack by MKL's compact interface, from and to the ordinary layout."""

from ctypes import byref, c_double, c_float, c_int, c_void_p
from functools import partial

import numpy as np

from bench.native import aligned

ROW_MAJOR, COLUMN_MAJOR, NO_TRANS, TRANS, LOWER, NON_UNIT, LEFT = 101, 102, 111, 112, 122, 131, 141
LAYOUTS = [ROW_MAJOR, COLUMN_MAJOR]


class CompactSolver:
    """Calling it solves a x = b into `x`, `block` matrices at a time.

    a is symmetric and each b is one column, so either layout reads the same bytes.
    """

    def __init__(self, mkl, a, b, layout, block):
        self.x = aligned(np.empty_like(b))
        self._mkl, self._dtype, self._order, self._layout = mkl, a.dtype, a.shape[-1], layout
        self._form = mkl.function("mkl_get_format_compact")()
        self._packed = [self._room(columns, block) for columns in (self._order, 1)]
        self._arrays = a, b, self.x  # So that they outlive the tables of their addresses.
        self._tables = [_addresses(stack) for stack in self._arrays]
        self._calls = [
            call
            for first in range(0, len(a), block)
            for call in self._block(*(table[first : first + block] for table in self._tables))
        ]

    def __call__(self):
        for call in self._calls:
            call()

    def _routine(self, name):
        return self._mkl.function(f"mkl_{'s' if self._dtype == 'float32' else 'd'}{name}_compact")

    def _room(self, columns, count):
        size = self._routine("get_size")(self._order, columns, self._form, count)
        return aligned(np.zeros(size, "uint8"))

    def _block(self, *tables):
        a, b, x, packed_a, packed_b = (c_void_p(y.ctypes.data) for y in (*tables, *self._packed))
        n, one = self._order, (c_float if self._dtype == "float32" else c_double)(1)
        stride = 1 if self._layout == ROW_MAJOR else n

        def call(name, *arguments):
            return partial(
                self._routine(name), self._layout, *arguments, self._form, len(tables[0])
            )

        yield call("gepack", n, n, a, n, packed_a, n)
        yield call("gepack", n, 1, b, stride, packed_b, stride)
        yield call("potrf", LOWER, n, packed_a, n, byref(c_int()))
        for trans in (NO_TRANS, TRANS):
            yield call(
                "trsm", LEFT, LOWER, trans, NON_UNIT, n, 1, one, packed_a, n, packed_b, stride
            )
        yield call("geunpack", n, 1, x, stride, packed_b, stride)


def _addresses(stack):
    return stack.ctypes.data + stack.strides[0] * np.arange(len(stack), dtype=np.uintp)
