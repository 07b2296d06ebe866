"""A server with a kernel that is wrong on purpose finds that out, and sends no wrong answer."""

import re

import grpc
import numpy as np
import pytest

import linalgd
from support.cli import Linalgctl
from support.messages import job, step
from support.server import Server, run_linalgd

EVERY_TARGET = "AVX3 AVX2 SSE4 NEON SCALAR"
TESTED_LENGTH = 100  # The self-test has rows of this length,
UNTESTED_LENGTH = 777  # and none of this.
DISABLED = 'linalgd_kernel_disabled{device="cpu",op="argmin"}'


def faulty(targets, length):
    """What makes a server's argmin and argmax wrong on float32 rows of this length."""
    env = {"FAULTY_TARGETS": targets, "FAULTY_LENGTH": str(length)}
    return {"program": "linalgd_faulty", "env": env}


def audits(server):
    metrics = server.metrics()
    series = 'linalgd_audits_total{{device="cpu",result="{}"}}'
    return {result: metrics[series.format(result)] for result in ("pass", "fail", "skipped")}


def wrong_answers(client, length, calls=20):
    rows = np.random.default_rng(1).standard_normal((calls, length), np.float32)
    return sum(client.argmin(row) != row.argmin() for row in rows)


@pytest.fixture(scope="module")
def widest(server):
    with linalgd.connect(server.address) as client:
        return client.info().cpu_target


def test_a_sound_server_keeps_its_widest_target(server):
    assert "self-test of cpu" in server.log()
    assert "failed" not in server.log().replace("failed job", "")


def test_a_target_that_fails_at_start_up_gives_way(widest):
    with (
        Server(**faulty(widest, TESTED_LENGTH)) as server,
        linalgd.connect(server.address) as client,
    ):
        assert re.search(f"warning the SIMD target {widest} failed its self-test", server.log())
        assert client.info().cpu_target != widest
        assert wrong_answers(client, TESTED_LENGTH) == 0
        assert server.metrics()[DISABLED] == 1


def test_a_kernel_that_fails_on_every_target_is_refused_and_the_rest_serve(widest):
    with (
        Server(**faulty(EVERY_TARGET, TESTED_LENGTH)) as server,
        linalgd.connect(server.address) as client,
    ):
        assert client.info().cpu_target == widest
        with pytest.raises(linalgd.Error, match="passed its check") as caught:
            client.argmin(np.ones(3, np.float32))
        assert caught.value.reason == "INTERNAL"
        assert client.argmin(np.array([2.0, 1.0])) == 1


def test_the_thorough_self_test_names_the_target_at_fault():
    status, table = run_linalgd(
        "--self-test", "--cpu-target", "scalar", timeout=600, **faulty("SCALAR", 139)
    )
    assert status == 1
    failed = re.findall(r"\| cpu (\w+) +\| (\w+) +\| (\w+) .* FAILED", table)
    assert failed == [("SCALAR", "argmin", "float32"), ("SCALAR", "argmax", "float32")]


def test_without_audits_a_fault_that_the_self_test_lacks_gets_through(widest, tmp_path):
    with (
        Server("--audit-rate", 0, **faulty(widest, UNTESTED_LENGTH)) as server,
        linalgd.connect(server.address) as client,
    ):
        assert wrong_answers(client, UNTESTED_LENGTH) == 20
        bench = f"bench argmin --n {UNTESTED_LENGTH} --seconds 0.1"
        status, _, stderr = Linalgctl(server.address, tmp_path).run(bench)
        assert status != 0 and "a wrong answer" in stderr


def test_an_audit_catches_it_with_no_wrong_reply(widest):
    with (
        Server("--audit-rate", 1, **faulty(widest, UNTESTED_LENGTH)) as server,
        linalgd.connect(server.address) as client,
    ):
        assert server.metrics()[DISABLED] == 0
        assert wrong_answers(client, UNTESTED_LENGTH) == 0
        assert audits(server) == {"pass": 20, "fail": 1, "skipped": 0}
        assert server.metrics()[DISABLED] == 1
        kernel = re.escape(f"cpu: argmin of float32 ({widest})")
        assert re.search(
            rf"error {kernel} on \[{UNTESTED_LENGTH}\] .* failed its audit", server.log()
        )
        assert re.search(f"warning {kernel} is switched off", server.log())


def test_a_job_that_fails_on_every_target_fails_alone():
    with (
        Server("--audit-rate", 1, **faulty(EVERY_TARGET, UNTESTED_LENGTH)) as server,
        linalgd.connect(server.address) as client,
    ):
        with pytest.raises(linalgd.Error) as caught:
            wrong_answers(client, UNTESTED_LENGTH)
        assert caught.value.reason == "INTERNAL"
        assert wrong_answers(client, TESTED_LENGTH) == 0
        assert server.metrics()[DISABLED] == 0


def test_a_rate_below_one_audits_some_jobs_and_not_all():
    with Server("--audit-rate", 0.5) as server, linalgd.connect(server.address) as client:
        assert wrong_answers(client, TESTED_LENGTH, calls=100) == 0
        assert 0 < audits(server)["pass"] < 90


def test_a_jobs_timeout_stops_the_audit_of_a_long_operation(serve):
    _, stub = serve("--audit-rate", 1)
    # The product takes a small part of the timeout, and judging every entry many times as long.
    x = stub.put(np.ones((1000, 1000), np.float32))
    steps = [step("matmul", "x x", "y"), step("argmin", "y", "i")]
    square = job({"x": x}, *steps, returns="i", timeout_seconds=0.3)
    with pytest.raises(grpc.RpcError, match="deadline passed while it ran"):
        stub.Execute(square)
