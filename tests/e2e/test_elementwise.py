"""Arithmetic, comparisons and the functions of floats, along a job's whole path."""

import numpy as np
import pytest

from support.cases import Case
from support.dtypes import FLOATS, INTEGERS
from support.families import check_alone, check_fails_alone, check_in_batches, check_refusals, f32
from support.messages import one_step
from support.random_tensors import nonzero_numbers
from support.references.elementwise import BINARY, OTHERS, UNARY

pytestmark = pytest.mark.every_device


def broadcast_arithmetic(rng, rows):
    forms = [((rows, 37), (rows, 37)), ((rows, 1, 5), (4, 1)), ((rows, 37), ()), ((), (rows, 37))]
    for dtype in FLOATS + INTEGERS:
        for op in BINARY:
            for shapes in forms:
                yield Case(op, [nonzero_numbers(rng, shape, dtype) for shape in shapes])
    for dtype in FLOATS:
        a, b = nonzero_numbers(rng, (rows, 37), dtype), nonzero_numbers(rng, (), dtype)
        yield Case("divide", [a, b], {"reciprocal": True})


def pair_arithmetic(rng, rows):
    for dtype in FLOATS + INTEGERS:
        for op in BINARY:
            for lengths in [(1, 37), (37, 20)]:
                inputs = [nonzero_numbers(rng, (rows, length), dtype) for length in lengths]
                yield Case(op, inputs, {"pair": True})


def functions(rng, rows):
    for dtype in FLOATS:
        x = np.abs(nonzero_numbers(rng, (rows, 37), dtype))
        for op in UNARY:
            yield Case(op, [x])


def others(rng, rows):
    for op, row in OTHERS.items():
        for dtype in row.dtypes:
            # Few values, so that many are equal or zero.
            inputs = [rng.integers(-2, 3, shape).astype(dtype) for shape in [(rows, 37), (37,)]]
            yield Case(op, inputs[: row.operands])


FAMILIES = [broadcast_arithmetic, pair_arithmetic, functions, others]


@pytest.mark.parametrize("family", FAMILIES)
def test_alone(stub, device, rng, family):
    check_alone(stub, device, rng, family)


@pytest.mark.parametrize("family", FAMILIES)
def test_in_batches(batching, device, rng, family):
    check_in_batches(batching, device, rng, family)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values_follow_ieee_and_c(stub, dtype):
    sizes = np.array([0, 0.5, 1, 2, 3, np.inf])
    x = np.array([*sizes, *-sizes, np.nan]).astype(dtype)
    operands = dict.fromkeys(UNARY, 1) | {op: row.operands for op, row in OTHERS.items()}
    for op, count in operands.items():
        case = Case(op, [x[:, None], x][:count])
        case.check(stub.run(case.job()))


def test_a_zero_divisor_fails_only_its_own_job_in_a_batch(batching):
    good = Case("divide", [np.int32([7, -7, 9]), np.int32([2, 2, -3])])
    check_fails_alone(
        batching, good, [np.int32([1, 2, 3]), np.int32([1, 0, 0])], "DIVIDE_BY_ZERO", 1
    )


REFUSALS = [
    (one_step("add", [f32(2, 3), f32(4)]), "BAD_SHAPE", "[2,3]", "[4]"),
    (one_step("add", [f32(2, 3), f32(1, 3)], pair=True), "BAD_SHAPE", "[2,3]", "[1,3]"),
    (one_step("add", [f32(2), np.ones(2)]), "BAD_DTYPE", "float32", "float64"),
    (one_step("maximum", [np.ones(2, bool)] * 2), "BAD_DTYPE", "bool"),
    (one_step("divide", [np.int32([4])] * 2, reciprocal=True), "BAD_ATTRIBUTE", "reciprocal"),
    (one_step("log", [np.int32([1])]), "BAD_DTYPE", "int32"),
    (one_step("power", [np.int32([1])] * 2), "BAD_DTYPE", "int32"),
    (one_step("negative", [np.ones(2, bool)]), "BAD_DTYPE", "bool"),
    (one_step("less", [f32(2), np.ones(2)]), "BAD_DTYPE", "float32", "float64"),
    (one_step("equal", [f32(2), f32(3)]), "BAD_SHAPE", "[2]", "[3]"),
    (one_step("equal", [f32(2), f32(2)], pair=True), "BAD_ATTRIBUTE", "pair"),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
