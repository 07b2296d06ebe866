"""The C++ SDK carries on when replicas freeze, certificates change and names move."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from support.certificates import Authority
from support.checks import metric_sum, wait_for_metrics
from support.cpp_client import CppClient
from support.name_server import NameServer
from support.process import frozen
from support.replicas import ADDRESS_KINDS, LATE, late_calls, three_replicas
from support.sdk import jobs_done, port_of, raises
from support.secured import tls_flags
from support.server import Server, wait_until
from support.tls_files import install, install_new_authority

X = np.arange(3, dtype="int32")


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda to, **options: stack.enter_context(closing(CppClient(to, **options)))


def assert_answers(client, timeout=None):
    assert client.call("argmax", X, timeout=timeout) == 2


def reach(client, server):
    """Calls until that replica has answered."""
    before = jobs_done(server)
    wait_until(lambda: assert_answers(client) or jobs_done(server) > before, "a job to reach it")


@pytest.mark.parametrize("address_kind", ADDRESS_KINDS)
def test_each_thread_has_at_most_one_late_call_and_the_replica_returns(connect, address_kind):
    with three_replicas(address_kind) as (servers, address):
        client = connect(address)
        for server in servers:
            reach(client, server)
        operands = [np.arange(size, dtype="int32") for size in (3, 3, 3, 300_000)]
        with frozen(servers[1]), ThreadPoolExecutor(len(operands)) as pool:
            assert max(pool.map(lambda x: late_calls(client, x), operands)) == 1
            assert late_calls(client, X) == 0
        reach(client, servers[1])


def test_calls_that_are_not_jobs_pass_over_a_frozen_replica(connect):
    with three_replicas("commas") as (servers, address):
        client = connect(address)
        for server in servers:
            reach(client, server)
        handle = client.put(X)
        with frozen(servers[0]):
            with raises("EXPIRED"):
                client.info(timeout=LATE)
            client.info()
            client.tensors()
            client.delete(handle)


def test_slow_jobs_leave_a_healthy_replica_in_use(connect):
    with Server("--max-batch-wait", "1s") as server, ThreadPoolExecutor(1) as pool:
        client = connect(server.address)
        patient = pool.submit(assert_answers, client)
        wait_for_metrics(server, queue_jobs=1)
        for _ in range(3):
            with raises("EXPIRED"):
                client.call("argmin", X, timeout=0.05)
        patient.result()
        assert_answers(client)


@pytest.mark.parametrize("max_age", ["5m", "300ms"], ids=["young stream", "draining stream"])
def test_a_job_that_is_given_up_on_stops(connect, max_age):
    with Server("--threads", "1", "--stream-max-age", max_age, "--stall-timeout", "10m") as server:
        job = connect(server.address).job()
        # Its timeout alone does not stop a chain of solves, which takes far longer than LATE.
        x = a = job.call("fill", np.float64(0), shape=[2500, 2500])
        for _ in range(60):
            x = job.call("solve_triangular", a, x, lower=True, unit_diagonal=True)
        with raises("EXPIRED"):
            job.run(job.call("sum", x), timeout=LATE)
        wait_for_metrics(server, queue_jobs=0)
        assert metric_sum(server, "jobs_total", code="CANCELLED") == 1


def test_a_client_follows_its_server_to_a_new_authority(connect, tmp_path):
    flags, files = install_new_authority(tmp_path, "old")
    with Server(*flags) as old:
        client = connect(old.address, **files)
        assert_answers(client)
    flags, _ = install_new_authority(tmp_path, "new")
    with Server(*flags, "--listen", old.address):
        assert_answers(client)


def test_a_refused_certificate_is_replaced(connect, tmp_path):
    ours, theirs = Authority(tmp_path, "ours"), Authority(tmp_path, "theirs")
    with Server(*tls_flags(ours.issue("server")), "--tls-client-ca", ours.cert) as server:
        client = connect(server.address, **install(tmp_path / "tls", ours, theirs.issue("client")))
        with raises("UNREACHABLE"):
            assert_answers(client, timeout=LATE)
        (tmp_path / "tls").unlink()  # Files that are missing for a while end nothing.
        with raises("UNREACHABLE"):
            assert_answers(client, timeout=LATE)
        install(tmp_path / "tls", ours, ours.issue("client"))
        assert_answers(client)


def test_failed_look_ups_are_repeated_about_once_a_second(connect, server):
    # With gRPC's own backoff, the look-up after these comes some 43 s after the first.
    with NameServer("127.0.0.1", denials=7) as names:
        start = time.monotonic()
        assert_answers(connect(names.address(port_of(server))), timeout=25)
        assert names.denials == 0
        assert time.monotonic() - start > 2, "the name server was flooded"


def test_a_name_is_looked_up_again_when_its_server_goes(connect):
    with three_replicas("commas") as (servers, _), NameServer("127.0.0.1") as names:
        client = connect(names.address(port_of(servers[0])))
        assert_answers(client)
        names.hosts = ["127.0.0.2"]
        servers[0].kill()
        assert_answers(client, timeout=20)  # gRPC's own wait between look-ups is 30 s.
        assert jobs_done(servers[1]) == 1


def test_a_late_call_while_the_name_fails_keeps_the_connection(connect):
    with Server("--max-batch-wait", "1500ms") as server, NameServer("127.0.0.1") as names:
        client = connect(names.address(port_of(server)))
        assert_answers(client)
        names.denials = math.inf
        with frozen(server), raises("EXPIRED"):
            assert_answers(client, timeout=0.05)
        assert_answers(client, timeout=15)
