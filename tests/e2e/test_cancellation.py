"""A running job stops once nobody is waiting for it."""

import math
import time
from dataclasses import dataclass

import grpc
import numpy as np
import pytest

from e2e.test_batching import batches_of
from support.checks import assert_error, assert_same_bits, assert_serving, memory_bytes, metric_sum
from support.messages import MIB, job, step
from support.process import cpu_seconds
from support.server import wait_until

# Left alone, the long jobs take many times this. It tells stopping from running on, not a speed.
STOP_SECONDS = 5
ROOMY = ("--memory-bytes", "8GiB", "--threads", 2)
ONE = np.float32(1)
SUBNORMAL = np.float32(1e-39)  # Many processors take a hundred times longer over these.


@dataclass
class LongJob:
    request: object
    filled_bytes: int


def filled(steps, inputs=None, **tensors):
    """A tiny request that first makes each of `tensors` from a value and a shape."""
    values = {f"{name}_value": value for name, (value, _) in tensors.items()}
    fills = [step("fill", f"{name}_value", name, shape=s) for name, (_, s) in tensors.items()]
    size = sum(value.itemsize * math.prod(shape) for value, shape in tensors.values())
    return LongJob(job(values | (inputs or {}), *fills, *steps), size)


def chain(op, inputs, length=60, **attributes):
    """Steps from x0 on, each with the last one's output at the {} of `inputs`."""
    return [step(op, inputs.format(f"x{k}"), f"x{k + 1}", **attributes) for k in range(length)]


def repeated(op, inputs, outputs, **attributes):
    return [step(op, inputs, outputs.format(k), **attributes) for k in range(60)]


def packed(order):
    return [order * (order + 1) // 2]


def subnormal_cholesky(order):
    """min(i, j) is positive definite, and its factor's products are all its first element."""
    ramp = np.arange(1, order + 1, dtype="float32") * np.float32(2.0**-145)
    steps = [step("minimum", "row column", "a"), step("cholesky", "a", "factor", lower=True)]
    return LongJob(job({"row": ramp, "column": ramp[:, None]}, *steps), 4 * order**2)


LONG_JOBS = {
    "subnormal solve": filled(
        chain("solve_triangular", "a {}", 1, lower=True),
        a=(SUBNORMAL, packed(8192)),
        x0=(SUBNORMAL, [8192, 6000]),
    ),
    "subnormal cho_solve": filled(
        chain("cho_solve", "a {}", 1, lower=False),
        a=(SUBNORMAL, packed(6000)),
        x0=(SUBNORMAL, [6000, 4000]),
    ),
    "subnormal cholesky": subnormal_cholesky(8192),
    "subnormal matmul": filled(
        chain("matmul", "a {}", 1), a=(ONE, [6000, 6000]), x0=(SUBNORMAL, [6000, 6000])
    ),
    "subnormal nearest": filled(
        # Equal points would be skipped.
        [step("add", "base ramp", "points"), step("nearest", "queries points", "indices scores")],
        {"ramp": np.arange(1 << 17, dtype="float32")[:, None] * np.float32(2.0**-149)},
        queries=(ONE, [1 << 16, 128]),
        base=(SUBNORMAL, [1 << 17, 128]),
    ),
    "solves": filled(
        chain("solve_triangular", "a {}", lower=True), a=(ONE, packed(6000)), x0=(ONE, [6000, 4000])
    ),
    "matmuls": filled(
        chain("matmul", "a {}"), a=(ONE / 1600, [1600, 1600]), x0=(SUBNORMAL, [1600, 1600])
    ),
    "transposes": filled(chain("transpose", "{}"), x0=(np.uint8(1), [11] * 8)),
    "divisions": filled(chain("divide", "{} x0"), x0=(np.int8(1), [256 * MIB])),
    "logarithms": filled(repeated("log", "x", "y{}"), x=(np.float16(1e-6), [128 * MIB])),
    "casts": filled(repeated("cast", "x", "y{}", dtype="hifloat8"), x=(np.int8(3), [256 * MIB])),
    "sums": filled(repeated("sum", "x", "y{}"), x=(np.float16(1), [64 * MIB, 2])),
    "searches": filled(
        repeated("argmin", "x", "y{}", axis=1, index_dtype="uint16"),
        x=(np.int8(1), [32 * MIB, 3, 2]),
    ),
    "bit counts": filled(chain("sign_run", "{}"), x0=(np.int8(1), [256 * MIB])),
}
some_long_jobs = pytest.mark.parametrize("name", ["subnormal solve", "transposes"])


def wait_until_computing(server, filled_bytes):
    """Returns when the job is past its fills, where a check between steps would stop it."""
    wait_until(lambda: memory_bytes(server, "VmRSS") > filled_bytes, "the fills")
    start = cpu_seconds(server)
    wait_until(lambda: cpu_seconds(server) > start + 0.15, "the job to compute")


def assert_stops(server):
    deadline = time.monotonic() + STOP_SECONDS
    while metric_sum(server, "queue_jobs") > 0:
        assert time.monotonic() < deadline, "the job is still running"
        time.sleep(0.01)


def assert_idle(server, stub):
    """An answer alone would not show that the work has stopped."""
    deadline, before = time.monotonic() + STOP_SECONDS, -1
    while before != (before := cpu_seconds(server)):
        assert time.monotonic() < deadline, "the server is still computing"
        time.sleep(0.05)
    assert_serving(stub)


@pytest.mark.parametrize("name", LONG_JOBS)
def test_cancel_frame(serve, name):
    server, stub = serve(*ROOMY)
    with stub.stream() as stream:
        stream.send_job(1, LONG_JOBS[name].request)
        wait_until_computing(server, LONG_JOBS[name].filled_bytes)
        stream.send_cancel(1)
        assert_stops(server)
        assert_error(stream.answer().error, "CANCELLED")
    assert_idle(server, stub)


@some_long_jobs
def test_cancelled_stream(serve, name):
    server, stub = serve(*ROOMY)
    with stub.stream() as stream:
        stream.send_job(1, LONG_JOBS[name].request)
        wait_until_computing(server, LONG_JOBS[name].filled_bytes)
    assert_stops(server)
    assert_idle(server, stub)


@some_long_jobs
def test_unary_deadline(serve, name):
    server, stub = serve(*ROOMY)
    stub.info()
    call = stub.submit(LONG_JOBS[name].request, timeout=1)
    assert call.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    assert_stops(server)
    assert_idle(server, stub)


# As long as jobs can be and still share a batch.
SOLVES, SIDES = 64, (2800, 16)


def launch_together(server, stream, a, sides):
    steps = chain("solve_triangular", "a {}", SOLVES, lower=True, unit_diagonal=True)
    start = cpu_seconds(server)
    for tag, b in enumerate(sides):
        stream.send_job(tag, job({"a": a, "x0": b}, *steps, returns=f"x{SOLVES}"))
    wait_until(lambda: cpu_seconds(server) > start + 0.04, "the batch to compute")


def test_batch_stops_once_all_its_jobs_are_cancelled(serve):
    server, stub = serve(*ROOMY, *batches_of(2))
    a = stub.put(np.full(packed(SIDES[0]), SUBNORMAL))
    with stub.stream() as stream:
        launch_together(server, stream, a, np.ones((2, *SIDES), "float32"))
        for tag in (0, 1):
            stream.send_cancel(tag)
        assert_stops(server)
        assert [answer.reason for answer in stream.answers(2).values()] == ["CANCELLED"] * 2
    assert metric_sum(server, "batch_size_sum") == 2 * metric_sum(server, "batch_size_count")


@pytest.mark.parametrize("cancelled", [0, 1])
def test_job_batched_with_a_cancelled_one_gets_its_answer(serve, rng, cancelled):
    server, stub = serve(*ROOMY, *batches_of(2))
    # Each solve with this matrix takes the first row from the last, exactly.
    order = SIDES[0]
    a = np.zeros(packed(order), "float32")
    a[order - 1] = 1
    resident = stub.put(a)
    sides = rng.integers(1, 9, (2, *SIDES)).astype("float32")
    with stub.stream() as stream:
        launch_together(server, stream, resident, sides)
        stream.send_cancel(cancelled)
        answers = stream.answers(2)
    sides[:, -1] -= SOLVES * sides[:, 0]
    assert answers[1 - cancelled].reason == "OK"
    assert answers[1 - cancelled].result.report.batch_size == 2
    for tag, answer in answers.items():
        if answer.reason != "CANCELLED":  # The cancel may have crossed the answer.
            assert_same_bits(answer.arrays[0], sides[tag])


def test_timeout_seconds_does_not_stop_a_launched_solve(serve):
    server, stub = serve(*ROOMY)
    timeout = 0.1
    # Longer and longer, until one outlasts its timeout on this machine.
    for length in (2, 4, 8, 16, 32, 60):
        solves = chain("solve_triangular", "a {}", length, lower=True)
        request = filled(solves, a=(ONE, packed(3000)), x0=(ONE, [3000, 1500])).request
        request.timeout_seconds = timeout
        launches = metric_sum(server, "batch_size_count")
        with stub.stream() as stream:
            answer = stream.ask(1, request)
        if metric_sum(server, "batch_size_count") > launches:
            assert answer.reason == "OK"
            if answer.result.report.kernel_seconds > 3 * timeout:
                return
    pytest.fail("no job outlasted its timeout")


@pytest.mark.parametrize("name", ["subnormal matmul", "subnormal cholesky", "subnormal nearest"])
def test_timeout_seconds_stops_the_operations_that_it_is_said_to(serve, name):
    server, stub = serve(*ROOMY)
    request = job({}, timeout_seconds=0.3)
    request.MergeFrom(LONG_JOBS[name].request)
    with stub.stream() as stream:
        stream.send_job(1, request)
        time.sleep(request.timeout_seconds)
        assert_stops(server)
        assert_error(stream.answer().error, "EXPIRED")
