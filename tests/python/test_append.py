"""An append costs what its rows cost, and its handle restores it without a download."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

import linalgd
from python.mock_server import MockServer
from python.tensors import assert_same_tensor, random_array, to_operand
from support.checks import assert_same_bits, metric_sum
from support.dtypes import DTYPES
from support.sdk import KIB, MIB, bytes_received, raises
from support.triangles import well_conditioned


def bytes_sent(server):
    return metric_sum(server, "payload_bytes_total", direction="out")


def grow(client, x, start):
    """Puts the first `start` rows and appends the others one by one. Returns every version."""
    versions = [client.put(x[:start])]
    for row in x[start:]:
        versions.append(client.append(versions[-1], row[None]))
    return versions


def test_every_version_and_branch_is_right_before_and_after_a_restart(serve, connect, rng):
    server = serve()
    client, x = connect(server), rng.normal(size=(3, 4))
    versions = [(client.put(x), x)]
    for _ in range(40):
        parent, old = versions[rng.integers(len(versions))]
        rows = rng.normal(size=(rng.integers(3), 4))
        versions.append((client.append(parent, rows), np.concatenate([old, rows])))
        rows[:] = 0
    ids = [handle.id for handle, _ in versions]
    for _ in ("before", "after"):
        for handle, expected in reversed(versions):
            assert handle.shape == expected.shape
            assert_same_bits(client.get(handle), expected)
        server.restart()
    assert [handle.id for handle, _ in versions] == ids


def test_every_dtype_is_restored(serve, connect, rng):
    server = serve()
    client, grown = connect(server), []
    for dtype in DTYPES:
        x = random_array(rng, dtype, (5, 3))
        handle = client.put(to_operand(x[:1]))
        for rows in (x[1:3], x[3:]):
            handle = client.append(handle, to_operand(rows))
        grown.append((pickle.loads(pickle.dumps(handle)), x))
    server.restart()
    for handle, x in grown:
        assert_same_tensor(client.get(handle), x)


def test_only_the_new_rows_travel_and_a_repair_downloads_nothing(serve, connect, rng):
    server = serve()
    client, x = connect(server), rng.normal(size=(1050, 16))
    handle = grow(client, x, 1000)[-1]
    assert (bytes_received(server), bytes_sent(server)) == (x.nbytes, 0)
    assert handle.id.startswith("append:")
    server.restart()
    assert client.argmax(handle, axis=None) == x.argmax()
    assert x.nbytes <= bytes_received(server) <= x.nbytes + x[1000:].nbytes
    assert bytes_sent(server) == 8
    assert_same_bits(client.get(handle.id), x)


def test_a_repair_leaves_out_a_base_that_the_server_has(serve, connect, rng):
    server = serve()
    client, x = connect(server), rng.normal(size=(1020, 16))
    base, *_, handle = grow(client, x, 1000)
    server.restart()
    client.argmin(base)
    assert_same_bits(client.get(handle), x)
    assert bytes_received(server) == x.nbytes


def test_the_versions_share_their_bytes(blocking_client):
    handle, row = blocking_client.put(np.zeros((1024, 1024), "float32")), np.ones((1, 1024), "f4")
    versions = [handle]
    tracemalloc.start()
    try:
        for _ in range(200):
            versions.append(blocking_client.append(versions[-1], row))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * 200 * row.nbytes


@pytest.mark.parametrize("count", [3000, pytest.param(100_000, marks=pytest.mark.full)])
def test_a_long_chain_is_pickled_copied_and_restored(serve, count):
    server, x = serve(), np.arange(count + 1)
    with linalgd.connect(server.address) as client:
        versions = grow(client, x, 1)
        assert len(pickle.dumps(versions[5])) < 2 * KIB
        pickled = pickle.dumps(versions[-1])
        assert len(pickled) < x.nbytes + 2 * KIB
        for handle in (pickle.loads(pickled), copy.deepcopy(versions[-1]), versions[-1]):
            server.restart()
            assert_same_bits(client.get(client.append(handle, [-1])), np.append(x, -1))


def test_rows_and_parents_of_every_kind(serve, connect):
    server = serve()
    client, job = connect(server), connect(server).job()
    computed = job.keep(job.add(np.float32([1]), 1))
    job.run()
    handle = client.append(np.float32([0]), [1])
    for rows in (computed, client.put(np.float32([3])), client.put(np.float32([4])).id):
        handle = client.append(handle, rows)
    from_computed = client.append(computed, handle)
    server.restart()
    assert_same_bits(client.get(from_computed), np.float32([2, 0, 1, 2, 3, 4]))
    assert_same_bits(client.get(handle), np.float32([0, 1, 2, 3, 4]))


def test_a_job_appends_rows_that_it_computes(serve, connect):
    server = serve()
    client = connect(server)
    handle = client.put(np.zeros(1000))
    for value in range(20):
        job = client.job()
        once = job.concatenate([handle, job.add([float(value)], 1)], append=True)
        handle = job.keep(job.concatenate([once, [7], [8]], append=True))
        job.run()
    assert bytes_sent(server) == 20 * 8
    id = handle.id
    server.restart()
    assert client.get(handle)[1000:].tolist() == [x for v in range(20) for x in (v + 1, 7, 8)]
    assert handle.id == id


def test_a_plain_concatenate_has_the_usual_id_and_sends_no_new_attribute(client, connect):
    job = client.job()
    joined = job.keep(job.concatenate([[41], [42]]))
    job.run()
    assert joined.id == client.put([41, 42]).id != client.append([41], [42]).id
    with MockServer() as mock:
        connect(mock).concatenate([[1], [2]], append=False)
    assert set(mock.requests[0].steps[0].attributes) == {"axis"}


def test_bad_rows_are_refused(client):
    handle = client.put(np.ones((2, 3), "float32"))
    for rows in (np.ones((1, 4), "float32"), np.ones(3, "float32")):
        with raises("BAD_SHAPE"):
            client.append(handle, rows)
    with raises("BAD_DTYPE"):
        client.append(handle, np.ones((1, 3)))
    with raises("BAD_ATTRIBUTE", "axis"):
        client.concatenate([handle, handle], axis=1, append=True)
    with raises("BAD_REQUEST", "belongs to a job"):
        client.append(handle, client.job().sqrt(handle))


def test_a_lost_bare_id_cannot_be_the_base_of_a_repair(serve, connect):
    server = serve()
    client = connect(server)
    id = client.put([1.0]).id
    handle = client.append(id, [2.0])
    server.restart()
    with raises("TENSOR_MISSING") as raised:
        client.get(handle)
    assert raised.value.missing == (id,)


def test_a_repair_that_its_job_has_no_room_for_goes_first(serve, connect):
    server = serve("--max-job-bytes", "1MiB")
    client, x = connect(server), np.arange(0.4 * MIB // 8)
    handle = client.append(client.put(x[:-2]), x[-2:-1])
    server.restart()
    handle = client.append(handle, x[-1:])
    assert bytes_sent(server) == 0
    assert_same_bits(client.get(handle), x)


@pytest.mark.parametrize("columns_per_job", [1, 4, 140])
def test_a_growing_factor(serve, connect, rng, columns_per_job):
    server, start, n = serve(), 10, 150
    client, upper = connect(server), np.triu(well_conditioned(rng, n))
    a = upper.T @ upper
    factor = base = client.put(linalgd.pack(np.linalg.cholesky(a[:start, :start]).T, lower=False))
    for first in range(start, n, columns_per_job):
        job = client.job()
        for order in range(first, first + columns_per_job):
            factor = job.cholesky_append(factor, a[: order + 1, order], lower=False)
        factor = job.keep(factor)
        job.run()
    # A job of 140 steps has no room for as many slices, so it fetches the factor instead.
    assert bytes_sent(server) == factor.nbytes - (base.nbytes if columns_per_job < 140 else 0)
    before, expected = client.get(factor), linalgd.pack(np.linalg.cholesky(a).T, lower=False)
    np.testing.assert_allclose(before, expected, atol=1e-9)
    server.restart()
    assert_same_bits(client.get(factor), before)
    assert bytes_sent(server) == factor.nbytes


def test_a_restored_factor_keeps_its_id(serve, connect):
    server = serve()
    client = connect(server)
    factor = client.put([2.0])
    for column in ([2, 10], [0, 0, 4]):
        job = client.job()
        factor = job.keep(job.cholesky_append(factor, column, lower=False))
        job.run()
    id = factor.id
    server.restart()
    assert client.get(factor).tolist() == [2, 1, 3, 0, 0, 2]
    assert factor.id == id and id.startswith("append:")


@pytest.mark.parametrize(
    ("factor", "lower", "expected"),
    [([2.0], True, [2, 1, 3]), ([[2.0]], False, [[2, 1], [0, 3]])],
    ids=["packed lower", "full upper"],
)
def test_other_factors_are_restored_by_their_recipes(serve, connect, factor, lower, expected):
    server = serve()
    client = connect(server)
    job = client.job()
    handle = job.keep(job.cholesky_append(client.put(factor), [2, 10], lower=lower))
    job.run()
    assert bytes_sent(server) == 0
    server.restart()
    assert client.get(handle).tolist() == expected
