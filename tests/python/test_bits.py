"""The bit operations agree with a reading of each integer's binary digits."""

import numpy as np
import pytest

from python.tensors import check, random_array, random_shape
from support.dtypes import INTEGERS
from support.references.bits import BIT_COUNTS
from support.sdk import raises


@pytest.mark.parametrize("dtype", INTEGERS)
def test_counts_and_positions(blocking_client, rng, dtype):
    width = np.iinfo(dtype).bits
    powers = np.ones(width, dtype) << np.arange(width, dtype=dtype)
    edges = np.concatenate([powers, ~powers, powers - 1, ~(powers - 1)])
    for x in (edges, *(random_array(rng, dtype, random_shape(rng)) for _ in range(8))):
        for op in BIT_COUNTS:
            check(blocking_client, op, x)


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_the_magic_divides(blocking_client, rng, dtype):
    width, most = np.iinfo(dtype).bits, np.iinfo(dtype).max
    divisors = random_array(rng, dtype, (20, 10)) >> rng.integers(1, width, (20, 10)).astype(dtype)
    divisors[divisors == 0] = 1
    divisors[0, :4] = [1, 8, most // 4 + 1, most // 2]
    magic, shift = blocking_client.division_magic(divisors)
    assert {(part.dtype.name, part.shape) for part in (magic, shift)} == {(dtype, (20, 10))}
    d, magic, shift = (part.astype(object) for part in (divisors, magic, shift))
    assert ((1 << shift >= d) & (1 << shift < 2 * d)).all()
    last_multiple = most // d * d
    for x in (0, d - 1, d, last_multiple - 1, last_multiple, most):
        assert (((x * magic >> width) + x) >> shift == x // d).all()


def test_a_divisor_out_of_range_is_refused_with_its_position(client):
    for reason, divisors in [
        ("DIVIDE_BY_ZERO", np.array([[3, 5], [0, 0]], np.uint32)),
        ("BAD_REQUEST", np.array([[3, 5], [1 << 31, 7]], np.uint32)),
        ("BAD_REQUEST", [3, 5, 1 << 63]),
    ]:
        with raises(reason) as raised:
            client.division_magic(divisors)
        assert raised.value.index == 2


def test_other_dtypes_are_refused(client):
    for op in BIT_COUNTS:
        with raises("BAD_DTYPE", "float64"):
            getattr(client, op)([1.0])
    with raises("BAD_DTYPE", "int32"):
        client.division_magic(np.array([3], np.int32))
