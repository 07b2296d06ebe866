"""Several replicas behind one client, killed and restarted under load."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from support.sdk import jobs_done
from support.server import wait_until

N = 100  # The matrix needs chunks until the client has learnt a replica's message limit.


@contextmanager
def load(client, rng, callers=4):
    """Solves with uploaded and computed handles. Yields a function that waits for a condition."""
    a = np.tril(rng.integers(-2, 3, (N, N)), -1) + np.eye(N)
    matrix, stop = client.put(a), threading.Event()

    def call(caller):
        x = np.arange(N) + 1000.0 * caller
        while not stop.is_set():
            x += 1
            job = client.job()
            computed = job.keep(job.solve_triangular(matrix, a @ a @ x, lower=True))
            job.run()
            for _ in range(3):
                assert np.array_equal(client.solve_triangular(matrix, computed, lower=True), x)
            assert np.array_equal(client.get(computed), a @ x)

    with ThreadPoolExecutor(callers) as pool:
        futures = [pool.submit(call, caller) for caller in range(callers)]

        def wait(condition, what):
            wait_until(
                lambda: any(f.done() and not f.result() for f in futures) or condition(), what
            )

        try:
            yield wait
        finally:
            stop.set()
    for future in futures:
        future.result()


def serves(server, jobs=20):
    target = jobs_done(server) + jobs
    return lambda: jobs_done(server) >= target


@pytest.mark.parametrize("count", [2, 3, 4])
def test_killing_and_restarting_each_replica(serve, connect, rng, count):
    servers = [serve() for _ in range(count)]
    with load(connect(*servers), rng) as wait:
        for index, victim in enumerate(servers):
            wait(serves(victim), "load on the victim")
            victim.kill()
            wait(serves(servers[index - 1]), "load on a survivor")
            victim.restart()
            wait(serves(victim), "load on the restarted replica")


def test_a_rolling_restart(serve, connect, rng):
    servers = [serve() for _ in range(3)]
    with load(connect(*servers), rng) as wait:
        for server in servers:
            wait(serves(server), "load")
            assert server.stop() == 0
            server.restart()
        wait(serves(servers[-1]), "load on the last replica")


def test_restarting_the_only_server(serve, connect, rng):
    server = serve()
    with load(connect(server), rng) as wait:
        for end in (server.kill, server.stop):
            wait(serves(server), "load")
            end()
            server.restart()
        wait(serves(server), "load after the restarts")


@pytest.mark.parametrize("count", [2, 3, 4])
def test_an_added_replica_gets_its_share(serve, connect, rng, count):
    *_, added = servers = [serve() for _ in range(count)]
    added.kill()
    client = connect(*servers)
    with load(client, rng) as wait:
        wait(serves(servers[0]), "load")
        added.restart()
        wait(serves(added), "load on the added replica")
        before = np.array([jobs_done(server) for server in servers])
        wait(serves(servers[0], 100), "more load")
        shares = np.array([jobs_done(server) for server in servers]) - before
    assert shares[-1] > 0.7 * shares.mean()
