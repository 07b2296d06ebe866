"""`nearest`, along a job's whole path."""

import numpy as np
import pytest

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


def test_alone(stub, device, rng):
    check_alone(stub, device, rng, neighbours)


def test_in_batches(batching, device, rng):
    check_in_batches(batching, device, rng, neighbours)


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
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
