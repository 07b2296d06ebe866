"""Cancels asyncio calls at their deadlines, which gRPC overruns while a socket is full."""

import asyncio
import math
import time
from typing import Any

_TIMER_SLACK = 0.02  # An event loop may fire a timer one tick of its clock early.


class Watchdog:
    """One timer serves all calls: a timer for each is a measurable part of a small job's cost."""

    def __init__(self) -> None:
        self._deadlines: dict[Any, float] = {}
        self._due = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, call: Any, deadline: float) -> None:
        self._deadlines[call] = deadline
        if deadline < self._due:
            self._wake_at(deadline)

    def forget(self, call: Any) -> None:
        del self._deadlines[call]

    def stop(self) -> None:
        self._due = math.inf
        if self._timer:
            self._timer.cancel()

    def _wake_at(self, deadline: float) -> None:
        self.stop()
        self._due = deadline
        seconds = deadline - time.monotonic() + _TIMER_SLACK
        self._timer = asyncio.get_running_loop().call_later(seconds, self._cancel_overdue)

    def _cancel_overdue(self) -> None:
        self._due, now = math.inf, time.monotonic()
        for call, deadline in self._deadlines.items():
            if deadline <= now:
                call.cancel()
        if later := [deadline for deadline in self._deadlines.values() if deadline > now]:
            self._wake_at(min(later))
