"""The bit operations, along a job's whole path."""

import numpy as np
import pytest

from support.cases import Case
from support.dtypes import INTEGERS
from support.families import check_alone, check_fails_alone, check_in_batches, check_refusals, f32
from support.messages import one_step
from support.random_tensors import random_bits
from support.references.bits import BIT_COUNTS

pytestmark = pytest.mark.every_device


def bit_operations(rng, rows):
    for dtype in INTEGERS:
        width = np.iinfo(dtype).bits
        x = random_bits(rng, (rows, 19), dtype) >> rng.integers(0, width + 1, (rows, 19), dtype)
        for op in BIT_COUNTS:
            yield Case(op, [x])
    for width, dtype in [(32, "uint32"), (64, "uint64")]:
        yield Case("division_magic", [rng.integers(1, 2 ** (width - 1), 7 * rows, dtype)])


def test_alone(stub, device, rng):
    check_alone(stub, device, rng, bit_operations)


def test_in_batches(batching, device, rng):
    check_in_batches(batching, device, rng, bit_operations)


def test_known_magic_numbers(stub):
    magic, shift = stub.run(one_step("division_magic", [np.uint32([8, 7])], 2))
    assert (magic.tolist(), shift.tolist()) == ([1, 0x24924925], [3, 3])


def test_a_bad_divisor_fails_only_its_own_job_in_a_batch(batching):
    good = Case("division_magic", [np.uint32([8, 7])])
    check_fails_alone(batching, good, [np.uint32([5, 0])], "DIVIDE_BY_ZERO", 1)
    check_fails_alone(batching, good, [np.uint32([2**31, 5])], "BAD_REQUEST", 0)


REFUSALS = [
    (one_step("count_ones", [f32(2)]), "BAD_DTYPE", "float32"),
    (one_step("division_magic", [np.int32([3])], 2), "BAD_DTYPE", "int32", "uint32"),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
