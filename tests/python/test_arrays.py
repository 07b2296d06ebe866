"""Whatever an array's strides, byte order or library, the server sees the same tensor."""

import ml_dtypes
import numpy as np
import pytest

import linalgd
from python.exporter import ExporterOfCode
from python.mock_server import ANSWER, MockServer
from support.checks import assert_same_bits
from support.protos import pb
from support.sdk import raises
from support.triangles import well_conditioned

VIEWS = {
    "transposed": lambda x: x.T,
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[::2, 1::3],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "big-endian": lambda x: x.astype(">f8"),
    "big-endian transposed": lambda x: x.astype(">f4").T,
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "long strided rows": lambda x: x.reshape(2, -1)[:, ::2],
    "no rows": lambda x: x[:0],
}

# Each dtype's 1 and -2, or its nearest thing, as little-endian bytes.
GOLDEN = {
    "bool": ([True, False], "01 00"),
    "int8": ([1, -2], "01 fe"),
    "int16": ([1, -2], "0100 feff"),
    "int32": ([1, -2], "01000000 feffffff"),
    "int64": ([1, -2], "0100000000000000 feffffffffffffff"),
    "uint8": ([1, 2], "01 02"),
    "uint16": ([1, 2], "0100 0200"),
    "uint32": ([1, 2], "01000000 02000000"),
    "uint64": ([1, 2], "0100000000000000 0200000000000000"),
    "float16": ([1, -2], "003c 00c0"),
    "bfloat16": ([1, -2], "803f 00c0"),
    "float32": ([1, -2], "0000803f 000000c0"),
    "float64": ([1, -2], "000000000000f03f 00000000000000c0"),
    "float8_e4m3fn": ([1, -2], "38 c0"),
    "float8_e5m2": ([1, -2], "3c c0"),
    "float8_e8m0fnu": ([1, 2], "7f 80"),
    "complex64": ([1 - 2j], "0000803f 000000c0"),
}


def golden_arrays(name):
    array = np.array(GOLDEN[name][0], getattr(ml_dtypes, name, name))
    if hasattr(ml_dtypes, name):
        return [array]
    return [array, array.astype(array.dtype.newbyteorder(">"))]


@pytest.mark.parametrize("side", [6, 700], ids=["one message", "chunks"])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_the_same_as_its_dense_copy(client, rng, view, side):
    x = VIEWS[view](rng.normal(size=(side, side)))
    dense = np.array(x, x.dtype.newbyteorder("="), order="C")
    handle = client.put(x)
    assert (handle.id, handle.shape, handle.dtype) == (client.put(dense).id, x.shape, dense.dtype)
    assert_same_bits(client.get(handle.id), dense)
    indices, values = client.argmin(x, values=True)
    assert_same_bits(indices, dense.argmin(-1))
    assert_same_bits(values, dense.min(-1))


@pytest.mark.parametrize("view", ["transposed", "fortran", "reversed", "big-endian"])
def test_solving_with_views_gives_the_same_bits(client, rng, view):
    a, b = VIEWS[view](well_conditioned(rng, 40)), VIEWS[view](rng.normal(size=(40, 40)))
    dense = [np.array(operand, "=f8", order="C") for operand in (a, b)]
    assert_same_bits(client.solve_triangular(a, b), client.solve_triangular(*dense))


def test_scalars_and_empty_arrays(client):
    for x in (np.array(2.5), np.float32(2.5), 7, True, np.empty((0, 3)), np.empty((3, 0), "i1")):
        assert_same_bits(client.get(client.put(x).id), x)
    assert client.solve_triangular(np.empty((0, 0)), np.empty(0)).shape == (0,)
    assert client.solve_triangular(np.eye(200), np.empty((200, 0))).shape == (200, 0)


@pytest.mark.parametrize("name", GOLDEN)
def test_golden_bytes_on_the_wire(connect, name):
    with MockServer(ANSWER) as mock:
        for array in golden_arrays(name):
            connect(mock).call("anything", array)
            tensor = mock.requests[-1].inputs[0].tensor
            assert tensor.dtype == getattr(pb, f"DTYPE_{name.upper()}")
            assert tensor.data == bytes.fromhex(GOLDEN[name][1])


@pytest.mark.parametrize("name", GOLDEN)
def test_golden_bytes_have_the_arrays_id(client, name):
    arrays = golden_arrays(name)
    raw = client.put(linalgd.Tensor(name, arrays[0].shape, bytes.fromhex(GOLDEN[name][1])))
    assert {client.put(array).id for array in arrays} == {raw.id}
    assert_same_bits(client.get(raw.id), arrays[0])


@pytest.mark.parametrize("count", [2, 100_000])
@pytest.mark.parametrize(
    ("name", "width"),
    [("hifloat8", 1), ("float4_e2m1fn_x2", 1), ("float4_e1m2_x2", 1), ("complex32", 4)],
)
def test_types_that_numpy_lacks_travel_as_tensors(client, rng, name, width, count):
    tensor = linalgd.Tensor(name, (3, count), rng.bytes(3 * count * width))
    handle = client.put(tensor)
    assert (handle.dtype, handle.nbytes) == (name, len(tensor.data))
    assert client.get(handle.id) == tensor


def test_a_tensor_checks_itself():
    with raises("BAD_SHAPE", "3 bytes.*takes 8"):
        linalgd.Tensor("complex32", (2,), b"abc")
    with raises("BAD_SHAPE", "negative"):
        linalgd.Tensor("int8", (-1, -1), b"a")
    with raises("BAD_DTYPE", "float128"):
        linalgd.Tensor("float128", (), b"")


@pytest.mark.parametrize(
    ("name", "code"),
    [("bfloat16", 4), ("float8_e4m3fn", 10), ("float8_e5m2", 12), ("float8_e8m0fnu", 14)],
)
def test_dlpack_dtypes_that_numpy_cannot_import(client, name, code):
    x = np.array([[1, 2], [4, 8]], getattr(ml_dtypes, name)).T
    assert_same_bits(client.get(client.put(ExporterOfCode(x, code))), x)
    with raises("BAD_DTYPE", "DLPack"):
        client.put(ExporterOfCode(x, 99))


def test_dlpack_exporters_and_buffers(client):
    x = np.arange(12, dtype="float32").reshape(3, 4).T

    class Exporter:
        __dlpack__ = x.__dlpack__
        __dlpack_device__ = x.__dlpack_device__

    assert client.put(Exporter()).id == client.put(memoryview(x)).id == client.put(x).id


@pytest.mark.parametrize(
    ("operand", "reason"),
    [
        (np.ones(2, "complex128"), "BAD_DTYPE"),
        (np.array(["a"]), "BAD_DTYPE"),
        (np.ones(2, ml_dtypes.float4_e2m1fn), "BAD_DTYPE"),
        (None, "BAD_DTYPE"),
        ([1, "2"], "BAD_DTYPE"),
        ([1 << 70], "BAD_DTYPE"),
        ([[1, 2], [3]], "BAD_SHAPE"),
        (np.ones((1,) * 9), "BAD_SHAPE"),
        (np.ma.array([1, 2], mask=[True, False]), "BAD_REQUEST"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_tensor_is_refused(client, operand, reason):
    with raises(reason):
        client.argmin(operand)


@pytest.mark.parametrize("literal", [1.5, 300, -1, float("nan")])
def test_a_python_number_is_never_truncated_to_an_integer_dtype(client, literal):
    with raises("BAD_DTYPE", "does not fit uint8"):
        client.call("anything", np.ones(2, "uint8"), literal)
