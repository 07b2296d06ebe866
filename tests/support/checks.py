"""Assertions and measurements that tests share. The benchmarks import this, and have no pytest."""

import re
from pathlib import Path

import grpc
import numpy as np

from support.messages import KIB, solve_job
from support.protos import pb
from support.server import wait_until
from support.triangles import residual_ratio

CODES = {
    "BAD_REQUEST": grpc.StatusCode.INVALID_ARGUMENT,
    "BAD_SHAPE": grpc.StatusCode.INVALID_ARGUMENT,
    "BAD_DTYPE": grpc.StatusCode.INVALID_ARGUMENT,
    "BAD_ATTRIBUTE": grpc.StatusCode.INVALID_ARGUMENT,
    "SINGULAR": grpc.StatusCode.INVALID_ARGUMENT,
    "NOT_POSITIVE_DEFINITE": grpc.StatusCode.INVALID_ARGUMENT,
    "NOT_CONVERGED": grpc.StatusCode.INVALID_ARGUMENT,
    "TENSOR_MISSING": grpc.StatusCode.NOT_FOUND,
    "TOO_LARGE": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "DISK_FULL": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "NO_DATA_DIR": grpc.StatusCode.FAILED_PRECONDITION,
    "TENSOR_CORRUPT": grpc.StatusCode.DATA_LOSS,
    "NOT_ADMIN": grpc.StatusCode.PERMISSION_DENIED,
    "QUEUE_FULL": grpc.StatusCode.UNAVAILABLE,
    "DRAINING": grpc.StatusCode.UNAVAILABLE,
    "DEVICE_LOST": grpc.StatusCode.UNAVAILABLE,
    "UNKNOWN_FIELD": grpc.StatusCode.UNIMPLEMENTED,
    "UNKNOWN_OP": grpc.StatusCode.UNIMPLEMENTED,
    "EXPIRED": grpc.StatusCode.DEADLINE_EXCEEDED,
    "CANCELLED": grpc.StatusCode.CANCELLED,
}


def refusal(call, *arguments):
    """Makes a unary call that must fail, checks its envelope, and returns the Error inside."""
    try:
        call(*arguments)
    except grpc.RpcError as raised:
        failure = raised
    else:
        raise AssertionError("the call was not refused")
    trailers = dict(failure.trailing_metadata())
    assert "grpc-status-details-bin" in trailers, failure
    details = trailers["grpc-status-details-bin"]
    status = pb.Status.FromString(details)
    error = pb.Error()
    assert len(status.details) == 1 and status.details[0].Unpack(error)
    assert failure.code().value[0] == status.code == error.code
    assert failure.details() == status.message == f"{error.reason}: {error.message}"
    assert len(failure.details().encode()) + len(details) < 4 * KIB
    return error


def outcome(call, *arguments, **options):
    """Makes a unary call that may fail. Returns "OK" and its result, or its reason and None."""
    try:
        return "OK", call(*arguments, **options)
    except grpc.RpcError as failure:
        return failure.details().partition(":")[0], None


def assert_error(error, reason, *fragments):
    assert error is not None
    assert error.reason == reason, error
    assert error.code == CODES[reason].value[0]
    assert error.ByteSize() < 4 * KIB
    assert_mentions(error.message, *fragments)


def assert_mentions(text, *fragments):
    """Each fragment must stand alone: "2" is not found in "32", nor "b" in "but"."""
    for fragment in map(str, fragments):
        before = r"(?<!\w)" if fragment[0].isalnum() else ""
        after = r"(?!\w)" if fragment[-1].isalnum() else ""
        assert re.search(before + re.escape(fragment) + after, text), (fragment, text)


def assert_same_bits(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    same = actual.tobytes() == expected.tobytes()
    assert same, f"{actual} != {expected}"


def assert_solves(a, b, x, **variant):
    assert (x.dtype, x.shape) == (b.dtype, b.shape)
    assert residual_ratio(a, b, x, **variant) < max(16, len(a))


def assert_serving(stub):
    (x,) = stub.run(solve_job([2.0, 1, 4, 3, 5, 8], [2.0, 7, 38], lower=True))
    assert x.tolist() == [1, 2, 3]


def wait_for_metrics(server, **expected):
    """Waits until each named series, less its `linalgd_` prefix, has the value given."""

    def reached():
        metrics = server.metrics()
        return all(metrics[f"linalgd_{name}"] == value for name, value in expected.items())

    wait_until(reached, f"metrics {expected}")


def wait_for_idle(server):
    wait_for_metrics(server, queue_jobs=0, queue_bytes=0, open_streams=0)


def metric_sum(server, name, **labels):
    """The sum over every series of the metric that has these labels."""
    values = [
        value
        for series, value in server.metrics().items()
        if series.partition("{")[0] == f"linalgd_{name}"
        and all(f'{label}="{text}"' in series for label, text in labels.items())
    ]
    assert values, f"no series {name} {labels}"
    return sum(values)


def memory_bytes(server, field):
    """VmRSS for the resident size now, VmHWM for its peak."""
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * KIB
