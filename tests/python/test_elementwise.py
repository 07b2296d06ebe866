"""The unary and binary operations agree with their references."""

import ml_dtypes
import numpy as np
import pytest

from python.tensors import assert_result, check, random_array, random_shape, shape_within
from support.checks import assert_same_bits
from support.dtypes import FLOATS, INTEGERS, numpy_dtype
from support.references.elementwise import BINARY, UNARY
from support.sdk import raises

OPS = list(BINARY)


def random_operand(rng, dtype, shape, divisor=False):
    """Any bits, mixed with small numbers, whose results do not just overflow or vanish."""
    small = rng.integers(1, 40, shape) / (1 if dtype in INTEGERS else 7)
    x = np.where(
        rng.random(shape) < 0.5,
        random_array(rng, dtype, shape),
        np.asarray(small).astype(numpy_dtype(dtype)),
    )
    if divisor and dtype in INTEGERS:
        x[x == 0] = 3
    return x


def edge_values(dtype):
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = [0, 1, 2, 7, limits.max - 1, limits.max]
        return np.array(values + ([-1, -7, limits.min] if limits.min else []), dtype)
    limits = ml_dtypes.finfo(numpy_dtype(dtype))
    sizes = [0, 1, 3, 1 + limits.eps, limits.smallest_subnormal, limits.tiny, limits.max, np.inf]
    sizes = [float(size) for size in sizes]
    return np.array([*sizes, *(-size for size in sizes), np.nan]).astype(numpy_dtype(dtype))


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_random_shapes_broadcast_as_in_numpy(blocking_client, rng, dtype):
    for op in OPS * 10:
        shape = random_shape(rng)
        a = random_operand(rng, dtype, shape_within(rng, shape))
        b = random_operand(rng, dtype, shape_within(rng, shape), divisor=op == "divide")
        check(blocking_client, op, a, b)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_every_pair_of_edge_values_as_tensors_and_as_python_scalars(blocking_client, dtype):
    a = edge_values(dtype)
    for op in OPS:
        b = a[1:] if op == "divide" and dtype in INTEGERS else a
        job = blocking_client.job()
        apply = getattr(job, op)
        rows = [apply(scalar, b) for scalar in a.tolist()]
        columns = [apply(a, scalar) for scalar in b.tolist()]
        table, *lines = job.run(apply(a[:, None], b), *rows, *columns)
        for result in (table, np.stack(lines[: len(a)]), np.stack(lines[len(a) :], axis=1)):
            assert_result(result, op, a[:, None], b)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_division_by_a_scalar_is_exact(blocking_client, rng, dtype):
    a, job = random_array(rng, dtype, 300), blocking_client.job()
    divisors = random_array(rng, dtype, 60) >> rng.integers(0, 8 * a.itemsize, 60).astype(dtype)
    divisors = divisors[divisors != 0]
    quotients = job.run(*(job.divide(a, divisor) for divisor in divisors))
    assert_result(np.stack(quotients), "divide", a, divisors[:, None])


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", *FLOATS])
def test_pairs_copy_the_longer_operands_tail(blocking_client, rng, dtype):
    for op in OPS * 5:
        rows, (p, q) = random_shape(rng)[:2], rng.choice([0, 1, 2, 33, 70], 2)
        a = random_operand(rng, dtype, (*rows, p))
        b = random_operand(rng, dtype, (*rows, q), divisor=op == "divide")
        result, both = check(blocking_client, op, a, b, pair=True), min(p, q)
        assert_same_bits(result[..., both:], (a if p > q else b)[..., both:])


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_reciprocal_is_rounded_before_it_multiplies(blocking_client, rng, dtype):
    a = np.concatenate([edge_values(dtype), random_operand(rng, dtype, 60)])
    for operands in [(a[:, None], a), (a, a[0]), (a, a[2])]:
        check(blocking_client, "divide", *operands, reciprocal=True)


def test_tensors_large_enough_for_threads_and_chunks(blocking_client, rng):
    a = random_operand(rng, "float32", (701, 1003))
    handle = blocking_client.put(a)
    for b in (a[0], a[:, :1], a[0, 0], a[::-1]):
        assert_result(blocking_client.subtract(b, handle), "subtract", b, a)


@pytest.mark.parametrize("op", UNARY)
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_function_of_edge_values_and_of_every_magnitude(blocking_client, rng, op, dtype):
    near_one = 1 + rng.normal(size=2000) * 2.0 ** rng.integers(-40, 0, 2000)
    moderate = rng.normal(size=4000) * 2.0 ** rng.integers(-12, 12, 4000)
    numbers = np.concatenate([near_one, moderate]).astype(numpy_dtype(dtype))
    x = np.concatenate([edge_values(dtype), numbers, random_array(rng, dtype, 30_001)])
    check(blocking_client, op, x)


@pytest.mark.parametrize("op", UNARY)
def test_a_function_keeps_any_shape(blocking_client, rng, op):
    for _ in range(20):
        check(blocking_client, op, rng.uniform(1, 9, random_shape(rng)))


@pytest.mark.parametrize("op", UNARY)
def test_a_function_takes_integers_in_a_list_but_not_in_an_array(client, op):
    assert_result(getattr(client, op)([1, 2]), op, [1.0, 2.0])
    with raises("BAD_DTYPE", "int32"):
        getattr(client, op)(np.ones(2, "int32"))


@pytest.mark.parametrize("op", OPS)
def test_operands_that_do_not_go_together_are_refused(client, op):
    apply = getattr(client, op)
    with raises("BAD_SHAPE", r"2, ?3.*4"):
        apply(np.ones((2, 3)), np.ones(4))
    with raises("BAD_SHAPE"):
        apply(np.ones(0), np.ones(2))
    for other in (np.ones((1, 3)), np.ones(3), 1.0):
        with raises("BAD_SHAPE"):
            apply(np.ones((2, 3)), other, pair=True)
    for other in (np.ones(2, "float64"), np.float64(1)):
        with raises("BAD_DTYPE", "float64.*float32|float32.*float64"):
            apply(np.ones(2, "float32"), other)
    for dtype in ("bool", "complex64", "float8_e5m2"):
        with raises("BAD_DTYPE", dtype):
            apply(np.ones(2, numpy_dtype(dtype)), 1)


def test_an_integer_zero_divisor_is_refused_with_its_position(client):
    a = np.ones((2, 3), "int32")
    for b, index in [(0, 0), ([1, 0, 0], 1), ([[1, 2, 3], [4, 5, 0]], 5), ([[1], [0]], 1)]:
        with raises("DIVIDE_BY_ZERO") as raised:
            client.divide(a, b)
        assert (raised.value.code, raised.value.index) == ("INVALID_ARGUMENT", index)
    with raises("DIVIDE_BY_ZERO") as raised:
        client.divide([[8], [8]], [[2, 0], [0, 1]], pair=True)
    assert raised.value.index == 2


def test_a_zero_that_divides_nothing_is_no_error(client):
    assert client.divide([8], [2, 0], pair=True).tolist() == [4, 0]
    assert client.divide(np.ones((0, 2), "int8"), [1, 0]).shape == (0, 2)


def test_integers_have_no_reciprocal(client):
    with raises("BAD_ATTRIBUTE", "reciprocal"):
        client.divide([10], 2, reciprocal=True)


def test_an_outer_broadcast_too_large_to_hold_is_refused(client):
    side = np.ones(400_000, "float16")
    with raises("TOO_LARGE"):
        client.add(side[:, None], side)
