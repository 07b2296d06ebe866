"""Finds a server's peak rate, then offers it ten times that, with its store full."""

import os
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from soak.findings import Findings, expect
from soak.jobs import numbers
from support.checks import memory_bytes, wait_for_idle
from support.http2 import Http2Client, framed
from support.messages import MIB, job, step, to_array
from support.process import cpu_seconds
from support.protos import pb
from support.server import HANG_SECONDS, Server
from support.stub import Stub

SECONDS = 60
_FACTOR = 10
_AIM = 10.2  # A sender is always a little behind its schedule.
_KEPT_SHARE = 0.8
_CONNECTIONS = 4
_DEPTHS = (1, 2, 4)  # Jobs in flight on each connection, in the search for the peak.


class Products:
    """Jobs that are heavy to run and light to send, so that Python can offer ten times the peak.

    Each puts 8 rows of its own into a resident matrix, multiplies by that matrix, and sums.
    """

    def __init__(self, stub, order):
        rng = np.random.default_rng(0)
        a = np.sign(numbers(rng, (order, order)) + 0.5)
        resident = stub.put(a)
        steps = [
            step("update_slice", "a rows", "changed", start=0),
            step("matmul", "changed a", "product"),
            step("sum", "product", "sums", axis=0),
        ]
        self._frames, self._answers = [], []
        for _ in range(17):
            rows = numbers(rng, (8, order))
            request = job({"a": resident, "rows": rows}, *steps, returns="sums")
            self._frames.append(pb.StreamRequest(job=request).SerializeToString())
            self._answers.append((rows.sum(0) + a[8:].sum(0)) @ a)

    def frame(self, tag):
        return pb.StreamRequest(tag=tag).SerializeToString() + self._frames[tag % len(self._frames)]

    def check(self, reply):
        expect(reply.HasField("result"), f"a job got {reply}")
        expected = self._answers[reply.tag % len(self._answers)]
        expect(np.array_equal(to_array(reply.result.tensors[0]), expected), "a wrong product")


class Tally(NamedTuple):
    sent: int
    done: int
    refusal_seconds: list


class Connection:
    """One stream, sent without gRPC's Python library, to save processor time."""

    def __init__(self, client, products):
        self._client, self._products = client, products
        self._call = client.start("ExecuteStream")
        self._last_heard = time.monotonic()
        self.sent = self.answered = 0

    def send(self):
        self._client.send(self._call, framed(self._products.frame(self.sent)))
        self.sent += 1

    def replies(self, seconds):
        messages = self._client.receive(self._call, seconds)
        if messages:
            self._last_heard = time.monotonic()
        expect(time.monotonic() < self._last_heard + HANG_SECONDS, "a job had no answer")
        self.answered += len(messages)
        return map(pb.StreamResponse.FromString, messages)


def _closed_loop(server, products, seconds, depth):
    """Returns how many jobs were done in time."""
    with Http2Client(server.address) as client:
        connection, end = Connection(client, products), time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            while connection.sent < connection.answered + depth:
                connection.send()
            for reply in connection.replies(left):
                products.check(reply)
    return connection.answered


def _open_loop(server, products, seconds, rate):
    done, refusal_seconds = 0, []
    with Http2Client(server.address) as client:
        connection, start = Connection(client, products), time.monotonic()
        while (now := time.monotonic() - start) < seconds or connection.answered < connection.sent:
            if connection.sent / rate <= now < seconds:
                connection.send()
            pause = max(connection.sent / rate - now, 0) if now < seconds else 1
            for reply in connection.replies(pause):
                now = time.monotonic() - start
                if reply.error.reason == "QUEUE_FULL":
                    # From when it was due, so that a server that reads slowly is not flattered.
                    refusal_seconds.append(now - reply.tag / rate)
                else:
                    products.check(reply)
                    done += now <= seconds
    return Tally(connection.sent, done, refusal_seconds)


def _fill_store(stub):
    block = stub.put(np.zeros(2 * MIB, "float32"))
    for value in range(stub.info().limits["store_bytes"] // (8 * MIB)):
        inputs = {"block": block, "value": np.float32(value + 1)}
        stub.Execute(job(inputs, step("add", "block value", "sum"), keeps="sum"))


def _is_ready(server):
    try:
        urllib.request.urlopen(f"{server.http_url}/readyz", timeout=HANG_SECONDS).close()
    except OSError:
        return False
    return True


def _start_on_own_cores(stack, budget):
    """Gives the server half the cores and the load the rest, as if it came from another machine."""
    cores = sorted(os.sched_getaffinity(0))
    stack.callback(os.sched_setaffinity, 0, cores)
    half = len(cores) // 2
    os.sched_setaffinity(0, cores[half:])
    server = stack.enter_context(Server("--memory-bytes", budget))
    os.sched_setaffinity(0, cores[:half] or cores)
    return server


def run(seconds=SECONDS, budget=1024 * MIB, order=1024):
    with ExitStack() as stack:
        server = _start_on_own_cores(stack, budget)
        stub = stack.enter_context(Stub(server.address))
        pool = stack.enter_context(ThreadPoolExecutor(_CONNECTIONS))
        memory_at_start = memory_bytes(server, "VmRSS")
        _fill_store(stub)
        products = Products(stub, order)

        def on_each_connection(loop, *arguments):
            return [pool.submit(loop, server, products, *arguments) for _ in range(_CONNECTIONS)]

        peak, trial_seconds = 0, seconds / 6
        for depth in _DEPTHS:
            loops = on_each_connection(_closed_loop, trial_seconds, depth)
            peak = max(peak, sum(loop.result() for loop in loops) / trial_seconds)
            wait_for_idle(server)
        if not peak:
            raise TimeoutError(f"no job was done in {trial_seconds:g} s; give it more time")

        cpu_before = np.array([cpu_seconds(server), time.process_time()])
        loops = on_each_connection(_open_loop, seconds, _AIM * peak / _CONNECTIONS)
        probes = []
        while not all(loop.done() for loop in loops):
            probes.append(_is_ready(server))
            time.sleep(0.2)
        tallies = [loop.result() for loop in loops]
        server_cores, own_cores = (
            [cpu_seconds(server), time.process_time()] - cpu_before
        ) / seconds
        wait_for_idle(server)
        growth = memory_bytes(server, "VmHWM") - memory_at_start

    offered = sum(tally.sent for tally in tallies) / seconds
    done = sum(tally.done for tally in tallies) / seconds
    waits = [wait for tally in tallies for wait in tally.refusal_seconds]
    p50, p99 = np.percentile(waits or [np.nan], [50, 99]) * 1e3
    figures = [
        f"peak       {peak:7.1f} jobs/s",
        f"offered    {offered:7.1f} jobs/s for {seconds:g} s: {offered / peak:.1f} times the peak",
        f"completed  {done:7.1f} jobs/s: {done / peak:.0%} of the peak",
        f"refused    {len(waits)} jobs with QUEUE_FULL, after {p50:.1f} ms (p50), {p99:.1f} (p99)",
        f"memory     grew by {growth / MIB:.0f} MiB at most, of a budget of {budget / MIB:.0f} MiB",
        f"cores      {server_cores:.2f} for the server, {own_cores:.2f} for sending its load",
        f"ready      at {sum(probes)} of {len(probes)} probes",
    ]
    targets = {
        f"offered {_FACTOR} times the peak": offered >= _FACTOR * peak,
        f"completed {_KEPT_SHARE:.0%} of the peak": done >= _KEPT_SHARE * peak,
        "grew by no more than the budget": growth <= budget,
        "stayed ready": all(probes),
    }
    return Findings(figures, targets)
