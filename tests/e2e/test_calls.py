"""Calls of unusual form, on a server with several pollers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from support.checks import (
    assert_error,
    assert_serving,
    metric_sum,
    refusal,
    wait_for_idle,
    wait_for_metrics,
)
from support.http2 import Http2Client, framed
from support.messages import KIB, argmin_job, job, step, to_array
from support.protos import pb
from support.server import HANG_SECONDS, Server, wait_until
from support.stub import Stub

SMALL = argmin_job([3.0, 1, 2])


@pytest.fixture(scope="module")
def server():
    """Has four pollers. It must exit cleanly after all that this file does to it."""
    with Server("--threads", 8, "--drain-timeout", "10m") as running:
        yield running
        wait_for_idle(running)
        assert running.stop() == 0


def send_many(stub, method, requests):
    call = stub.channel.stream_unary(f"/linalgd.v1.Linalg/{method}")
    return call(iter(requests), timeout=HANG_SECONDS)


@pytest.mark.parametrize("method", ["Execute", "GetServerInfo"])
def test_unary_call_with_no_request(stub, method):
    assert_error(refusal(send_many, stub, method, []), "BAD_REQUEST")


def test_unary_call_answers_the_first_of_two_requests(stub):
    requests = [SMALL.SerializeToString(), argmin_job([0.0]).SerializeToString()]
    assert to_array(pb.Result.FromString(send_many(stub, "Execute", requests)).tensors[0]) == 1


def test_unknown_method(stub):
    with pytest.raises(grpc.RpcError) as raised:
        stub.raw_call("Invert", b"")
    assert raised.value.code() == grpc.StatusCode.UNIMPLEMENTED


@pytest.mark.parametrize("method", ["Execute", "ExecuteStream"])
def test_connection_lost_at_any_point_of_a_call_leaves_nothing_behind(server, stub, method):
    message = SMALL if method == "Execute" else pb.StreamRequest(tag=1, job=SMALL)
    request = framed(message.SerializeToString())
    for sent in (0, 3, len(request) // 2, len(request)):
        for settled in (False, True):
            with Http2Client(server.address) as client:
                for _ in range(20):
                    client.send(client.start(method), request[:sent])
                if settled:
                    client.ping()
    assert_serving(stub)
    wait_for_idle(server)


def test_brief_and_longer_jobs_from_many_connections_get_their_own_answers(server):
    callers = 8
    together = threading.Barrier(callers, timeout=HANG_SECONDS)

    def search(least):
        row = np.ones(100 * KIB if least % 5 == 0 else 400, "int8")
        row[least] = 0
        return argmin_job(row)

    def call(caller):
        tags = range(50 * caller, 50 * (caller + 1))
        with Stub(server.address) as stub, stub.stream() as stream:
            together.wait()
            stream.send_frames(pb.StreamRequest(tag=tag, job=search(tag)) for tag in tags)
            for tag in tags[:10]:
                assert stub.run(search(tag)) == [tag]
            return {tag: answer.arrays for tag, answer in stream.finish().items()}

    with ThreadPoolExecutor(callers) as pool:
        answers = [item for own in pool.map(call, range(callers)) for item in own.items()]
    assert sorted(answers) == [(tag, [tag]) for tag in range(50 * callers)]


def test_brief_job_runs_beside_a_busy_worker(serve, rng):
    server, stub = serve("--threads", 1)
    points = stub.put(rng.standard_normal((200_000, 2), "float32"))
    endless = job({"p": points}, step("nearest", "p p", "i s", k=1), returns="i")
    blocker = stub.submit(endless)
    wait_for_metrics(server, queue_jobs=1)
    wait_until(lambda: metric_sum(server, "tenant_device_seconds_total") > 0.1, "it to start")
    assert to_array(stub.Execute(SMALL).tensors[0]) == 1
    assert not blocker.done()
    blocker.cancel()
