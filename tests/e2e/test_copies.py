"""A tensor that is used often gets a copy in its kernel's layout, which changes no answer."""

import numpy as np
import pytest
from scipy.linalg import cho_solve, lu_factor, lu_solve

import linalgd
from support.checks import metric_sum
from support.server import wait_until
from support.triangles import pack

ORDER = 600


@pytest.fixture
def connected(serve):
    server, _ = serve("--store-bytes", "8MiB", "--audit-rate", 1)
    with linalgd.connect(server.address) as client:
        yield client, lambda: metric_sum(server, "store_copy_bytes")


def use_until(call, is_copied):
    """The first answer, once every later one has had the same bits."""
    first = call()

    def copied():
        was_copied = is_copied()
        np.testing.assert_equal(call(), first)
        return was_copied

    wait_until(copied, "the copies")
    return first


def definite(rng, n):
    a = rng.standard_normal((n, n))
    return (a + a.T) / np.sqrt(n) + 4 * np.eye(n)


def test_both_phases_of_a_solve_keep_their_bits(connected, rng):
    client, copy_bytes = connected
    factor, b = np.linalg.cholesky(definite(rng, ORDER)), rng.standard_normal((ORDER, 7))
    held = client.put(pack(factor, True))
    x = use_until(
        lambda: client.cho_solve(held, b, lower=True), lambda: copy_bytes() > 2 * held.nbytes
    )
    np.testing.assert_allclose(x, cho_solve((factor, True), b), atol=1e-12)
    client.delete(held)
    assert copy_bytes() == 0


def test_copies_make_way_for_a_tensor_and_no_tensor_does(connected, rng):
    client, copy_bytes = connected
    (lu, pivots), b = lu_factor(definite(rng, ORDER)), rng.standard_normal((ORDER, 3))
    held = client.put(lu)
    x = use_until(lambda: client.lu_solve(held, pivots, b), lambda: copy_bytes() > held.nbytes)
    np.testing.assert_allclose(x, lu_solve((lu, pivots), b), atol=1e-12)
    large = client.put(np.zeros(5 << 20, "uint8"))
    assert copy_bytes() == 0
    assert {tensor.id for tensor in client.tensors()} == {held.id, large.id}


def test_a_growing_factor_is_never_solved_with_another_versions_copy(connected, rng):
    client, copy_bytes = connected
    a, b = definite(rng, 300), rng.standard_normal((300, 2))
    factor = client.put(pack(np.linalg.cholesky(a[:297, :297]).T, False))
    versions = {}
    for n in (298, 299, 300):
        job = client.job()
        kept = job.keep(job.cholesky_append(factor, a[n - 1, :n], lower=False))
        job.run()
        versions[n] = factor = kept

    def solve(n):
        return client.cho_solve(versions[n], b[:n], lower=False)

    use_until(lambda: solve(299), lambda: copy_bytes() > 2 * factor.nbytes)
    for n in versions:
        np.testing.assert_allclose(solve(n), np.linalg.solve(a[:n, :n], b[:n]), atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_versions_of_a_corpus_share_its_codes(connected, rng, dtype):
    client, copy_bytes = connected
    points = rng.standard_normal((5000, 96)).astype(dtype)
    older = client.append(client.put(points[:4000]), points[4000:4100])
    copied = client.append(older, points[4100:4700])
    use_until(lambda: client.nearest(points[0], copied, 5), copy_bytes)
    before = copy_bytes()
    newer = client.append(copied, points[4700:])
    for version in (older, copied, newer):
        for query in points[[7, 4099, 4650, 4999]]:
            distances = np.square(np.float64(points[: version.shape[0]]) - query).sum(1)
            indices, _ = client.nearest(query, version, 5)
            np.testing.assert_array_equal(indices, np.argsort(distances)[:5])
    assert copy_bytes() == before
