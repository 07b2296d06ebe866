"""Cholesky factors, their solves, diagonals and products, along a job's whole path."""

import numpy as np
import pytest

from support.cases import Case
from support.families import check_alone, check_fails_alone, check_in_batches, check_refusals, f32
from support.messages import one_step
from support.triangles import pack, poison_unused, well_conditioned

pytestmark = pytest.mark.every_device


ORDER = 21


def factors(rng, rows):
    for dtype in ["float32", "float64"]:
        root = np.tril(well_conditioned(rng, ORDER))
        a, b = (root @ root.T).astype(dtype), rng.standard_normal((ORDER, rows), dtype)
        for lower in [False, True]:
            side = {"lower": lower}
            factor = (root if lower else root.T).astype(dtype)
            full = poison_unused(a, lower=lower, unit_diagonal=False)
            yield Case("cholesky", [full], side)
            yield Case("cholesky", [full], side | {"packed": True})
            yield Case("cholesky", [pack(full, lower)], side)
            yield Case("cholesky", [pack(full, lower)], side | {"packed": False})
            yield Case("cho_solve", [factor, b], side)
            yield Case("cho_solve", [pack(factor, lower), b], side)
            yield Case("diagonal", [pack(factor, lower)], side)
        yield Case("diagonal", [b])


def products(rng, rows):
    for dtype in ["float32", "float64"]:
        # Small integers, whose products and sums are exact in any order.
        left, right = (rng.integers(1, 9, s).astype(dtype) for s in [(rows, ORDER), (ORDER, 6)])
        for u, v in [(left, right), (left, right[:, 0]), (right[:, 1], right), (right[:, 0],) * 2]:
            yield Case("matmul", [u, v], exact=True)
        yield Case("matmul", [left.T, right], {"trans_a": True}, exact=True)
        yield Case("matmul", [left, right.T], {"trans_b": True}, exact=True)


@pytest.mark.parametrize("family", [factors, products])
def test_alone(stub, device, rng, family):
    check_alone(stub, device, rng, family)


@pytest.mark.parametrize("family", [factors, products])
def test_in_batches(batching, device, rng, family):
    check_in_batches(batching, device, rng, family)


def test_a_bad_pivot_fails_only_its_own_job_in_a_batch(batching):
    lower = {"lower": True}
    good = Case("cholesky", [np.float32([4, 2, 17])], lower, exact=True)
    check_fails_alone(batching, good, [np.float32([1, 2, 1])], "NOT_POSITIVE_DEFINITE", 1)
    check_fails_alone(batching, good, [np.float32([np.nan, 0, 1])], "NOT_POSITIVE_DEFINITE", 0)
    good = Case("cho_solve", [np.float32([2, 1, 4]), np.float32([8, 36])], lower, exact=True)
    check_fails_alone(batching, good, [np.float32([2, 1, 0]), f32(2)], "SINGULAR", 1)


REFUSALS = [
    (one_step("cholesky", [f32(2, 2)]), "BAD_ATTRIBUTE", "lower"),
    (one_step("cholesky", [f32(2, 3)], lower=True), "BAD_SHAPE", "[2,3]"),
    (one_step("cho_solve", [f32(3), f32(3)], lower=True), "BAD_SHAPE", 3),
    (one_step("matmul", [f32(2, 3), f32(2, 3)]), "BAD_SHAPE", "[2,3]"),
    (one_step("diagonal", [f32(3)]), "BAD_ATTRIBUTE", "lower"),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
