"""Bit counts and positions, in Python's integers."""

from functools import partial

import numpy as np

# Each reads a number's binary digits, the most significant first.
BIT_COUNTS = {
    "count_ones": lambda digits: digits.count("1"),
    "count_zeros": lambda digits: digits.count("0"),
    "leading_zeros": lambda digits: (digits + "1").find("1"),
    "sign_run": lambda digits: digits[1:].find("0" if digits[0] == "1" else "1"),
    "first_one": lambda digits: digits[::-1].find("1"),
    "first_zero": lambda digits: digits[::-1].find("0"),
}


def _count(read, x):
    counts = [read(np.binary_repr(number, 8 * x.itemsize)) for number in x.ravel().tolist()]
    return np.int8(counts).reshape(x.shape)


def division_magic(divisors):
    numbers, width = divisors.ravel().tolist(), 8 * divisors.itemsize
    shifts = [(d - 1).bit_length() for d in numbers]
    magics = [(2**shift - d) * 2**width // d + 1 for d, shift in zip(numbers, shifts, strict=True)]
    return tuple(np.array(x, divisors.dtype).reshape(divisors.shape) for x in (magics, shifts))


REFERENCES = {op: partial(_count, read) for op, read in BIT_COUNTS.items()}
REFERENCES["division_magic"] = division_magic
