"""What a call says of its job afterwards, whether it succeeded or failed."""

import asyncio
import pickle
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linalgd
from python.mock_server import MockServer
from support.sdk import MIB, raises
from support.server import wait_until


def test_a_report_times_the_callers_steps_even_after_a_repair(client):
    job = client.job()
    kept = job.keep(job.negative(job.negative(job.negative([3.5, 1.5]))))
    job.run()
    first = job.report
    assert len(first.step_seconds) == 3 and first.paused_seconds >= 0
    client.delete(kept)
    job = client.job()
    assert job.run(job.argmin(kept)) == 0
    assert len(job.report.step_seconds) == 1 and job.report.job_id not in (None, first.job_id)


@pytest.mark.parametrize("columns", [1, MIB // 8], ids=["unary", "stream"])
def test_an_error_has_the_job_id_of_the_log(connect, serve, columns):
    server = serve("--slow-job", 0)
    with raises("SINGULAR") as raised:
        connect(server).solve_triangular(np.zeros((2, 2)), np.ones((2, columns)))
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert error.job_id not in str(error)
        assert error.job_id in "".join(traceback.format_exception(error))
    wait_until(lambda: error.job_id in server.log(), "the log")


def test_a_server_that_gives_no_ids_or_times(connect):
    with MockServer() as mock:
        job = connect(mock).job()
        job.run(job.argmin([1]))
    assert (job.report.job_id, job.report.step_seconds) == (None, ())


def test_the_last_report_is_never_an_earlier_calls(blocking_client):
    client, ids = blocking_client, set()
    handle = client.put([[2.0]])
    for call in (
        lambda: client.put(np.arange(MIB)),
        lambda: client.append(handle, [[1.0]]),
        lambda: client.get(handle),
        lambda: client.argmin(handle),
        lambda: client.linalg.inv(handle),
    ):
        call()
        ids.add(linalgd.last_report().job_id)
    assert len(ids) == 5
    with raises("SINGULAR"):
        client.inv([[0.0]])
    assert linalgd.last_report() is None
    job = client.job()
    job.run(job.argmin(handle))
    assert linalgd.last_report() == job.report
    client.info()
    assert linalgd.last_report() is None


def test_an_abandoned_call_leaves_the_last_report_alone(server):
    async def main():
        async with linalgd.aio.connect(server.address) as client:
            await client.argmin([1])
            abandoned = client.put(np.zeros(MIB))
            abandoned.send(None)  # It pauses while it hashes the array.
            await client.argmin([1])
            abandoned.close()
            return linalgd.last_report()

    assert asyncio.run(main()).job_id


def test_each_thread_has_its_own_last_report(blocking_client):
    blocking_client.argmin([1])
    mine = linalgd.last_report()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(blocking_client.argmin, [1]).result()
        assert pool.submit(linalgd.last_report).result().job_id != mine.job_id
    assert linalgd.last_report() == mine


def test_each_task_has_its_own_last_report(server):
    async def main():
        async with linalgd.aio.connect(server.address) as client:
            all_answered = asyncio.Barrier(4)

            async def task():
                job = client.job()
                await job.run(job.argmin([1]))
                await all_answered.wait()
                return linalgd.last_report() == job.report

            return await asyncio.gather(*(task() for _ in range(4)))

    assert asyncio.run(main()) == [True] * 4
