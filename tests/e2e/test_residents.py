"""The store: ids, sharing, eviction, listing and deletion."""

import re

import numpy as np
import pytest

from support.checks import (
    assert_error,
    assert_same_bits,
    metric_sum,
    refusal,
    wait_for_idle,
    wait_for_metrics,
)
from support.messages import KIB, MIB, argmin_job, chunked, get_job, job, put_job, solve_job, step
from support.protos import pb
from support.server import wait_until
from support.stub import Stub

pytestmark = pytest.mark.every_device


def block(value, size=300 * KIB):
    """Three of these fit a store of 1 MiB, and four do not."""
    return np.full(size, value, "int8")


def start_job_using(server, stream, resident):
    """Leaves a job admitted but short of its one uploaded byte."""
    stream.send_job(1, job({"x": resident, "late": chunked(block(0, 1))}, returns="x late"))
    wait_until(lambda: metric_sum(server, "queue_bytes"), "the job to be admitted")


def finish_job(stream):
    stream.send_chunks(1, b"\0")
    return stream.answer().arrays[0]


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (5, 7), (1,) * 8])
def test_round_trip(stub, rng, shape):
    x = np.asarray(rng.standard_normal(shape), "float32")
    (kept,) = stub.Execute(put_job(x)).kept
    assert re.fullmatch("sha256:[0-9a-f]{64}", kept.id)
    assert (kept.dtype, tuple(kept.shape)) == (pb.DTYPE_FLOAT32, shape)
    assert_same_bits(stub.get(kept.id), x)


def test_download_comes_from_the_host_and_is_no_fallback(stub):
    x = np.float32([1, 2])
    for given in (x, stub.put(x)):
        report = stub.Execute(get_job(given)).report
        assert (report.device, report.fallback) == ("cpu", False)


def test_id_depends_on_dtype_shape_and_bytes(stub):
    x = np.arange(6, dtype="int32")
    others = [x.view("uint32"), x.view("float32"), x.reshape(2, 3), x.reshape(3, 2), x[None], x + 1]
    empties = [np.zeros(0), np.zeros((0, 0)), np.zeros((0, 1))]
    tensors = [x, *others, *empties]
    assert len({stub.put(tensor) for tensor in tensors}) == len(tensors)


def test_id_is_the_same_however_and_wherever_a_tensor_arrives(stub, serve, real):
    x = np.array([1, 0])
    resident = stub.put(x)
    _, other = serve()
    with other.stream() as stream:
        stream.send_job(1, put_job(chunked(x)))
        stream.send_chunks(1, x.tobytes(), size=3)
        assert stream.answer().result.kept[0].id == resident
    computed = job({"x": real([[2, 1], [1, 2]])}, step("argmin", "x", "i"), keeps="i")
    assert other.Execute(computed).kept[0].id == resident
    assert other.put(resident) == resident


@pytest.mark.slow_on_ascend
def test_equal_uploads_share_one_copy(serve):
    server, stub = serve()
    resident = stub.put(block(1))
    held = metric_sum(server, "store_bytes")
    assert block(1).nbytes <= held < 2 * block(1).nbytes
    with Stub(server.address) as other:
        calls = [other.submit(put_job(block(1))) for _ in range(8)]
        assert {call.result().kept[0].id for call in calls} == {resident}
    assert stub.resident_ids() == [resident]
    wait_for_metrics(server, store_bytes=held)


def test_least_recently_used_leaves_first(serve):
    server, stub = serve("--store-bytes", "1MiB")
    first, second, third = (stub.put(block(value)) for value in range(3))
    stub.run(argmin_job(first))
    fourth = stub.put(block(3))
    assert set(stub.resident_ids()) == {first, third, fourth}
    assert refusal(stub.get, second).missing == [second]
    assert metric_sum(server, "store_evictions_total") == 1
    assert metric_sum(server, "store_bytes") <= metric_sum(server, "store_capacity_bytes") == MIB


@pytest.mark.slow_on_ascend
def test_uploading_again_counts_as_a_use(serve):
    _, stub = serve("--store-bytes", "1MiB")
    first, _, third, _, fourth = (stub.put(block(value)) for value in (0, 1, 2, 0, 3))
    assert set(stub.resident_ids()) == {first, third, fourth}


@pytest.mark.slow_on_ascend
def test_tensor_larger_than_the_store_evicts_nothing(serve):
    server, stub = serve("--store-bytes", "1MiB")
    resident = stub.put(block(1))
    assert_error(refusal(stub.put, block(2, 2 * MIB)), "TOO_LARGE", "--store-bytes")
    assert stub.resident_ids() == [resident]
    wait_for_idle(server)


@pytest.mark.slow_on_ascend
def test_keeps_that_fit_only_one_at_a_time_are_too_large(serve):
    _, stub = serve("--store-bytes", "1MiB")
    request = job({"p": block(1, 700 * KIB), "q": block(2, 700 * KIB)}, keeps="p q")
    assert_error(refusal(stub.Execute, request), "TOO_LARGE")
    assert stub.resident_ids() == []


def test_tensor_in_use_is_not_evicted(serve):
    server, stub = serve("--store-bytes", "1MiB")
    pinned, rival = block(1, 700 * KIB), block(2, 700 * KIB)
    resident = stub.put(pinned)
    wait_for_idle(server)
    with stub.stream() as stream:
        start_job_using(server, stream, resident)
        assert_error(refusal(stub.put, rival), "QUEUE_FULL")
        assert_same_bits(finish_job(stream), pinned)
    wait_for_idle(server)
    assert [stub.put(rival)] == stub.resident_ids()


def test_deletion_does_not_disturb_an_admitted_job(serve):
    server, stub = serve()
    resident = stub.put(block(1))
    wait_for_idle(server)
    with stub.stream() as stream:
        start_job_using(server, stream, resident)
        stub.delete(resident)
        assert_error(refusal(stub.get, resident), "TENSOR_MISSING")
        assert_same_bits(finish_job(stream), block(1))
    wait_for_metrics(server, store_bytes=0, queue_bytes=0)


def test_deleting_twice(stub):
    resident = stub.put([7.5])
    stub.delete(resident)
    error = refusal(stub.delete, resident)
    assert_error(error, "TENSOR_MISSING")
    assert error.missing == [resident]


def test_error_lists_every_missing_id(stub):
    missing = [f"sha256:{k:064x}" for k in range(40)]
    inputs = {f"x{k}": resident for k, resident in enumerate([stub.put([1.0]), *missing])}
    assert refusal(stub.Execute, job(inputs, returns="x0")).missing == missing


def test_restart_empties_the_store_and_an_inline_keep_repairs_it(serve, real):
    server, stub = serve()
    a, b = real([2, 1, 4]), real([2, 9])
    resident = stub.put(a)
    server.restart()
    with Stub(server.address) as stub:
        assert refusal(stub.run, solve_job(resident, b, lower=True)).missing == [resident]
        repair = solve_job(a, b, lower=True)
        repair.keeps.append("a")
        assert stub.Execute(repair).kept[0].id == resident
        assert stub.run(solve_job(resident, b, lower=True))[0].tolist() == [1, 2]


def test_remembered_diagonal_check_depends_on_how_the_matrix_is_read(stub, real):
    # The zero is on the diagonal of the upper triangle, and off that of the lower.
    resident, b = stub.put(real([1, 1, 0, 1, 1, 1])), np.ones(3, real)
    for _ in range(2):
        assert stub.run(solve_job(resident, b, lower=True))[0].tolist() == [1, 0, 1]
        assert refusal(stub.run, solve_job(resident, b, lower=False)).index == 1
        (x,) = stub.run(solve_job(resident, b, lower=False, unit_diagonal=True))
        assert x.tolist() == [0, 0, 1]


def test_solving_leaves_a_resident_right_hand_side_unchanged(stub, real):
    b = stub.put(real([2, 9]))
    assert stub.run(solve_job(real([2, 1, 4]), b, lower=True))[0].tolist() == [1, 2]
    assert stub.run(get_job(b))[0].tolist() == [2, 9]


@pytest.mark.parametrize(
    ("count", "page_size", "pages"),
    [
        (0, 0, [0]),
        (7, 3, [3, 3, 1]),
        (6, 3, [3, 3]),
        (1100, 0, [1000, 100]),
        (1100, 5000, [1000, 100]),
    ],
)
@pytest.mark.slow_on_ascend
def test_listing_is_paged_in_order_of_id(serve, count, page_size, pages):
    _, stub = serve()
    expected = []
    for start in range(0, count, 100):
        inputs = {f"x{k}": [k] for k in range(start, min(start + 100, count))}
        expected += stub.Execute(job(inputs, keeps=" ".join(inputs))).kept
    listed, sizes, token = [], [], ""
    for _ in pages:
        page = stub.ListTensors(pb.ListTensorsRequest(page_size=page_size, page_token=token))
        listed += page.tensors
        sizes.append(len(page.tensors))
        token = page.next_page_token
    assert (sizes, token) == (pages, "")
    assert listed == sorted(expected, key=lambda tensor: tensor.id)


@pytest.mark.slow_on_ascend
def test_paging_continues_after_the_last_listed_tensor_is_deleted(serve):
    _, stub = serve()
    ids = sorted(stub.put([k]) for k in range(4))
    token = stub.ListTensors(pb.ListTensorsRequest(page_size=2)).next_page_token
    stub.delete(ids[1])
    rest = stub.ListTensors(pb.ListTensorsRequest(page_token=token)).tensors
    assert [tensor.id for tensor in rest] == ids[2:]
