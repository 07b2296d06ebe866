"""--preload gives the operator's files read-only names."""

import gzip

import numpy as np
import pytest
import safetensors.numpy
import scipy.io
import scipy.sparse

from support.ascend import assert_ran_on
from support.checks import assert_error, assert_mentions, assert_same_bits, refusal
from support.ids import plain_id
from support.messages import KIB, MIB, put_job, solve_job, to_array
from support.npy import npy_bytes
from support.protos import pb
from support.server import run_linalgd
from support.vecs import vecs_bytes

pytestmark = pytest.mark.every_device

FACTOR = np.array([[2.0, 0, 0], [1, 3, 0], [4, 5, 8]])


def test_files_are_named_by_stem_whatever_their_layout(serve, device, real, tmp_path):
    factor = real(FACTOR)
    np.save(tmp_path / "factor.npy", factor)
    np.save(
        tmp_path / "fortran.v2.npy",
        np.asfortranarray(factor.astype(factor.dtype.newbyteorder(">"))),
    )
    (tmp_path / "notes.txt").write_text("not a tensor")
    _, stub = serve("--preload", tmp_path)
    assert_same_bits(stub.get("@fortran.v2"), factor)
    result = stub.Execute(solve_job("@factor", real([2, 7, 38]), lower=True))
    assert to_array(result.tensors[0]).tolist() == [1, 2, 3]
    assert_ran_on(device, result.report, "solve_triangular", real)
    (listed,) = stub.ListTensors(pb.ListTensorsRequest()).tensors
    assert sorted(listed.preloaded_names) == ["factor", "fortran.v2"]
    assert listed.id == stub.put(factor)
    assert refusal(stub.get, "@notes").missing == ["notes"]


def test_each_format_and_each_array_gets_a_name(serve, tmp_path):
    single = np.float32(FACTOR)
    np.savez_compressed(tmp_path / "pair.npz", a=FACTOR, b=-FACTOR)
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.csr_array(FACTOR))
    safetensors.numpy.save_file({"w": single}, tmp_path / "one.safetensors")
    scipy.io.mmwrite(tmp_path / "market.mtx", FACTOR)
    (tmp_path / "packed.NPY.gz").write_bytes(gzip.compress(npy_bytes(FACTOR)))
    (tmp_path / "base.fvecs").write_bytes(vecs_bytes(single))
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"1,2\n"))
    _, stub = serve("--preload", tmp_path)
    listed = stub.ListTensors(pb.ListTensorsRequest()).tensors
    assert {tensor.id: sorted(tensor.preloaded_names) for tensor in listed} == {
        plain_id(FACTOR): ["market", "packed", "pair:a", "sparse"],
        plain_id(-FACTOR): ["pair:b"],
        plain_id(single): ["base", "one"],
    }
    assert_same_bits(stub.get("@pair:b"), -FACTOR)


@pytest.mark.parametrize("name", ["factor.npy", "factor.nPY"])
def test_other_files_do_not_get_in_the_way_of_npy_files(serve, tmp_path, name):
    (tmp_path / name).write_bytes(npy_bytes(FACTOR))
    scipy.io.mmwrite(tmp_path / "factor.mtx", -FACTOR)
    (tmp_path / "broken.npz").write_text("no archive")
    server, stub = serve("--preload", tmp_path)
    assert np.array_equal(stub.get("@factor"), FACTOR)
    assert any(" error " in line and "broken.npz" in line for line in server.log().splitlines())
    assert f"factor.mtx' is not read, since '{name}' has the same stem" in server.log()


def test_two_npy_files_with_one_stem_stop_the_start(tmp_path):
    for name in ("factor.npy", "factor.NPY"):
        (tmp_path / name).write_bytes(npy_bytes(FACTOR))
    status, output = run_linalgd("--preload", tmp_path)
    assert status == 1
    assert "two files have the stem 'factor'" in output


def test_preloaded_tensor_is_never_evicted_or_deleted(serve, tmp_path):
    weights = np.ones(300 * KIB, "int8")
    np.save(tmp_path / "weights.npy", weights)
    _, stub = serve("--preload", tmp_path, "--store-bytes", "1MiB")
    (resident,) = stub.resident_ids()
    for value in range(2, 8):
        stub.put(weights * value)
    assert_error(refusal(stub.DeleteTensor, pb.DeleteTensorRequest(id=resident)), "BAD_REQUEST")
    assert_same_bits(stub.get("@weights"), weights)


@pytest.mark.slow_on_ascend
def test_tensor_that_can_never_fit_beside_the_preloaded_ones(serve, tmp_path):
    np.save(tmp_path / "weights.npy", np.ones(700 * KIB, "int8"))
    _, stub = serve("--preload", tmp_path, "--store-bytes", "1MiB")
    assert_error(refusal(stub.Execute, put_job(np.zeros(700 * KIB, "int8"))), "TOO_LARGE")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"1 2 3\n",
        npy_bytes(FACTOR)[:-1],
        npy_bytes(np.array(["text"])),
        npy_bytes(np.zeros(2 * MIB, "int8")),
    ],
    ids=["empty", "text", "truncated", "strings", "larger than the store"],
)
def test_bad_file_stops_the_start_and_is_named(tmp_path, content):
    np.save(tmp_path / "good.npy", FACTOR)
    (tmp_path / "bad.npy").write_bytes(content)
    status, output = run_linalgd("--preload", tmp_path, "--store-bytes", "1MiB")
    assert status == 1
    assert_mentions(output, "bad.npy")
    assert "serving gRPC" not in output


def test_missing_folder_is_named(tmp_path):
    status, output = run_linalgd("--preload", tmp_path / "absent")
    assert status in (1, 2)
    assert_mentions(output, tmp_path / "absent")
