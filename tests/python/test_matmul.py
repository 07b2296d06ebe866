"""Products and diagonals agree with NumPy."""

import itertools

import numpy as np
import pytest

from python.tensors import assert_result, check, random_array
from support.checks import assert_same_bits
from support.dtypes import DTYPES
from support.sdk import raises


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_matrices_and_vectors_of_any_size(blocking_client, rng, dtype):
    for m, k, n in [*itertools.product([0, 1, 3], repeat=3), (70, 33, 129), (150, 300, 200)]:
        a, b = rng.normal(size=(m, k)).astype(dtype), rng.normal(size=(k, n)).astype(dtype)
        vector, job = rng.normal(size=k).astype(dtype), blocking_client.job()
        cases = list(itertools.product((a, vector), (b, vector), (False, True), (False, True)))
        products = job.run(
            *(
                job.matmul(
                    x.T if flip_x else x, y.T if flip_y else y, trans_a=flip_x, trans_b=flip_y
                )
                for x, y, flip_x, flip_y in cases
            )
        )
        for (x, y, _, _), product in zip(cases, products, strict=True):
            assert_result(product, "matmul", x, y)


def test_nan_and_infinity_spread_as_in_numpy(client):
    product = client.matmul([[np.inf, 1], [np.nan, 0], [2, 3]], [[0, 1], [1, 1]])
    np.testing.assert_array_equal(product, [[np.nan, np.inf], [np.nan, np.nan], [3, 5]])


def test_bad_products_are_refused(client):
    x = np.ones((2, 3))
    for a, b in [(x, x), (x, np.ones(2)), (x, 1.0), (np.ones((2, 2, 2)), np.ones((3, 2, 2)))]:
        with raises("BAD_SHAPE"):
            client.matmul(a, b)
    for a, b in [(x, x.T.astype("float32")), (x.astype("int64"), x.T.astype("int64"))]:
        with raises("BAD_DTYPE", b.dtype.name):
            client.matmul(a, b)
    with raises("TOO_LARGE"):
        client.matmul(np.ones((1 << 24, 0)), np.ones((0, 1 << 24)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_diagonals(blocking_client, rng, dtype):
    for shape in [(0, 0), (1, 1), (3, 5), (5, 3), (0, 2), (40, 40)]:
        check(blocking_client, "diagonal", random_array(rng, dtype, shape))
    for n, lower in itertools.product([0, 1, 40], [True, False]):
        check(blocking_client, "diagonal", random_array(rng, dtype, n * (n + 1) // 2), lower=lower)


def test_only_a_packed_diagonal_needs_its_triangle(client):
    assert_same_bits(client.diagonal([[1, 2], [3, 4]], lower=True), [1, 4])
    with raises("BAD_ATTRIBUTE", "lower"):
        client.diagonal([1, 2, 3])
    for shape in [(4,), ()]:
        with raises("BAD_SHAPE"):
            client.diagonal(np.ones(shape), lower=True)
