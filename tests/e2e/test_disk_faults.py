"""A disk that is full, read-only, failing or slow gives a clear error or the right answer."""

import fcntl
import os
from contextlib import contextmanager

import numpy as np
import pytest

from support.checks import (
    assert_error,
    assert_same_bits,
    assert_serving,
    metric_sum,
    outcome,
    refusal,
    wait_for_idle,
)
from support.data_folder import assert_durable
from support.disk_changes import CHANGES
from support.ids import plain_id
from support.messages import KIB, get_job, job, put_job, to_array
from support.server import Server, wait_until
from support.strace import READERS, WRITER, holding, traced
from support.stub import Stub

X = np.arange(12.0).reshape(4, 3)


def block(value):
    """Two of these fit 256 KiB, and three do not."""
    return np.full(100 * KIB, value, "int8")


@pytest.mark.parametrize(
    ("name", "errno", "expected"),
    [
        ("write", "ENOSPC", "DISK_FULL"),
        ("append", "ENOSPC", "DISK_FULL"),
        ("write", "EDQUOT", "DISK_FULL"),
        ("append", "EROFS", "NO_DATA_DIR"),
    ],
)
def test_a_failure_at_each_call_of_a_write(disk_server, disk, module_folder, name, errno, expected):
    change, reasons = CHANGES[name], set()
    for call in change.system_calls(disk_server, disk, module_folder):
        if not (call.changes_a_file or call.syncs):
            continue
        print("Failing", call.line)
        change.prepare(disk)
        with traced(disk_server, WRITER, module_folder.path, call.injection(f"error={errno}")):
            reason, _ = outcome(change.make, disk)
        reasons.add(reason)
        # Only the bookkeeping may fail unreported.
        assert reason == expected or (reason == "OK" and str(module_folder.state) in call.line)
        assert_durable(disk, change.after if reason == "OK" else change.before)
        change.make(disk)
        assert_durable(disk, change.after)
        module_folder.assert_holds_only(change.after)
    assert expected in reasons


def test_a_write_past_the_quota_is_refused_until_there_is_room(serve, folder):
    server, stub = serve(*folder.flags, "--data-bytes", "256KiB")
    assert stub.info().limits["data_bytes"] == 256 * KIB
    first = stub.put(block(1), durable=True)
    both = job({"p": block(2), "q": block(3)}, keeps="p q", durable=["p", "q"])
    assert_error(refusal(stub.Execute, both), "DISK_FULL", "--data-bytes")
    folder.assert_holds_only([first])

    second = stub.put(block(2), durable=True)
    assert_error(refusal(stub.put, block(3), True), "DISK_FULL", "--data-bytes")
    assert stub.put(block(2), durable=True) == second
    assert_same_bits(stub.get(stub.put(block(3))), block(3))
    assert 200 * KIB < metric_sum(server, "data_bytes") <= 256 * KIB

    stub.delete(first, durable=True)
    third = stub.put(block(3), durable=True)
    assert_durable(stub, {second: block(2), third: block(3)})


@contextmanager
def read_only(folder):
    """Yields a launcher under which permissions bind, even if the tests run as root."""
    modes = {path: path.stat().st_mode for path in (folder.path, *folder.path.rglob("*"))}
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        yield ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def test_a_read_only_folder_serves_reads_and_refuses_changes(disk, module_folder):
    base = disk.put(X[:2], durable=True)
    child = disk.append(base, X[2:], durable=True)
    files = module_folder.files()
    with (
        read_only(module_folder) as launcher,
        Server(*module_folder.flags, launcher=launcher) as server,
        Stub(server.address) as stub,
    ):
        assert_error(refusal(stub.put, X, True), "NO_DATA_DIR")
        assert_error(refusal(stub.delete, child, True), "NO_DATA_DIR")
        assert_durable(stub, {base: X[:2], child: X})
        assert_same_bits(stub.get(stub.append(child, X)), np.vstack([X, X]))
    assert module_folder.files() == files


def test_a_read_error_is_not_taken_for_absence_or_remembered(disk_server, disk, module_folder):
    resident = disk.put(X, durable=True)
    disk.empty_memory()
    failing = "--inject=read,readv,pread64,preadv:error=EIO"
    piece = module_folder.piece(resident)
    with traced(disk_server, READERS, piece, f"--trace-path={piece}", failing):
        assert_error(refusal(disk.get, resident), "TENSOR_CORRUPT")
    assert_same_bits(disk.get(resident), X)


def test_a_slow_load_holds_up_nobody(serve, folder):
    server, stub = serve(*folder.flags, "--threads", 1)
    slow, other = stub.put(X, durable=True), stub.put(-X, durable=True)
    stub.empty_memory()
    with stub.stream() as stream:
        with holding(server, READERS, folder.piece(slow)) as calls:
            # More waiters than there are readers.
            waiters = [stub.submit(get_job(slow)) for _ in range(8)]
            stream.send_job(1, get_job(slow))
            wait_until(calls, "the load to start")
            assert_serving(stub)
            assert_same_bits(stream.ask(2, get_job(other)).arrays[0], -X)
            stub.put(2 * X, durable=True)
            assert not any(waiter.done() for waiter in waiters)
        assert_same_bits(stream.answer().arrays[0], X)
    for waiter in waiters:
        assert_same_bits(to_array(waiter.result().tensors[0]), X)
    wait_for_idle(server)


def test_a_job_that_waits_for_a_load_can_be_cancelled(disk_server, disk, module_folder):
    resident = disk.put(X, durable=True)
    disk.empty_memory()
    with disk.stream() as stream:
        with holding(disk_server, READERS, module_folder.piece(resident)) as calls:
            stream.send_job(1, get_job(resident))
            wait_until(calls, "the load to start")
            stream.send_cancel(1)
            assert_error(stream.answer().error, "CANCELLED")
        assert_same_bits(stream.ask(1, get_job(resident)).arrays[0], X)
    wait_for_idle(disk_server)


def test_the_reply_waits_for_the_sync_and_other_jobs_do_not(disk_server, disk, module_folder):
    earlier = disk.put(-X, durable=True)
    disk.empty_memory()
    with holding(disk_server, WRITER, module_folder.tensors, "fsync,fdatasync") as calls:
        write = disk.submit(put_job(X, durable=True))
        wait_until(lambda: any(call.syncs for call in calls()), "the sync to start")
        assert_serving(disk)
        assert_same_bits(disk.get(earlier), -X)
        assert not write.done()
    assert_durable(disk, {earlier: -X, write.result().kept[0].id: X})


@contextmanager
def locked(folder):
    """As by another replica, in the middle of a write."""
    with folder.state.open() as state:
        fcntl.flock(state, fcntl.LOCK_EX)
        yield


def test_a_write_waits_for_another_replicas_lock(disk_server, disk, module_folder):
    earlier = disk.put(-X, durable=True)
    disk.empty_memory()
    with locked(module_folder), traced(disk_server, WRITER, module_folder.path) as calls:
        write = disk.submit(put_job(X, durable=True))
        wait_until(lambda: any(call.name == "flock" for call in calls()), "a try for the lock")
        assert_same_bits(disk.get(earlier), -X)
        assert not write.done() and not module_folder.piece(plain_id(X)).exists()
    assert_durable(disk, {earlier: -X, write.result().kept[0].id: X})


@pytest.mark.full
def test_a_lock_that_is_never_released_gives_queue_full(disk, module_folder):
    earlier = disk.put(-X, durable=True)
    with locked(module_folder):
        assert_error(refusal(disk.put, X, True), "QUEUE_FULL")
    assert_durable(disk, {earlier: -X})
