"""Durable tensors, whose handles hold no copy because the server has them on disk."""

import pickle

import numpy as np
import pytest

from support.checks import assert_same_bits, metric_sum
from support.sdk import KIB, MIB, bytes_received, raises


@pytest.fixture
def server(serve, tmp_path):
    return serve("--data-dir", tmp_path)


def damage_every_piece(folder):
    pieces = list(folder.rglob("*.safetensors"))
    assert pieces
    for piece in pieces:
        data = piece.read_bytes()
        piece.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def test_each_way_to_write_gives_a_small_handle_that_outlives_a_restart(server, client, rng):
    x = rng.normal(size=(100, 100))
    job = client.job()
    kept, plain = job.keep(job.negative(x), durable=True), job.keep(job.transpose(x))
    job.run()
    written = [
        (client.put(x, durable=True), x),
        (client.put(client.put(x + 1), durable=True), x + 1),
        (client.append(client.put(x[:50]), x[50:], durable=True), x),
        (kept, -x),
    ]
    assert not plain.durable
    server.restart()
    for handle, expected in written:
        pickled = pickle.dumps(handle)
        assert handle.durable and len(pickled) < KIB
        for reference in (handle.id, pickle.loads(pickled)):
            assert_same_bits(client.get(reference), expected)
    assert bytes_received(server) == 0
    listed = client.tensors(durable=True)
    assert [tensor.id for tensor in listed] == sorted(handle.id for handle, _ in written)
    assert all(tensor.durable and tensor.shape == x.shape for tensor in listed)


def test_a_durable_keep_downloads_nothing(server, client):
    job = client.job()
    value = job.input([0.0])
    for _ in range(20):
        value = value + 1
    handle = job.keep(job.concatenate([value, value], append=True), durable=True)
    job.run()
    assert metric_sum(server, "payload_bytes_total", direction="out") == 0
    assert client.get(handle).tolist() == [20, 20]


def test_only_a_durable_delete_removes_it(client):
    handle = client.put([1, 2], durable=True)
    child = client.append(handle, [3], durable=True)
    client.delete(handle)
    assert handle.id not in [tensor.id for tensor in client.tensors()]
    assert client.get(handle).tolist() == [1, 2]
    client.delete(handle, durable=True)
    for use in (client.get, lambda handle: client.delete(handle, durable=True)):
        with raises("TENSOR_MISSING"):
            use(handle)
    client.delete(child)
    assert client.get(child).tolist() == [1, 2, 3]


def test_replicas_that_share_the_folder(server, serve, connect, tmp_path):
    client = connect(server, serve("--data-dir", tmp_path))
    id = client.put([5, 6], durable=True).id
    assert [client.argmax(id) for _ in range(4)] == [1] * 4
    assert [tensor.id for tensor in client.tensors(durable=True)] == [id]
    client.delete(id, durable=True)
    assert client.tensors() == client.tensors(durable=True) == []


def test_a_plain_append_to_a_durable_tensor_is_restored_from_its_own_rows(server, client):
    handle = client.append(client.put(np.zeros(1000), durable=True), [1], durable=True)
    for value in (2, 3):
        handle = client.append(handle, [value])
    id = handle.id
    assert not handle.durable and len(pickle.dumps(handle)) < 2 * KIB
    server.restart()
    assert client.get(handle)[-4:].tolist() == [0, 1, 2, 3]
    assert (handle.id, bytes_received(server)) == (id, 16)


def test_a_large_tensor_is_made_durable_without_being_sent_again(server, client):
    x = np.ones(MIB, "uint8")
    plain, durable = client.put(x), client.put(x, durable=True)
    assert (plain.id, bytes_received(server)) == (durable.id, MIB)
    server.restart()
    assert client.put(x, durable=True).durable
    assert bytes_received(server) == 0


@pytest.mark.parametrize("size", [10, MIB])
def test_a_damaged_file_is_reported_and_a_put_mends_it(server, client, tmp_path, size):
    x = np.ones(size, "uint8")
    with_copy, durable = client.put(x), client.put(x, durable=True)
    damage_every_piece(tmp_path)
    server.restart()
    with raises("TENSOR_CORRUPT") as raised:
        client.get(durable)
    assert (raised.value.code, raised.value.missing) == ("DATA_LOSS", (durable.id,))
    assert_same_bits(client.get(with_copy), x)
    server.restart()
    client.put(x, durable=True)
    server.restart()
    assert_same_bits(client.get(durable), x)


def test_a_handle_with_a_copy_needs_no_readable_folder(server, client, tmp_path):
    with_copy, durable = client.put([1, 2]), client.put([1, 2], durable=True)
    client.delete(durable)
    (tmp_path / "FORMAT").write_text("linalgd data 2\n")
    with raises("NO_DATA_DIR") as raised:
        client.get(durable)
    assert raised.value.missing == (durable.id,)
    assert client.get(with_copy).tolist() == [1, 2]


def test_a_server_that_cannot_write_says_why(serve, connect, tmp_path):
    with raises("NO_DATA_DIR") as raised:
        connect(serve()).put([1], durable=True)
    assert raised.value.code == "FAILED_PRECONDITION"
    client = connect(serve("--data-dir", tmp_path, "--data-bytes", "64KiB"))
    with raises("DISK_FULL") as raised:
        client.put(np.zeros(100 * KIB, "uint8"), durable=True)
    assert raised.value.code == "RESOURCE_EXHAUSTED"
    assert client.tensors(durable=True) == []


def test_a_doubtful_option_is_refused(client):
    handle = client.put([1], durable=True)
    with raises("BAD_REQUEST", "durable"):
        client.delete(handle, durable="false")
    assert len(client.tensors(durable=True)) == 1
