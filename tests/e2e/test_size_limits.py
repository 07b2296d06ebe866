"""Messages and jobs at and beyond the configured sizes."""

import grpc
import numpy as np
import pytest

from support.checks import assert_error, assert_serving, memory_bytes, refusal, wait_for_idle
from support.messages import KIB, MIB, argmin_job, chunked, get_job, job, put_job, step
from support.protos import pb

LIMIT = 64 * KIB


def of_size(size, build):
    """The message that `build` makes of an array, at exactly this many bytes."""
    messages = (build(np.zeros(size - overhead, "int8")) for overhead in range(100))
    return next(message for message in messages if message.ByteSize() == size)


def length_delimited(field, payload):
    # Field 1 of a Chunk is bytes, so all but its first byte is the length and the payload.
    return bytes([field << 3 | 2]) + pb.Chunk(data=payload).SerializeToString()[1:]


def test_unary_message_at_the_limit_and_one_byte_over(serve):
    _, stub = serve("--max-message-bytes", LIMIT)
    assert stub.run(of_size(LIMIT, argmin_job)) == [0]
    with pytest.raises(grpc.RpcError) as raised:
        stub.run(of_size(LIMIT + 1, argmin_job))
    assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert_serving(stub)


def test_stream_frame_at_the_limit_and_one_byte_over(serve):
    def frame(x):
        return pb.StreamRequest(tag=1, job=argmin_job(x))

    server, stub = serve("--max-message-bytes", LIMIT)
    with stub.stream() as stream:
        assert dict(stream.call.initial_metadata())["linalgd-max-message-bytes"] == str(LIMIT)
        stream.send_frames([of_size(LIMIT, frame)])
        assert stream.answer().arrays == [0]
        stream.send_frames([of_size(LIMIT + 1, frame)])
        with pytest.raises(grpc.RpcError) as raised:
            stream.answer()
    assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    wait_for_idle(server)


def test_unary_reply_that_would_not_fit_fails_before_it_runs(serve):
    _, stub = serve("--max-message-bytes", LIMIT)
    wide_indices = job(
        {"x": np.zeros((LIMIT // 4, 1), "int8")}, step("argmin", "x", "i"), returns="i", keeps="i"
    )
    assert_error(refusal(stub.Execute, wide_indices), "TOO_LARGE", LIMIT)
    assert stub.resident_ids() == []
    with stub.stream() as stream:
        assert stream.ask(1, wide_indices).arrays[0].shape == (LIMIT // 4,)


def test_listed_reply_that_would_not_fit_is_refused_on_a_stream_too(serve):
    _, stub = serve("--max-message-bytes", LIMIT)
    listed = job({"x": np.ones(LIMIT // 4, "float16")}, returns="x", encoding=pb.ENCODING_LIST)
    assert_error(refusal(stub.Execute, listed), "TOO_LARGE")
    with stub.stream() as stream:
        assert_error(stream.ask(1, listed).error, "TOO_LARGE")


@pytest.mark.parametrize(
    "request_job",
    [
        argmin_job(np.zeros(2 * MIB, "int8")),
        argmin_job(np.zeros((MIB // 4, 1), "int8")),
        job(
            {"x": np.zeros((MIB // 4, 1), "int8")},
            step("argmin", "x", "wide"),
            step("argmin", "wide", "i"),
            returns="i",
        ),
    ],
    ids=["input", "output", "intermediate"],
)
def test_job_above_max_job_bytes(serve, request_job):
    server, stub = serve("--max-job-bytes", "1MiB")
    assert_error(refusal(stub.Execute, request_job), "TOO_LARGE", "--max-job-bytes")
    assert_serving(stub)
    wait_for_idle(server)


def test_job_that_could_never_fit_the_queue_is_not_told_to_retry(serve):
    _, stub = serve("--queue-bytes", "1MiB")
    assert_error(refusal(stub.Execute, argmin_job(np.zeros(2 * MIB, "int8"))), "TOO_LARGE")


def test_enormous_upload_is_refused_at_its_first_frame(stub):
    with stub.stream() as stream:
        petabyte = chunked(np.broadcast_to(np.int8(0), 1 << 50))
        assert_error(stream.ask(1, put_job(petabyte)).error, "TOO_LARGE")


def test_returning_one_tensor_many_times_counts_every_copy(stub):
    request = get_job(np.zeros(MIB, "int8"))
    request.returns.extend(["x"] * 255)
    assert_error(refusal(stub.Execute, request), "TOO_LARGE")


def test_job_at_every_count_limit_runs(stub):
    inputs = {f"{k:064}": np.ones((1,) * 8) for k in range(256)}
    attributes = {"axis": 0, "index_dtype": "int32", "values": True}
    steps = [step("argmin", f"{k:064}", f"i{k} v{k}", **attributes) for k in range(256)]
    names = " ".join(inputs)
    result = stub.Execute(job(inputs, *steps, returns=names, keeps=names))
    assert len(result.tensors) == len(result.kept) == 256


# The fields to nest in, outermost first, and the two bytes to repeat there.
FLOODS = {
    "inputs": ([], b"\x0a\x00"),
    "steps": ([], b"\x12\x00"),
    "returns": ([], b"\x1a\x00"),
    "operands of a step": ([2], b"\x12\x00"),
    "unknown strings": ([], b"\x7a\x00"),
    "unknown numbers": ([], b"\x78\x00"),
}


@pytest.mark.parametrize("name", FLOODS)
def test_millions_of_empty_fields_do_not_inflate_memory(serve, name):
    server, stub = serve()
    path, field = FLOODS[name]
    request = field * 7_000_000
    for number in reversed(path):
        request = length_delimited(number, request)
    before = memory_bytes(server, "VmHWM")
    assert refusal(stub.raw_call, "Execute", request).reason in ("TOO_LARGE", "UNKNOWN_FIELD")
    # Parsed in full they would take eight to fifty times their size.
    assert memory_bytes(server, "VmHWM") - before < 5 * len(request)
    assert_serving(stub)


def test_packed_shape_of_millions_of_sizes_does_not_inflate_memory(serve):
    server, stub = serve()
    request = b"\x01" * 15_000_000
    for message, field in [(pb.Tensor, "shape"), (pb.Input, "tensor"), (pb.Job, "inputs")]:
        request = length_delimited(message.DESCRIPTOR.fields_by_name[field].number, request)
    before = memory_bytes(server, "VmHWM")
    assert_error(refusal(stub.raw_call, "Execute", request), "TOO_LARGE")
    # Parsed, each byte would take eight.
    assert memory_bytes(server, "VmHWM") - before < 5 * len(request)
    assert_serving(stub)
