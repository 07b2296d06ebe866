"""A small job shares no batch with a large one, and a dead job leaves its batch."""

from contextlib import ExitStack

import numpy as np
import pytest

from support.checks import assert_error, refusal
from support.messages import job, step, to_array
from support.server import Server, wait_until
from support.stub import Stub
from support.teams import activity, cancel, submitted, wait_for_job, wait_for_no_jobs

POINTS = np.random.default_rng(0).standard_normal((30_000, 128), "float32")


@pytest.fixture(scope="module")
def pairing_server():
    with Server("--max-batch", 2, "--max-batch-wait", "60s") as server:
        yield server


@pytest.fixture
def pairing(pairing_server):
    """A stub whose server launches batches of exactly two jobs."""
    with Stub(pairing_server.address) as stub:
        wait_for_no_jobs(stub)
        yield stub


@pytest.fixture
def search(pairing):
    """Makes jobs that look for some of the points among all of them, `repeats` times over."""
    points = pairing.put(POINTS)

    def make(rows, repeats=1, **fields):
        steps = [step("nearest", "q p", f"found{k} scores{k}") for k in range(repeats)]
        inputs = {"q": POINTS[rows], "p": points}
        return job(inputs, *steps, returns=f"found{repeats - 1}", **fields)

    return make


def assert_found(call, row):
    result = call.result()
    assert (to_array(result.tensors[0]).tolist(), result.report.batch_size) == ([[row]], 2)


def assert_two_queries_share_a_batch(stub, search):
    calls = {row: stub.submit(search([row])) for row in (5, 7)}
    for row, call in calls.items():
        assert_found(call, row)


def test_small_queries_pass_a_large_one_on_the_same_points(pairing, search):
    with submitted(pairing, search(range(4096))):
        large = wait_for_job(pairing, state="queued")
        assert_two_queries_share_a_batch(pairing, search)
        assert [(j.id, j.state) for j in activity(pairing).jobs] == [(large.id, "queued")]


def test_a_dead_job_takes_no_place_in_a_batch(pairing, search):
    assert_error(refusal(pairing.Execute, search([1], timeout_seconds=0.05)), "EXPIRED")
    with submitted(pairing, search([2])) as call:
        assert cancel(pairing, wait_for_job(pairing, state="queued").id)
        assert_error(refusal(call.result), "CANCELLED")
    assert_two_queries_share_a_batch(pairing, search)


def test_a_batch_goes_on_without_a_job_that_is_cancelled_in_it(pairing, search):
    def cancelled_in_time():
        with ExitStack() as stack:
            dead = stack.enter_context(submitted(pairing, search([1], 200)))
            dead_id = wait_for_job(pairing, state="queued").id
            alive = stack.enter_context(submitted(pairing, search([2], 200)))
            wait_until(
                lambda: "queued" not in {j.state for j in activity(pairing).jobs},
                "the batch to start",
            )
            cancel(pairing, dead_id)
            assert_found(alive, 2)
            return dead.exception() and refusal(dead.result)

    assert_error(wait_until(cancelled_in_time, "a cancel to meet a running batch"), "CANCELLED")
