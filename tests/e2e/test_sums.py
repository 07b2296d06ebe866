"""Sums, along a job's whole path."""

import pytest

from support.cases import Case
from support.dtypes import FLOATS, INTEGERS
from support.families import check_alone, check_in_batches, check_refusals, f32
from support.messages import one_step

pytestmark = pytest.mark.every_device


def sums(rng, rows):
    for dtype in FLOATS + INTEGERS:
        x = rng.integers(0, 7, (rows, 3, 37)).astype(dtype)
        for attributes in ({}, {"axis": 0}, {"axis": 1}):
            yield Case("sum", [x], attributes, exact=True)


def test_alone(stub, device, rng):
    check_alone(stub, device, rng, sums)


def test_in_batches(batching, device, rng):
    check_in_batches(batching, device, rng, sums)


REFUSALS = [
    (one_step("sum", [f32(2)], axis=1), "BAD_ATTRIBUTE", "axis"),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
