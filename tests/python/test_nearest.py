"""`nearest` agrees with a brute force in float64."""

import numpy as np
import pytest

from python.tensors import check
from support.checks import assert_same_bits
from support.dtypes import numpy_dtype
from support.sdk import in_company, raises

every_metric = pytest.mark.parametrize("metric", ["l2", "inner_product", "cosine"])
every_dtype = pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])


def assert_nearest(client, queries, points, k, metric):
    indices, scores = check(client, "nearest", queries, points, k=k, metric=metric)
    assert (np.diff(scores if metric == "l2" else -scores) >= 0).all()
    return indices, scores


@every_metric
@every_dtype
def test_random_sizes(blocking_client, rng, dtype, metric):
    sizes = [(0, 5, 3), (1, 1, 1), (70, 3000, 128), (3, 20_000, 5)]
    sizes += [rng.integers(1, [20, 400, 70]) for _ in range(12)]
    for m, p, d in sizes:
        queries, points = (rng.normal(size=(n, d)).astype(numpy_dtype(dtype)) for n in (m, p))
        for k in {1, min(p, 10), min(p, 400)}:
            assert_nearest(blocking_client, queries, points, k, metric)


@every_metric
@pytest.mark.parametrize("spread", [1, 0.01])
def test_data_far_from_the_origin(blocking_client, rng, metric, spread):
    queries, points = (10_000 + spread * rng.normal(size=(n, 32)) for n in (50, 3000))
    for k in (1, 10):
        assert_nearest(blocking_client, queries.astype("f4"), points.astype("f4"), k, metric)


def test_tight_clusters_that_no_one_centre_is_near(blocking_client, rng):
    centres = rng.normal(size=(8, 24)) * 10_000
    points = (centres[rng.integers(8, size=4000)] + rng.normal(size=(4000, 24))).astype("float32")
    queries = points[:60] + rng.normal(size=(60, 24)).astype("float32")
    for k in (1, 10):
        assert_nearest(blocking_client, queries, points, k, "l2")


@every_metric
@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_very_small_and_very_large_data(blocking_client, rng, metric, scale):
    queries, points = ((scale * rng.normal(size=(n, 16))).astype("float32") for n in (9, 500))
    assert_nearest(blocking_client, queries, points, 5, metric)


@every_dtype
def test_a_point_is_its_own_neighbour_at_exactly_zero(blocking_client, rng, dtype):
    points = (1000 + 100 * rng.normal(size=(700, 37))).astype(numpy_dtype(dtype))
    indices, scores = blocking_client.nearest(points, points)
    assert_same_bits(indices[:, 0], np.arange(700))
    assert_same_bits(scores, np.zeros((700, 1), np.float32))


@every_metric
@every_dtype
def test_duplicates_tie_to_the_lowest_index(blocking_client, rng, dtype, metric):
    distinct = rng.normal(size=(7, 19)).astype(numpy_dtype(dtype))
    originals = rng.integers(7, size=5000)
    queries = rng.normal(size=(20, 19)).astype(distinct.dtype)
    for k in (1, 12):
        indices, _ = assert_nearest(blocking_client, queries, distinct[originals], k, metric)
        for row in indices:
            assert_same_bits(row, np.flatnonzero(originals == originals[row[0]])[:k])


@every_metric
@every_dtype
def test_a_nan_score_ranks_last(blocking_client, rng, dtype, metric):
    queries, points = (rng.normal(size=(n, 9)).astype(numpy_dtype(dtype)) for n in (6, 300))
    bad = [0, 17, 299]
    good = np.setdiff1d(np.arange(300), bad)
    clean_indices, clean_scores = assert_nearest(
        blocking_client, queries, points[good], 297, metric
    )
    points[bad, 4] = queries[5, 0] = np.nan
    for k in (1, 10, 300):
        indices, scores = blocking_client.nearest(queries, points, k, metric=metric)
        assert_same_bits(indices[:5, :297], good[clean_indices[:5, :k]])
        assert_same_bits(scores[:5, :297], clean_scores[:5, :k])
        assert indices[5].tolist() == list(range(k)) and np.isnan(scores[5]).all()
    assert indices[:5, 297:].tolist() == [bad] * 5 and np.isnan(scores[:5, 297:]).all()


def test_an_infinite_distance_ranks_before_nan(client):
    indices, scores = client.nearest([[0, 0]], [[np.nan, 0], [np.inf, 0], [1e30, 0], [1, 1]], 4)
    assert indices.tolist() == [[3, 2, 1, 0]]
    np.testing.assert_array_equal(scores, [[2, np.inf, np.inf, np.nan]])


def test_a_zero_vector_has_cosine_zero(client):
    points = [[-1, 0], [0, 0], [0, 2], [4, 0]]
    indices, scores = client.nearest([[2, 0], [0, 0]], points, 4, metric="cosine")
    assert indices.tolist() == [[3, 1, 2, 0], [0, 1, 2, 3]]
    assert scores.tolist() == [[1, 0, 0, -1], [0, 0, 0, 0]]


@every_metric
def test_the_same_bits_in_a_batch(blocking_client, batching_client, rng, metric):
    points = (100 + rng.normal(size=(3000, 40))).astype("float32")
    sets = [(100 + rng.normal(size=((1, 2, 10)[i % 3], 40))).astype("float32") for i in range(24)]
    sets[3][0, 0], sets[4] = np.nan, sets[4] * 1e6
    handle = batching_client.put(points)
    results = in_company(
        batching_client, lambda job, q: job.nearest(q, handle, 5, metric=metric), sets
    )
    for queries, result in zip(sets, results, strict=True):
        alone = blocking_client.nearest(queries, points, 5, metric=metric)
        for part, expected in zip(result, alone, strict=True):
            assert_same_bits(part, expected)


def test_bad_searches_are_refused(client):
    points = np.ones((3, 2), "float32")
    for k in (0, -1, 4):
        with raises("BAD_ATTRIBUTE", "k"):
            client.nearest(points, points, k)
    with raises("BAD_ATTRIBUTE", "k"):
        client.nearest(points, points[:0])
    with raises("BAD_ATTRIBUTE", "manhattan.*l2"):
        client.nearest(points, points, metric="manhattan")
    for queries in (points.T, points.T[0], points[0, 0]):
        with raises("BAD_SHAPE"):
            client.nearest(queries, points)
    with raises("BAD_DTYPE", "float16"):
        client.nearest(points.astype("float16"), points)
    with raises("BAD_DTYPE", "float64"):
        client.nearest(np.ones((1, 2)), np.ones((3, 2)))


def test_a_zero_vector_has_the_cosine_0_even_with_a_nan(client):
    vectors = np.float32([[np.nan, 1], [0, 0]])
    indices, scores = client.nearest(vectors, vectors, k=2, metric="cosine")
    assert indices.tolist() == [[1, 0], [0, 1]]
    np.testing.assert_array_equal(scores, [[0, np.nan], [0, 0]])
