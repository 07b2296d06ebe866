"""A large chunk is copied straight from gRPC's buffers, and must mean what a parsed one does."""

import numpy as np
import pytest

from support.checks import assert_error
from support.messages import KIB, MIB, chunked, get_job
from support.protos import pb

TAG, OTHER_TAG = b"\x08\x07", b"\x08\x01"
LAST, NOT_LAST = b"\x10\x01", b"\x10\x00"
UNKNOWN = b"\x78\x01"
CHUNK_KEY = b"\x1a"

# Too small for the direct copy, and large enough to span several of gRPC's buffers.
both_sizes = pytest.mark.parametrize("size", [100, 200 * KIB], ids=["small", "large"])


def data(x):
    return pb.Chunk(data=x).SerializeToString()


def chunk(fields):
    return CHUNK_KEY + data(fields)[1:]  # The length and the bytes, under another key.


LEGAL = {
    "usual order": lambda x: [TAG + chunk(data(x) + LAST)],
    "last first": lambda x: [TAG + chunk(LAST + data(x))],
    "tag at the end": lambda x: [chunk(data(x) + LAST) + TAG],
    "later tag wins": lambda x: [OTHER_TAG + chunk(data(x) + LAST) + TAG],
    "later data wins": lambda x: [TAG + chunk(data(x[::-1]) + data(x) + LAST)],
    "later last wins": lambda x: [TAG + chunk(LAST + data(x) + NOT_LAST), TAG + chunk(LAST)],
    "two chunks merge": lambda x: [TAG + chunk(data(x)) + chunk(LAST)],
    "stray first": lambda x: [chunk(data(x[::-1]) + LAST), TAG + chunk(data(x) + LAST)],
}
BAD = {
    "unknown inside": (lambda x: TAG + chunk(data(x) + LAST + UNKNOWN), "UNKNOWN_FIELD"),
    "unknown outside": (lambda x: TAG + chunk(data(x) + LAST) + UNKNOWN, "UNKNOWN_FIELD"),
    "frame cut short": (lambda x: TAG + chunk(LAST + data(x))[:-1], "BAD_REQUEST", "parse"),
    "data cut short": (lambda x: TAG + chunk(LAST + data(x)[:-1]), "BAD_REQUEST", "parse"),
    "last has no value": (lambda x: TAG + chunk(data(x) + LAST[:1]), "BAD_REQUEST", "parse"),
    "a byte short": (lambda x: TAG + chunk(data(x[1:]) + LAST), "BAD_REQUEST", "few"),
    "a byte over": (lambda x: TAG + chunk(data(x + b"!") + LAST), "BAD_REQUEST", "many"),
    "far over": (lambda x: TAG + chunk(data(bytes(MIB))), "BAD_REQUEST", MIB),
    "too many fields": (lambda x: TAG + chunk(data(b"!") * 40_000 + data(x)), "TOO_LARGE"),
}


def echo(stub, x, frames):
    request = pb.StreamRequest(tag=7, job=get_job(chunked(np.frombuffer(x, "uint8"))))
    with stub.raw_stream() as stream:
        stream.send_frames([request.SerializeToString(), *frames])
        return stream.finish()[7]


@both_sizes
@pytest.mark.parametrize("name", LEGAL)
def test_fields_in_any_order(stub, rng, name, size):
    x = rng.bytes(size)
    assert echo(stub, x, LEGAL[name](x)).arrays[0].tobytes() == x


@both_sizes
@pytest.mark.parametrize("name", BAD)
def test_bad_chunk_fails_its_job(stub, name, size):
    frame, *expected = BAD[name]
    assert_error(echo(stub, bytes(size), [frame(bytes(size))]).error, *expected)
