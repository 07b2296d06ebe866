"""The matrix methods on stacks, against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import linalgd
from python.mock_server import MockServer
from support.checks import assert_same_bits
from support.sdk import raises


@pytest.fixture
def a(rng):
    return rng.normal(size=(2, 3, 5, 5))


@pytest.fixture
def spd(a):
    return a @ a.mT + np.eye(5)


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-11, strict=True)


@pytest.mark.parametrize("b_shape", [(5,), (5, 2), (4, 1, 3, 5, 2)], ids=str)
def test_solves_broadcast(client, rng, a, spd, b_shape):
    b = rng.normal(size=b_shape)
    close(client.solve(a, b), np.linalg.solve(a, b))
    lu, pivots = client.lu_factor(a)
    close(client.lu_solve(lu, pivots, b), np.linalg.solve(a, b))
    close(client.lu_solve(client.put(lu), pivots.tolist(), b, trans=True), np.linalg.solve(a.mT, b))
    factor = client.cholesky(spd, lower=True)
    close(client.cho_solve(factor, b, lower=True), np.linalg.solve(spd, b))
    close(client.solve_triangular(factor, b, lower=True), np.linalg.solve(factor, b))
    close(client.matmul(a, b), a @ b)


def test_factorisations(client, rng, a, spd):
    tall, b = a[..., :3], rng.normal(size=5)
    close(client.inv(a), np.linalg.inv(a))
    close(client.slogdet(a), tuple(np.linalg.slogdet(a)))
    close(client.diagonal(a), np.linalg.diagonal(a))
    for mode in ("reduced", "complete"):
        for ours, numpys in zip(client.qr(tall, mode), np.linalg.qr(tall, mode), strict=True):
            close(ours, numpys)
    close(client.qr(tall, "r"), np.linalg.qr(tall, "r"))
    w, v = client.eigh(np.tril(spd), lower=True)
    close(v * w[..., None, :] @ v.mT, spd)
    close(client.eigh(np.triu(spd), lower=False, vectors=False), np.linalg.eigvalsh(spd))
    u, s, vh = client.svd(tall)
    close(u * s[..., None, :] @ vh, tall)
    assert client.svd(tall, full_matrices=True)[0].shape == (2, 3, 5, 5)
    close(client.svd(tall, vectors=False), np.linalg.svdvals(tall))
    x, rank, singular_values = client.lstsq(tall, b)
    close(x, np.linalg.pinv(tall) @ b)
    close(singular_values, s)
    assert_same_bits(rank, np.full((2, 3), 3))


def test_a_factor_is_updated_and_extended(client, rng, spd):
    v, factor = rng.normal(size=(2, 3, 5)), np.linalg.cholesky(spd)
    updated = client.cholesky_update(factor, v, lower=True)
    close(updated, np.linalg.cholesky(spd + v[..., None] * v[..., None, :]))
    close(client.cholesky_update(updated, v, lower=True, downdate=True), factor)
    close(client.cholesky_append(factor[..., :4, :4], spd[..., 4], lower=True), factor)
    packed = []
    for n in range(5):
        packed = client.cholesky_append(packed, spd[0, 0, n, : n + 1], lower=False)
    close(linalgd.unpack(packed, lower=False), scipy.linalg.cholesky(spd[0, 0]))


def test_every_layout_of_a_stack_gives_the_same_bits(blocking_client, rng):
    for count in (3, 6000):  # The second goes in chunks.
        a, b = rng.normal(size=(count, 5, 5)), rng.normal(size=(5, 2))
        expected = blocking_client.solve(a, b)
        for layout in (
            np.asfortranarray(a),
            a.mT.copy().mT,
            a[::-1].copy()[::-1],
            np.repeat(a, 2, axis=-1)[..., ::2],
            a.astype(">f8"),
        ):
            repeated = np.broadcast_to(np.asfortranarray(b), (count, 5, 2))
            assert_same_bits(blocking_client.solve(layout, repeated), expected)
            job = blocking_client.job()
            assert_same_bits(job.run(job.solve(layout, b)), expected)


def test_an_error_names_its_matrix(client, spd):
    spd[1, 1, 2] = spd[1, 1, :, 2] = 0
    for reason, call in [
        ("SINGULAR", lambda x, **check: client.inv(x, **check)),
        ("SINGULAR", lambda x, **check: client.solve(x, np.ones(5), **check)),
        ("SINGULAR", lambda x, **check: client.cho_solve(x, np.ones(5), lower=True, **check)),
        ("NOT_POSITIVE_DEFINITE", lambda x, **check: client.cholesky(x, lower=True, **check)),
    ]:
        with raises(reason) as raised:
            call(spd)
        assert pickle.loads(pickle.dumps(raised.value)).matrix == 4
        with raises(reason) as raised:
            call(spd[1, 1])
        assert raised.value.matrix is None
        finite = np.isfinite(call(spd, check_singular=False)).reshape(6, -1).all(axis=1)
        assert np.flatnonzero(~finite).tolist() == [4]


def test_not_converging_is_a_linalg_error(client, a):
    a[0, 2, 1, 1] = np.nan
    with raises("NOT_CONVERGED") as raised:
        client.svd(a)
    assert isinstance(raised.value, np.linalg.LinAlgError)
    assert raised.value.matrix == 2


def test_a_real_attribute(client):
    a, b = np.diag([1, 1e-3]), [1, 1]
    assert client.lstsq(a, b)[1] == client.lstsq(a, b, 0)[1] == 2
    assert client.lstsq(a, b, np.float32(0.01))[1] == 1
    assert client.call("lstsq", a, b, rcond=0.01, outputs=3)[1] == 1
    for rcond in (1, -0.5, np.nan, "0.1", True, 10**400):
        with raises("BAD_ATTRIBUTE", "rcond"):
            client.lstsq(a, b, rcond)


def test_released_methods_send_no_attribute_that_an_older_server_lacks(connect):
    with MockServer() as server:
        client = connect(server)
        client.sum([1])
        client.cholesky([[1]], lower=True)
        client.cho_solve([[1]], [1], lower=True)
        sent = [sorted(job.steps[0].attributes) for job in server.requests]
    assert sent == [["axis"], ["lower"], ["lower"]]


def test_info_describes_optional_inputs_and_outputs(blocking_client):
    operations = {operation.name: operation for operation in blocking_client.info().operations}
    assert (operations["nearest"].min_inputs, operations["solve"].min_inputs) == (2, 2)
    assert [name for name in operations if operations[name].variadic] == ["concatenate"]
    assert linalgd.Omission("q", "mode", "r") in operations["qr"].omissions
    assert [attribute.type for attribute in operations["lstsq"].attributes] == ["real"]
