"""Long work gives way. Only the order of events is asserted, never how long they take."""

from contextlib import ExitStack

import numpy as np
import pytest

from support.checks import assert_error, assert_same_bits, assert_serving, refusal
from support.messages import job, one_step, step, to_array
from support.protos import pb
from support.server import wait_until
from support.teams import (
    Teams,
    activity,
    cancel,
    endless,
    products,
    submitted,
    wait_for_job,
    wait_for_no_jobs,
)

HOLDERS = {"search": "name=search", "training": "name=training", "root": "admin"}


@pytest.fixture(scope="module")
def shared_teams(tmp_path_factory):
    flags = ("--streams", 1, "--threads", 2, "--max-batch", 1, "--memory-bytes", "16GiB")
    with Teams(tmp_path_factory.mktemp("order"), HOLDERS, *flags) as teams:
        yield teams


@pytest.fixture
def teams(shared_teams):
    wait_for_no_jobs(shared_teams["root"])
    return shared_teams


def test_small_jobs_are_answered_while_long_ones_of_every_kind_run(tmp_path, rng):
    noise = rng.integers(-100, 100, (3000, 3000), "int8")
    steps = step("cast", "noise", "a", dtype="float64"), step("svd", "a", "u s vh")
    long_jobs = {
        "products": endless(),
        "factors": job({"noise": noise}, *steps),
        "chains": products(1500, 250),
    }
    holders = {name: f"name={name}" for name in long_jobs} | HOLDERS
    flags = ("--streams", 2, "--threads", 2, "--memory-bytes", "24GiB")
    with Teams(tmp_path, holders, *flags) as teams, ExitStack() as stack:
        calls = [stack.enter_context(submitted(teams[name], j)) for name, j in long_jobs.items()]

        def all_under_way():
            assert not any(call.done() for call in calls), [c.result() for c in calls if c.done()]
            return sum(j.device_seconds > 0.2 for j in activity(teams["root"]).jobs) == len(calls)

        wait_until(all_under_way, "every long job to have run")
        # A product is too large to be run at once by the thread that reads it.
        x = np.eye(128, dtype="float32")
        for holder in ("search", *long_jobs):
            assert_serving(teams[holder])
            assert_same_bits(teams[holder].run(one_step("matmul", [x, x]))[0], x)
        assert sorted(j.tenant for j in activity(teams["root"]).jobs) == sorted(long_jobs)


def test_a_paused_job_has_the_same_bits_as_alone(teams, rng):
    stub = teams["search"]
    a = stub.put(rng.standard_normal((1000, 1000), "float32") / 32)
    steps = [step("matmul", f"x0 x{k}", f"x{k + 1}") for k in range(10)]
    request = job({"x0": a}, *steps, returns="x10")
    alone = stub.Execute(request)
    assert alone.report.paused_seconds == 0
    with submitted(teams["training"], endless()):
        wait_for_job(teams["training"], state="running")
        beside = wait_until(
            lambda: (result := stub.Execute(request)).report.paused_seconds > 0 and result,
            "the job to be paused",
        )
    assert_same_bits(to_array(beside.tensors[0]), to_array(alone.tensors[0]))


def test_a_paused_job_can_be_cancelled(teams):
    stub = teams["training"]
    with submitted(stub, endless(priority=pb.PRIORITY_LOW)) as low:
        wait_for_job(stub, state="running")
        with submitted(stub, endless(priority=pb.PRIORITY_HIGH)):
            paused = wait_for_job(stub, state="paused", priority=pb.PRIORITY_LOW)
            assert cancel(stub, paused.id)
            wait_until(low.done, "the paused job to end")
            error = refusal(low.result)
            assert_error(error, "CANCELLED")
            assert error.job_id == paused.id
            assert [j.priority for j in activity(stub).jobs] == [pb.PRIORITY_HIGH]


def test_a_high_priority_job_overtakes_queued_low_ones(teams):
    count = 150
    with teams["search"].stream() as stream:
        for tag in range(count):
            stream.send_job(tag, products(400, 16, priority=pb.PRIORITY_LOW))
        stream.send_job(count, products(400, 16, priority=pb.PRIORITY_HIGH))
        earlier = []
        while (answer := stream.answer()).tag != count:
            earlier.append(answer.reason)
    assert answer.reason == "OK" and set(earlier) <= {"OK"}
    assert len(earlier) < count / 2


def device_times(teams):
    """Of the tenants whose one job has started."""
    return {j.tenant: j.device_seconds for j in activity(teams["root"]).jobs if j.device_seconds}


def test_a_new_weight_counts_for_jobs_that_have_started(teams):
    with submitted(teams["search"], endless()), submitted(teams["training"], endless()):
        wait_until(lambda: len(device_times(teams)) == 2, "both jobs to start")
        teams.reload(HOLDERS | {"search": "name=search weight=1000"})
        before = device_times(teams)

        def gains():
            gained = {name: time - before[name] for name, time in device_times(teams).items()}
            return sum(gained.values()) > 1.5 and gained

        gained = wait_until(gains, "the jobs to have run")
    teams.reload(HOLDERS)
    assert gained["search"] > 2 * gained["training"]


def test_long_jobs_take_turns_when_no_more_can_be_paused(tmp_path):
    most_paused = 16
    holders = {f"team{k}": f"name=team{k}" for k in range(most_paused + 3)}
    flags = ("--streams", 1, "--threads", 1, "--memory-bytes", "24GiB")
    with Teams(tmp_path, holders | {"root": "admin"}, *flags) as teams, ExitStack() as stack:
        for holder in holders:
            stack.enter_context(submitted(teams[holder], products(2000, 250)))
        wait_until(lambda: len(device_times(teams)) > most_paused, "the jobs to start")
        before = device_times(teams)

        def all_went_on():
            now = device_times(teams)
            return all(now.get(name, 0) > time for name, time in before.items())

        wait_until(all_went_on, "every job that has started to have another turn")
