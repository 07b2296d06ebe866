"""Bit counts and positions, in Python's integers."""

from functools import partial

import numpy as np

from support.references.row import Row


def _int8(*numbers):
    return [f"np.array({list(numbers)}, np.int8)"]


# Each reads a number's binary digits, the most significant first.
BIT_COUNTS = {
    "count_ones": Row(lambda digits: digits.count("1"), _int8(0, 6, -1)),
    "count_zeros": Row(lambda digits: digits.count("0"), _int8(0, 6, -1)),
    "leading_zeros": Row(lambda digits: (digits + "1").find("1"), _int8(0, 6, -1)),
    "sign_run": Row(lambda digits: digits[1:].find(str(1 - int(digits[0]))), _int8(0, 6, -2)),
    "first_one": Row(lambda digits: digits[::-1].find("1"), _int8(0, 6, -1)),
    "first_zero": Row(lambda digits: digits[::-1].find("0"), _int8(0, 7, -1)),
}


def _count(read, x):
    counts = [read(np.binary_repr(number, 8 * x.itemsize)) for number in x.ravel().tolist()]
    return np.int8(counts).reshape(x.shape)


def division_magic(divisors):
    numbers, width = divisors.ravel().tolist(), 8 * divisors.itemsize
    shifts = [(d - 1).bit_length() for d in numbers]
    magics = [(2**shift - d) * 2**width // d + 1 for d, shift in zip(numbers, shifts, strict=True)]
    return tuple(np.array(x, divisors.dtype).reshape(divisors.shape) for x in (magics, shifts))


REFERENCES = {op: partial(_count, row.reference) for op, row in BIT_COUNTS.items()}
REFERENCES["division_magic"] = division_magic
