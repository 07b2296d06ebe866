"""Resident tensors: put, get, delete, named and tensors."""

import pickle

import numpy as np

from python.tensors import random_array, to_operand
from support.checks import assert_same_bits
from support.dtypes import DTYPES
from support.sdk import MIB, bytes_received, raises
from support.triangles import well_conditioned

UNKNOWN_ID = "sha256:" + "0" * 64


def test_a_matrix_crosses_the_wire_once(serve, connect, rng):
    server = serve()
    client, a = connect(server), well_conditioned(rng, 100)
    handle = client.put(a)
    for _ in range(10):
        client.solve_triangular(handle, np.ones(100))
    assert bytes_received(server) == a.nbytes + 10 * 800


def test_a_large_tensor_that_the_server_has_is_not_sent_again(serve, connect, rng):
    server = serve()
    x = rng.normal(size=(512, 256))
    first = connect(server).put(x)
    client = connect(server)
    for form in (x, np.asfortranarray(x), x.astype(">f8")):
        handle = client.put(form)
        assert (handle.id, handle.shape, handle.dtype) == (first.id, x.shape, x.dtype)
    assert bytes_received(server) == x.nbytes == MIB
    assert client.put(x.reshape(256, 512)).id != first.id
    server.restart()
    assert_same_bits(client.get(handle), x)


def test_the_client_works_out_the_servers_id_in_every_dtype(serve, connect, rng):
    server = serve()
    client = connect(server)
    for dtype in DTYPES:
        x = random_array(rng, dtype, (1, MIB))
        before = bytes_received(server)
        assert client.put(to_operand(x)).id == client.put(to_operand(x)).id
        assert bytes_received(server) - before == x.nbytes, dtype


def test_a_large_tensor_is_sent_to_the_replica_that_lacked_it(serve, connect):
    servers, x = [serve(), serve()], np.ones(MIB, "uint8")
    client = connect(*servers)
    for _ in range(6):
        client.put(x)
    assert list(map(bytes_received, servers)) == [MIB, MIB]


def test_a_handle_owns_its_bytes(client):
    x = np.array([11.0, 12.0])
    handle = client.put(x)
    x[:] = 0
    client.get(handle)[:] = 0
    client.delete(handle)
    assert client.get(handle).tolist() == [11, 12]


def test_a_bare_id_cannot_be_restored(client):
    handle = client.put([21.0, 22.0])
    assert client.argmax(handle.id) == 1
    client.delete(handle.id)
    for use in (client.get, client.argmin, client.delete):
        with raises("TENSOR_MISSING") as raised:
            use(handle.id)
        assert (raised.value.code, raised.value.missing) == ("NOT_FOUND", (handle.id,))


def test_deleting_a_handle_that_the_server_lost_is_no_error(client):
    handle = client.put([31.0])
    client.delete(handle)
    client.delete(handle)
    assert handle.id not in [tensor.id for tensor in client.tensors()]


def test_a_missing_bare_id_fails_a_job_that_also_needs_repair(client):
    handle = client.put(np.eye(5))
    client.delete(handle)
    with raises("TENSOR_MISSING") as raised:
        client.solve_triangular(handle, UNKNOWN_ID)
    assert UNKNOWN_ID in raised.value.missing


def test_get_and_delete_take_no_arrays(client):
    for use in (client.get, client.delete):
        with raises("BAD_REQUEST", "ndarray"):
            use(np.ones(2))


def test_preloaded_names(serve, connect, tmp_path):
    factor = np.array([[2, 0], [1, 4]], "float32")
    np.save(tmp_path / "factor.npy", factor)
    client = connect(serve("--preload", tmp_path))
    named = client.named("factor")
    assert (named.id, named.shape, named.dtype) == (client.put(factor).id, (2, 2), "float32")
    assert_same_bits(client.get(named), factor)
    assert_same_bits(client.solve_triangular(named, [2, 9], lower=True), np.array([1, 2], "f4"))
    assert [tensor.preloaded_names for tensor in client.tensors()] == [("factor",)]
    with raises("BAD_REQUEST"):
        client.delete(named)
    with raises("TENSOR_MISSING", "absent"):
        client.named("absent")


def test_the_listing_spans_pages(serve, connect):
    client, handles = connect(serve()), []
    for start in range(0, 1250, 250):
        job = client.job()
        handles += [job.keep([number]) for number in range(start, start + 250)]
        job.run()
    assert [tensor.id for tensor in client.tensors()] == sorted(handle.id for handle in handles)


def test_delete_and_the_listing_reach_every_address_that_is_up(serve, connect):
    dead, *live = servers = [serve() for _ in range(4)]
    own = [connect(server).put([index]) for index, server in enumerate(live)]
    for server in live:
        shared = connect(server).put([99])
    dead.kill()
    client = connect(*servers)
    assert {tensor.id for tensor in client.tensors()} == {handle.id for handle in [*own, shared]}
    client.delete(shared.id)
    client.delete(own[1].id)
    assert [len(connect(server).tensors()) for server in live] == [1, 0, 1]


def test_a_pickled_handle_works_on_another_server(client, serve, connect):
    job = client.job()
    x = job.keep(job.solve_triangular(client.put([[4.0]]), [12.0]))
    job.run()
    assert connect(serve()).get(pickle.loads(pickle.dumps(x))).tolist() == [3]
