"""The operations that copy bits, along a job's whole path."""

import numpy as np
import pytest

from support.cases import Case
from support.dtypes import DTYPES, numpy_dtype
from support.families import check_alone, check_fails_alone, check_in_batches, check_refusals, f32
from support.messages import job, one_step, step
from support.random_tensors import random_bits

pytestmark = pytest.mark.every_device


def moves(rng, rows):
    for dtype in DTYPES:
        # Any byte is a valid bool, and must move unchanged.
        storage = "uint8" if dtype == "bool" else dtype
        shapes = [(rows, 19), (rows, 19), (rows, 2, 19), ()]
        x, y, cube, value = (random_bits(rng, s, storage).view(numpy_dtype(dtype)) for s in shapes)
        mask = rng.random(19) < 0.5
        yield Case("fill", [value], {"shape": [3, 19]})
        yield Case("masked_fill", [x, mask, value])
        yield Case("masked_fill", [x, mask, y], {"mode": "zero"})
        yield Case("broadcast_lane", [x])
        yield Case("broadcast_lane", [x], {"lane": "highest"})
        yield Case("interleave", [x, y])
        yield Case("deinterleave", [x, y])
        yield Case("slice", [x.T], {"start": 2, "stop": 11})
        yield Case("slice", [x], {"axis": -1, "start": 2, "stop": 11})
        yield Case("update_slice", [x, y[:, :5]], {"axis": 1, "start": 3})
        yield Case("reshape", [x], {"shape": [19, -1]})
        yield Case("expand_dims", [x], {"axis": -1})
        yield Case("transpose", [x])
        yield Case("transpose", [cube], {"axes": [1, -1, 0]})
        yield Case("where", [mask, x, value])
        yield Case("concatenate", [x, y[:, :5], y[:, :0], y], {"axis": -1})
        yield Case("take", [cube, np.uint8([[18, 0], [3, 3]])], {"axis": 2})
        if dtype != "float8_e8m0fnu" and not dtype.startswith("float4"):
            yield Case("eye", [], {"n": 5, "dtype": dtype})


def test_alone(stub, device, rng):
    check_alone(stub, device, rng, moves)


def test_in_batches(batching, device, rng):
    check_in_batches(batching, device, rng, moves)


def test_updating_a_resident_tensor_leaves_the_old_one_as_it_was(stub):
    old = stub.put(np.float32([1, 2, 3, 4]))
    update = step("update_slice", "x part", "new", start=2)
    (new,) = stub.Execute(job({"x": old, "part": np.float32([9])}, update, keeps="new")).kept
    assert stub.run(one_step("slice", [new.id], start=1, stop=3))[0].tolist() == [2, 9]
    assert stub.get(old).tolist() == [1, 2, 3, 4]
    assert new.id == stub.put(np.float32([1, 2, 9, 4]))


@pytest.mark.parametrize("bad", [-1, 3, 2**63 - 1, -(2**63)])
def test_a_bad_index_fails_only_its_own_job_in_a_batch(batching, bad):
    good = Case("take", [np.float32([7, 8, 9]), np.int64([[2, 0], [1, 1]])])
    check_fails_alone(batching, good, [f32(3), np.int64([[0, 1], [bad, bad]])], "BAD_REQUEST", 2)


def test_concatenate_takes_as_many_inputs_as_a_job_has(stub):
    (joined,) = stub.run(one_step("concatenate", np.arange(256).reshape(256, 1)))
    assert joined.tolist() == list(range(256))


REFUSALS = [
    (one_step("fill", [f32()]), "BAD_ATTRIBUTE", "shape"),
    (one_step("fill", [f32(2)], shape=[2]), "BAD_SHAPE", "value"),
    (one_step("masked_fill", [f32(2), f32(2), f32()]), "BAD_DTYPE", "mask", "bool"),
    (one_step("masked_fill", [f32(2), np.ones((3, 2), bool), f32()]), "BAD_SHAPE", "[3,2]"),
    (one_step("broadcast_lane", [f32(2, 0)]), "BAD_SHAPE", "[2,0]"),
    (one_step("broadcast_lane", [f32(2)], lane="middle"), "BAD_ATTRIBUTE", "middle", "highest"),
    (one_step("interleave", [f32(2), f32(3)], 2), "BAD_SHAPE", "[2]", "[3]"),
    (one_step("slice", [f32(4)], start=2, stop=5), "BAD_ATTRIBUTE", 5, 4),
    (one_step("slice", [f32(4)], start=-1, stop=4), "BAD_ATTRIBUTE", "start", -1),
    (one_step("slice", [f32(4)], start=0, stop=1, axis=1), "BAD_ATTRIBUTE", "axis"),
    (one_step("update_slice", [f32(4), f32(2)], start=2**63 - 1), "BAD_ATTRIBUTE", "start"),
    (one_step("update_slice", [f32(4, 2), f32(1, 3)], start=0), "BAD_SHAPE", "[1,3]"),
    (one_step("reshape", [f32(6)], shape=[4, -1]), "BAD_SHAPE", "[4,-1]"),
    (one_step("transpose", [f32(2, 3)], axes=[0, 0]), "BAD_ATTRIBUTE", "axes"),
    (one_step("where", [f32(2)] * 3), "BAD_DTYPE", "mask", "bool"),
    (one_step("where", [[True], f32(2), np.ones(2)]), "BAD_DTYPE", "float32", "float64"),
    (one_step("where", [[True] * 3, f32(2), f32()]), "BAD_SHAPE", "[3]", "[2]"),
    (one_step("concatenate", []), "BAD_REQUEST", 0),
    (one_step("concatenate", [f32(2, 3), f32(2, 4)]), "BAD_SHAPE", "[2,4]"),
    (one_step("concatenate", [f32(2), np.ones(2)]), "BAD_DTYPE", "float32", "float64"),
    (one_step("take", [f32(2), f32(1)]), "BAD_DTYPE", "indices", "float32"),
    (one_step("take", [f32(2), np.uint64([2**64 - 1])]), "BAD_REQUEST"),
    (one_step("take", [f32(0, 2), [0]]), "BAD_REQUEST"),
    (one_step("take", [f32(*[1] * 8), [[0]]]), "BAD_SHAPE", 9),
    (one_step("eye", []), "BAD_ATTRIBUTE", "n"),
    (one_step("eye", [], n=-1), "BAD_ATTRIBUTE", "n", -1),
    (one_step("eye", [], n=2, dtype="float8_e8m0fnu"), "BAD_ATTRIBUTE", "float8_e8m0fnu"),
    (one_step("eye", [], n=2**24), "TOO_LARGE"),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)
