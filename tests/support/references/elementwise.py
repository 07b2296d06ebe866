"""Arithmetic, element by element. The tests of an operation follow from its row here."""

from functools import partial

import ml_dtypes
import numpy as np

from support.dtypes import FLOATS, INTEGERS
from support.references.expected import Computed, widened, within_ulps
from support.references.row import Row, TypedRow


def _divide(a, b, reciprocal=False):
    if a.dtype.kind in "iu":
        return (a - np.fmod(a, b)) // b  # It truncates, where NumPy's floors.
    if reciprocal:
        return a * np.where(b == 0, ml_dtypes.finfo(b.dtype).max, np.ones_like(b) / b)
    return a / b


def _extreme(choose, negative_zero_wins, a, b):
    # NumPy picks either of two zeros.
    of_equals = np.where(np.signbit(widened(a)) == negative_zero_wins, a, b)
    return np.where(a == b, of_equals, choose(a, b))


# Functions of one float.
UNARY = {
    "exp": Row(np.exp, ["[0, 1]"], ulps=1),
    "log": Row(np.log, ["[1, 0]"], ulps=1),
    "sqrt": Row(np.sqrt, ["[4, 9]"]),
    "tanh": Row(np.tanh, ["[0, 1]"], ulps=4),
    "expm1": Row(np.expm1, ["[0, 1e-20]"], ulps=4),
    "log1p": Row(np.log1p, ["[0, 1e-20]"], ulps=4),
    "sin": Row(np.sin, ["[0, 1]"], ulps=4),
    "cos": Row(np.cos, ["[0, 1]"], ulps=4),
}
# Arithmetic on two integers or floats, which also takes `pair`.
BINARY = {
    "add": Row(np.add, ["np.array([1, 2], np.float32), 0.5", "[10, 20], [1, 2, 3, 4], pair=True"]),
    "subtract": Row(np.subtract, ["8, [1, 2, 4]"]),
    "multiply": Row(np.multiply, ["[[1], [2]], [10, 20]"]),
    "divide": Row(_divide, ["[7, -7], 2", "[7, -7], 2.0"]),
    "minimum": Row(partial(_extreme, np.minimum, True), ["[1, 5, np.nan], 3"]),
    "maximum": Row(partial(_extreme, np.maximum, False), ["[-2, 5], 0"]),
}

_of_a_number = partial(TypedRow, operands=1, dtypes=FLOATS + INTEGERS)
_predicate = partial(TypedRow, operands=2, dtypes=["bool", *FLOATS, *INTEGERS])
OTHERS = {
    "abs": _of_a_number(np.abs, ["[-2, 3]"]),
    "negative": _of_a_number(np.negative, ["[-2, 3]"]),
    "square": _of_a_number(np.square, ["[-2, 3]"]),
    "isnan": TypedRow(np.isnan, ["[1, np.nan]"], operands=1, dtypes=FLOATS),
    "power": TypedRow(np.power, ["[4, 9], 0.5"], ulps=2, operands=2, dtypes=FLOATS),
    "equal": _predicate(np.equal, ["[1, 2, 3], 2"]),
    "not_equal": _predicate(np.not_equal, ["[1, 2, 3], 2"]),
    "less": _predicate(np.less, ["[1, 2, 3], 2"]),
    "less_equal": _predicate(np.less_equal, ["[1, 2, 3], 2"]),
    "greater": _predicate(np.greater, ["[1, 2, 3], 2"]),
    "greater_equal": _predicate(np.greater_equal, ["[1, 2, 3], 2"]),
    "logical_and": _predicate(np.logical_and, ["[True, True], [True, False]"]),
    "logical_or": _predicate(np.logical_or, ["[True, False], [False, False]"]),
    "logical_not": _predicate(np.logical_not, ["[True, False]"], operands=1),
}


def _paired(combine, a, b, **attributes):
    both = min(a.shape[-1], b.shape[-1])
    combined = combine(a[..., :both], b[..., :both], **attributes)
    return np.concatenate([combined, a[..., both:], b[..., both:]], -1)


def _expected(row, *inputs, pair=False, **attributes):
    compute = partial(_paired, row.reference) if pair else row.reference
    dtype = inputs[0].dtype
    if not row.ulps or dtype.kind in "iu":
        return Computed(compute(*inputs, **attributes))
    precise = compute(*(widened(x).astype(np.longdouble) for x in inputs), **attributes)
    return within_ulps(precise, row.ulps, dtype)


REFERENCES = {op: partial(_expected, row) for op, row in (UNARY | BINARY | OTHERS).items()}
