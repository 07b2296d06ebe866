"""The spans that OpenTelemetry's own SDK collects, and the trace ids that servers receive."""

import numpy as np
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from python.mock_server import ANSWER, MockServer
from support.protos import pb
from support.sdk import MIB, raises, run_python
from support.server import wait_until

SMALL, LARGE = np.arange(3.0), np.arange(MIB / 4)


@pytest.fixture
def spans(monkeypatch):
    """Returns the finished spans by name. A provider that was really set could not be unset."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return lambda: {s.name.removeprefix("linalgd."): s for s in exporter.get_finished_spans()}


@pytest.mark.parametrize("x", [SMALL, LARGE], ids=["unary", "stream"])
def test_a_call_has_its_stages_and_its_trace_id_is_logged(connect, serve, spans, x):
    server = serve("--slow-job", 0)
    job = connect(server).job()
    with trace.get_tracer("test").start_as_current_span("request"):
        job.run(job.argmin(job.negative(x)))
    found = spans()
    found.pop("paused", None)
    names = {span.context.span_id: name for name, span in found.items()}
    parents = {name: names[span.parent.span_id] for name, span in found.items() if span.parent}
    assert parents == {
        "job": "request",
        **dict.fromkeys(["queue", "transfer", "kernel"], "job"),
        **dict.fromkeys(["step.negative", "step.argmin"], "kernel"),
    }
    call, kernel = found["job"], found["kernel"]
    assert call.attributes["linalgd.job_id"] == job.report.job_id
    assert kernel.end_time - kernel.start_time == int(job.report.kernel_seconds * 1e9)
    assert call.start_time <= found["queue"].start_time <= kernel.end_time <= call.end_time
    wait_until(lambda: f"{call.context.trace_id:032x}" in server.log(), "the trace id")


def test_each_kind_of_call_has_a_span(client, spans):
    handle = client.append(client.put([1.0]), [2.0])
    client.get(handle)
    client.argmin(handle)
    client.delete(handle)
    client.tensors()
    client.jobs()
    client.cancel("unknown")
    client.info()
    calls = [name for name, span in spans().items() if span.kind is trace.SpanKind.CLIENT]
    assert " ".join(calls) == "put append get argmin delete tensors jobs cancel info"


def test_a_failure_is_recorded_without_data_or_a_token(connect, server, spans):
    client = connect(server, token="open-sesame")
    with raises("TENSOR_MISSING") as raised:
        client.add("sha256:" + "fe" * 32, np.array([987654321987]))
    span = spans()["add"]
    assert span.status.status_code is trace.StatusCode.ERROR
    assert span.attributes["error.type"] == "TENSOR_MISSING"
    assert span.attributes["linalgd.job_id"] == raised.value.job_id
    assert not any(secret in span.to_json() for secret in ("sesame", "fe" * 8, "987654321987"))


def test_a_server_that_does_not_announce_traces_gets_only_the_header(connect, spans):
    with MockServer(ANSWER, [pb.StreamResponse(result=ANSWER)]) as mock:
        client = connect(mock)
        client.argmin(SMALL)
        client.argmax(LARGE)
    context = spans()["argmin"].context
    sent = mock.metadata[0]["traceparent"]
    assert sent.startswith(f"00-{context.trace_id:032x}-{context.span_id:016x}-")
    job = mock.requests[1][0].job
    assert job.steps[0].op == "argmax"
    assert job.traceparent == mock.requests[0].traceparent == ""


def test_tracing_starts_only_when_the_application_sets_a_provider():
    program = """
import sys
import linalgd

with linalgd.connect(sys.argv[1]) as client:
    client.argmin([1])
    assert "opentelemetry" not in sys.modules
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    client.argmin([1])
    trace.set_tracer_provider(TracerProvider())
    client.argmin([1])
"""
    with MockServer() as mock:
        run_python(program, mock.address)
    assert ["traceparent" in each for each in mock.metadata] == [False, False, True]
