"""A Python scalar or list takes the other operand's dtype, wherever that operand comes from."""

import en_dtypes
import ml_dtypes
import numpy as np
import pytest

import linalgd
from python.tensors import RAW
from support.checks import assert_same_bits
from support.dtypes import DTYPES, numpy_dtype
from support.references.bits import BIT_COUNTS
from support.references.elementwise import BINARY, UNARY
from support.sdk import raises


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "bfloat16"])
def test_on_either_side_of_an_array_a_handle_or_a_value(client, dtype):
    x = np.array([2, 4], numpy_dtype(dtype))
    job = client.job()
    value = job.cast([2.0, 4.0], dtype)
    for operand in (x, client.put(x), value, job.keep(value), job.keep(job.keep(x))):
        left, right = job.run(job.subtract(8, operand), job.multiply(operand, [1, 3.0]))
        assert_same_bits(left, np.array([6, 4], x.dtype))
        assert_same_bits(right, np.array([2, 12], x.dtype))


def test_every_output_of_every_operation_knows_its_dtype(blocking_client):
    x, words = np.array([[4, 1], [1, 3]], "float32"), np.array([3, 5], "uint32")
    calls = {
        **dict.fromkeys((*BINARY, "interleave", "deinterleave"), ((2 * x).tolist(), x)),
        **dict.fromkeys((*BIT_COUNTS, "division_magic"), (words,)),
        **dict.fromkeys(("broadcast_lane", "transpose", "expand_dims", "diagonal", *UNARY), (x,)),
        "solve_triangular": (x, [1, 1]),
        "argmin": (x, None, {"values": True, "index_dtype": "uint16"}),
        "argmax": (x,),
        "fill": (1, 3, "int16"),
        "masked_fill": ([1, 2], [True, False], np.float16(3)),
        "cast": (x, "float8_e5m2"),
        "slice": (x, 0, 1),
        "update_slice": (x, [[1, 2]], 0),
        "reshape": (x, -1),
        "cholesky": (x, {"lower": True}),
        "cho_solve": (x, [1, 1], {"lower": True}),
        "matmul": ([1, 1], x),
        "nearest": ([[1, 1]], x.astype("float16")),
        "sum": (words,),
        **dict.fromkeys(("exp", "expm1", "log", "log1p", "tanh", "sin", "cos"), (x,)),
        **dict.fromkeys(("abs", "negative", "square", "isnan"), (x,)),
        **dict.fromkeys(("power", "equal", "not_equal", "less", "less_equal"), (x, 2)),
        **dict.fromkeys(("greater", "greater_equal"), (2, x)),
        **dict.fromkeys(("logical_and", "logical_or"), (x > 2, True)),
        "logical_not": (x > 2,),
        "where": (x > 2, 7, x),
        **dict.fromkeys(("min", "max", "mean"), (words,)),
        "logsumexp": (x,),
        "top_k": (words, 1),
        "concatenate": ([[1], words],),
        "take": (words, [1]),
        "eye": (2, "int8"),
        "cdist": ([[1, 1]], x),
        **dict.fromkeys(("inv", "slogdet", "lu_factor", "qr", "svd"), (x,)),
        **dict.fromkeys(("solve", "lstsq"), (x, [1, 1])),
        "lu_solve": (x, [0, 1], [1, 1]),
        "eigh": (x, {"lower": True}),
        "cholesky_update": (x, [1, 1], {"lower": True}),
        "cholesky_append": (x, [1, 1, 9], {"lower": True}),
    }
    assert set(calls) == {operation.name for operation in blocking_client.info().operations}
    for op, arguments in calls.items():
        job = blocking_client.job()
        keywords = arguments[-1] if isinstance(arguments[-1], dict) else {}
        outputs = getattr(job, op)(*arguments[: -1 if keywords else None], **keywords)
        for output in outputs if isinstance(outputs, tuple) else [outputs]:
            result, ones = job.run(output, job.masked_fill(output, True, 1))
            assert_same_bits(ones, np.ones_like(result))


def test_with_no_dtype_to_take_they_are_as_numpy_reads_them(client):
    assert_same_bits(client.add([1, 2], 1), [2, 3])
    assert_same_bits(client.add([1, 2], 0.5), [1.5, 2.5])
    assert_same_bits(client.fill(True, 1), [True])
    assert_same_bits(client.add(client.put([1.0]).id, 1.0), [2.0])
    with raises("BAD_DTYPE", "float32.*float64|float64.*float32"):
        client.add(client.put(np.ones(1, "float32")).id, 1.0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_fill_gives_a_number_any_dtype(blocking_client, dtype):
    for one in (1, 1.0, True, np.float32(1)):
        result = blocking_client.fill(one, (2, 3), dtype)
        assert (str(result.dtype), result.shape) == (dtype, (2, 3))
        if dtype == "complex32":
            assert result.data == np.array([1, 0] * 6, np.float16).tobytes()
        else:
            numbers = blocking_client.cast(result, "float32") if dtype in RAW else result
            assert set(numbers.ravel().tolist()) == {1}


def test_fill_does_not_convert_a_tensor(client):
    with raises("BAD_DTYPE", "float64; expected float32"):
        client.fill(client.put(1.0), 3, "float32")


def test_integers_of_any_size_arrive_exactly(client):
    wide = [2**63 + 1, 1, 2**64 - 1]
    assert client.add(np.zeros(3, "uint64"), wide).tolist() == wide
    assert client.add(np.zeros(2, "int64"), [2**53 + 1, 2.0]).tolist() == [2**53 + 1, 2]
    assert client.add(np.zeros(1), 10**30).tolist() == [1e30]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_a_float_is_rounded_once(blocking_client, dtype):
    step = float(ml_dtypes.finfo(numpy_dtype(dtype)).eps)
    numbers = [1 + step / 2 + 2**-40, 1 + step / 2, -1 - 1.5 * step + 2**-40, -1 - 1.5 * step]
    result = blocking_client.masked_fill(np.zeros(4, numpy_dtype(dtype)), True, numbers)
    assert result.tolist() == [1 + step, 1, -1 - step, -1 - 2 * step]


def test_lists_become_the_types_that_numpy_lacks(client):
    def written(dtype, count, numbers):
        return client.update_slice(client.fill(0, count, dtype), numbers, 0)

    codes = np.arange(256, dtype=np.uint8)
    values = codes.view(en_dtypes.hifloat8).astype(np.float32).tolist()
    assert written("hifloat8", 257, [*values, -0.0]).data == codes.tobytes() + b"\0"
    for dtype in ("float4_e2m1fn_x2", "float4_e1m2_x2"):
        tensor = linalgd.Tensor(dtype, (256,), codes.tobytes())
        assert written(dtype, 256, client.cast(tensor, "float64").tolist()) == tensor
        with raises("BAD_SHAPE", "even"):
            written(dtype, 2, [1, 1, 1])
    assert written("complex32", 2, [1 - 2j, 3]).data == np.array([1, -2, 3, 0], "f2").tobytes()


def test_a_number_that_does_not_fit_is_refused(client):
    for dtype, numbers in {
        "bool": [2, 0.5],
        "int8": [128, -129, 0.5, np.inf, 1j],
        "int64": [2**63, 2.0**63, 10**30],
        "uint64": [-1, 2**64],
        "float16": [65520, -1e5],
        "bfloat16": [3.4e38, 1e300],
        "float64": [10**400, 1j],
        "float8_e4m3fn": [465, np.inf],
        "float8_e8m0fnu": [0, -1],
        "hifloat8": [0.3, 49152],
        "float4_e2m1fn_x2": [7, 0.25, np.nan],
        "complex32": [1e5j],
        "complex64": [1e300j],
    }.items():
        x = client.fill(1, 2, dtype)
        for number in numbers:
            with raises("BAD_DTYPE", f"does not fit {dtype}"):
                client.masked_fill(x, True, number)


def test_a_list_of_long_integers_is_never_rounded(client):
    assert client.argmax([2**63, 2**63 + 1, 1]) == 1
    assert client.count_ones([2**64 - 1, 1]).tolist() == [64, 1]
