"""Outputs that have more than one right answer. `wrong(actual)` marks the elements that are not."""

import ml_dtypes
import numpy as np

from support.dtypes import bits_of


def widened(x):
    with np.errstate(invalid="ignore"):
        return np.asarray(x).astype("float64")


def eps(dtype):
    return float(ml_dtypes.finfo(dtype).eps)


def least(dtype):
    """The error of a result that underflows."""
    return float(ml_dtypes.finfo(dtype).smallest_subnormal)


class SameBits:
    def __init__(self, value):
        self.value = np.asarray(value)

    def wrong(self, actual):
        return bits_of(actual) != bits_of(self.value)


class Computed(SameBits):
    """One NaN is as good as another."""

    def wrong(self, actual):
        return super().wrong(actual) & ~(np.isnan(widened(actual)) & np.isnan(widened(self.value)))


class Within:
    """No further than `bound` from a more precise result, whose NaNs and infinities it shares."""

    def __init__(self, precise, bound, dtype):
        self._precise = precise
        self._bound = np.where(np.isfinite(precise), bound, np.nan)
        self.value = np.asarray(precise).astype(dtype)

    def wrong(self, actual):
        with np.errstate(invalid="ignore"):
            near = abs(widened(actual) - self._precise) <= self._bound
        return ~near & Computed(self.value).wrong(actual)


def judge(output):
    """A bare array stands for its own bits."""
    return output if hasattr(output, "wrong") else SameBits(output)


def within_ulps(precise, ulps, dtype):
    """A result that is exactly zero must be that zero, with its sign."""
    limits = ml_dtypes.finfo(dtype)
    exponent = np.maximum(np.frexp(precise)[1] - 1, limits.minexp)
    bound = np.ldexp(np.longdouble(ulps), exponent - limits.nmant)
    return Within(precise, np.where(precise == 0, np.nan, bound), dtype)
