"""Sums, logarithms and square roots agree with wider arithmetic."""

import ml_dtypes
import numpy as np
import pytest

from python.helpers import raises
from python.tensors import (
    FLOATS,
    INTEGERS,
    assert_same_values,
    numpy_dtype,
    random_array,
    random_shape,
    widened,
)
from support.checks import assert_same_bits


def eps(dtype):
    return float(ml_dtypes.finfo(numpy_dtype(dtype)).eps)


def random_axis(rng, x):
    return None if rng.random() < 0.2 else rng.integers(-x.ndim, x.ndim)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_sum_as_in_numpy(blocking_client, rng, dtype):
    for _ in range(20):
        x = random_array(rng, dtype, random_shape(rng, least_rank=1))
        axis = random_axis(rng, x)
        assert_same_bits(blocking_client.sum(x, axis), x.sum(axis))


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_sum_within_the_pairwise_bound(blocking_client, rng, dtype):
    for _ in range(40):
        x = rng.normal(size=random_shape(rng, least_rank=1)).astype(numpy_dtype(dtype))
        axis, exact = random_axis(rng, x), widened(x).astype(np.longdouble)
        total, expected = blocking_client.sum(x, axis), exact.sum(axis)
        assert (total.dtype, total.shape) == (x.dtype, expected.shape)
        accumulation = 16 * min(eps(dtype), eps("float32")) * abs(exact).sum(axis)
        assert (abs(widened(total) - expected) <= accumulation + eps(dtype) * abs(expected)).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_long_sum_does_not_drift_along_either_axis(blocking_client, dtype):
    count, job = 500_000, blocking_client.job()
    term = np.array(0.1).astype(numpy_dtype(dtype))
    sums = job.run(job.sum(job.fill(term, (3, count))), job.sum(job.fill(term, (count, 3)), 0))
    bound = eps(dtype) + 16 * min(eps(dtype), eps("float32"))
    np.testing.assert_allclose(widened(sums), count * float(term), rtol=bound)


def test_sums_of_infinities_and_nans(client):
    x = [[1, np.inf, 2], [np.inf, -np.inf, 0], [np.nan, 1, 1], [-np.inf, -np.inf, 1]]
    for dtype in ("float16", "float32", "float64"):
        for total in (client.sum(np.array(x, dtype)), client.sum(np.array(x, dtype).T, 0)):
            np.testing.assert_array_equal(total, [np.inf, np.nan, np.nan, -np.inf])


@pytest.mark.parametrize("dtype", FLOATS)
def test_log_is_within_rounding_and_sqrt_is_correctly_rounded(blocking_client, rng, dtype):
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan]
    special.append(float(ml_dtypes.finfo(numpy_dtype(dtype)).smallest_subnormal))
    near_one = 1 + rng.normal(size=2000) * 2.0 ** rng.integers(-40, 0, 2000)
    x = np.concatenate([special, near_one]).astype(numpy_dtype(dtype))
    x = np.concatenate([x, random_array(rng, dtype, 30_001)])
    with np.errstate(all="ignore"):
        logs, roots = np.log(widened(x)), np.sqrt(x)
    assert_same_values(blocking_client.sqrt(x), roots, x)
    result = blocking_client.log(x)
    assert result.dtype == x.dtype
    np.testing.assert_allclose(widened(result), logs, rtol=2 * eps(dtype))


def test_log_and_sqrt_keep_any_shape(blocking_client, rng):
    for _ in range(20):
        x = rng.uniform(1, 9, random_shape(rng))
        assert_same_bits(blocking_client.sqrt(x), np.sqrt(x))
        np.testing.assert_allclose(blocking_client.log(x), np.log(x), strict=True)


def test_bad_arguments_are_refused(client):
    with raises("BAD_ATTRIBUTE", "axis"):
        client.sum(np.ones((2, 2)), 2)
    with raises("BAD_DTYPE", "complex64"):
        client.sum(np.ones(2, "complex64"))
    for method in (client.log, client.sqrt):
        with raises("BAD_DTYPE", "int32"):
            method(np.ones(2, "int32"))
