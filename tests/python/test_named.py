"""A named handle follows its file, and what was computed from it does not."""

import signal

import grpc
import numpy as np
import pytest

import linalgd
from python.mock_server import ANSWER, MockServer, refuse
from support.checks import assert_same_bits
from support.protos import pb
from support.sdk import raises
from support.server import wait_until


@pytest.fixture
def server(serve, tmp_path):
    np.save(tmp_path / "a.npy", np.float32([1, 2]))
    return serve("--preload", tmp_path)


@pytest.fixture
def replace(server, tmp_path):
    """Gives the name "a" another tensor."""
    with linalgd.connect(server.address) as client:

        def replace(array):
            old = client.named("a").id
            np.save(tmp_path / "a.npy", array)
            server.terminate(signal.SIGHUP)
            wait_until(lambda: client.named("a").id != old, "the new version")

        yield replace


def test_a_job_brings_the_handle_up_to_date(client, replace):
    handle, new = client.named("a"), np.array([[1.0, 9, 3], [4, 5, 6]])
    replace(new)
    assert client.argmax(handle, axis=None) == 1
    assert (handle.id, handle.shape, handle.dtype) == (client.put(new).id, (2, 3), "float64")


def test_a_list_takes_the_new_dtype(client, replace):
    handle = client.named("a")
    replace(np.float64([1, 2, 3]))
    assert_same_bits(client.add(handle, 0.1), np.float64([1, 2, 3]) + 0.1)
    with raises("BAD_DTYPE"):
        client.add(handle, np.float32(1))


@pytest.mark.parametrize(
    ("build", "new", "reason", "expected"),
    [
        (lambda x: x + 1, np.float64([5, 6]), "BAD_DTYPE", [6, 7]),
        (lambda x: x[-1], np.float32([5, 6, 7]), "BAD_SHAPE", 7),
    ],
    ids=["dtype", "shape"],
)
def test_a_job_built_for_the_old_version_fails_once(client, replace, build, new, reason, expected):
    handle = client.named("a")

    def run():
        job = client.job()
        return job.run(build(job.input(handle)))

    replace(new)
    with raises(reason):
        run()
    assert run().tolist() == expected


def test_scipys_interface_follows_the_name(blocking_client, replace):
    handle = blocking_client.named("a")
    replace(np.diag([2.0, 4, 8]))
    assert blocking_client.linalg.solve(handle, [2, 4, 8]).tolist() == [1, 1, 1]
    replace(np.float32([[np.nan]]))
    with pytest.raises(ValueError, match="infs or NaNs"):
        blocking_client.linalg.solve(handle, [1])


def test_a_kept_handle_is_restored_from_the_version_that_its_job_used(client, replace):
    handle = client.named("a")
    replace(np.float32([3, 4]))
    job = client.job()
    kept = job.keep(job.negative(handle))
    job.run()
    appended = client.append(handle, [5])
    replace(np.float32([7, 8, 9]))
    for lost in (kept, appended):
        client.delete(lost)
    both = client.job().run(handle, kept, appended)
    assert [x.tolist() for x in both] == [[7, 8, 9], [-3, -4], [3, 4, 5]]
    job.run()
    assert client.get(kept).tolist() == [-7, -8, -9]


def test_a_missing_name_gets_no_advice_to_send_it(client):
    with raises("TENSOR_MISSING", "absent") as raised:
        client.named("absent")
    assert "inline" not in raised.value.message


def test_with_an_older_server_a_recipe_uses_the_version_that_was_looked_up(connect):
    def kept(id, *tensors):
        return pb.Result(tensors=tensors, kept=[pb.ResidentTensor(id=id, dtype=pb.DTYPE_INT8)])

    missing = refuse(grpc.StatusCode.NOT_FOUND, "TENSOR_MISSING", missing=["result"])
    script = [kept("version"), kept("result"), missing, kept("result", *ANSWER.tensors)]
    with MockServer(*script) as mock:
        client = connect(mock)
        job = client.job()
        handle = job.keep(job.negative(client.named("a")))
        job.run()
        assert client.argmin(handle) == 7
    assert [input.preloaded for input in mock.requests[1].inputs] == ["a"]
    assert [input.id for input in mock.requests[-1].inputs] == ["version"]
