"""`nearest` and `cdist`, along a job's whole path."""

import numpy as np
import pytest

from e2e.test_batching import run_together
from support.cases import Case
from support.checks import assert_same_bits
from support.families import check_alone, check_in_batches, check_refusals, f32
from support.messages import one_step
from support.stub import Stub

pytestmark = pytest.mark.every_device


METRICS = ["l2", "inner_product", "cosine"]


def neighbours(rng, rows):
    # Vectors of ±1 have exact scores under each metric, and many ties.
    queries, points = (rng.choice([-1.0, 1.0], (count, 16)) for count in (rows, 70))
    for dtype in ["float32", "float16", "bfloat16"]:
        for metric in METRICS:
            for k in (1, 7):
                inputs = [queries.astype(dtype), points.astype(dtype)]
                yield Case("nearest", inputs, {"k": k, "metric": metric}, exact=True)


def variants(rng, rows):
    queries, points = (rng.choice(np.float32([-1, 1]), (count, 16)) for count in (rows, 70))
    for metric in METRICS:
        attributes = {"k": 7, "metric": metric}
        # The second mask leaves places over.
        for mask in (rng.random(70) < 0.5, np.arange(70) % 20 == 3):
            yield Case("nearest", [queries, points, mask], attributes, exact=True)
        yield Case("nearest", [queries, points.astype("float16")], attributes, exact=True)
        yield Case("nearest", [points[rows], points], attributes, exact=True)
        for inputs in ([queries, points], [np.float64(queries), np.float64([points, -points])]):
            yield Case("cdist", inputs, {"metric": metric})


@pytest.mark.parametrize("family", [neighbours, variants])
def test_alone(stub, device, rng, family):
    check_alone(stub, device, rng, family)


@pytest.mark.parametrize("family", [neighbours, variants])
def test_in_batches(batching, device, rng, family):
    check_in_batches(batching, device, rng, family)


def test_callers_of_the_same_resident_points_keep_their_own_masks(serve, rng):
    _, stub = serve("--max-batch-wait", "50ms")
    query, points = f32(1, 4), rng.integers(-9, 9, (300, 4)).astype("float32")
    resident, masks = stub.put(points), rng.random((6, 300)) < 0.3
    jobs = [one_step("nearest", [query, resident, mask], 2, k=3) for mask in masks]
    for mask, answer in zip(masks, run_together(stub, jobs), strict=True):
        Case("nearest", [query, points, mask], {"k": 3}).check(answer.arrays)


def test_cdist_is_exact_far_from_the_origin(stub):
    points = 1e9 + np.array([[0.0, 0], [3, 4]])
    assert stub.run(one_step("cdist", [points, points]))[0].tolist() == [[0, 25], [25, 0]]


def assert_shorter_answers_are_prefixes(stub, queries, points, metric):
    def nearest(k):
        return stub.run(one_step("nearest", [queries, points], 2, k=k, metric=metric))

    longest = nearest(len(points))
    for k in (1, 2, 3, 8, 17):
        for shorter, longer in zip(nearest(k), longest, strict=True):
            assert_same_bits(shorter, longer[:, :k])


def test_scores_that_round_alike_keep_their_true_order(server):
    inputs = [np.float32([[0, 0]]), np.float32([[4096, 1], [4096, 0]])]
    with Stub(server.address) as cpu:
        indices, scores = cpu.run(one_step("nearest", inputs, 2, k=2))
    assert (indices.tolist(), scores.tolist()) == ([[1, 0]], [[2**24, 2**24]])


@pytest.mark.parametrize("metric", METRICS)
def test_the_first_k_of_a_longer_answer_are_the_answer_for_k(stub, rng, metric):
    # One large coordinate leaves the rest near the last bit of a float32 score.
    queries, points = (rng.integers(-2, 3, (rows, 5)) / 2 for rows in (6, 24))
    queries[:, 0], points[:, 0] = (0 if metric == "l2" else 4096), 4096
    for dtype in ["float32", "float16", "bfloat16"]:
        assert_shorter_answers_are_prefixes(
            stub, queries.astype(dtype), points.astype(dtype), metric
        )


REFUSALS = [
    (one_step("nearest", [f32(1, 3), f32(4, 2)], 2), "BAD_SHAPE", "[1,3]", "[4,2]"),
    (one_step("nearest", [f32(1, 2), f32(4, 2)], 2, k=5), "BAD_ATTRIBUTE", "k", 5, 4),
    (one_step("nearest", [f32(1, 2), f32(4, 2)], 2, k=0), "BAD_ATTRIBUTE", "k", 0),
    (one_step("nearest", [f32(1, 2), f32(4, 2), [True] * 3], 2), "BAD_SHAPE", "mask", "[3]"),
    (one_step("nearest", [f32(1, 2), f32(4, 2), f32(4)], 2), "BAD_DTYPE", "mask", "bool"),
    (one_step("nearest", [np.float16([[1]]), f32(4, 1)], 2), "BAD_DTYPE", "float16", "float32"),
    (one_step("cdist", [f32(1, 3), f32(4, 2)]), "BAD_SHAPE", "[4,2]"),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
