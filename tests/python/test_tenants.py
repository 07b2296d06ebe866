"""Priorities, unfinished jobs, and whose tensor is whose."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import linalgd
from python.mock_server import ANSWER, MockServer, refuse
from support.protos import pb
from support.sdk import raises, refusing_address
from support.server import wait_until

RED, BLUE, ROOT = (f"{name}-0123456789abcdef0123456789" for name in ("red", "blue", "root"))
KEPT = pb.Result(kept=[pb.ResidentTensor(id="sha256:a", dtype=pb.DTYPE_INT64, shape=[1])])
MISSING = refuse(grpc.StatusCode.NOT_FOUND, "TENSOR_MISSING", missing=["sha256:a"])
REPAIRED = pb.Result(tensors=ANSWER.tensors, kept=KEPT.kept)


@pytest.fixture
def serve_tenants(serve, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"{RED} name=red\n{BLUE} name=blue\n{ROOT} admin\n")
    tokens.chmod(0o600)
    return lambda *flags: serve("--token-file", tokens, *flags)


def test_every_attempt_has_the_priority_of_its_job_or_else_its_client(connect):
    full = refuse(grpc.StatusCode.UNAVAILABLE, "QUEUE_FULL")
    with MockServer(KEPT, full, MISSING, REPAIRED, MISSING, REPAIRED, ANSWER) as mock:
        client = connect(mock, priority="low")
        handle = client.put([1])
        client.argmin(handle)
        for priority, x in (("high", handle), ("normal", [1]), (None, [1])):
            job = client.job(priority=priority)
            job.run(job.argmin(x))
    expected = [pb.PRIORITY_LOW] * 4 + [pb.PRIORITY_HIGH] * 2
    assert [job.priority for job in mock.requests] == [*expected, 0, pb.PRIORITY_LOW]


def test_a_pickled_client_keeps_its_priority():
    with MockServer() as mock:
        pickled = pickle.dumps(linalgd.connect(mock.address, priority="high"))
        with pickle.loads(pickled) as client:
            client.argmin([1])
    assert mock.requests[0].priority == pb.PRIORITY_HIGH


def test_bad_arguments_are_named(connect, server, client):
    for bad in ("HIGH", "", 1, ["high"]):
        with raises("BAD_REQUEST", "priority is .*expected 'high', 'normal' or 'low'"):
            connect(server, priority=bad)
        with raises("BAD_REQUEST", "priority is"):
            client.job(priority=bad)
    for bad in ("", 7, "\ud800"):
        with raises("BAD_REQUEST", "job_id is"):
            client.cancel(bad)
        with raises("BAD_REQUEST", "tenant is"):
            client.delete("sha256:a", tenant=bad)


@pytest.mark.parametrize("rows", [1, 200_000], ids=["unary", "stream"])
def test_a_job_is_found_on_any_replica_and_stays_cancelled(connect, serve_tenants, rows):
    servers = [serve_tenants("--threads", 1) for _ in range(2)]
    job = connect(*servers, token=RED).job(priority="low")
    points = job.fill(np.float32(0), [200_000, 2])
    endless = job.nearest(job.add(points, np.zeros((rows, 2), np.float32)), points)[0]
    with refusing_address() as down, ThreadPoolExecutor(1) as pool:
        red, blue = (connect(*servers[::-1], token=token) for token in (RED, BLUE))
        root = connect(down, *servers, token=ROOT)
        running = pool.submit(job.run, endless)
        wait_until(lambda: running.done() or red.jobs(), "the job")
        assert not running.done(), running.exception()
        (found,) = red.jobs()
        assert (found.tenant, found.priority, found.trace_id) == ("red", "low", None)
        assert [each.id for each in root.jobs()] == [found.id]
        assert blue.jobs() == [] and blue.cancel(found.id) is False
        assert (red if rows == 1 else root).cancel(found.id) is True
        with raises("CANCELLED", "by its id") as raised:
            running.result()
    assert raised.value.job_id == found.id
    assert red.jobs() == [] and red.cancel(found.id) is False


def test_a_job_cancelled_while_it_carries_an_early_repair_is_not_sent_again(connect):
    cancelled = refuse(grpc.StatusCode.CANCELLED, "CANCELLED", job_id="j")
    with MockServer(KEPT, *[MISSING, REPAIRED] * 2, cancelled, ANSWER) as mock:
        client = connect(mock)
        handle = client.put([1])
        assert client.argmin(handle) == client.argmin(handle) == 7
        with raises("CANCELLED"):
            client.argmin(handle)
    assert mock.requests[-1].inputs[0].HasField("tensor")


def test_tenants_manage_their_own_tensors_and_an_admin_all(connect, serve_tenants, tmp_path):
    (tmp_path / "data").mkdir()
    server = serve_tenants("--data-dir", tmp_path / "data")
    red, blue, root = (connect(server, token=token) for token in (RED, BLUE, ROOT))

    def owners(client, durable=False):
        return [tensor.tenant for tensor in client.tensors(durable=durable)]

    handle = red.put([1, 2], durable=True)
    assert handle.tenant is None and owners(blue) == []
    with raises("TENSOR_MISSING"):
        blue.delete(handle.id)
    with raises("NOT_ADMIN"):
        blue.delete(handle.id, tenant="red")
    blue.put([1, 2], durable=True)
    root.put([1, 2])
    assert owners(root) == ["blue", "default", "red"]
    assert owners(red) == owners(red, durable=True) == ["red"]

    red.delete(*red.tensors(), durable=True)
    assert owners(root, durable=True) == ["blue"]
    root.delete(handle.id, tenant="blue", durable=True)
    assert owners(root) == ["default"]
    red.put([1, 2])
    root.delete(root.tensors()[1])
    assert owners(root) == ["default"]
    root.delete(handle.id, tenant="default")
    assert owners(root) == []
