"""Sums agree with wider arithmetic."""

import numpy as np
import pytest

from python.tensors import assert_result, random_array, random_shape
from support.dtypes import FLOATS, INTEGERS, numpy_dtype
from support.references.expected import eps, widened
from support.sdk import raises


def check_a_random_axis(client, rng, x):
    if rng.random() < 0.2:
        assert_result(client.sum(x, None), "sum", x.ravel())
    else:
        axis = rng.integers(-x.ndim, x.ndim)
        assert_result(client.sum(x, axis), "sum", x, axis=axis)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_sum_as_in_numpy(blocking_client, rng, dtype):
    for _ in range(20):
        x = random_array(rng, dtype, random_shape(rng, least_rank=1))
        check_a_random_axis(blocking_client, rng, x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_sum_within_the_pairwise_bound(blocking_client, rng, dtype):
    for _ in range(40):
        x = rng.normal(size=random_shape(rng, least_rank=1)).astype(numpy_dtype(dtype))
        check_a_random_axis(blocking_client, rng, x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_long_sum_does_not_drift_along_either_axis(blocking_client, dtype):
    count, job = 500_000, blocking_client.job()
    term = np.array(0.1).astype(numpy_dtype(dtype))
    sums = job.run(job.sum(job.fill(term, (3, count))), job.sum(job.fill(term, (count, 3)), 0))
    bound = eps(term.dtype) + 16 * min(eps(term.dtype), eps("float32"))
    np.testing.assert_allclose(widened(sums), count * float(term), rtol=bound)


def test_sums_of_infinities_and_nans(client):
    x = [[1, np.inf, 2], [np.inf, -np.inf, 0], [np.nan, 1, 1], [-np.inf, -np.inf, 1]]
    for dtype in ("float16", "float32", "float64"):
        for total in (client.sum(np.array(x, dtype)), client.sum(np.array(x, dtype).T, 0)):
            np.testing.assert_array_equal(total, [np.inf, np.nan, np.nan, -np.inf])


def test_bad_arguments_are_refused(client):
    with raises("BAD_ATTRIBUTE", "axis"):
        client.sum(np.ones((2, 2)), 2)
    with raises("BAD_DTYPE", "complex64"):
        client.sum(np.ones(2, "complex64"))
