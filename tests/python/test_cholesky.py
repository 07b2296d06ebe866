"""Factors and solves agree with SciPy, and pass LAPACK's residual tests."""

import numpy as np
import pytest
import scipy.linalg

import linalgd
from support.checks import assert_same_bits
from support.sdk import in_company, jobs_done, raises

both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])
both_triangles = pytest.mark.parametrize("lower", [True, False])


def covariance(rng, n, dtype="float64"):
    root = rng.normal(size=(n, n))
    return (root @ root.T / max(n, 1) + np.eye(n)).astype(dtype)


def with_condition(rng, n, condition, dtype):
    basis = np.linalg.qr(rng.normal(size=(n, n)))[0]
    a = (basis * np.geomspace(1, 1 / condition, n)) @ basis.T
    return ((a + a.T) / 2).astype(dtype)


def triangle(a, lower):
    return np.tril(a) if lower else np.triu(a)


def only_triangle(a, lower):
    return np.where(triangle(np.ones(a.shape, bool), lower), a, np.nan)


def norm(a):
    return abs(a.astype(np.float64)).sum(axis=0).max(initial=0)


def assert_factors(a, factor, lower):
    """The test of LAPACK's xPOT01."""
    assert (factor.dtype, factor.shape) == (a.dtype, a.shape)
    assert np.array_equal(factor, triangle(factor, lower)) and (np.diag(factor) > 0).all()
    left = (factor if lower else factor.T).astype(np.float64)
    assert norm(left @ left.T - a) <= 30 * len(a) * norm(a) * np.finfo(a.dtype).epsneg


@both_dtypes
@both_triangles
def test_factors_from_one_triangle_in_every_layout(blocking_client, rng, dtype, lower):
    for n in (0, 1, 2, 3, 10, 65, 200):
        a = covariance(rng, n, dtype)
        expected = scipy.linalg.cholesky(a.astype(np.float64), lower=lower)
        for form in (only_triangle(a, lower), linalgd.pack(a, lower=lower)):
            for packed in (None, False, True):
                factor = blocking_client.cholesky(form, lower=lower, packed=packed)
                if form.ndim == 1 if packed is None else packed:
                    factor = linalgd.unpack(factor, lower=lower)
                assert_factors(a, factor, lower)
                np.testing.assert_allclose(factor, expected, atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("dtype", "lower"), [("float32", False), ("float64", True)])
def test_a_large_factor(blocking_client, rng, dtype, lower):
    places = rng.uniform(0, 50, 2048)
    a = (np.exp(-abs(places[:, None] - places)) + np.eye(2048) / 10).astype(dtype)
    assert_factors(a, blocking_client.cholesky(a, lower=lower), lower)


@both_triangles
@pytest.mark.parametrize(("dtype", "condition"), [("float32", 1e6), ("float64", 1e14)])
def test_ill_conditioned_and_badly_scaled_matrices(blocking_client, rng, dtype, condition, lower):
    scales = (2.0 ** rng.integers(-25, 25, 120)).astype(dtype)
    a = with_condition(rng, 120, condition, dtype)
    for matrix in (a, a * scales * scales[:, None], scipy.linalg.hilbert(5).astype(dtype)):
        assert_factors(matrix, blocking_client.cholesky(matrix, lower=lower), lower)


@both_dtypes
@both_triangles
def test_a_bad_pivot_is_named_by_its_column(blocking_client, rng, dtype, lower):
    def assert_fails_at(a, column):
        for form in (a, linalgd.pack(a, lower=lower)):
            with raises("NOT_POSITIVE_DEFINITE") as raised:
                blocking_client.cholesky(form, lower=lower)
            assert isinstance(raised.value, np.linalg.LinAlgError)
            assert (raised.value.code, raised.value.index) == ("INVALID_ARGUMENT", column)

    for column in (0, 1, 70, 149):
        for pivot in (-1, 0, np.nan):
            a = covariance(rng, 150, dtype)
            a[column, column] = pivot
            assert_fails_at(a, column)
    a = covariance(rng, 150, dtype)
    a[90, 3] = a[3, 90] = np.nan
    assert_fails_at(a, 90)
    a[90, 3] = a[3, 90] = 10
    assert_fails_at(a, scipy.linalg.lapack.dpotrf(a, lower=lower)[1] - 1)
    assert_fails_at(np.ones((4, 4), dtype), 1)


@both_dtypes
@both_triangles
def test_cho_solve_agrees_with_scipy(blocking_client, rng, dtype, lower):
    for n, columns in [(0, ()), (1, ()), (7, (3,)), (7, (0,)), (150, ()), (150, (40,))]:
        a, b = covariance(rng, n, dtype), rng.normal(size=(n, *columns)).astype(dtype)
        factor = scipy.linalg.cholesky(a, lower=lower)
        expected = scipy.linalg.cho_solve((factor.astype(np.float64), lower), b)
        poisoned = only_triangle(factor, lower)
        for form in (poisoned, linalgd.pack(factor, lower=lower), blocking_client.put(poisoned)):
            x = blocking_client.cho_solve(form, b, lower=lower)
            assert (x.dtype, x.shape) == (b.dtype, b.shape)
            np.testing.assert_allclose(x, expected, atol=100 * np.finfo(dtype).eps)


@both_dtypes
def test_cho_solve_has_the_same_bits_in_a_batch(blocking_client, batching_client, rng, dtype):
    factor = np.linalg.cholesky(covariance(rng, 130, dtype))
    bs = [rng.normal(size=(130, *[(), (2,), (10,)][i % 3])).astype(dtype) for i in range(24)]
    bs[4][0] = np.nan
    handle = batching_client.put(factor)
    xs = in_company(batching_client, lambda job, b: [job.cho_solve(handle, b, lower=True)], bs)
    for b, x in zip(bs, xs, strict=True):
        assert_same_bits(x, blocking_client.cho_solve(factor, b, lower=True))


def test_a_posterior_is_one_job_and_its_kept_factor_survives_a_restart(serve, connect, rng):
    server = serve()
    client, a = connect(server), covariance(rng, 60)
    y, cross = rng.normal(size=60), rng.normal(size=(60, 5)) / 20
    job = client.job()
    factor = job.keep(job.cholesky(a, lower=True, packed=True))
    half_log_determinant = job.run(job.sum(job.log(job.diagonal(factor, lower=True))))
    np.testing.assert_allclose(2 * half_log_determinant, np.linalg.slogdet(a)[1])
    for _ in range(2):
        server.restart()
        job = client.job()
        v = job.solve_triangular(factor, cross, lower=True)
        mean, deviation = job.run(
            job.matmul(cross, job.cho_solve(factor, y, lower=True), trans_a=True),
            job.sqrt(job.subtract(1, job.sum(job.multiply(v, v), axis=0))),
        )
        np.testing.assert_allclose(mean, cross.T @ np.linalg.solve(a, y))
        np.testing.assert_allclose(deviation**2, 1 - np.diag(cross.T @ np.linalg.solve(a, cross)))
        assert jobs_done(server) == 1


def test_bad_arguments_are_refused(client):
    for shape in [(2, 3), (4,), (), (2, 2, 3)]:
        with raises("BAD_SHAPE"):
            client.cholesky(np.ones(shape), lower=True)
    with raises("BAD_DTYPE", "float16"):
        client.cholesky(np.eye(2, dtype="float16"), lower=True)
    with raises("BAD_ATTRIBUTE", "lower"):
        client.call("cholesky", np.eye(2))
    with raises("BAD_SHAPE"):
        client.cho_solve(np.eye(2), np.ones(3), lower=True)
    with raises("BAD_DTYPE", "float32"):
        client.cho_solve(np.eye(2), np.ones(2, "float32"), lower=True)
    with raises("SINGULAR") as raised:
        client.cho_solve([[1, 0], [1, 0]], [1, 1], lower=True)
    assert raised.value.index == 1
