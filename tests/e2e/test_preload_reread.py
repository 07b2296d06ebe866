"""The --preload folder is read again on SIGHUP, and on any change with --preload-watch."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.checks import (
    assert_error,
    assert_mentions,
    assert_same_bits,
    assert_serving,
    metric_sum,
    outcome,
    refusal,
    wait_for_idle,
)
from support.ids import append_id, plain_id
from support.messages import KIB, MIB, chunked, dtype_number, get_job, job, to_array
from support.npy import npy_bytes
from support.protos import pb
from support.server import Server, wait_until
from support.stub import Stub

OLD, NEW = np.arange(6.0).reshape(2, 3), np.int16([7, 8, 9, 10])


def install(path, array):
    """By a rename, so that the server never sees half a file."""
    path.with_suffix(".part").write_bytes(npy_bytes(array))
    path.with_suffix(".part").replace(path)


def reread(server):
    before = server.log().count("reread --preload")
    os.kill(server.pid, signal.SIGHUP)
    wait_until(lambda: server.log().count("reread --preload") > before, "the folder to be reread")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("preload")


@pytest.fixture(scope="module")
def preloading(files):
    with Server("--preload", files, "--store-bytes", "1MiB") as running:
        yield running


@pytest.fixture
def stub(preloading, files):
    """The one name is `w`, which stands for OLD."""
    for path in files.iterdir():
        path.unlink()
    install(files / "w.npy", OLD)
    reread(preloading)
    with Stub(preloading.address) as connected:
        yield connected


def test_sighup_without_a_folder_is_harmless(serve):
    server, stub = serve()
    os.kill(server.pid, signal.SIGHUP)
    wait_until(lambda: "SIGHUP" in server.log(), "the signal to be logged")
    assert_serving(stub)
    assert server.stop() == 0


def test_names_are_changed_added_and_removed(preloading, files, stub):
    install(files / "w.npy", NEW)
    install(files / "added.npy", -OLD)
    assert_same_bits(stub.get("@w"), OLD)
    reread(preloading)
    assert_same_bits(stub.get("@w"), NEW)
    assert_same_bits(stub.get("@added"), -OLD)

    (files / "w.npy").unlink()
    reread(preloading)
    error = refusal(stub.get, "@w")
    assert_error(error, "TENSOR_MISSING", "no preloaded tensor is named 'w'")
    assert error.missing == ["w"] and "inline" not in error.message


def test_an_old_version_becomes_an_ordinary_resident_tensor(preloading, files, stub):
    install(files / "twin.npy", OLD)
    install(files / "w.npy", NEW)
    reread(preloading)
    assert_error(refusal(stub.delete, plain_id(OLD)), "BAD_REQUEST")
    install(files / "twin.npy", NEW)
    reread(preloading)
    assert_same_bits(stub.get(plain_id(OLD)), OLD)
    stub.delete(plain_id(OLD))
    assert_error(refusal(stub.get, plain_id(OLD)), "TENSOR_MISSING")


def test_old_versions_do_not_fill_the_store(preloading, files, stub):
    for value in range(8):
        install(files / "w.npy", np.full(300 * KIB, value, "int8"))
        reread(preloading)
        assert set(stub.get("@w")) == {value}


def test_the_result_says_what_each_name_stood_for(preloading, files, stub):
    install(files / "twin.npy", NEW)
    install(files / "w.npy", NEW)
    reread(preloading)
    (used,) = stub.Execute(get_job("@w")).preloaded
    assert (used.id, used.preloaded_names) == (plain_id(NEW), ["w"])
    assert (used.dtype, tuple(used.shape)) == (dtype_number(NEW.dtype), NEW.shape)
    assert not stub.Execute(get_job(used.id)).preloaded


def test_an_append_to_a_name_leaves_the_name_alone(stub):
    assert stub.append("@w", -OLD) == append_id(np.vstack([OLD, -OLD]), len(OLD))
    assert_same_bits(stub.get("@w"), OLD)


@pytest.mark.parametrize(
    "content",
    [b"", npy_bytes(NEW)[:-1], npy_bytes(np.zeros(2 * MIB, "int8"))],
    ids=["empty", "truncated", "larger than the store"],
)
def test_a_bad_file_keeps_its_old_version_and_the_others_change(preloading, files, stub, content):
    logged = len(preloading.log())
    (files / "w.npy").write_bytes(content)
    install(files / "x.npy", NEW)
    reread(preloading)
    assert_mentions(preloading.log()[logged:], "error", "w.npy")
    assert_same_bits(stub.get("@w"), OLD)
    assert_same_bits(stub.get("@x"), NEW)


def test_the_names_of_an_archive_follow_its_arrays(preloading, files, stub):
    def served_after(**arrays):
        np.savez_compressed(files / "m.npz", **arrays)
        reread(preloading)
        listed = stub.ListTensors(pb.ListTensorsRequest()).tensors
        return {name: t.id for t in listed for name in t.preloaded_names if name != "w"}

    old, new, half = plain_id(OLD), plain_id(NEW), np.zeros(600 * KIB, "int8")
    assert served_after(a=OLD, b=NEW) == {"m:a": old, "m:b": new}
    kept = served_after(a=NEW, c=OLD)
    assert kept == {"m:a": new, "m:c": old}
    install(files / "m:d.npy", OLD)
    kept["m:d"] = old
    for bad, mention in [
        ({"words": np.array(["text"])}, "array 'words'"),
        ({"x": half, "y": half}, "--store-bytes"),
        ({"n" * 63: NEW}, "at most 64"),
        ({"d": NEW}, "another file"),
    ]:
        logged = len(preloading.log())
        assert served_after(a=OLD, **bad) == kept
        assert_mentions(preloading.log()[logged:], "error", "m.npz", mention)
    assert served_after(a=NEW) == {"m": new, "m:d": old}
    (files / "m.npz").unlink()
    reread(preloading)
    assert refusal(stub.get, "@m").missing == ["m"]


def test_an_admitted_job_keeps_the_version_that_it_began_with(preloading, files, stub):
    wait_for_idle(preloading)
    with stub.stream() as stream:
        stream.send_job(1, job({"w": "@w", "late": chunked(np.int8([0]))}, returns="w late"))
        wait_until(lambda: metric_sum(preloading, "queue_bytes"), "the job to be admitted")
        install(files / "w.npy", NEW)
        reread(preloading)
        stream.send_chunks(1, b"\0")
        answer = stream.answer()
    assert_same_bits(answer.arrays[0], OLD)
    assert answer.result.preloaded[0].id == plain_id(OLD)


def test_a_job_sees_one_version_of_a_name_that_keeps_changing(preloading, files, stub):
    inputs = {f"w{k}": "@w" for k in range(100)}
    request = job(inputs, returns="w0 w50 w99")

    def change():
        for value in range(30):
            install(files / "w.npy", OLD + value)
            reread(preloading)

    with ThreadPoolExecutor(1) as pool:
        changing, done = pool.submit(change), False
        while not done:
            done, result = changing.done(), stub.Execute(request)
            ids = {plain_id(to_array(tensor)) for tensor in result.tensors}
            assert len(ids) == 1 and ids == {used.id for used in result.preloaded}
        changing.result()
    assert ids == {plain_id(OLD + 29)}


def test_a_watched_folder_needs_no_signal(serve, tmp_path):
    """The folder changes as a Kubernetes volume does: its files are links through one link."""

    def publish(version, **arrays):
        (tmp_path / version).mkdir()
        for name, array in arrays.items():
            np.save(tmp_path / version / name, array)
        (tmp_path / "next").symlink_to(version)
        (tmp_path / "next").replace(tmp_path / "..data")

    def wait_for(name, array):
        wait_until(lambda: np.array_equal(outcome(stub.get, name)[1], array), f"{name} to change")

    publish("..1", w=OLD)
    (tmp_path / "w.npy").symlink_to("..data/w.npy")
    _, stub = serve("--preload", tmp_path, "--preload-watch")
    assert_same_bits(stub.get("@w"), OLD)
    publish("..2", w=-OLD)
    install(tmp_path / "added.npy", NEW)
    wait_for("@w", -OLD)
    wait_for("@added", NEW)
    (tmp_path / "added.npy").unlink()
    wait_until(lambda: outcome(stub.get, "@added")[0] == "TENSOR_MISSING", "the name to go")
