"""Random tensors of every dtype, held as their bits so that NumPy can move any of them."""

import ml_dtypes
import numpy as np

import linalgd
from support.checks import assert_same_bits

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
FLOAT8S = ["float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"]
# The dtypes that travel as a linalgd.Tensor, and their widths.
RAW = {"hifloat8": 1, "float4_e2m1fn_x2": 1, "float4_e1m2_x2": 1, "complex32": 4}
DTYPES = ["bool", *INTEGERS, *FLOATS, *FLOAT8S, "complex64", *RAW]


def numpy_dtype(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def random_shape(rng, least_rank=0):
    """Small, often with axes of 1 or 0, and often with one axis that spans several vectors."""
    shape = rng.choice([0, 1, 2, 3, 5], rng.integers(least_rank, 5), p=[0.06, 0.24, 0.3, 0.2, 0.2])
    if len(shape) and rng.random() < 0.5:
        shape[rng.choice([-1, rng.integers(len(shape))])] = rng.integers(6, 140)
    return tuple(shape.tolist())


def shape_within(rng, shape):
    """A shape that broadcasts to `shape`."""
    kept = shape[rng.integers(len(shape) + 1) :] if rng.random() < 0.5 else shape
    return tuple(1 if rng.random() < 0.3 else size for size in kept)


def random_bits(rng, dtype, shape):
    """Unsigned integers of the dtype's width. As floats they include NaNs and subnormals."""
    bits = np.dtype(f"u{RAW.get(dtype) or numpy_dtype(dtype).itemsize}")
    most = 1 if dtype == "bool" else np.iinfo(bits).max
    return rng.integers(0, most, shape, bits, endpoint=True)


def from_bits(dtype, bits):
    bits = np.asarray(bits)
    if dtype in RAW:
        return linalgd.Tensor(dtype, bits.shape, bits.tobytes())
    return bits.view(numpy_dtype(dtype))


def random_array(rng, dtype, shape):
    return from_bits(dtype, random_bits(rng, dtype, shape))


def assert_has_bits(actual, dtype, bits):
    if dtype in RAW:
        assert actual == from_bits(dtype, bits)
    else:
        assert_same_bits(actual, from_bits(dtype, bits))


def widened(array):
    with np.errstate(invalid="ignore"):
        return np.asarray(array).astype(np.float64)


def assert_same_values(actual, expected, inputs=None):
    """The same bits, except that one NaN is as good as another."""
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    both_nan = np.isnan(widened(actual)) & np.isnan(widened(expected))
    wrong = (actual.view(bits) != expected.view(bits)) & ~both_nan
    culprits = "" if inputs is None else f" for {inputs[wrong][:5]}"
    assert not wrong.any(), f"{actual[wrong][:5]} != {expected[wrong][:5]}{culprits}"
