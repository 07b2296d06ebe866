"""Closed and open loops on a bare stream, which never retries and so hides no QUEUE_FULL."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from support.protos import pb
from support.server import HANG_SECONDS

LONGEST_SECONDS = 10 * HANG_SECONDS


@dataclass
class Record:
    """What became of a load. Moments are those of `time.perf_counter`."""

    sent: list[float] = field(default_factory=list)  # A job's tag is its place here, from 1.
    done: list[float] = field(default_factory=list)  # Of right answers only, as are the rest.
    latencies: list[float] = field(default_factory=list)
    kernel_seconds: list[float] = field(default_factory=list)
    queue_seconds: list[float] = field(default_factory=list)
    refused: int = 0

    def frame(self, known):
        self.sent.append(time.perf_counter())
        return pb.StreamRequest(tag=len(self.sent), job=known.job)

    def note(self, known, answer, may_be_refused):
        now = time.perf_counter()
        if may_be_refused and answer.reason == "QUEUE_FULL":
            self.refused += 1
            return
        known.check(answer)
        self.done.append(now)
        self.latencies.append(now - self.sent[answer.tag - 1])
        self.kernel_seconds.append(answer.result.report.kernel_seconds)
        self.queue_seconds.append(answer.result.report.queue_seconds)

    def rate(self, start, end):
        """Jobs done a second. One that straddles either end counts in part."""
        moments = [self.sent[0], *self.done]
        before, after = np.interp([start, end], moments, range(len(moments)))
        return float(after - before) / (end - start)


@contextmanager
def closed_loop(stub, jobs, may_be_refused=False):
    """Keeps each of `jobs` in flight during the block, and then waits for the last answers."""
    record, in_flight, ending = Record(), {}, threading.Event()

    def send(known):
        frame = record.frame(known)
        in_flight[frame.tag] = known
        stream.send_frames([frame])

    def keep_up():
        while in_flight:
            answer = stream.answer()
            known = in_flight.pop(answer.tag)
            record.note(known, answer, may_be_refused)
            if not ending.is_set():
                send(known)

    with ThreadPoolExecutor(1) as pool, stub.stream(LONGEST_SECONDS) as stream:
        for known in jobs:
            send(known)
        reader = pool.submit(keep_up)
        try:
            yield record
        finally:
            ending.set()
            reader.result()


def open_loop(stub, known, rate, count, may_be_refused=False):
    """Sends `rate` jobs a second, answered or not, so that a stall counts against all it delays."""
    record = Record()

    def frames():
        start = time.perf_counter()
        for index in range(count):
            time.sleep(max(0, start + index / rate - time.perf_counter()))
            yield record.frame(known)

    with stub.stream(LONGEST_SECONDS) as stream:
        stream.send_frames(frames())
        for _ in range(count):
            record.note(known, stream.answer(), may_be_refused)
    return record
