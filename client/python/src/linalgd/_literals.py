"""Gives Python numbers and lists a dtype, and refuses a number that does not fit it."""

import math
from typing import Any

import numpy as np

from linalgd import _errors
from linalgd._array_like import stack, unwrap
from linalgd._small_floats import CODES
from linalgd._tensor import LAYOUTS, Array, Payload


def to_literal(operand: Any, dtype: str | None) -> Payload:
    """With no dtype, the operand gets the one that NumPy gives it."""
    operand = unwrap(operand)
    array = stack(operand)
    if dtype is None and array.dtype.kind == "f" and _mixes_long_integers(operand, array):
        dtype = "uint64"
    if dtype is None or not _holds_numbers(array):
        return Payload.of_array(array)
    if array.dtype.kind == "c" and not dtype.startswith("complex"):
        raise _misfit("a complex number", dtype)
    if dtype.startswith(("bool", "int", "uint")):
        # As objects, or NumPy would read [2**63 + 1, 1] as floats.
        return Payload(dtype, _to_integers(np.array(operand, object), dtype))
    try:
        with np.errstate(all="ignore"):
            return Payload(dtype, _to_floats(array, dtype))
    except OverflowError:
        raise _misfit("an integer beyond float64's range", dtype) from None


def _mixes_long_integers(operand: Any, array: Array) -> bool:
    """NumPy reads [2**63 + 1, 1] as floats, which would change a number."""
    return bool((array >= 2**63).any()) and all(
        isinstance(item, int) for item in np.array(operand, object).flat
    )


def _holds_numbers(array: Array) -> bool:
    if array.dtype.kind == "O":  # As it is for integers beyond 64 bits.
        return all(isinstance(item, int | float) for item in array.flat)
    return array.dtype.kind in "biufc"


def _to_integers(numbers: Array, dtype: str) -> Array:
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for number in numbers.flat:
        if not (least <= number <= most and number == int(number)):
            raise _misfit(number, dtype)
    return numbers.astype(LAYOUTS[dtype])


def _to_floats(array: Array, dtype: str) -> Array:
    if array.dtype.kind == "O":
        array = array.astype(np.float64)
    if dtype in CODES:
        return _to_codes(array, dtype)
    if dtype == "complex32":
        parts = np.stack([array.real, array.imag], axis=-1)
        return _checked(parts, parts.astype(np.float16), dtype).view(LAYOUTS[dtype])[..., 0]
    source = _round_to_odd(array) if dtype.startswith(("bfloat", "float8")) else array
    return _checked(array, source.astype(LAYOUTS[dtype], copy=False), dtype)


def _round_to_odd(array: Array) -> Array:
    """ml_dtypes narrows through float32, which rounds twice unless that step rounds to odd."""
    nearest = array.astype(np.float32)
    truncated = np.where(abs(nearest) > abs(array), np.nextafter(nearest, np.float32(0)), nearest)
    return np.asarray(truncated.view(np.uint32) | (truncated != array)).view(np.float32)


def _checked(array: Array, rounded: Array, dtype: str) -> Array:
    lost = (np.isfinite(array) != np.isfinite(rounded)) | (np.isnan(array) != np.isnan(rounded))
    if lost.any():
        raise _misfit(array[lost][0], dtype)
    return rounded


def _to_codes(array: Array, dtype: str) -> Array:
    codes = np.empty(array.shape, np.uint8)
    for position, number in np.ndenumerate(array):
        if (code := CODES[dtype].get(float(number).hex())) is None:
            advice = "; `cast` rounds to it" if math.isfinite(number) else ""
            raise _errors.invalid("BAD_DTYPE", f"{number} does not fit {dtype} exactly{advice}")
        codes[position] = code
    return _pack_nibbles(codes, dtype) if dtype.endswith("_x2") else codes


def _pack_nibbles(codes: Array, dtype: str) -> Array:
    """A scalar fills both halves of its byte, and a list is paired up along its last axis."""
    if codes.ndim == 0:
        return np.asarray(codes * 0x11, np.uint8)
    if codes.shape[-1] % 2:
        message = f"a list for {dtype} has shape {codes.shape}; expected an even last axis"
        raise _errors.invalid("BAD_SHAPE", message)
    return np.asarray(codes[..., 0::2] | codes[..., 1::2] << 4, np.uint8)


def _misfit(number: object, dtype: str) -> _errors.Error:
    return _errors.invalid("BAD_DTYPE", f"{number} does not fit {dtype}")
