"""Clients that give up or vanish. Each function is one such client, from start to end."""

import grpc
import numpy as np

from soak.findings import expect
from support.http2 import Http2Client, framed
from support.messages import MIB, argmin_job, chunked, get_job, put_job, to_array
from support.protos import pb
from support.stub import Stub

_JOBS = 16


def _search_with_answer(position):
    row = np.ones(20_000, "float32")
    row[position] = 0
    return argmin_job(row)


def cancelled_stream_jobs(server, rng):
    with Stub(server.address) as stub, stub.stream() as stream:
        for tag in range(_JOBS):
            stream.send_job(tag, _search_with_answer(tag))
        for tag in rng.permutation(_JOBS):
            stream.send_cancel(int(tag))
        answers = stream.finish()
    expect(len(answers) == _JOBS, "a cancelled job had no answer")
    for tag, answer in answers.items():
        right = answer.arrays == [tag] if answer.reason == "OK" else answer.reason == "CANCELLED"
        expect(right, f"a cancelled job got {answer}")


def cancelled_calls(server, rng):
    with Stub(server.address) as stub:
        stub.info()  # Connects, so that the calls are on their way when they are cancelled.
        calls = [stub.submit(_search_with_answer(position)) for position in range(_JOBS)]
        for call in calls:
            if rng.random() < 0.5:
                call.cancel()
        for position, call in enumerate(calls):
            if call.code() != grpc.StatusCode.CANCELLED:
                expect(to_array(call.result().tensors[0]) == position, "a call beside a cancel")


def abandoned_upload(server, rng):
    x = np.zeros(rng.integers(2 * MIB, 32 * MIB), "int8")
    with Stub(server.address) as stub, stub.stream() as stream:
        stream.send_job(1, put_job(chunked(x)))
        stream.send_chunks(1, x[: len(x) // 2].tobytes(), last=False)
        reason = stream.answer().reason
    expect(reason == "EXPIRED", f"an abandoned upload got {reason}")


def connection_dropped_in_an_upload(server, rng):
    declared = pb.StreamRequest(tag=1, job=put_job(chunked(np.empty(8 * MIB, "int8"))))
    chunk = pb.StreamRequest(tag=1, chunk=pb.Chunk(data=bytes(MIB)))
    frames = b"".join(framed(frame.SerializeToString()) for frame in [declared, chunk, chunk])
    with Http2Client(server.address) as client:
        for method, data in [("ExecuteStream", frames), ("Execute", framed(bytes(2 * MIB)))]:
            client.send(client.start(method), data[: rng.integers(1, len(data))])


def connection_dropped_in_a_reply(server, rng):
    with Http2Client(server.address) as client:
        call = client.ask("Execute", get_job(np.zeros(rng.integers(MIB, 2 * MIB), "int8")))
        client.read_until(lambda: call in client.replying)


MISHAPS = [
    cancelled_stream_jobs,
    cancelled_calls,
    abandoned_upload,
    connection_dropped_in_an_upload,
    connection_dropped_in_a_reply,
]
