"""Casts, along a job's whole path."""

import numpy as np
import pytest

from support.cases import Case
from support.dtypes import FLOATS
from support.families import check_alone, check_in_batches, check_refusals, f32
from support.messages import one_step
from support.random_tensors import random_bits
from support.references.cast import ROUNDINGS

pytestmark = pytest.mark.every_device


def casts(rng, rows):
    x = rng.uniform(-300, 300, (rows, 38)).astype("float32")
    for dtype in [*FLOATS, "float8_e4m3fn", "float8_e5m2"]:
        yield Case("cast", [x], {"dtype": dtype})
        yield Case("cast", [x.astype(dtype)], {"dtype": "float32"})
    for rounding in ROUNDINGS:
        yield Case("cast", [np.rint(2 * x) / 2], {"dtype": "int32", "rounding": rounding})

    whole = x.astype("int32")
    yield Case("cast", [whole], {"dtype": "int8"})
    yield Case("cast", [whole], {"dtype": "int8", "saturate": False})
    yield Case("cast", [whole // 100], {"dtype": "bool"})
    yield Case("cast", [1000 * x], {"dtype": "float16", "saturate": True})
    yield Case("cast", [x / 50], {"dtype": "float4_e2m1fn_x2"})
    yield Case("cast", [random_bits(rng, (rows, 19), "float4_e2m1fn_x2")], {"dtype": "float32"})


def test_alone(stub, device, rng):
    check_alone(stub, device, rng, casts)


def test_in_batches(batching, device, rng):
    check_in_batches(batching, device, rng, casts)


REFUSALS = [
    (one_step("cast", [f32(2)], dtype="int8", rounding="up"), "BAD_ATTRIBUTE", "up", "ceil"),
    (one_step("cast", [f32(2)], dtype="complex64"), "BAD_ATTRIBUTE", "complex64"),
    (one_step("cast", [f32(3)], dtype="float4_e1m2_x2"), "BAD_SHAPE", "[3]"),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
