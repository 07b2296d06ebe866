"""linalgctl reads and writes .npy files as NumPy does."""

import numpy as np
import pytest

from support.checks import assert_mentions, assert_same_bits
from support.messages import INTEGER_DTYPES
from support.npy import npy_bytes, npy_with_header

X = np.arange(24.0).reshape(2, 3, 4)
GOOD = npy_bytes(X)


def with_shape(shape, data=b""):
    return npy_with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}, }}", data)


READABLE = {
    "version 2": (npy_bytes(X, (2, 0)), X),
    "version 3": (npy_bytes(X, (3, 0)), X),
    "rank 0": (npy_bytes(2.5), 2.5),
    "one row stays rank 2": (npy_bytes([[1, 2]]), [[1, 2]]),
    "no elements": (npy_bytes(np.zeros((3, 0))), np.zeros((3, 0))),
    "keys reordered, no padding": (
        npy_with_header('{"shape":(2,3,4),"fortran_order":False,"descr":"<f8"}', X.tobytes()),
        X,
    ),
    "Python 2 sizes": (with_shape("(2L, 3L, 4L)", X.tobytes()), X),
}

UNREADABLE = {
    "cut in the version": (GOOD[:7], []),
    "cut in the header": (GOOD[:40], []),
    "cut in the data": (GOOD[:-1], [X.nbytes, X.nbytes - 1]),
    "bytes after the data": (GOOD + bytes(8), ["more bytes"]),
    "future version": (GOOD[:6] + b"\x09" + GOOD[7:], ["version"]),
    "header is not a dictionary": (npy_with_header("hello"), []),
    "no shape": (npy_with_header("{'descr': '<f8', 'fortran_order': False}", bytes(8)), []),
    "negative size": (with_shape("(-1,)", bytes(8)), []),
    "overflowing shape": (with_shape((2**40, 2**40)), []),
    "a terabyte promised": (with_shape((2**37,), bytes(8)), []),
    "rank 9": (npy_bytes(np.ones((1,) * 9)), [9, 8]),
    "strings": (npy_bytes(["text"]), ["<U4"]),
    "objects": (npy_bytes(np.array([None])), ["|O"]),
    "complex128": (npy_bytes([1j]), ["<c16"]),
    "records": (npy_bytes(np.zeros(2, [("a", "<f8")])), []),
}


@pytest.mark.parametrize("dtype", [*INTEGER_DTYPES, "bool", "f2", "f4", "f8", "complex64"])
def test_either_order_and_byte_order_is_one_tensor(ctl, stub, tmp_path, dtype):
    x = (X * (1 + 2j) if dtype == "complex64" else X % 23).astype(dtype)
    resident = stub.put(x)
    for order, byte_order in ("C<", "C>", "F<", "F>"):
        np.save(tmp_path / "x.npy", x.astype(x.dtype.newbyteorder(byte_order), order=order))
        assert ctl.output("put x.npy") == f"{resident}\n"
    ctl.output(f"get {resident} -o back.npy")
    assert_same_bits(np.load(tmp_path / "back.npy"), x)


@pytest.mark.parametrize("name", READABLE)
def test_unusual_files(ctl, stub, tmp_path, name):
    content, expected = READABLE[name]
    (tmp_path / "no-extension").write_bytes(content)
    resident = ctl.output("put no-extension").strip()
    assert_same_bits(stub.get(resident), expected)
    ctl.output(f"get {resident} -o back.npy")
    assert_same_bits(np.load(tmp_path / "back.npy"), expected)


@pytest.mark.parametrize("name", UNREADABLE)
def test_bad_files_are_named(ctl, tmp_path, name):
    content, mentions = UNREADABLE[name]
    (tmp_path / "x.npy").write_bytes(content)
    assert_mentions(ctl.failure("put x.npy"), "x.npy", *mentions)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_bare_bytes_take_the_dtype_that_is_given(ctl, stub, tmp_path, dtype):
    x = X.astype(dtype)
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "x.npz", x)
    for file in ("x.npy", "x.npz"):
        assert ctl.output(f"put {file} --dtype {dtype}").strip() == stub.put(x)
    assert_mentions(ctl.failure("put x.npy"), f"--dtype {dtype}")
    assert_mentions(ctl.failure("put x.npy --dtype float16"), f"--dtype {dtype}")


def test_dtype_that_npy_cannot_hold_is_refused(ctl, stub):
    assert_mentions(ctl.failure(f"get {stub.put(X.astype('bfloat16'))} -o x.npy"), "bfloat16")
