"""Every dtype of the server's, as a NumPy dtype."""

import ml_dtypes
import numpy as np

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
FLOAT8S = ["float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"]
# NumPy and ml_dtypes lack these, so each is a record of one field, which NumPy can still move.
_RECORDS = {"hifloat8": "u1", "float4_e2m1fn_x2": "u1", "float4_e1m2_x2": "u1", "complex32": "u4"}
DTYPES = ["bool", *INTEGERS, *FLOATS, *FLOAT8S, "complex64", *_RECORDS]


def numpy_dtype(name):
    if name in _RECORDS:
        return np.dtype([(name, _RECORDS[name])])
    return np.dtype(getattr(ml_dtypes, name, name))


def dtype_name(dtype):
    dtype = np.dtype(dtype)
    return dtype.names[0] if dtype.names else dtype.name


def bits_of(x):
    return x.view(f"u{x.itemsize}")
