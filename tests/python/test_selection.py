"""The methods that reduce, choose and gather, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from support.checks import assert_same_bits
from support.sdk import raises

REDUCTIONS = {
    "sum": np.sum,
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "logsumexp": scipy.special.logsumexp,
}


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reductions(client, rng, op):
    x, ours, theirs = rng.normal(size=(2, 3, 4)), getattr(client, op), REDUCTIONS[op]
    assert_allclose(ours(x), theirs(x, axis=-1), strict=True)
    assert_allclose(ours(x, 1, keepdims=True), theirs(x, axis=1, keepdims=True), strict=True)
    assert_allclose(ours(client.put(x), None), theirs(x), strict=True)
    with raises("BAD_ATTRIBUTE", "keepdims"):
        ours(x, None, keepdims=True)


def test_a_number_takes_the_dtype_of_each_new_output(blocking_client):
    job, x = blocking_client.job(), np.float32([[2, 1], [1, 3]])
    for value in (
        job.mean(np.int8([1, 2])),
        job.max(np.int8([1, 2])),
        job.eye(2, np.uint8),
        job.take(x, [0]),
        job.where([1, 0], 7, x),
        job.concatenate([[[1, 2]], x]),
        *job.top_k(x, 1),
        *job.lu_factor(x),
        *job.lstsq(x, [1, 2]),
        *job.svd(x),
    ):
        result, same = job.run(value, value * 1)
        assert_same_bits(same, result)


def test_top_k(client, rng):
    x = rng.permutation(12).reshape(3, 4)
    indices, values = client.top_k(x, 2, axis=0, largest=False)
    assert_same_bits(indices, np.argsort(x, axis=0)[:2])
    assert_same_bits(values, np.sort(x, axis=0)[:2])
    assert client.top_k(x, 3, axis=None)[1].tolist() == [11, 10, 9]


def test_concatenate_and_take(client, rng):
    x = rng.normal(size=(2, 3)).astype("float32")
    joined = client.concatenate((client.put(x), x, [[1], [2]]), axis=-1)
    assert_same_bits(joined, np.concatenate([x, x, np.float32([[1], [2]])], axis=-1))
    assert_same_bits(client.take(x, []), x[:0])
    assert_same_bits(client.take(x, np.uint8([[2, 0]]), axis=1), x[:, [[2, 0]]])
    with raises("BAD_REQUEST") as raised:
        client.take(x, [0, 1, -1])
    assert raised.value.index == 2
    for inputs in ([], client.put(x), client.put(x).id):
        with raises("BAD_REQUEST", "input"):
            client.concatenate(inputs)


def test_cdist_and_a_masked_search(client, rng):
    queries, points = (rng.normal(size=(n, 8)).astype("float32") for n in (3, 20))
    table = cdist(queries, points, "sqeuclidean")
    assert_allclose(client.cdist(queries, points), table, rtol=1e-5)
    cosines = 1 - cdist(queries, points, "cosine")
    assert_allclose(client.cdist(queries, points, "cosine"), cosines, atol=1e-6)
    indices, scores = client.nearest(queries[0], points, 3, mask=[1, 1] + [0] * 18)
    assert indices.tolist() == [*np.argsort(table[0, :2]), -1]
    assert scores[-1] == np.inf
