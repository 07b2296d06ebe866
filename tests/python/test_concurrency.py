"""Overlapping calls never get each other's answers."""

import asyncio
import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linalgd
from support.checks import assert_same_bits, metric_sum, wait_for_idle, wait_for_metrics
from support.sdk import jobs_done, raises

N = 24


def exact_matrix(rng):
    """Small integers round nowhere, so every solution is exact."""
    return np.tril(rng.integers(-2, 3, (N, N)), -1) + np.eye(N)


def problem(matrices, sender, turn):
    """Returns the matrix's index, the keywords, b, and an x that encodes its sender."""
    which, trans = (sender + turn) % 2, turn % 3 == 0
    columns = 4000 if turn == 7 else (10, 2, 10)[turn % 3]
    x = 1000.0 * sender + turn + np.arange(N * columns).reshape(N, columns) % 7
    a = matrices[which]
    return which, {"lower": True, "trans": trans}, (a.T if trans else a) @ x, x


def test_threads_share_a_client(serve, connect, rng):
    server = serve("--max-batch-wait", "2ms")
    client, matrices = connect(server), [exact_matrix(rng), exact_matrix(rng)]
    handles = [client.put(matrix) for matrix in matrices]

    def send(sender):
        for turn in range(20):
            which, keywords, b, x = problem(matrices, sender, turn)
            if turn % 5 == 4:
                with contextlib.suppress(linalgd.Error):
                    client.solve_triangular(handles[which], -b, **keywords, timeout=0.001)
            assert np.array_equal(client.solve_triangular(handles[which], b, **keywords), x)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(send, range(16)))
    assert metric_sum(server, "batch_size_sum") > metric_sum(server, "batch_size_count")
    wait_for_idle(server)


def test_tasks_share_a_client_while_others_are_cancelled(serve, rng):
    server = serve("--max-batch-wait", "2ms")
    matrices = [exact_matrix(rng), exact_matrix(rng)]

    async def send(client, handles, sender):
        for turn in range(5, 9) if sender % 50 == 0 else range(4):
            which, keywords, b, x = problem(matrices, sender, turn)
            doomed = asyncio.create_task(client.solve_triangular(handles[which], -b, **keywords))
            asyncio.get_running_loop().call_later(0.001 * turn, doomed.cancel)
            assert np.array_equal(await client.solve_triangular(handles[which], b, **keywords), x)
            await asyncio.wait([doomed])

    async def main():
        async with linalgd.aio.connect(server.address) as client:
            handles = [await client.put(matrix) for matrix in matrices]
            await client.delete(handles[0])
            await asyncio.gather(*(send(client, handles, sender) for sender in range(200)))

    asyncio.run(main())
    wait_for_idle(server)


@pytest.mark.parametrize("size", [10, 100_000], ids=["one message", "chunks"])
def test_cancelling_a_task_cancels_its_job(serve, size):
    server = serve("--max-batch-wait", "2s")

    async def main():
        async with linalgd.aio.connect(server.address) as client:
            task = asyncio.create_task(client.argmin(np.ones((size, 2))))
            await asyncio.to_thread(wait_for_metrics, server, queue_jobs=1)
            task.cancel()
            await asyncio.to_thread(wait_for_idle, server)
            assert task.cancelled()

    asyncio.run(main())
    assert jobs_done(server) == 0


@pytest.mark.parametrize("size", [10, 100_000], ids=["one message", "chunks"])
def test_an_interrupt_cancels_the_job(serve, size, request):
    # A process that was started in the background ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    server = serve("--max-batch-wait", "50s")  # Longer than `wait_for_idle` waits.

    def press_ctrl_c():
        wait_for_metrics(server, queue_jobs=1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with linalgd.connect(server.address) as client:
        threading.Thread(target=press_ctrl_c).start()
        # The traceback stays, as at a prompt, so nothing is left to garbage collection.
        with pytest.raises(KeyboardInterrupt) as _raised:
            client.argmin(np.ones((size, 2)))
        wait_for_idle(server)


@pytest.mark.parametrize("size", [10, 100_000], ids=["one message", "chunks"])
def test_closing_ends_the_calls_in_flight(serve, connect, size):
    server = serve("--max-batch-wait", "20s")
    client = connect(server)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.argmin, np.ones((size, 2)))
        wait_for_metrics(server, queue_jobs=1)
        client.close()
        with raises("CANCELLED", "closed"):
            call.result()
    with raises("CANCELLED", "closed"):
        client.info()


def test_an_asyncio_client_refuses_a_second_event_loop(server):
    client = linalgd.aio.connect(server.address)
    with contextlib.closing(asyncio.new_event_loop()) as first:
        assert_same_bits(first.run_until_complete(client.argmin([2, 1])), 1)
        with raises("BAD_REQUEST", "event loop"):
            asyncio.run(client.argmin([2, 1]))
        first.run_until_complete(client.close())
