"""The values of the real dtypes that NumPy and ml_dtypes lack."""

import math

# After the sign bit, a prefix gives the widths of the exponent's magnitude and of the mantissa.
_HIFLOAT8_FIELDS = {"11": (3, 1), "10": (2, 2), "01": (1, 3), "001": (0, 3)}


def _hifloat8_magnitude(code: int) -> float:
    if code == 0x6F:
        return math.inf
    for prefix, (exponent_bits, mantissa_bits) in _HIFLOAT8_FIELDS.items():
        if f"{code:07b}".startswith(prefix):
            field, mantissa = divmod(code, 1 << mantissa_bits)
            exponent = (1 << exponent_bits) + field % (1 << exponent_bits)
            sign = -1 if field >> exponent_bits & 1 else 1
            return math.ldexp(1 + mantissa / (1 << mantissa_bits), sign * exponent)
    if code >= 8:
        return code / 8
    return math.ldexp(1, code - 23) if code else 0.0


def _codes(magnitudes: list[float]) -> dict[str, int]:
    values = magnitudes + [-magnitude for magnitude in magnitudes]
    return {value.hex(): code for code, value in enumerate(values)}


# For each dtype, the code of each value. `float.hex` is the key since it tells -0 from 0.
CODES = {
    "hifloat8": _codes([_hifloat8_magnitude(code) for code in range(128)])
    | {(-0.0).hex(): 0x00, math.nan.hex(): 0x80},
    "float4_e2m1fn_x2": _codes([0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]),
    "float4_e1m2_x2": _codes([code / 4 for code in range(8)]),
}
