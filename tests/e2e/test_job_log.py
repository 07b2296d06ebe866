"""What the log and the metrics say about slow and failed jobs, and what they never say."""

import fcntl
import os
import re
import time
from contextlib import suppress

import numpy as np
import pytest

from support.checks import assert_serving, metric_sum, outcome, refusal
from support.ids import plain_id
from support.messages import argmin_job, get_job, job, one_step, solve_job, source, step
from support.protos import pb
from support.server import Server
from support.stub import Stub
from support.teams import (
    SMALL,
    TRACE_ID,
    Teams,
    cancel,
    endless,
    hold,
    job_line,
    job_lines,
    submitted,
    token_of,
    traceparent,
    usage,
    wait_for_job,
    wait_for_no_jobs,
)

HOLDERS = {name: f"name={name}" for name in ("search", "training", "ranking", "flood")}
HOLDERS |= {"metered": "name=metered weight=2 store=1MiB", "root": "admin"}
EVERY_JOB = ("--slow-job", "1us")
STAGES = ("input_ms", "queue_ms", "paused_ms", "transfer_ms", "kernel_ms", "other_ms")
CHAIN = job(
    {"a": np.ones((200, 300), "float32"), "b": np.ones((300, 100), "float32")},
    step("matmul", "a b", "c"),
    step("argmin", "c", "i"),
    returns="i",
    priority=pb.PRIORITY_HIGH,
)
SINGULAR = solve_job(np.diag([1.0, 0]), [1.0, 1], lower=True)
MISSHAPEN = solve_job(np.eye(2), [1.0, 1, 1], lower=True)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    flags = (*EVERY_JOB, "--streams", 1, "--log-level", "debug")
    with Teams(tmp_path_factory.mktemp("text"), HOLDERS, *flags) as teams:
        yield teams


@pytest.fixture(scope="module")
def as_json(tmp_path_factory):
    flags = (*EVERY_JOB, "--streams", 1, "--log-format", "json")
    with Teams(tmp_path_factory.mktemp("json"), HOLDERS, *flags) as teams:
        yield teams


@pytest.fixture(params=["text", "as_json"])
def teams(request):
    return request.getfixturevalue(request.param)


def assert_has(line, **expected):
    assert {name: str(line.get(name)) for name in expected} == expected, line


def test_a_slow_job_has_one_line_with_every_field(teams):
    report = teams.connect("search", traceparent=traceparent()).Execute(CHAIN).report
    line = job_line(teams.server, report.job_id)
    assert_has(
        line,
        level="warning",
        message="slow job",
        tenant="search",
        trace_id=TRACE_ID,
        priority="high",
        steps="matmul(float32[200,300], float32[300,100]); argmin(float32[200,100])",
        device="cpu",
        batch="1",
    )
    assert re.search(r"127\.0\.0\.1\]?:\d+$", line["peer"])
    assert line["total_ms"] == pytest.approx(sum(line[stage] for stage in STAGES), abs=0.05)
    assert line["kernel_ms"] == pytest.approx(1000 * report.kernel_seconds, abs=0.01)
    assert line["queue_ms"] == pytest.approx(1000 * report.queue_seconds, abs=0.01)
    assert sum(report.step_seconds) == pytest.approx(report.kernel_seconds, abs=1e-6)
    slowest = int(np.argmax(report.step_seconds))
    assert line["slowest_step"].startswith(f"{slowest} {CHAIN.steps[slowest].op} ")


def test_a_failed_job_is_logged_as_fully(teams):
    stub = teams.connect("search", traceparent=traceparent())
    ran = job_line(teams.server, refusal(stub.Execute, SINGULAR).job_id)
    common = {"message": "failed job", "tenant": "search", "trace_id": TRACE_ID, "step": "0"}
    steps = "solve_triangular(float64[2,2], float64[2])"
    assert_has(ran, **common, reason="SINGULAR", index="1", steps=steps, device="cpu")
    assert {"peer", "total_ms", *STAGES} <= set(ran)

    refused = job_line(teams.server, refusal(stub.Execute, MISSHAPEN).job_id)
    assert_has(refused, **common, reason="BAD_SHAPE", steps=steps.replace("[2])", "[3])"))
    assert "b has 3 rows" in refused["error"] and {"peer", "total_ms"} <= set(refused)


def test_a_quick_job_is_logged_only_if_it_fails(serve):
    server, stub = serve("--slow-job", "1h")
    assert_serving(stub)
    error = refusal(stub.Execute, SINGULAR)
    (line,) = job_lines(server)
    assert_has(line, job_id=error.job_id, level="info", tenant="default")


def test_a_line_names_the_job_that_it_waited_behind(teams):
    stub = teams["training"]
    with submitted(stub, endless()):
        hog = wait_for_job(stub, state="running")
        # Jobs of one tenant, size and priority go in order.
        with submitted(stub, endless()) as waiter:
            queued = wait_for_job(stub, state="queued")
            time.sleep(0.01)  # Waits of under a millisecond are left out.
            assert cancel(stub, queued.id)
            assert refusal(waiter.result).job_id == queued.id
    line = job_line(teams.server, queued.id)
    assert re.fullmatch(rf"job {hog.id} of training \(\w+\) for [\d.]+ ms", line["waited_behind"])
    assert line["reason"] == "CANCELLED" and line["queue_ms"] >= 10
    assert line["steps"].endswith("and 243 more")
    wait_for_no_jobs(stub)


def test_typed_calls_and_a_streams_jobs_have_traces(text):
    stub, own = text.connect("ranking", traceparent=traceparent()), "ab" * 16

    def trace_of(report):
        return job_line(text.server, report.job_id).get("trace_id")

    def traced(header):
        return job({"x": [1.0]}, returns="x", traceparent=header)

    assert trace_of(stub.ArgMin(pb.ArgMinRequest(x=source([1.0]))).report) == TRACE_ID
    assert trace_of(stub.Execute(traced(traceparent(own))).report) == own
    with stub.stream() as stream:
        assert dict(stream.call.initial_metadata())["linalgd-traces"] == "1"
        for header, expected in [
            ("", TRACE_ID),
            (traceparent(own), own),
            ("nonsense", TRACE_ID),
            (f"01{traceparent(own)[2:]}-later", own),
        ]:
            assert trace_of(stream.ask(1, traced(header)).result.report) == expected
        assert hold(stream, 2, traceparent=traceparent(own)) is None
        assert wait_for_job(stub).trace_id == own


@pytest.mark.parametrize(
    "header",
    [
        traceparent()[:-1],
        traceparent() + "-more",
        traceparent().upper(),
        traceparent("0" * 32),
        f"00-{TRACE_ID}-{'0' * 16}-01",
        "ff" + traceparent()[2:],
        traceparent('" forged="'.ljust(32, "0")),
    ],
)
def test_a_malformed_traceparent_is_ignored(text, header):
    in_call = text.connect("ranking", traceparent=header).Execute(SMALL)
    in_job = text["ranking"].Execute(job({"x": [1.0]}, returns="x", traceparent=header))
    for result in (in_call, in_job):
        assert "trace_id" not in job_line(text.server, result.report.job_id)


def test_a_flood_is_rate_limited_and_counted_and_hides_no_other_tenant(as_json):
    teams, count = as_json, 600

    def lines():
        return [line for line in job_lines(teams.server) if line["tenant"] == "flood"]

    start = time.monotonic()
    with teams["flood"].stream() as stream:
        for tag in range(count):
            stream.send_job(tag, MISSHAPEN)
        assert {answer.reason for answer in stream.answers(count).values()} == {"BAD_SHAPE"}
    assert 50 <= len(lines()) <= 51 + 5 * (time.monotonic() - start)
    other = refusal(teams["ranking"].Execute, MISSHAPEN)
    assert job_line(teams.server, other.job_id)["tenant"] == "ranking"

    time.sleep(0.25)  # The allowance grows by a line every 200 ms.
    last = refusal(teams["flood"].Execute, MISSHAPEN)
    assert lines()[-1]["job_id"] == last.job_id
    assert sum(1 + line.get("unlogged_before", 0) for line in lines()) == count + 1


def test_the_log_has_no_data_token_whole_id_or_clients_text(text):
    stub, x = text["root"], np.array([7654321.0, 2])
    resident, absent = stub.put(x), plain_id(x + 1)
    requests = [
        get_job(absent),
        solve_job(resident, resident, lower=True),
        one_step("take", [x, np.array([7654321])]),
        one_step("cast", [x], dtype="zebra"),
        job({"x": pb.Tensor(dtype=pb.DTYPE_INT8, shape=[1], ints=[7654321])}, returns="x"),
        job({"x": pb.Tensor(dtype=pb.DTYPE_FLOAT16, shape=[1], floats=[7654321])}, returns="x"),
    ]
    for word in ("zebra", "a' zebra 'zebra\\", "\nzebra" * 60):
        requests += [
            get_job(word),
            get_job(f"@{word}"),
            one_step(word, [x]),
            argmin_job(x, **{word: 1}),
            argmin_job(x, axis=word),
            pb.Job(inputs=[source(x, word)] * 2),
            pb.Job(inputs=[source(x, "x")], returns=[word]),
            pb.Job(steps=[pb.Step(op="argmin", inputs=[word], outputs=["y"])]),
            pb.Job(inputs=[source(pb.Tensor(dtype=pb.DTYPE_INT8, shape=[2]), word)]),
        ]
    errors = [refusal(stub.Execute, request) for request in requests]
    assert outcome(text["unknown"].Execute, SMALL)[0] == "BAD_TOKEN"

    for error in errors:
        assert job_line(text.server, error.job_id)["reason"] == error.reason
    assert job_lines(text.server)[-1]["reason"] == "BAD_TOKEN"
    log = text.server.log()
    tokens = [token_of(holder) for holder in (*HOLDERS, "unknown")]
    for secret in ("zebra", "7654321", "7.65432", resident[-40:], absent[-40:], *tokens):
        assert not [line for line in log.splitlines() if secret in line]


def test_metrics_by_tenant_and_by_step(as_json):
    server, stub = as_json.server, as_json["metered"]

    def steps(op):
        return metric_sum(server, "step_duration_seconds_count", op=op)

    def of(tenant, name):
        return metric_sum(server, f"tenant_{name}", tenant=tenant)

    before = steps("matmul"), steps("argmin"), of("search", "jobs_total")
    assert of("metered", "jobs_total") == of("metered", "device_seconds_total") == 0
    stub.put(np.zeros(1 << 16, "int8"))
    stub.Execute(CHAIN)
    refusal(stub.Execute, MISSHAPEN)
    after = steps("matmul"), steps("argmin"), of("search", "jobs_total")
    assert np.subtract(after, before).tolist() == [1, 1, 0]
    names = ("jobs_total", "store_bytes", "store_limit_bytes", "weight", "queue_full_total")
    assert [of("metered", name) for name in names] == [3, 1 << 16, 1 << 20, 2, 0]
    assert 0 < of("metered", "device_seconds_total") <= usage(stub, "metered").device_seconds + 1e-6


class ServerOnAPipe(Server):
    """Its stderr is a small pipe, which is read only until the server has started."""

    def __init__(self, folder, *flags):
        self.pipe = folder / "stderr"
        os.mkfifo(self.pipe)
        self._reader = os.open(self.pipe, os.O_RDONLY | os.O_NONBLOCK)
        fcntl.fcntl(self._reader, fcntl.F_SETPIPE_SZ, 8192)
        self._read = ""
        super().__init__(*flags, launcher=["sh", "-c", 'exec "$@" 2>"$0"', self.pipe])

    def __exit__(self, *exception):
        try:
            super().__exit__(*exception)
        finally:
            os.close(self._reader)

    def log(self):
        with suppress(BlockingIOError):
            self._read += os.read(self._reader, 1 << 16).decode()
        return self._read


def test_a_server_whose_log_nobody_reads_serves_and_stops(tmp_path):
    with ServerOnAPipe(tmp_path, *EVERY_JOB) as server, Stub(server.address) as stub:
        for _ in range(25):
            assert_serving(stub)
            assert refusal(stub.Execute, MISSHAPEN).reason == "BAD_SHAPE"
        assert server.stop() == 0
        assert 0 < len(job_lines(server)) < 50
