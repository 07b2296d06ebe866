"""Durable tensors on one server: writing, loading, listing, deleting, and who may."""

import numpy as np
import pytest

from support.checks import (
    assert_error,
    assert_mentions,
    assert_same_bits,
    metric_sum,
    outcome,
    refusal,
    wait_for_metrics,
)
from support.data_folder import assert_durable
from support.ids import plain_id
from support.messages import KIB, MIB, append_job, chunked, job, put_job, source, step, to_array
from support.protos import pb
from support.secured import ADMIN, USER, bearer
from support.server import run_linalgd
from support.stub import Stub

X = np.arange(30, dtype="float32").reshape(10, 3)


def test_without_a_folder_nothing_is_durable(stub):
    resident = stub.put(X)
    assert_error(refusal(stub.put, X, True), "NO_DATA_DIR", "--data-dir")
    assert_error(refusal(stub.delete, resident, True), "NO_DATA_DIR", "--data-dir")
    assert_error(refusal(stub.durable_ids), "NO_DATA_DIR", "--data-dir")


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    status, output = run_linalgd("--data-dir", tmp_path / "file")
    assert status in (1, 2)
    assert_mentions(output, tmp_path / "file")


def test_only_what_is_asked_for_is_written(disk, module_folder):
    assert disk.info().limits["data_bytes"] == 2**63 - 1
    request = job({"x": X}, step("negative", "x", "y"), keeps="x y", durable=["y"])
    x, y = disk.Execute(request).kept
    assert (x.durable, y.durable, y.id) == (False, True, plain_id(-X))
    listed = disk.ListTensors(pb.ListTensorsRequest()).tensors
    assert list(listed) == sorted([x, y], key=lambda tensor: tensor.id)
    assert list(disk.ListTensors(pb.ListTensorsRequest(durable=True)).tensors) == [y]
    module_folder.assert_holds_only([y.id])


def test_a_resident_tensor_is_made_durable_by_its_id(disk):
    assert_durable(disk, {disk.put(disk.put(X), durable=True): X})


def test_only_a_kept_name_can_be_durable(disk):
    assert_error(refusal(disk.Execute, job({"x": X}, durable=["x"])), "BAD_REQUEST", "x")


def test_a_failed_job_writes_nothing(disk, module_folder):
    singular = step("solve_triangular", "a b", "x", lower=True)
    request = job({"a": [0.0], "b": [1.0]}, singular, keeps="b", durable=["b"])
    assert_error(refusal(disk.Execute, request), "SINGULAR")
    module_folder.assert_holds_only([])


def test_an_upload_in_chunks_can_name_a_tensor_that_is_on_disk(disk, rng):
    rows = rng.standard_normal((200_000, 3), "float32")
    base = disk.put(X, durable=True)
    disk.empty_memory()
    with disk.stream() as stream:
        stream.send_job(1, append_job(base, chunked(rows), durable=True))
        stream.send_chunks(1, rows.tobytes())
        child = stream.answer().result.kept[0].id
    disk.empty_memory()
    with disk.stream() as stream:
        (found,) = stream.ask(1, job({"x": child}, returns="x")).arrays
    assert_same_bits(found, np.vstack([X, rows]))


def test_a_typed_call_loads_its_input(disk):
    resident = disk.put(X, durable=True)
    disk.empty_memory()
    reply = disk.ArgMin(pb.ArgMinRequest(x=source(resident)))
    assert_same_bits(to_array(reply.indices), X.argmin(-1))


def test_a_plain_delete_drops_only_the_copy_in_memory(disk_server, disk):
    resident = disk.put(X, durable=True)
    loads = metric_sum(disk_server, "data_loads_total")
    misses = metric_sum(disk_server, "store_lookups_total", result="miss")
    for _ in range(2):
        disk.delete(resident)
    assert (disk.resident_ids(), disk.durable_ids()) == ([], [resident])
    for _ in range(2):
        assert_same_bits(disk.get(resident), X)
    wait_for_metrics(disk_server, data_loads_total=loads + 1)
    assert metric_sum(disk_server, "store_lookups_total", result="miss") == misses + 1


def test_a_durable_delete_removes_both_copies(disk, module_folder):
    for resident in (disk.put(X, durable=True), disk.put(-X)):
        disk.delete(resident, durable=True)
        assert_error(refusal(disk.get, resident), "TENSOR_MISSING")
        assert_error(refusal(disk.delete, resident, True), "TENSOR_MISSING")
    module_folder.assert_holds_only([])


def test_only_the_absent_ids_are_reported_missing(disk):
    stored, absent = disk.put(X, durable=True), plain_id(-X)
    disk.empty_memory()
    assert refusal(disk.Execute, job({"x": stored, "y": absent}, returns="x")).missing == [absent]


@pytest.mark.parametrize(
    "text", ["../../../FORMAT", "sha256:/../../../../FORMAT", ".", "append:" + "f" * 300, "a\0b"]
)
def test_text_that_is_no_id_reaches_no_file(disk, module_folder, text):
    resident = disk.put(X, durable=True)
    pieces = module_folder.files().keys()
    for name in (text, resident.replace(":", "-"), f"{resident}\0"):
        assert outcome(disk.get, name)[0] in ("TENSOR_MISSING", "BAD_REQUEST")
        assert outcome(disk.delete, name, durable=True)[0] in ("TENSOR_MISSING", "BAD_REQUEST")
    assert module_folder.files().keys() == pieces


def test_the_listing_is_paged_in_order_of_id(disk):
    plain = [disk.put(X + k, durable=True) for k in range(4)]
    appended = [disk.append(plain[0], X[:k], durable=True) for k in (1, 2, 3)]
    disk.empty_memory()
    listed, token = [], ""
    for size in (3, 3, 1):
        page = disk.ListTensors(pb.ListTensorsRequest(durable=True, page_size=3, page_token=token))
        assert len(page.tensors) == size
        listed += [(tensor.id, tuple(tensor.shape)) for tensor in page.tensors]
        token = page.next_page_token
    shapes = [(10, 3)] * 4 + [(11, 3), (12, 3), (13, 3)]
    assert (listed, token) == (sorted(zip(plain + appended, shapes, strict=True)), "")
    assert disk.resident_ids() == []


def test_an_append_writes_only_the_rows_after_what_is_stored(disk, module_folder):
    base = disk.put(X[:4], durable=True)
    child = disk.append(base, X[4:6], durable=True)
    after_a_gap = disk.append(disk.append(child, X[6:7]), X[7:], durable=True)
    for resident, parent, rows in [(child, base, X[4:6]), (after_a_gap, child, X[6:])]:
        metadata, piece = module_folder.read_piece(resident)
        assert (metadata["parent"], piece.data) == (parent, rows.tobytes())
    assert_durable(disk, {base: X[:4], child: X[:6], after_a_gap: X})


def test_an_append_to_a_parent_in_memory_writes_the_parents_rows_too(disk, module_folder):
    base = disk.put(X[:4])
    child = disk.append(base, X[4:], durable=True)
    assert_durable(disk, {child: X}, absent=[base])
    module_folder.assert_holds_only([child])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2), (2, 0, 1, 3)])
def test_deleting_one_version_harms_no_other(disk_server, disk, module_folder, order):
    empty = metric_sum(disk_server, "data_bytes")
    base = disk.put(X[:4], durable=True)
    child = disk.append(base, X[4:6], durable=True)
    ids = [base, child, *(disk.append(child, rows, durable=True) for rows in (X[6:], X[:1]))]
    left = dict(zip(ids, [X[:4], X[:6], X, np.vstack([X[:6], X[:1]])], strict=True))
    for position in order:
        disk.delete(ids[position], durable=True)
        del left[ids[position]]
        assert_durable(disk, left, absent=set(ids) - left.keys())
        module_folder.assert_holds_only(left)
    wait_for_metrics(disk_server, data_bytes=empty)


def test_a_deleted_parent_that_is_written_again_outlasts_its_child(disk, module_folder):
    base = disk.put(X[:4], durable=True)
    child = disk.append(base, X[4:], durable=True)
    disk.delete(base, durable=True)
    disk.put(X[:4], durable=True)
    disk.delete(child, durable=True)
    assert_durable(disk, {base: X[:4]})
    module_folder.assert_holds_only([base])


def test_a_long_chain_loads(disk):
    x = np.arange(100)
    newest = disk.put(x[:1], durable=True)
    for at in range(1, len(x)):
        parent, newest = newest, disk.append(newest, x[at : at + 1], durable=True)
        disk.delete(parent, durable=True)
    assert_durable(disk, {newest: x})


def test_the_folder_may_hold_more_than_the_store(serve, folder, rng):
    _, roomy = serve(*folder.flags)
    server, stub = serve(*folder.flags, "--store-bytes", "1MiB")
    blocks = rng.integers(100, size=(12, 300 * KIB), dtype="int8")
    ids = [stub.put(block, durable=True) for block in blocks]
    for position in rng.permutation(2 * len(ids)) % len(ids):
        assert_same_bits(stub.get(ids[position]), blocks[position])
    assert metric_sum(server, "store_bytes") <= MIB < metric_sum(server, "data_bytes") / 3

    large = np.zeros(2 * MIB, "int8")
    assert_error(refusal(stub.put, large, True), "TOO_LARGE", "--store-bytes")
    assert_error(refusal(stub.get, roomy.put(large, durable=True)), "TOO_LARGE", "--store-bytes")
    # Loading the last would evict the first, which must not go round for ever.
    together = job({f"x{k}": resident for k, resident in enumerate(ids[:4])}, returns="x0")
    assert outcome(stub.Execute, together)[0] in ("OK", "TOO_LARGE")


def test_with_tokens_only_an_admin_changes_the_folder(serve, folder, tmp_path):
    (tmp_path / "tokens").write_text(f"{USER}\n{ADMIN} admin\n")
    server, _ = serve(*folder.flags, "--token-file", tmp_path / "tokens")
    with (
        Stub(server.address, metadata=bearer(USER)) as user,
        Stub(server.address, metadata=bearer(ADMIN)) as admin,
    ):
        resident = admin.put(X, durable=True)
        admin.empty_memory()
        assert_same_bits(user.get(user.append(resident, X)), np.vstack([X, X]))
        assert_error(refusal(user.put, -X, True), "NOT_ADMIN")
        assert_error(refusal(user.Execute, append_job(resident, X, durable=True)), "NOT_ADMIN")
        assert_error(refusal(user.delete, resident, True), "NOT_ADMIN")
        assert_error(refusal(user.durable_ids), "NOT_ADMIN")
        with user.stream() as stream:
            assert_error(stream.ask(1, put_job(-X, durable=True)).error, "NOT_ADMIN")
        folder.assert_holds_only([resident])
        with admin.stream() as stream:
            assert stream.ask(1, put_job(-X, durable=True)).result.kept[0].durable
