"""What is tried again, what is not, and what the caller hears in the end."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import linalgd
from python.mock_server import ANSWER, MockServer, refuse
from support.checks import metric_sum
from support.protos import pb
from support.sdk import raises, refusing_address
from support.server import wait_until

UNAVAILABLE = grpc.StatusCode.UNAVAILABLE
LARGE = np.zeros(100_000)
STREAMED_ANSWER = [pb.StreamResponse(result=ANSWER)]


def chunked_answer(*pieces):
    tensor = pb.Tensor(dtype=pb.DTYPE_INT8, shape=[4], chunked=True)
    frames = [pb.StreamResponse(chunk=pb.Chunk(data=data, last=last)) for data, last in pieces]
    return [pb.StreamResponse(result=pb.Result(tensors=[tensor])), *frames]


@pytest.mark.parametrize("reason", ["QUEUE_FULL", "DRAINING"])
def test_a_busy_server_is_tried_until_it_answers(connect, reason):
    with MockServer(*[refuse(UNAVAILABLE, reason)] * 6, ANSWER) as mock:
        assert connect(mock).argmin([1]) == 7
    assert len(mock.requests) == 7


def test_retries_back_off_and_end_at_the_deadline_with_the_last_refusal(connect):
    with MockServer(refuse(UNAVAILABLE, "QUEUE_FULL")) as mock:
        start = time.monotonic()
        with raises("QUEUE_FULL") as raised:
            connect(mock).argmin([1], timeout=1)
        assert time.monotonic() - start >= 0.99
    assert raised.value.code == "UNAVAILABLE"
    assert 2 <= len(mock.requests) <= 12


def test_a_lost_device_is_tried_twice_more(connect):
    with MockServer(refuse(UNAVAILABLE, "DEVICE_LOST")) as mock, raises("DEVICE_LOST"):
        connect(mock).argmin([1])
    assert len(mock.requests) == 3


@pytest.mark.parametrize(
    ("code", "reason"),
    [("INTERNAL", "INTERNAL"), ("RESOURCE_EXHAUSTED", "OUT_OF_MEMORY"), ("ABORTED", "NEW_REASON")],
)
def test_other_failures_are_not_retried(connect, code, reason):
    with MockServer(refuse(grpc.StatusCode[code], reason)) as mock, raises(reason) as raised:
        connect(mock).argmin([1])
    assert (raised.value.code, len(mock.requests)) == (code, 1)


@pytest.mark.parametrize(
    "first",
    [
        [],
        [pb.StreamResponse(drain=pb.Drain(shutdown=True))],
        [pb.StreamResponse(error=pb.Error(code=14, reason="DRAINING"))],
        chunked_answer((b"ab", False)),
    ],
    ids=["nothing", "drain", "error", "half a reply"],
)
def test_a_job_that_its_stream_left_unanswered_is_sent_again(connect, first):
    with MockServer(first, STREAMED_ANSWER) as mock:
        assert connect(mock).argmin(LARGE) == 7
    assert len(mock.requests) == 2


@pytest.mark.parametrize(
    ("operand", "answer"),
    [
        ([1], pb.Result()),
        ([1], pb.Result(tensors=[pb.Tensor(dtype=pb.DTYPE_INT64, data=b"short")])),
        ([1], pb.Result(tensors=[pb.Tensor(dtype=pb.DTYPE_INT8, data=b"long")])),
        ([1], pb.Result(tensors=[pb.Tensor(dtype=999, data=b"?")])),
        (LARGE, chunked_answer((b"abc", True))),
        (LARGE, chunked_answer((b"abcde", True))),
    ],
    ids=["no tensor", "short", "long", "unknown dtype", "few chunks", "many chunks"],
)
def test_a_malformed_reply_is_never_misread(connect, operand, answer):
    with MockServer(answer) as mock, raises("INTERNAL", "malformed"):
        connect(mock).argmin(operand)


@pytest.mark.parametrize("rows", [1, 50_000], ids=["one message", "chunks"])
def test_a_full_queue_never_reaches_the_caller(serve, connect, rows):
    server = serve("--queue-jobs", "2", "--max-batch-wait", "20ms")
    client, x = connect(server), np.tile(np.eye(12, dtype="int8"), (rows, 1, 1))
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda row: client.argmax(x[:, row]), range(12)))
    assert [set(answer.tolist()) for answer in answers] == [{row} for row in range(12)]
    assert metric_sum(server, "rejected_total", reason="QUEUE_FULL") > 0


@pytest.mark.parametrize("operand", [[1], LARGE], ids=["one message", "chunks"])
def test_with_no_server_the_error_says_where_and_what_to_do(connect, operand):
    with refusing_address() as address:
        client = connect(address, timeout=0.3)
        for call in (lambda: client.argmin(operand), client.tensors, client.info):
            with raises("UNREACHABLE", f"no server answers at {address}.*`linalgd`") as raised:
                call()
            assert raised.value.code == "UNAVAILABLE"


def test_a_call_warns_and_waits_for_a_server_that_starts_late(serve, caplog, monkeypatch):
    monkeypatch.setattr("linalgd._retry._WARN_AFTER_SECONDS", 0.2)
    server = serve()
    server.kill()
    with linalgd.connect(server.address) as client, ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.argmin, [2, 1])
        wait_until(lambda: caplog.records, "the warning")
        server.restart()
        assert call.result() == 1
    ((logger, level, text),) = caplog.record_tuples
    assert (logger, level) == ("linalgd", logging.WARNING)
    assert server.address in text
