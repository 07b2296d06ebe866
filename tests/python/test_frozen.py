"""Calls steer round a replica that is frozen, and only while it is."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linalgd
from support.checks import wait_for_metrics
from support.process import frozen
from support.relay import Relay
from support.replicas import LATE, late_calls
from support.sdk import raises
from support.server import wait_until


def reach_all(client, count):
    """Calls until that many replicas have answered."""
    seen = set()
    wait_until(lambda: seen.add(client.info().instance_id) or len(seen) == count, "every replica")


def test_each_thread_has_at_most_one_late_call_and_the_replica_returns(connect, replicas):
    servers, address = replicas
    client = connect(address)
    reach_all(client, 3)
    operands = [np.arange(size, dtype="int32") for size in (3, 3, 3, 300_000)]
    with frozen(servers[1]), ThreadPoolExecutor(len(operands)) as pool:
        assert max(pool.map(lambda x: late_calls(client, x), operands)) == 1
        assert late_calls(client, operands[0]) == 0
    reach_all(client, 3)


def test_a_call_that_the_callers_own_timer_ends_counts_as_late(replicas):
    servers, address = replicas

    async def main():
        async with linalgd.aio.connect(address) as client:
            seen, late = set(), 0
            while len(seen) < 3:
                seen.add((await client.info()).instance_id)
            with frozen(servers[0]):
                for _ in range(9):
                    try:
                        await asyncio.wait_for(client.argmin([2, 1]), LATE)
                    except asyncio.TimeoutError:
                        late += 1
            return late

    assert asyncio.run(main()) == 1


def test_neither_retries_nor_calls_to_every_replica_go_to_a_frozen_one(serve, connect):
    full, stuck = serve("--queue-jobs", "1", "--max-batch-wait", "20s"), serve()
    client, other = connect(full, stuck), connect(full)
    with frozen(stuck), ThreadPoolExecutor(1) as pool:
        with raises("EXPIRED"):
            client.tensors(timeout=LATE)
        assert client.tensors() == []
        pool.submit(other.argmin, [[2, 1]])
        wait_for_metrics(full, queue_jobs=1)
        with raises("QUEUE_FULL"):
            client.argmin([[2, 1]], timeout=LATE)
        other.close()


def test_slow_jobs_leave_healthy_replicas_in_use(serve, connect):
    servers = [serve("--max-batch-wait", "1s") for _ in range(2)]
    handles = [connect(server).put([index]) for index, server in enumerate(servers)]
    client = connect(*servers)
    reach_all(client, 2)
    for _ in range(3):
        with raises("EXPIRED"):
            client.argmin([[2, 1]], timeout=0.05)
    wait_until(lambda: len(client.tensors()) == len(handles), "both replicas' tensors")
    reach_all(client, 2)


def test_a_late_call_ends_no_other_and_leaves_no_connection_behind(serve, connect):
    server = serve("--max-batch-wait", "2s")
    with Relay(server) as relay, ThreadPoolExecutor(1) as pool:
        client = connect(relay)
        patient = pool.submit(client.argmin, [[2, 1]])
        wait_for_metrics(server, queue_jobs=1)
        with raises("EXPIRED"):
            client.argmax([[2, 1]], timeout=0.05)
        client.info()
        assert patient.result().tolist() == [1]
        wait_until(lambda: relay.connections == 2 and relay.hang_ups == 1, "the old one to close")


@pytest.mark.full
def test_an_unanswered_ping_moves_a_waiting_call_to_another_replica(serve, connect):
    servers = [serve(), serve()]
    # A ping goes within 30 s and is given 10 s, where gRPC's default is 60 s.
    client = connect(*servers, timeout=55)
    reach_all(client, 2)
    with frozen(servers[0]):
        assert [client.argmin([2, 1]) for _ in range(2)] == [1, 1]
