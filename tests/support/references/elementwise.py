"""Arithmetic, element by element."""

from functools import partial

import ml_dtypes
import numpy as np

from support.references.expected import Computed, Within, eps, widened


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


def _binary(combine, a, b, pair=False, **attributes):
    if not pair:
        return Computed(combine(a, b, **attributes))
    both = min(a.shape[-1], b.shape[-1])
    combined = combine(a[..., :both], b[..., :both], **attributes)
    return Computed(np.concatenate([combined, a[..., both:], b[..., both:]], -1))


def log(x):
    precise = np.log(widened(x))
    return Within(precise, 2 * eps(x.dtype) * abs(precise), x.dtype)


BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": _divide,
    "minimum": partial(_extreme, np.minimum, True),
    "maximum": partial(_extreme, np.maximum, False),
}
REFERENCES = {op: partial(_binary, combine) for op, combine in BINARY.items()}
REFERENCES |= {"sqrt": lambda x: Computed(np.sqrt(x)), "log": log}
