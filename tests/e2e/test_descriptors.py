"""More connections than the server has file descriptors."""

import resource
import socket
import time
from contextlib import ExitStack, contextmanager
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
