"""Sums and the other reductions, along a job's whole path."""

import numpy as np
import pytest

from support.cases import Case
from support.checks import assert_same_bits
from support.dtypes import FLOATS, INTEGERS
from support.families import check_alone, check_in_batches, check_refusals, f32
from support.messages import one_step

pytestmark = pytest.mark.every_device


def sums(rng, rows):
    for dtype in FLOATS + INTEGERS:
        x = rng.integers(0, 7, (rows, 3, 37)).astype(dtype)
        for attributes in ({}, {"axis": 0}, {"axis": 1, "keepdims": True}):
            yield Case("sum", [x], attributes, exact=True)


def reductions(rng, rows):
    for dtype in [*FLOATS, "int8", "uint64"]:
        x = rng.integers(0, 7, (rows, 3, 37)).astype(dtype)
        for op in ["min", "max", "mean"] + ["logsumexp"] * (dtype in FLOATS):
            yield Case(op, [x])
            yield Case(op, [x], {"axis": 1, "keepdims": True})
        yield Case("top_k", [x], {"k": 9})
        yield Case("top_k", [x], {"k": 2, "axis": 1, "largest": False})


@pytest.mark.parametrize("family", [sums, reductions])
def test_alone(stub, device, rng, family):
    check_alone(stub, device, rng, family)


@pytest.mark.parametrize("family", [sums, reductions])
def test_in_batches(batching, device, rng, family):
    check_in_batches(batching, device, rng, family)


def test_an_empty_axis(stub):
    for op, expected in {"sum": 0, "mean": np.nan, "logsumexp": -np.inf}.items():
        np.testing.assert_array_equal(stub.run(one_step(op, [f32(2, 0)]))[0], [expected] * 2)


def test_logsumexp_survives_what_exp_would_not(stub):
    x = np.float32([[1e30, 0], [-1e30, -np.inf], [-np.inf] * 2, [np.inf] * 2, [np.inf, np.nan]])
    expected = np.float32([1e30, -1e30, -np.inf, np.inf, np.nan])
    np.testing.assert_array_equal(stub.run(one_step("logsumexp", [x]))[0], expected)


@pytest.mark.parametrize(
    ("largest", "order"), [(True, [1, 5, 3, 0, 2, 4]), (False, [1, 5, 4, 0, 2, 3])]
)
def test_top_k_puts_nan_first_and_ties_in_order(stub, largest, order):
    x = np.float32([0, np.nan, -0.0, np.inf, -1, np.nan])
    indices, values = stub.run(one_step("top_k", [x], 2, k=6, largest=largest))
    assert indices.tolist() == order
    assert_same_bits(values, x[order])


REFUSALS = [
    (one_step("sum", [f32(2)], axis=1), "BAD_ATTRIBUTE", "axis"),
    (one_step("max", [f32(2, 0)]), "BAD_SHAPE", "axis"),
    (one_step("logsumexp", [np.int32([1])]), "BAD_DTYPE", "int32"),
    (one_step("top_k", [f32(2)], 2), "BAD_ATTRIBUTE", "k"),
    (one_step("top_k", [f32(2)], 2, k=3), "BAD_ATTRIBUTE", "k", 3, 2),
    (one_step("top_k", [f32(2)], 2, k=-1), "BAD_ATTRIBUTE", "k", -1),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
