"""The repair scenarios that both SDKs share, and what only the Python one can show."""

import pickle

import grpc
import numpy as np
import pytest

from python.mock_server import MockServer, refuse
from support.protos import pb
from support.repair_scenarios import HALF, SCENARIOS
from support.scenario import play
from support.sdk import KIB, raises


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(connect, tmp_path, name):
    play(SCENARIOS[name], connect, tmp_path)


def doubled(client, x):
    job = client.job()
    handle = job.keep(job.solve_triangular(HALF, x))
    job.run()
    return handle


def test_a_recomputed_handle_takes_the_new_id(connect):
    def kept(id, *tensors):
        return pb.Result(tensors=tensors, kept=[pb.ResidentTensor(id=id, dtype=pb.DTYPE_INT8)])

    one = pb.Tensor(dtype=pb.DTYPE_INT8, data=b"\1")
    missing = refuse(grpc.StatusCode.NOT_FOUND, "TENSOR_MISSING", missing=["old"])
    with MockServer(kept("old"), missing, kept("new", one)) as mock:
        client = connect(mock)
        handle = doubled(client, [1.0])
        assert handle.id == "old"
        client.argmin(handle)
    assert handle.id == "new"
    assert [step.op for step in mock.requests[-1].steps] == ["solve_triangular", "argmin"]


def test_a_long_chain_of_handles_stays_bounded(serve, connect):
    server = serve()
    client = connect(server)
    handle, sizes = client.put(np.ones((1, 128))), []
    for turn in range(200):
        handle = doubled(client, handle)
        sizes.append(len(pickle.dumps(handle)))
        if turn in (15, 110):
            server.restart()
    assert max(sizes[100:]) <= max(sizes[:40]) < 16 * KIB


def test_a_renumbered_error_survives_pickling(client):
    handle = doubled(client, [61.0])
    client.delete(handle)
    with raises("SINGULAR") as raised:
        client.solve_triangular([[0.0]], handle)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert copy.step == 0 and "step 0 " in str(copy) and "step 0 " in repr(copy)
