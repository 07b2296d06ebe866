"""What one call of a client leaves behind: its report, and a span if the application traces."""

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from linalgd import _wire
from linalgd._graph import Step
from linalgd._info import Report
from linalgd._plan import Reply

if TYPE_CHECKING:
    from linalgd._tracing import CallSpan

# Few reports are ever read, so each stays in its Result until then.
_last_result: ContextVar[_wire.Message | None] = ContextVar("linalgd_result", default=None)
# The W3C trace context of the call in progress.
traceparent: ContextVar[str | None] = ContextVar("linalgd_traceparent", default=None)


def last_report() -> Report | None:
    """The report of this thread's or task's last call, or None if that failed or ran no job.

    >>> client.argmin([3, 1, 2])
    array(1)
    >>> len(linalgd.last_report().step_seconds)
    1
    """
    result = _last_result.get()
    return None if result is None else Report._decode(result.report)


class Call:
    """Surrounds a call, with all its repairs and retries."""

    __slots__ = ("_result", "_span")

    def __init__(self, name: str) -> None:
        self._result: _wire.Message | None = None
        # An application that traces has imported OpenTelemetry, so no other pays for that.
        self._span = _span_starter()(name) if sys.modules.get("opentelemetry.trace") else None
        if self._span:
            traceparent.set(self._span.traceparent())

    def note_reply(self, reply: Reply, steps: Sequence[Step]) -> None:
        # A copy would slow a small call, and the original would keep a large one's tensors alive.
        self._result = reply.result if reply.small else _wire.Result(report=reply.result.report)
        if self._span:
            self._span.add_stages(Report._decode(reply.result.report), [step.op for step in steps])

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if kind is GeneratorExit:
            return  # An abandoned coroutine is being collected, in some other caller's context.
        _last_result.set(None if error else self._result)
        if self._span:
            traceparent.set(None)
            self._span.end(error)


@cache
def _span_starter() -> Callable[[str], "CallSpan | None"]:
    from linalgd._tracing import start_span

    return start_span
