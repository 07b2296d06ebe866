"""Whatever clients send, resident memory grows over the idle server's by at most --memory-bytes.

`allowance_bytes` is for BLAS and connections, so a test with little of either gets none of it.
"""

import math
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import numpy as np
import pytest

from support.checks import assert_error, assert_serving, memory_bytes, metric_sum, refusal
from support.messages import KIB, MIB, argmin_job, chunked, job, one_step, put_job, step, to_array
from support.protos import pb
from support.stub import Stub


def budgets(quick, full):
    sizes = [quick, pytest.param(full, marks=pytest.mark.full)]
    return pytest.mark.parametrize("budget_mib", sizes)


@pytest.fixture
def serve_within(serve, budget_mib):
    """Also gives a function for the MiB by which the peak is above the idle server's size."""

    def start(*flags):
        server, stub = serve("--memory-bytes", budget_mib * MIB, *flags)
        stub.info()
        idle = memory_bytes(server, "VmRSS")
        return server, stub, lambda: (memory_bytes(server, "VmHWM") - idle) / MIB

    return start


def put_distinct(stub, size, total):
    x = np.zeros(size // 8, "int64")
    with stub.stream() as stream:
        for tag in range(total // size + 1):
            x[0] = tag
            stream.send_job(tag, put_job(chunked(x)))
            stream.send_chunks(tag, x.tobytes())
            assert stream.answer().reason == "OK"


def fill_store(stub):
    for value in range(stub.info().limits["store_bytes"] // (8 * MIB)):
        fill = step("fill", "value", "x", shape=[MIB])
        stub.Execute(job({"value": np.int64(value)}, fill, keeps="x"))


@budgets(256, 1024)
def test_puts_of_shifting_sizes(serve_within, budget_mib):
    server, stub, growth = serve_within()
    store_bytes = stub.info().limits["store_bytes"]
    for size in (256 * KIB, 3 * MIB, 20 * MIB):
        put_distinct(stub, size, store_bytes * 11 // 10)
        assert metric_sum(server, "store_bytes") > store_bytes - 2 * size
    assert growth() <= budget_mib


@budgets(64, 256)
def test_very_many_small_tensors(serve_within, budget_mib):
    server, stub, growth = serve_within()
    store_bytes = stub.info().limits["store_bytes"]
    names = [f"x{k}" for k in range(256)]
    request = job(dict.fromkeys(names, np.zeros(512, "uint8")), keeps=" ".join(names))

    def put(numbers):
        for first in numbers[:: len(names)]:
            for number, given in enumerate(request.inputs, first):
                given.tensor.data = number.to_bytes(512, "little")
            stub.Execute(request)

    fit = store_bytes // (512 + 768) // len(names) * len(names)  # Each has an entry too.
    put(range(fit))
    assert metric_sum(server, "store_evictions_total") == 0
    put(range(fit, store_bytes // 512 * 3 // 2))
    assert metric_sum(server, "store_evictions_total") > 0
    assert growth() <= budget_mib


@budgets(128, 256)
def test_queued_jobs_are_charged_for_their_steps(serve_within, budget_mib):
    server, stub, growth = serve_within("--max-batch-wait", "10m", "--max-batch", 4096)
    steps = [step("add", f"x{k} x0", f"x{k + 1}") for k in range(64)]
    request = job({"x0": np.float32([1])}, *steps, returns="x64")
    # Each stream may have half of the queue.
    with stub.stream() as first, stub.stream() as second:
        for stream in (first, second):
            stream.send_frames(pb.StreamRequest(tag=tag, job=request) for tag in range(2047))
            stream.send_job(2047, argmin_job([1.0], op="unheard_of"))
            while (answer := stream.answer()).tag != 2047:
                assert answer.reason == "QUEUE_FULL"
        assert metric_sum(server, "queue_jobs") > 100
        charged_mib = metric_sum(server, "queue_bytes") / MIB
        assert growth() <= 1.25 * charged_mib + 8


@pytest.mark.parametrize("budget_mib", [256])
@pytest.mark.parametrize("calls", [5, pytest.param(30, marks=pytest.mark.full)])
@pytest.mark.parametrize(("connections", "threads"), [(1, 16), (24, 2)])
def test_many_large_unary_calls_at_once(serve_within, budget_mib, calls, connections, threads):
    server, stub, growth = serve_within("--threads", threads)
    fill_store(stub)
    x = np.ones(3 * MIB, "float32")
    x[-2] = 0
    request = argmin_job(x).SerializeToString()

    def call(caller):
        try:
            (index,) = pb.Result.FromString(caller.raw_call("Execute", request)).tensors
        except grpc.RpcError as error:
            return error.code().name
        assert to_array(index) == len(x) - 2
        return "OK"

    def make_calls(caller):
        return Counter(call(caller) for _ in range(calls))

    with ExitStack() as stack, ThreadPoolExecutor(24) as pool:
        callers = [stack.enter_context(Stub(server.address)) for _ in range(connections)]
        codes = sum(pool.map(make_calls, callers * (24 // connections)), Counter())
    assert growth() <= budget_mib, codes
    assert codes["OK"] >= codes.total() / 3, codes
    assert codes.keys() <= {"OK", "UNAVAILABLE", "RESOURCE_EXHAUSTED"}
    assert_serving(stub)


@budgets(128, 1024)
def test_blas_beside_a_full_store_stays_within_the_allowance(serve_within, budget_mib):
    _, stub, growth = serve_within()
    fill_store(stub)
    a = stub.put(np.eye(1024, dtype="float32"))
    requests = [one_step("matmul", [a, a]), one_step("cholesky", [a], lower=True)]
    for request in requests:
        request.ClearField("returns")
    for _ in range(4):
        for call in [stub.submit(request) for request in 2 * requests]:
            call.result()
    assert growth() <= budget_mib + stub.info().limits.get("allowance_bytes", 0) / MIB


@pytest.mark.parametrize("budget_mib", [128])
def test_lapacks_workspace_is_charged(serve_within):
    _, stub, _ = serve_within()
    # The matrix and its vectors take two thirds of what a job may. The workspace is as much again.
    n = math.isqrt(stub.info().limits["max_job_bytes"] // 24)
    make = step("eye", "", "a", n=n)
    stub.Execute(job({}, make, step("transpose", "a", "v")))
    request = job({}, make, step("eigh", "a", "w v", lower=True))
    assert_error(refusal(stub.Execute, request), "TOO_LARGE")


def test_requests_that_never_arrive_hold_up_no_other_connection(serve):
    server, stub = serve("--memory-bytes", "1GiB")
    over = threading.Event()

    def nothing():
        over.wait()
        yield from ()

    with Stub(server.address) as idler, ExitStack() as stack:
        stack.callback(over.set)
        execute = idler.channel.stream_unary("/linalgd.v1.Linalg/Execute")
        calls = [execute.future(nothing()) for _ in range(60)]
        idler.info()
        # Behind all of those, it would wait the full two seconds.
        assert stub.Execute(argmin_job(np.float32([2, 1])), timeout=1.5).tensors
        assert not any(call.done() for call in calls)
