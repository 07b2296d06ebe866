"""The sample HAProxy configuration, with only its addresses changed."""

import re
import socket
import struct
from contextlib import ExitStack

import numpy as np
import pytest

import linalgd
from support.checks import metric_sum
from support.haproxy import haproxy
from support.messages import MIB, argmin_job
from support.server import HANG_SECONDS, Server, wait_until
from support.stub import Stub


def test_it_spreads_one_connections_calls_and_drops_a_stopped_replica(tmp_path):
    with ExitStack() as stack:
        replicas = [stack.enter_context(Server()) for _ in range(3)]
        address = stack.enter_context(haproxy(tmp_path, replicas))
        log = tmp_path / "haproxy.log"
        client = stack.enter_context(linalgd.connect(address, timeout=HANG_SECONDS))
        factor = client.put([2.0, 1, 4, 3, 5, 8])

        def solve_many():
            for _ in range(100):
                assert client.solve_triangular(factor, [2, 7, 38], lower=True).tolist() == [1, 2, 3]

        solve_many()
        for replica in replicas:
            assert metric_sum(replica, "jobs_total", op="solve_triangular", code="OK") >= 5
        assert replicas[0].stop() == 0
        solve_many()
        wait_until(lambda: "replica-1 is DOWN" in log.read_text(), "HAProxy's check")
        assert set(re.findall(r"(replica-\d) is DOWN", log.read_text())) == {"replica-1"}


def test_replicas_get_even_shares_even_if_one_holds_a_stream(tmp_path):
    with ExitStack() as stack:
        replicas = [stack.enter_context(Server()) for _ in range(3)]
        stub = stack.enter_context(Stub(stack.enter_context(haproxy(tmp_path, replicas))))
        job, calls = argmin_job(np.float32([3, 1, 2])), 1500
        stream = stack.enter_context(stub.stream(timeout=10 * HANG_SECONDS))
        stream.send_job(1, job)
        assert stream.answer().reason == "OK"
        for _ in range(calls):
            stub.Execute(job)
        shares = [metric_sum(replica, "jobs_total", code="OK") / calls for replica in replicas]
        # Nearly six standard deviations. With two draws, the replica with the stream gets a ninth.
        assert shares == pytest.approx([1 / 3] * 3, abs=0.07)


def first_settings(address):
    """What an HTTP/2 server announces, as {identifier: value}."""
    host, port = address.split(":")
    empty_settings = bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
    with socket.create_connection((host, int(port)), HANG_SECONDS) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + empty_settings)
        with connection.makefile("rb") as reply:
            header = reply.read(len(empty_settings))
            assert header[3:] == empty_settings[3:]
            return dict(struct.iter_unpack(">HI", reply.read(int.from_bytes(header[:3], "big"))))


def test_an_upload_may_send_a_mebibyte_in_each_round_trip(server, tmp_path):
    initial_window_size, default = 4, 65_535
    with haproxy(tmp_path, [server]) as address:
        assert first_settings(address).get(initial_window_size, default) >= MIB
