"""Casts, rounded once from a long double, which holds every dtype's values."""

import en_dtypes
import ml_dtypes
import numpy as np

from support.dtypes import INTEGERS, bits_of, dtype_name, numpy_dtype
from support.references.expected import Computed, widened

NIBBLES = {"float4_e2m1fn_x2": ml_dtypes.float4_e2m1fn, "float4_e1m2_x2": en_dtypes.float4_e1m2}
# These have no evenly spaced values, so they are left to a library. It has one rounding mode, does
# not saturate, and starts from float32.
BY_LIBRARY = {
    "hifloat8": (en_dtypes.hifloat8, "nearest_away"),
    "float8_e8m0fnu": (ml_dtypes.float8_e8m0fnu, "nearest_even"),
}
ROUNDINGS = {
    "nearest_even": np.rint,
    "nearest_away": lambda x: np.trunc(x) + np.trunc(2 * np.modf(x)[0]),
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "odd": lambda x: np.where(np.floor(x) % 2 == 1, np.floor(x), np.ceil(x)),
}


def _values(x):
    name = dtype_name(x.dtype)
    if name in NIBBLES:
        codes = np.stack([bits_of(x) & 15, bits_of(x) >> 4], -1)
        x = codes.reshape(*x.shape[:-1], 2 * x.shape[-1]).view(NIBBLES[name]).astype("float32")
    elif name == "hifloat8":
        x = bits_of(x).view(en_dtypes.hifloat8).astype("float32")
    return (x if name in INTEGERS else widened(x)).astype(np.longdouble)


def _to_integer(x, dtype, rounding, saturate):
    limits, whole = np.iinfo(dtype), np.where(np.isnan(x), 0, ROUNDINGS[rounding](x))
    clipped = whole.clip(np.longdouble(limits.min), np.longdouble(limits.max)).astype(dtype)
    low_bits = (whole % np.longdouble(2**64)).astype("uint64").astype(dtype)
    return np.where(np.isinf(x) | saturate, clipped, low_bits)


def _to_float(x, dtype, rounding, saturate):
    if dtype == en_dtypes.float4_e1m2:
        mantissa_bits, least_exponent, most = 2, 0, 1.75
    else:
        limits = ml_dtypes.finfo(dtype)
        mantissa_bits, least_exponent, most = limits.nmant, limits.minexp, float(limits.max)
    exponent = np.maximum(np.frexp(x)[1] - 1, least_exponent)
    spacing = np.ldexp(np.longdouble(1), exponent - mantissa_bits)
    size = abs(ROUNDINGS[rounding](x / spacing) * spacing)
    inward = {"trunc": True, "odd": True, "floor": x > 0, "ceil": x < 0}.get(rounding, False)
    beyond = np.where(saturate | inward & np.isfinite(x), most, np.inf)
    rounded = np.copysign(np.where(size > most, beyond, size), x)
    return rounded.astype("float64" if dtype == np.float64 else "float32").astype(dtype)


def cast(x, dtype, rounding="nearest_even", saturate=None):
    x = _values(x)
    if dtype == "bool":
        return x != 0
    if dtype in INTEGERS:
        return _to_integer(x, dtype, rounding, saturate is not False)
    if dtype in NIBBLES:
        codes = bits_of(_to_float(np.where(np.isnan(x), 0, x), NIBBLES[dtype], rounding, True))
        return (codes[..., ::2] | codes[..., 1::2] << 4).view(numpy_dtype(dtype))
    if dtype in BY_LIBRARY:
        target, only_rounding = BY_LIBRARY[dtype]
        assert rounding == only_rounding and not saturate
        return np.asarray(x).astype("float32").astype(target).view(numpy_dtype(dtype))
    return Computed(_to_float(x, numpy_dtype(dtype), rounding, bool(saturate)))


REFERENCES = {"cast": cast}
