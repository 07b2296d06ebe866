"""More connections than the server has file descriptors."""

import ctypes
import os
import resource
import socket
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from support.checks import assert_serving
from support.process import descriptor_count
from support.protos import pb
from support.server import HANG_SECONDS, Server, wait_until
from support.stub import Stub

LIMIT = 256
QUICK_RECONNECTS = [("grpc.initial_reconnect_backoff_ms", 100)]


@pytest.fixture(params=["tcp", "unix"])
def limited(request, tmp_path_factory):
    """A server that cannot raise its limit."""
    path = tmp_path_factory.mktemp("unix") / "socket"
    flags = ["--listen", f"unix:{path}"] if request.param == "unix" else []
    with Server(*flags, open_files=(LIMIT, LIMIT)) as server:
        yield server


def connect(address):
    kind, _, place = address.partition(":")
    if kind != "unix":
        return socket.create_connection((kind, int(place)), HANG_SECONDS)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(HANG_SECONDS)
    connection.connect(place)
    return connection


@contextmanager
def burst(server):
    with ExitStack() as connections:
        for _ in range(LIMIT + 100):
            connections.enter_context(connect(server.address))
        wait_until(lambda: descriptor_count(server) > LIMIT // 2, "the server to accept")
        time.sleep(0.1)  # For it to reach its limit, wherever it has put that.
        yield
    wait_until(lambda: descriptor_count(server) < LIMIT // 2, "the server to close its ends")


def test_old_clients_are_served_throughout_and_new_ones_afterwards(limited):
    with Stub(limited.address) as earlier:
        assert_serving(earlier)
        for _ in range(3):
            with burst(limited):
                assert_serving(earlier)
            with Stub(limited.address, QUICK_RECONNECTS) as later:
                # The burst's last connections may still be in the listener's backlog.
                later.GetServerInfo(pb.GetServerInfoRequest(), wait_for_ready=True)
                assert_serving(later)
            assert_serving(earlier)


def test_probes_and_metrics_answer_meanwhile(limited):
    with burst(limited):
        for path in ("healthz", "readyz", "metrics"):
            with urlopen(f"{limited.http_url}/{path}", timeout=HANG_SECONDS) as reply:
                assert reply.status == 200


def test_soft_limit_is_raised_to_the_hard_one():
    hard = 3 * LIMIT
    with Server(open_files=(LIMIT, hard)) as server, Stub(server.address) as stub:
        assert resource.prlimit(server.pid, resource.RLIMIT_NOFILE) == (hard, hard)
        assert server.metrics()["process_max_fds"] == hard
        with burst(server):
            assert_serving(stub)


def test_probes_answer_beside_more_connections_than_select_can_watch(server):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with ExitStack() as connections:
        for _ in range(1020):
            connections.enter_context(connect(server.address))
        wait_until(lambda: descriptor_count(server) > 1024, "the server to accept")
        assert probe(server, "readyz") == 200


def probe(server, path):
    try:
        with urlopen(f"{server.http_url}/{path}", timeout=HANG_SECONDS) as reply:
            return reply.status
    except HTTPError as error:
        return error.code


def listening_socket(server):
    """Our own copy of the socket on which the server accepts gRPC connections."""
    pidfd_getfd = 438
    port = int(server.address.rpartition(":")[2])
    with os.fdopen(os.pidfd_open(server.pid)) as process:
        for entry in Path(f"/proc/{server.pid}/fd").iterdir():
            if not os.readlink(entry).startswith("socket:"):
                continue
            copy = ctypes.CDLL(None).syscall(pidfd_getfd, process.fileno(), int(entry.name), 0)
            candidate = socket.socket(fileno=copy)
            if candidate.getsockname()[1:2] == (port,):
                return candidate
            candidate.close()
    raise AssertionError("the server has no such socket")


def test_probes_fail_if_the_listener_dies():
    with Server() as server:
        with listening_socket(server) as listening:
            assert [probe(server, "healthz"), probe(server, "readyz")] == [200, 200]
            listening.shutdown(socket.SHUT_RDWR)
        wait_until(lambda: probe(server, "healthz") == 503, "the probe to fail")
        assert probe(server, "readyz") == 503
        assert "the gRPC listener has died" in server.log()
