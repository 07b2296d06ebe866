"""Searches of one resident set of points share a batch, whatever their k and their masks."""

import numpy as np
import pytest

from e2e.test_batching import run_together
from support.cases import Case
from support.checks import assert_error, assert_same_bits
from support.families import BATCH
from support.messages import one_step


def assert_batched_as_alone(batching, stub, points, callers, metric):
    """Each caller is its queries, its k, and a list of its mask or of none."""
    resident, jobs = batching.put(points), []
    for queries, k, mask in callers:
        # The first caller's mask is resident, and the others' are inline.
        sent = mask if jobs else map(batching.put, mask)
        jobs.append(one_step("nearest", [queries, resident, *sent], 2, k=k, metric=metric))
    for (queries, k, mask), answer in zip(callers, run_together(batching, jobs), strict=True):
        assert answer.result.report.batch_size == BATCH
        case = Case("nearest", [queries, points, *mask], {"k": k, "metric": metric})
        case.check(answer.arrays)
        for together, alone in zip(answer.arrays, stub.run(case.job()), strict=True):
            assert_same_bits(together, alone)


@pytest.mark.every_device
def test_each_caller_has_its_own_k(batching, stub, rng):
    points = rng.standard_normal((300, 16), "float32")
    callers = [(rng.standard_normal((2, 16), "float32"), k, []) for k in (7, 1, 40)]
    assert_batched_as_alone(batching, stub, points, callers, "l2")


@pytest.mark.parametrize("metric", ["l2", "inner_product", "cosine"])
@pytest.mark.parametrize("shares", [(0.5, None, 0.02), (0.02, 0.02, 0.001), (0, 1, 0.3), (0, 0, 0)])
def test_each_caller_has_its_own_k_and_mask(batching, stub, rng, shares, metric):
    points = rng.standard_normal((3000, 19), "float32")
    masks = [[] if share is None else [rng.random(len(points)) < share] for share in shares]
    queries = [rng.standard_normal((rows, 19), "float32") for rows in (1, 5, 2)]
    callers = list(zip(queries, (10, 1, 33), masks, strict=True))
    assert_batched_as_alone(batching, stub, points, callers, metric)


def test_a_row_that_one_caller_excludes_does_not_disturb_it(batching, stub, rng):
    points, mask = rng.standard_normal((200, 8), "float32"), rng.random(200) < 0.5
    points[~mask] = rng.choice([np.nan, np.inf, 1e30], ((~mask).sum(), 1))
    query = np.ones((1, 8), "float32")
    resident = batching.put(points)
    jobs = [one_step("nearest", [query, resident, m], 2, k=5) for m in (mask, ~mask, mask | ~mask)]
    indices, scores = run_together(batching, jobs)[0].arrays
    expected_indices, expected_scores = stub.run(one_step("nearest", [query, points[mask]], 2, k=5))
    assert_same_bits(indices, np.flatnonzero(mask)[expected_indices])
    assert_same_bits(scores, expected_scores)


def test_a_bad_k_or_mask_fails_alone(batching):
    points = np.eye(4, dtype="float32")
    inputs = [points[2:3], batching.put(points)]
    bad = [one_step("nearest", inputs, 2, k=5), one_step("nearest", [*inputs, [True]], 2)]
    good = [one_step("nearest", inputs, 2, k=k) for k in range(1, BATCH + 1)]
    answers = run_together(batching, [good[0], *bad, *good[1:]])
    assert_error(answers.pop(1).error, "BAD_ATTRIBUTE")
    assert_error(answers.pop(1).error, "BAD_SHAPE")
    assert [answer.arrays[0].tolist() for answer in answers] == [[[2]], [[2, 0]], [[2, 0, 1]]]
