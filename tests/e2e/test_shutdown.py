"""SIGTERM finishes what was admitted and exits 0."""

import signal
import time
import urllib.error
import urllib.request

import grpc
import numpy as np
import pytest

from support.checks import assert_error, refusal, wait_for_metrics
from support.messages import argmin_job, chunked, to_array
from support.protos import health_pb
from support.server import HANG_SECONDS

ROW = np.array([[3.0, 1, 2]])
# Longer than any test waits, so a server that sits out its drain time fails.
PATIENT = ("--drain-timeout", "10m")


def start_upload(stream):
    stream.send_job(1, argmin_job(chunked(ROW)))
    stream.send_chunks(1, ROW.tobytes()[:8], last=False)
    # Frames are read in order, so this answer shows that the upload was admitted.
    assert stream.ask(2, argmin_job(ROW)).arrays == [1]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_idle_server_with_an_open_connection_exits(serve, number):
    server, stub = serve(*PATIENT)
    stub.info()
    server.terminate(number)
    assert server.wait() == 0


def test_queued_jobs_are_finished(serve):
    server, stub = serve(*PATIENT, "--max-batch-wait", "10m")
    calls = [stub.submit(argmin_job(ROW)) for _ in range(5)]
    with stub.stream() as stream:
        for tag in range(5):
            stream.send_job(tag, argmin_job(ROW))
        wait_for_metrics(server, queue_jobs=10)
        server.terminate()
        assert [to_array(call.result().tensors[0]) for call in calls] == [1] * 5
        assert [answer.arrays for answer in stream.answers(5).values()] == [[1]] * 5
    assert server.wait() == 0


def test_idle_stream_and_health_watch_are_told_and_do_not_hold_up_the_exit(serve):
    server, stub = serve(*PATIENT)
    watch = stub.Watch(health_pb.HealthCheckRequest(), timeout=None)
    assert next(watch).status == health_pb.HealthCheckResponse.SERVING
    with stub.stream(timeout=None) as stream:
        wait_for_metrics(server, open_streams=1)
        server.terminate()
        assert stream.drain_notice().shutdown
        assert next(watch).status == health_pb.HealthCheckResponse.NOT_SERVING
        assert server.wait() == 0
        assert stream.call.code() == grpc.StatusCode.UNAVAILABLE
        assert stream.call.details().startswith("DRAINING: ")


def test_every_health_watcher_is_told_though_others_have_left(serve):
    server, stub = serve(*PATIENT, "--threads", 8)
    watches = [stub.Watch(health_pb.HealthCheckRequest()) for _ in range(100)]
    assert {next(watch).status for watch in watches} == {health_pb.HealthCheckResponse.SERVING}
    for watch in watches[::2]:
        watch.cancel()
    server.terminate()
    told = {next(watch).status for watch in watches[1::2]}
    assert told == {health_pb.HealthCheckResponse.NOT_SERVING}
    assert server.wait() == 0


def test_draining_server_refuses_new_jobs_but_lets_an_upload_finish(serve):
    server, stub = serve(*PATIENT)
    with stub.stream() as stream:
        start_upload(stream)
        server.terminate()
        assert stream.drain_notice().shutdown
        # Long enough that an idle stream would have been closed.
        time.sleep(0.6)

        assert_error(stream.ask(2, argmin_job(ROW)).error, "DRAINING")
        assert_error(refusal(stub.Execute, argmin_job(ROW)), "DRAINING")
        health = stub.Check(health_pb.HealthCheckRequest())
        assert health.status == health.NOT_SERVING
        with pytest.raises(urllib.error.HTTPError, match="503"):
            urllib.request.urlopen(f"{server.http_url}/readyz", timeout=HANG_SECONDS)
        with urllib.request.urlopen(f"{server.http_url}/healthz", timeout=HANG_SECONDS) as alive:
            assert alive.status == 200

        stream.send_chunks(1, ROW.tobytes()[8:])
        assert stream.answers(1)[1].arrays == [1]
    assert server.wait() == 0


def test_abandoned_upload_holds_up_the_exit_only_for_the_drain_timeout(serve):
    server, stub = serve("--drain-timeout", "1s", "--stall-timeout", "10m")
    with stub.stream(timeout=None) as stream:
        start_upload(stream)
        server.terminate()
        assert stream.drain_notice().shutdown
        assert server.wait() == 0
        with pytest.raises(grpc.RpcError):
            stream.answer()
