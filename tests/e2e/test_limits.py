"""However clients behave, memory and threads stay within their bounds and others are served."""

import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import numpy as np
import pytest

from support.checks import (
    assert_error,
    assert_serving,
    memory_bytes,
    metric_sum,
    refusal,
    wait_for_idle,
    wait_for_metrics,
)
from support.http2 import Http2Client, framed
from support.messages import KIB, MIB, argmin_job, chunked, get_job, job, put_job, step
from support.process import cpu_seconds, cpu_seconds_by_thread, thread_count
from support.protos import health_pb, pb, reflection_pb
from support.server import HANG_SECONDS, wait_until
from support.stub import Stub

BUDGET = 256 * MIB
SMALL = argmin_job([3.0, 1, 2])


@pytest.fixture
def bounded(serve):
    """Like `serve`. When the test ends the server must be idle, and have kept to its budget."""
    started = []

    def start(*flags):
        server, stub = serve("--memory-bytes", BUDGET, *flags)
        started.append((server, stub, memory_bytes(server, "VmRSS")))
        return server, stub

    yield start
    for server, stub, memory_at_start in started:
        wait_for_idle(server)
        assert_serving(stub)
        assert (memory_bytes(server, "VmHWM") - memory_at_start) / MIB < BUDGET / MIB


def wrapped(message, field, data):
    """The bytes of one length-delimited field, made without parsing `data`."""
    key = message.DESCRIPTOR.fields_by_name[field].number << 3 | 2
    return bytes([key]) + pb.Chunk(data=data).SerializeToString()[1:]


def listed_search(count):
    """Each number is one byte on the wire, and eight when parsed. The last is the least."""
    x = pb.Tensor(dtype=pb.DTYPE_INT8, shape=[count]).SerializeToString()
    x += wrapped(pb.Tensor, "ints", b"\2" * (count - 1) + b"\0")
    named = pb.Input(name="x").SerializeToString() + wrapped(pb.Input, "tensor", x)
    search = job({}, step("argmin", "x", "index"), returns="index")
    return search.SerializeToString() + wrapped(pb.Job, "inputs", named)


def test_a_list_too_long_to_parse_is_refused_unparsed(bounded):
    server, stub = bounded()
    request = listed_search(15_000_000)
    before = memory_bytes(server, "VmHWM")
    assert_error(refusal(stub.raw_call, "Execute", request), "TOO_LARGE")
    assert memory_bytes(server, "VmHWM") - before < 5 * len(request)


@pytest.mark.full
def test_lists_being_parsed_at_once_share_the_queues_bytes(bounded):
    _, stub = bounded()
    count = 2_000_000
    request = listed_search(count)

    def search(_):
        try:
            result = pb.Result.FromString(stub.raw_call("Execute", request))
        except grpc.RpcError as failure:
            return failure.details().partition(":")[0]
        assert int.from_bytes(result.tensors[0].data, "little") == count - 1
        return "OK"

    with ThreadPoolExecutor(16) as pool:
        assert {"OK"} <= set(pool.map(search, range(16))) <= {"OK", "QUEUE_FULL"}


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_request_is_inflated_only_up_to_the_message_limit(bounded, compression):
    server, stub = bounded()
    row = np.ones(100_000)
    row[77] = 0
    result = stub.Execute(argmin_job(row), compression=compression)
    assert int.from_bytes(result.tensors[0].data, "little") == 77
    bomb = put_job(np.zeros(BUDGET // 2, np.uint8))
    before = memory_bytes(server, "VmHWM")
    assert_error(refusal(lambda: stub.Execute(bomb, compression=compression)), "TOO_LARGE")
    assert memory_bytes(server, "VmHWM") - before < BUDGET // 4


def test_a_long_request_for_reflection_is_refused_unparsed(bounded):
    _, stub = bounded()
    request = reflection_pb.ServerReflectionRequest(file_by_filename="x" * 5000)
    assert_error(refusal(next, stub.ServerReflectionInfo(iter([request]))), "TOO_LARGE")


def test_streams_beyond_the_limit_are_refused_and_unary_calls_still_served(bounded):
    server, stub = bounded()
    limit, extra = stub.info().limits["max_open_streams"], 200
    with ExitStack() as stack:
        clients = [stack.enter_context(Http2Client(server.address)) for _ in range(20)]
        for number in range(limit + extra):
            clients[number % len(clients)].start("ExecuteStream")
        wait_until(
            lambda: metric_sum(server, "rejected_total", reason="QUEUE_FULL") == extra, "refusals"
        )
        wait_for_metrics(server, open_streams=limit)
        assert_error(refusal(next, stub.ExecuteStream(iter([]))), "QUEUE_FULL", "streams")
        assert_serving(stub)
    wait_for_idle(server)
    with stub.stream() as stream:
        assert stream.ask(1, SMALL).arrays == [1]


@pytest.mark.parametrize(
    "method", ["Execute", pytest.param("ExecuteStream", marks=pytest.mark.full)]
)
def test_half_sent_messages(bounded, method):
    server, _ = bounded()
    most_of_a_message = framed(bytes(15 * MIB))[: 14 * MIB]
    with ExitStack() as stack:
        for _ in range(2 * BUDGET // len(most_of_a_message)):
            client = stack.enter_context(Http2Client(server.address))
            with suppress(ConnectionError):  # The server may shed the call or its connection.
                client.send(client.start(method), most_of_a_message)
        with Stub(server.address) as newcomer:
            assert_serving(newcomer)


def test_calls_that_never_send_a_request(bounded):
    server, stub = bounded()
    with Http2Client(server.address) as client:
        client.ping()  # gRPC 1.51 enforces its limit only once a client has acknowledged it.
        with pytest.raises(ConnectionError):
            for _ in range(40_000):
                client.start("Execute")
            client.ping()
        assert_serving(stub)


def test_slow_uploads_hold_no_more_than_the_queues_bytes(bounded):
    server, stub = bounded()
    size, count = 7 * MIB, 48
    first = pb.StreamRequest(tag=1, job=put_job(chunked(np.empty(size + 1, "int8"))))
    chunk = pb.StreamRequest(tag=1, chunk=pb.Chunk(data=bytes(MIB)))
    frames = framed(first.SerializeToString()) + framed(chunk.SerializeToString()) * (size // MIB)
    with Http2Client(server.address) as client:
        for _ in range(count):
            client.send(client.start("ExecuteStream"), frames)
        assert 0 < metric_sum(server, "queue_jobs") * size <= stub.info().limits["queue_bytes"]
        assert metric_sum(server, "rejected_total", reason="QUEUE_FULL") > count / 2
        assert_serving(stub)


def test_unread_unary_replies_are_dropped_after_the_stall_timeout(bounded):
    server, stub = bounded("--stall-timeout", "500ms")
    # Each request is about a hundred bytes, and its reply 4 MiB of fresh indices.
    request = argmin_job(stub.put(np.zeros((MIB // 2, 1), "int8")))
    with Http2Client(server.address) as deaf:
        for _ in range(2 * BUDGET // (4 * MIB)):
            deaf.ask("Execute", request)
        wait_until(lambda: metric_sum(server, "jobs_total", op="argmin", code="OK") > 4, "replies")
        assert_serving(stub)
        wait_for_idle(server)
        assert metric_sum(server, "rejected_total", reason="QUEUE_FULL") > 0


@pytest.mark.full
def test_a_client_that_never_reads_its_errors(bounded):
    server, stub = bounded("--stall-timeout", "1s")
    bad = framed(pb.StreamRequest(tag=1, job=job({}, step("x" * 60, "", ""))).SerializeToString())
    with Http2Client(server.address) as deaf:
        call = deaf.start("ExecuteStream")
        deaf.send(call, bad * 1_000_000)
        assert call in deaf.ended
        assert metric_sum(server, "jobs_total") < 10_000
        assert_serving(stub)


def test_a_full_queue_refuses_at_once_and_stays_ready(serve):
    server, stub = serve("--queue-jobs", 4, "--max-batch-wait", "10m")
    waiting = [stub.submit(SMALL) for _ in range(4)]
    wait_for_metrics(server, queue_jobs=4)
    with stub.stream() as stream:
        for tag in range(100):
            assert_error(stream.ask(tag, SMALL).error, "QUEUE_FULL")
            assert_error(refusal(stub.Execute, SMALL), "QUEUE_FULL")
    assert not any(call.done() for call in waiting)
    assert (
        stub.Check(health_pb.HealthCheckRequest()).status == health_pb.HealthCheckResponse.SERVING
    )
    with urllib.request.urlopen(f"{server.http_url}/readyz", timeout=HANG_SECONDS) as reply:
        assert reply.status == 200


def test_the_library_kernels_obey_the_thread_limit(serve):
    server, stub = serve("--threads", 1, env={"OPENBLAS_NUM_THREADS": "16"})
    a = stub.put(np.eye(1024, dtype="float32"))
    steps = [step("matmul", "a a", "square"), step("cholesky", "square", "factor", lower=True)]
    request = job({"a": a}, *steps, step("sum", "factor", "ones"), returns="ones")
    threads, before = thread_count(server), cpu_seconds_by_thread(server)
    with ThreadPoolExecutor(4) as pool:
        assert all((ones == 1).all() for (ones,) in pool.map(stub.run, [request] * 12))
    used = cpu_seconds_by_thread(server) - before
    assert max(used.values()) > 0.8 * used.total(), used
    assert thread_count(server) <= threads + 2  # gRPC may start one of its own.


def test_shutdown_keeps_its_time_whatever_clients_do(serve):
    server, stub = serve(
        "--drain-timeout",
        "500ms",
        "--stall-timeout",
        "10m",
        "--threads",
        1,
        "--memory-bytes",
        "4GiB",
    )
    with ExitStack() as stack:
        client = stack.enter_context(Http2Client(server.address))
        unread = client.ask("Execute", get_job(np.zeros(MIB, "int8")))
        client.read_until(lambda: unread in client.replying)
        client.send(client.start("Execute"), framed(bytes(MIB))[:KIB])
        client.start("ExecuteStream")
        stack.enter_context(Http2Client(server.address))
        stack.enter_context(socket.create_connection(server.http_address.split(":"))).send(b"GET /")
        watch = stub.Watch(health_pb.HealthCheckRequest(), timeout=None)
        next(watch)
        upload = stack.enter_context(stub.stream(timeout=None))
        upload.send_job(1, put_job(chunked(np.empty(8))))

        # Minutes of work for one thread.
        steps = [step("matmul", f"x{i} x0", f"x{i + 1}") for i in range(63)]
        square = step("add", "column row", "x0")
        operands = {"column": np.zeros((4096, 1)), "row": np.zeros(4096)}
        used = cpu_seconds(server)
        stuck = stub.submit(job(operands, square, *steps), timeout=None)
        wait_until(lambda: cpu_seconds(server) > used + 0.2, "the long job to start")

        start = time.monotonic()
        assert server.stop() == 0
        assert 0.5 <= time.monotonic() - start < 10
        assert stuck.code() != grpc.StatusCode.OK
