"""argmin and argmax through the typed call and Execute."""

import itertools

import numpy as np
import pytest

from support.ascend import assert_ran_on
from support.checks import assert_same_bits
from support.messages import (
    FLOAT_DTYPES,
    INTEGER_DTYPES,
    argmin_job,
    dtype_number,
    source,
    to_array,
)
from support.protos import pb
from support.stub import Stub

pytestmark = pytest.mark.every_device

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize("op", ["argmin", "argmax"])
@pytest.mark.parametrize("dtype", FLOAT_DTYPES + INTEGER_DTYPES)
def test_agrees_with_numpy_on_every_axis(stub, device, rng, dtype, op):
    for shape in [(1,), (70_001,), (260, 13), (3, 4095), (4, 33, 5)]:
        # Few distinct values make ties; in unsigned types the negative ones set the top bit.
        x = rng.integers(-100, 100, shape).astype(dtype)
        for axis in [*range(x.ndim), -1]:
            result = stub.Execute(argmin_job(x, op=op, axis=axis, values=True))
            assert_ran_on(device, result.report, op, dtype)
            indices, values = map(to_array, result.tensors)
            expected = getattr(np, op)(x, axis, keepdims=True)
            assert_same_bits(indices, expected.squeeze(axis))
            assert_same_bits(values, np.take_along_axis(x, expected, axis).squeeze(axis))


@pytest.mark.parametrize("dtype", FLOAT_DTYPES + INTEGER_DTYPES)
def test_many_separate_calls_on_rows_of_a_few_vectors(server, rng, dtype):
    # GCC can spill an AVX-512 mask narrow and reload it wide. What then goes wrong depends on
    # what earlier calls left on the stack, so one call proves little.
    wrong = []
    with Stub(server.address) as stub:
        for length, op in itertools.product(range(63, 131), ["argmin", "argmax"]):
            x = rng.uniform(0, 127, length).astype(dtype)
            if stub.run(argmin_job(x, op=op)) != [getattr(np, op)(x)]:
                wrong.append((op, length))
    assert not wrong


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
@pytest.mark.parametrize(
    ("row", "least", "greatest"),
    [
        ([3, 1, 1, 2], 1, 0),
        ([4, 7, 7, 1], 3, 1),
        ([2, NAN, -INF, NAN], 1, 1),
        ([0.0, -0.0], 0, 0),
        ([-0.0, 0.0], 0, 0),
        ([INF] * 3, 0, 0),
        ([-INF] * 3, 0, 0),
        ([NAN] * 3, 0, 0),
    ],
)
def test_ties_nans_and_zeros(stub, dtype, row, least, greatest):
    x = np.array(row, dtype)
    for op, expected in (("argmin", least), ("argmax", greatest)):
        index, value = stub.run(argmin_job(x, op=op, values=True))
        assert index == expected
        assert_same_bits(value, x[expected])


@pytest.mark.parametrize("index_dtype", ["uint16", "int32", "uint32", "int64"])
def test_typed_call_honours_the_index_dtype(stub, index_dtype):
    x = np.ones((1, 65536), "float16")
    x[0, -1] = 0
    reply = stub.ArgMin(pb.ArgMinRequest(x=source(x), index_dtype=dtype_number(index_dtype)))
    assert_same_bits(to_array(reply.indices), np.array([65535], index_dtype))


def test_typed_call_defaults_to_int64_indices_of_the_last_axis(stub, device, real):
    reply = stub.ArgMin(pb.ArgMinRequest(x=source(real([[3, 1, 2], [0, 5, 4]]))))
    assert_same_bits(to_array(reply.indices), [1, 0])
    assert not reply.HasField("values")
    assert_ran_on(device, reply.report, "argmin", real)


def test_typed_call_tells_axis_zero_from_no_axis(stub, real):
    x = source(real([[3, 1, 2], [0, 5, 4]]))
    reply = stub.ArgMin(pb.ArgMinRequest(x=x, axis=0, values=True, encoding=pb.ENCODING_LIST))
    assert (reply.indices.ints, reply.values.floats) == ([1, 0, 0], [0, 1, 2])


def test_no_rows_give_no_indices(stub, real):
    (indices,) = stub.run(argmin_job(np.ones((0, 5), real)))
    assert_same_bits(indices, np.zeros(0, "int64"))
