"""Flags, variables, listeners and the log."""

import json
import os
import re
from contextlib import closing
from http.client import HTTPConnection

import pytest

from support.checks import assert_mentions, assert_serving, refusal
from support.messages import KIB, MIB, job, step
from support.server import HANG_SECONDS, ROOT, Server, run_linalgd
from support.stub import Stub

# flag, its text, the limit that GetServerInfo then reports, and that limit's value.
SETTINGS = [
    ("--memory-bytes", "2GiB", "memory_bytes", 2048 * MIB),
    ("--max-message-bytes", "64KiB", "max_message_bytes", 64 * KIB),
    ("--max-job-bytes", "1000000", "max_job_bytes", 1_000_000),
    ("--queue-bytes", "12MiB", "queue_bytes", 12 * MIB),
    ("--store-bytes", "512MiB", "store_bytes", 512 * MIB),
    ("--queue-jobs", "17", "queue_jobs", 17),
    ("--max-batch", "5", "max_batch", 5),
    ("--max-batch-wait", "250us", "max_batch_wait_us", 250),
    ("--threads", "3", "threads", 3),
    ("--stall-timeout", "1500ms", "stall_timeout_ms", 1500),
    ("--stream-max-age", "2m", "stream_max_age_ms", 120_000),
    ("--drain-timeout", "7s", "drain_timeout_ms", 7000),
    ("--device-timeout", "9s", "device_timeout_ms", 9000),
]

BAD_FLAGS = [
    ("--frobnicate", "1"),
    ("--threads", "0"),
    ("--threads", "many"),
    ("--streams", "0"),
    ("--max-batch", "0"),
    ("--queue-jobs", "-1"),
    ("--store-bytes", "12parsecs"),
    ("--store-bytes", "-1MiB"),
    ("--store-bytes", "99999999999999GiB"),
    ("--data-bytes", "plenty"),
    ("--max-message-bytes", "1KiB"),
    ("--max-message-bytes", "4GiB"),
    ("--max-batch-wait", "-1s"),
    ("--max-batch-wait", "30"),
    ("--stall-timeout", "30"),
    ("--stream-max-age", "30"),
    ("--drain-timeout", "30"),
    ("--device-timeout", "1.5"),
    ("--drain-timeout", "soon"),
    ("--device", "abacus"),
    ("--cpu-target", "mmx"),
    ("--audit-rate", "1.5"),
    ("--audit-rate", "-0.1"),
    ("--log-level", "loud"),
    ("--log-format", "xml"),
    ("--listen", "127.0.0.1:99999"),
    ("--http-listen", "127.0.0.1"),
]


def variable(flag):
    return "LINALGD_" + flag.removeprefix("--").replace("-", "_").upper()


@pytest.mark.parametrize("by_variable", [False, True], ids=["flags", "variables"])
def test_settings_take_effect(serve, by_variable):
    given = {flag: text for flag, text, _, _ in SETTINGS} | {"--streams": "3", "--device": "cpu"}
    if by_variable:
        _, stub = serve(env={variable(flag): text for flag, text in given.items()})
    else:
        _, stub = serve(*(f"{flag}={text}" for flag, text in given.items()))
    info = stub.info()
    expected = {limit: value for _, _, limit, value in SETTINGS}
    assert {limit: info.limits[limit] for limit in expected} == expected
    assert info.devices[0].streams == 3


@pytest.mark.parametrize(("streams", "threads"), [(2, 1), (5, 3), (2, 4)])
def test_cpu_has_no_more_streams_than_threads(serve, streams, threads):
    _, stub = serve("--streams", streams, "--threads", threads)
    assert stub.info().devices[0].streams == min(streams, threads)
    assert_serving(stub)


def test_flag_beats_variable(serve):
    _, stub = serve("--max-batch", 5, env={"LINALGD_MAX_BATCH": "9"})
    assert stub.info().limits["max_batch"] == 5


def test_byte_limits_default_to_shares_of_the_budget(serve):
    limits = serve("--memory-bytes", "1GiB")[1].info().limits
    shares = [limits[name] // MIB for name in ("store_bytes", "queue_bytes", "max_job_bytes")]
    assert shares == [512, 256, 256]


def test_threads_default_to_no_more_than_the_usable_cores(stub):
    assert 1 <= stub.info().limits["threads"] <= len(os.sched_getaffinity(0))


@pytest.mark.parametrize(("flag", "text"), BAD_FLAGS)
def test_bad_flag_is_named(flag, text):
    status, output = run_linalgd(f"{flag}={text}")
    assert status == 2
    assert flag in output


@pytest.mark.parametrize(("flag", "text"), BAD_FLAGS[1:])
def test_bad_variable_is_not_ignored(flag, text):
    status, output = run_linalgd(env={variable(flag): text})
    assert status == 2
    assert flag in output or variable(flag) in output


@pytest.mark.parametrize(
    ("flag", "needed"), [("--data-bytes=1GiB", "--data-dir"), ("--preload-watch", "--preload")]
)
def test_flag_that_needs_another(flag, needed):
    status, output = run_linalgd(flag)
    assert status == 2
    assert f"needs {needed}" in output


def test_help_has_every_flag_and_its_variable():
    status, output = run_linalgd("--help")
    assert status == 0
    folders = ["--preload", "--preload-watch", "--data-dir", "--data-bytes"]
    for flag in ["--listen", "--http-listen", *folders, *(row[0] for row in SETTINGS)]:
        assert_mentions(output, flag, variable(flag))


def test_version():
    status, output = run_linalgd("--version")
    assert status == 0
    assert_mentions(output, (ROOT / "VERSION").read_text().strip())


def on_both_loopbacks(address):
    return [f"{host}:{address.rpartition(':')[2]}" for host in ("127.0.0.1", "[::1]")]


def test_grpc_with_no_host_serves_ipv4_and_ipv6():
    with Server("--listen", ":0") as server:
        for address in on_both_loopbacks(server.address):
            with Stub(address) as stub:
                assert_serving(stub)


def test_http_with_no_host_serves_ipv4_and_ipv6():
    with Server("--http-listen", ":0") as server:
        for address in on_both_loopbacks(server.http_address):
            with closing(HTTPConnection(address, timeout=HANG_SECONDS)) as connection:
                connection.request("GET", "/readyz")
                assert connection.getresponse().status == 200


def test_unix_socket(serve, tmp_path_factory):
    # A socket's path has room for about a hundred bytes, too few for `tmp_path`.
    address = f"unix:{tmp_path_factory.mktemp('unix') / 'socket'}"
    server, stub = serve("--listen", address)
    assert server.address == address
    assert_serving(stub)
    server.restart()
    assert server.stop() == 0


def test_second_server_does_not_take_over_a_live_unix_socket(serve, tmp_path_factory):
    server, stub = serve("--listen", f"unix:{tmp_path_factory.mktemp('unix') / 'socket'}")
    status, output = run_linalgd("--listen", server.address)
    assert status == 1
    assert_mentions(output, server.address)
    assert_serving(stub)


@pytest.mark.parametrize(
    ("flag", "attribute"), [("--listen", "address"), ("--http-listen", "http_address")]
)
def test_busy_port_is_a_clear_failure(server, stub, flag, attribute):
    address = getattr(server, attribute)
    status, output = run_linalgd(flag, address)
    assert status == 1
    assert_mentions(output.splitlines()[-1], address)
    assert_serving(stub)


def test_log_names_the_device_the_simd_target_and_the_addresses(serve):
    server, stub = serve()
    log = server.log()
    assert re.search(rf"device cpu: .*\b{stub.info().cpu_target}\b", log)
    assert f"serving HTTP on {server.http_address}\n" in log
    assert log.endswith(f"serving gRPC on {server.address}\n")


def test_json_log_keeps_user_text_as_text(serve, tmp_path):
    text = 'a "quoted" {} %s back\\slash é\n{"level":"forged"}'
    (folder := tmp_path / text).mkdir()
    server, stub = serve("--log-format", "json", "--log-level", "debug", "--preload", folder)
    refusal(stub.Execute, job({"x": [1.0]}, step(text, "x", "y")))
    assert server.stop() == 0
    records = [json.loads(line) for line in server.log().splitlines()]
    assert all({"time", "level", "message"} <= record.keys() for record in records)
    assert "forged" not in {record["level"] for record in records}

    status, output = run_linalgd("--log-format", "json", "--preload", folder / "absent")
    assert status == 1
    assert text in json.loads(output.splitlines()[-1])["message"]


def test_log_never_has_a_whole_id(serve):
    server, stub = serve("--log-level", "debug")
    resident, missing = stub.put([1.0]), "sha256:" + "ab" * 32
    refusal(stub.get, missing)
    assert server.stop() == 0
    assert resident not in server.log() and missing not in server.log()
