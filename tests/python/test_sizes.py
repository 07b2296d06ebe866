"""The caller never meets a message limit, and the client's memory stays bounded."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import linalgd
from support.checks import assert_same_bits, wait_for_idle
from support.sdk import KIB, MIB, raises
from support.server import wait_until


def random_bytes(rng, count):
    return np.frombuffer(rng.bytes(count), np.uint8)


def test_64_mib_up_and_back(serve, connect, rng):
    server = serve()
    client, x = connect(server), random_bytes(rng, 64 * MIB).view("float32").reshape(4096, -1)
    handle = client.put(x)
    for reference in (handle, handle.id):
        back = client.get(reference)
        assert back.flags.writeable
        assert_same_bits(back, x)
    wait_for_idle(server)


@pytest.mark.full
def test_a_tensor_above_2_gib(serve):
    server = serve("--memory-bytes", "12GiB", "--max-job-bytes", "6GiB")
    x = np.broadcast_to(np.arange(1 << 20, dtype="uint32"), (520, 1 << 20))
    with linalgd.connect(server.address, timeout=600) as client:
        back = client.get(client.put(x).id)
    assert back.shape == x.shape
    assert all(np.array_equal(row, x[0]) for row in back)


@pytest.mark.parametrize("limit", [64 * KIB, 1 * MIB])
def test_every_size_around_the_message_limit(serve, connect, rng, limit):
    client = connect(serve("--max-message-bytes", limit))
    for size in [limit + change for change in (-400, -200, -129, -65, -64, -63, -1, 0, 1, limit)]:
        x = random_bytes(rng, size)
        handle = client.put(x)
        assert_same_bits(client.get(handle), x)
        assert_same_bits(client.get(handle.id), x)


def test_a_small_request_with_a_large_reply(serve, connect, rng):
    client, b = connect(serve("--max-message-bytes", "64KiB")), rng.normal(size=(2, 50_000))
    assert_same_bits(client.solve_triangular(np.eye(2) / 2, client.put(b)), 2 * b)


def test_chunks_of_several_tensors_in_both_directions(serve, connect, rng):
    client = connect(serve("--max-message-bytes", "64KiB"))
    arrays = [random_bytes(rng, size) for size in (100_001, 0, 3, 2 * MIB + 1, 65_472, 0)]
    for back, array in zip(client.job().run(*arrays), arrays, strict=True):
        assert_same_bits(back, array)


def test_a_server_that_comes_back_with_a_lower_limit(serve, connect, rng):
    first = serve()
    client, x = connect(first), random_bytes(rng, 500 * KIB)
    client.put(x)
    first.kill()
    serve("--listen", first.address, "--max-message-bytes", "64KiB")
    assert client.argmax(x) == x.argmax()


def test_what_the_server_can_never_hold_is_too_large(serve, connect):
    server = serve("--store-bytes", "1MiB", "--max-job-bytes", "8MiB")
    client = connect(server)
    with raises("TOO_LARGE"):
        client.put(np.zeros(2 * MIB, "uint8"))
    with raises("TOO_LARGE"):
        client.argmin(np.broadcast_to(np.uint8(0), (1 << 40,)))
    wait_for_idle(server)


def test_large_arrays_are_not_copied_whole(serve, connect):
    client, x = connect(serve()), np.ones((2048, 4096), ">f4").T

    def peak_of(call, *arguments):
        tracemalloc.start()
        try:
            return call(*arguments), tracemalloc.get_traced_memory()[1] / x.nbytes
        finally:
            tracemalloc.stop()

    assert peak_of(client.argmin, x)[1] < 0.25
    handle, peak = peak_of(client.put, x)
    assert 1 <= peak < 1.25
    assert 1 <= peak_of(client.get, handle)[1] < 1.25


def test_arrays_are_freed_without_the_garbage_collector(serve, connect):
    client = connect(serve())
    matrix = client.put([[2.0]])
    client.delete(matrix)
    gc.disable()
    try:
        for _ in ("with a repair", "without"):
            b = np.ones((1, MIB))
            arrays = [weakref.ref(b), weakref.ref(client.solve_triangular(matrix, b))]
            del b
            client.info()  # The event loop holds its last result until its next task.
            wait_until(lambda arrays=arrays: all(a() is None for a in arrays), "arrays to be freed")
    finally:
        gc.enable()
