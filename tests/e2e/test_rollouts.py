"""Replicas are restarted, killed and added under load, and no caller of either SDK notices."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import linalgd
from support.cli_bench import CliBench
from support.haproxy import haproxy
from support.server import HANG_SECONDS, wait_until

# Each SDK's load has an operation of its own, so that the metrics tell them apart.
OPERATIONS = {"C++": "solve_triangular", "Python": "matmul"}


def jobs_done(replica):
    metrics = replica.metrics()
    series = [f'linalgd_jobs_total{{code="OK",op="{op}"}}' for op in OPERATIONS.values()]
    return np.array([metrics[name] for name in series])


def python_caller(client, stop, columns, pause):
    """Multiplies by a resident matrix; with many columns, in chunks on a stream."""
    rng = np.random.default_rng(columns)
    a = rng.integers(-8, 8, (32, 32)).astype("float32")
    matrix = client.put(a)
    while not stop.wait(pause):
        b = rng.integers(-8, 8, (32, columns), "int8").astype("float32")
        assert np.array_equal(client.matmul(matrix, b), a @ b)


def cpp_caller(address, stop):
    """The runs overlap, so that one is always under way."""
    with ExitStack() as stack:
        runs = []
        while not runs or not stop.wait(1):
            runs.append(stack.enter_context(CliBench(address, "--rate", 200, "--seconds", 1.5)))
        for run in runs:
            run.finish()


@contextmanager
def load(route, replicas, folder):
    """Yields a function that waits until a replica has done more jobs for each SDK."""
    with ExitStack() as stack:
        if route == "haproxy":
            address = stack.enter_context(haproxy(folder, replicas))
        else:
            address = ",".join(replica.address for replica in replicas)
        client = stack.enter_context(linalgd.connect(address, timeout=HANG_SECONDS))
        client.info()  # linalgctl would not wait for the proxy to start.
        pool, stop = stack.enter_context(ThreadPoolExecutor(4)), threading.Event()
        callers = [
            pool.submit(cpp_caller, address, stop),
            pool.submit(python_caller, client, stop, 1, 0.005),
            pool.submit(python_caller, client, stop, 2, 0.005),
            pool.submit(python_caller, client, stop, 9000, 0.03),
        ]

        def wait_for_load(replica, jobs=5):
            target = jobs_done(replica) + jobs

            def reached():
                stop.wait(0.05)
                return (
                    any(caller.done() for caller in callers) or (jobs_done(replica) >= target).all()
                )

            wait_until(reached, "load from both SDKs")

        try:
            yield wait_for_load
        finally:
            stop.set()
            for caller in callers:
                caller.result()


@pytest.mark.parametrize("route", ["direct", "haproxy"])
def test_a_rolling_restart_and_a_kill(serve, tmp_path, route):
    # A proxy pins each stream to a replica, so short-lived ones put C++ load on all of them.
    replicas = [serve("--stream-max-age", "100ms")[0] for _ in range(3)]
    with load(route, replicas, tmp_path) as wait_for_load:
        for replica in replicas:
            wait_for_load(replica)
            assert replica.stop() == 0
            replica.restart()
        wait_for_load(replicas[0])
        replicas[0].kill()
        for survivor in replicas[1:]:
            wait_for_load(survivor)
        replicas[0].restart()
        wait_for_load(replicas[0])


@pytest.mark.full
@pytest.mark.parametrize("route", ["direct", "haproxy"])
def test_an_added_replica_takes_its_share(serve, tmp_path, route):
    *_, added = replicas = [serve("--stream-max-age", "100ms")[0] for _ in range(3)]
    added.kill()
    with load(route, replicas, tmp_path) as wait_for_load:
        wait_for_load(replicas[0], 20)
        added.restart()
        wait_for_load(added)
        before = np.array([jobs_done(replica) for replica in replicas])
        wait_for_load(added, 100)

        # A proxy deals out whole streams, and at random, so the shares take a while to settle.
        def has_its_share():
            wait_for_load(added)
            done = np.array([jobs_done(replica) for replica in replicas]) - before
            return (done[-1] > 0.75 * done.mean(0)).all()

        wait_until(has_its_share, "the added replica to have its share")
