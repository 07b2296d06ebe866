"""The HTTP port: metrics and probes."""

import gzip
import http.client
import re
import subprocess

import numpy as np
import pytest

from support.checks import metric_sum, refusal, wait_for_idle
from support.messages import argmin_job, job, solve_job, step
from support.protos import pb
from support.server import HANG_SECONDS, ROOT

DURATIONS = [f"{part}_duration_seconds" for part in ("job", "queue", "kernel", "transfer")]
FAMILIES = {
    "counter": [
        "jobs_total",
        "rejected_total",
        "device_busy_seconds_total",
        "payload_bytes_total",
        "store_lookups_total",
        "store_evictions_total",
        "data_loads_total",
        "fallback_jobs_total",
        "audits_total",
        "tenant_device_seconds_total",
        "tenant_jobs_total",
        "tenant_queue_full_total",
    ],
    "histogram": [*DURATIONS, "step_duration_seconds", "batch_size"],
    "gauge": [
        "queue_jobs",
        "queue_bytes",
        "store_bytes",
        "store_capacity_bytes",
        "data_bytes",
        "device_up",
        "kernel_disabled",
        "open_streams",
        "build_info",
        "store_copy_bytes",
        "tenant_data_bytes",
        "tenant_queue_jobs",
        "tenant_store_bytes",
        "tenant_weight",
    ],
}
LADDER = [
    *(float(f"{digits}e{power}") for power in range(-5, 1) for digits in (1, 2.5, 5)),
    10,
    np.inf,
]
ROW = [[3.0, 1, 2]]


def fetch(server, path, headers=None):
    connection = http.client.HTTPConnection(server.http_address, timeout=HANG_SECONDS)
    connection.request("GET", path, headers=headers or {})
    reply = connection.getresponse()
    body = reply.read()
    connection.close()
    return reply, body


def test_every_family_is_there_from_the_start(serve):
    server, _ = serve()
    reply, body = fetch(server, "/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    types = dict(re.findall(r"^# TYPE linalgd_(\S+) (\S+)$", body.decode(), re.MULTILINE))
    assert types == {name: kind for kind, names in FAMILIES.items() for name in names}


def test_promtool_accepts_a_scrape(server, stub):
    stub.run(argmin_job(ROW))
    scrape = fetch(server, "/metrics")[1]
    done = subprocess.run(["promtool", "check", "metrics"], input=scrape, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_process_and_build_series(server):
    metrics = server.metrics()
    assert "process_cpu_seconds_total" in metrics
    for name in ("resident_memory_bytes", "virtual_memory_bytes", "open_fds", "start_time_seconds"):
        assert metrics[f"process_{name}"] > 0
    assert metrics['linalgd_device_up{device="cpu"}'] == 1
    assert metric_sum(server, "build_info", version=(ROOT / "VERSION").read_text().strip()) == 1


@pytest.mark.parametrize("name", DURATIONS)
def test_bucket_ladder_prints_exactly(server, name):
    prefix = f'linalgd_{name}_bucket{{op="argmin",le="'
    bounds = [series[len(prefix) : -2] for series in server.metrics() if series.startswith(prefix)]
    assert list(map(float, bounds)) == LADDER
    assert max(map(len, bounds)) <= len("0.000025")


def test_jobs_are_counted_by_operation_and_code(serve):
    server, stub = serve()
    resident = stub.put(ROW)
    stub.get(resident)
    refusal(stub.get, "sha256:" + "0" * 64)
    with stub.stream() as stream:
        for tag in range(3):
            stream.ask(tag, argmin_job(resident))
    stub.run(job({"x": ROW}, step("argmin", "x", "i"), step("argmax", "i", "j")))
    refusal(stub.run, solve_job([0.0], [1.0], lower=True))
    refusal(stub.run, argmin_job(ROW, op="eigen"))
    wait_for_idle(server)

    counted = {
        (re.search(r'op="(\w+)"', series)[1], re.search(r'code="(\w+)"', series)[1]): value
        for series, value in server.metrics().items()
        if series.startswith("linalgd_jobs_total") and value
    }
    assert counted == {
        ("put", "OK"): 1,
        ("get", "OK"): 1,
        ("get", "NOT_FOUND"): 1,
        ("argmin", "OK"): 3,
        ("chain", "OK"): 1,
        ("solve_triangular", "INVALID_ARGUMENT"): 1,
        ("unknown", "UNIMPLEMENTED"): 1,
    }
    assert metric_sum(server, "store_lookups_total", result="hit") == 4
    assert metric_sum(server, "store_lookups_total", result="miss") == 1
    assert metric_sum(server, "rejected_total", reason="UNKNOWN_OP") == 1
    for name in DURATIONS:
        assert metric_sum(server, f"{name}_count", op="argmin") == 3


def test_bytes_and_times_of_one_job(serve):
    server, stub = serve("--max-batch-wait", "100ms")
    report = stub.Execute(argmin_job(np.ones((10, 100), "float32"))).report
    wait_for_idle(server)
    assert metric_sum(server, "payload_bytes_total", direction="in") == 4000
    assert metric_sum(server, "payload_bytes_total", direction="out") == 80
    assert metric_sum(server, "queue_duration_seconds_sum") == pytest.approx(report.queue_seconds)
    assert metric_sum(server, "kernel_duration_seconds_sum") == pytest.approx(report.kernel_seconds)
    assert metric_sum(server, "job_duration_seconds_sum") > report.queue_seconds
    assert metric_sum(server, "job_duration_seconds_bucket", le="0.05") == 0
    assert metric_sum(server, "device_busy_seconds_total", device="cpu") > 0


def test_request_text_adds_no_series(serve):
    server, stub = serve()
    before = server.metrics().keys()
    with stub.stream() as stream:
        for tag in range(0, 4000, 4):
            stream.send_job(tag, argmin_job(ROW, op=f"op{tag}"))
            stream.send_job(tag + 1, argmin_job(f"sha256:{tag:064x}"))
            stream.send_job(tag + 2, argmin_job(pb.Tensor(dtype=100 + tag)))
            stream.send_job(tag + 3, argmin_job(ROW, **{f"attribute{tag}": 1}))
        assert len(stream.finish()) == 4000
    fetch(server, "/some/path")
    assert server.metrics().keys() == before


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probe_lists_each_device(server, path):
    reply, body = fetch(server, path)
    assert reply.status == 200
    assert b"cpu" in body


def test_root_points_to_the_endpoints(server):
    reply, body = fetch(server, "/")
    assert reply.status == 200
    assert all(path in body for path in (b"/metrics", b"/healthz", b"/readyz"))


def test_unknown_path(server):
    assert fetch(server, "/favicon.ico")[0].status == 404
    assert fetch(server, "/healthz")[0].status == 200


def test_gzip_scrape(server):
    reply, body = fetch(server, "/metrics", {"Accept-Encoding": "gzip"})
    assert reply.headers["Content-Encoding"] == "gzip"
    assert b"linalgd_jobs_total" in gzip.decompress(body)
