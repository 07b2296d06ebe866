"""A call's OpenTelemetry spans. Import this only once the application has imported that package."""

import time
from collections.abc import Sequence
from functools import lru_cache

from opentelemetry import trace

from linalgd._errors import Error
from linalgd._info import Report

_UNCONFIGURED = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)


def start_span(name: str) -> "CallSpan | None":
    provider = trace.get_tracer_provider()
    return None if type(provider) in _UNCONFIGURED else CallSpan(_tracer_of(provider), name)


@lru_cache(maxsize=1)
def _tracer_of(provider: trace.TracerProvider) -> trace.Tracer:
    return provider.get_tracer("linalgd")


class CallSpan:
    def __init__(self, tracer: trace.Tracer, name: str) -> None:
        self._tracer = tracer
        self._start = time.time_ns()
        self._span = tracer.start_span(
            f"linalgd.{name}", kind=trace.SpanKind.CLIENT, start_time=self._start
        )

    def traceparent(self) -> str | None:
        context = self._span.get_span_context()
        if not context.is_valid:
            return None
        return f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"

    def add_stages(self, report: Report, ops: Sequence[str]) -> None:
        """A report has only durations, so the stages are laid end to end, up to the reply."""
        if not self._span.is_recording():
            return
        self._span.set_attribute("linalgd.device", report.device)
        self._span.set_attribute("linalgd.batch_size", report.batch_size)
        self._span.set_attribute("linalgd.fallback", report.fallback)
        if report.job_id:
            self._span.set_attribute("linalgd.job_id", report.job_id)
        stages = {"queue": report.queue_seconds, "transfer": report.transfer_seconds}
        if report.paused_seconds:
            stages["paused"] = report.paused_seconds
        total = _nanoseconds(sum(stages.values()) + report.kernel_seconds)
        start = max(time.time_ns() - total, self._start)
        for name, seconds in stages.items():
            _, start = self._add_child(self._span, name, start, seconds)
        kernel, _ = self._add_child(self._span, "kernel", start, report.kernel_seconds)
        # An earlier server times no steps.
        for op, seconds in zip(ops, report.step_seconds, strict=False):
            _, start = self._add_child(kernel, f"step.{op}", start, seconds)

    def end(self, error: BaseException | None) -> None:
        if error is not None:
            self._record(error)
        self._span.end()

    def _add_child(
        self, parent: trace.Span, name: str, start: int, seconds: float
    ) -> tuple[trace.Span, int]:
        """Returns the span and its end."""
        context, end = trace.set_span_in_context(parent), start + _nanoseconds(seconds)
        span = self._tracer.start_span(f"linalgd.{name}", context, start_time=start)
        span.end(end)
        return span, end

    def _record(self, error: BaseException) -> None:
        """Leaves out the message, which may quote an element or a tensor's whole id."""
        cause = error.reason if isinstance(error, Error) else type(error).__name__
        self._span.set_status(trace.Status(trace.StatusCode.ERROR, cause))
        self._span.set_attribute("error.type", cause)
        if isinstance(error, Error) and error.job_id:
            self._span.set_attribute("linalgd.job_id", error.job_id)


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
