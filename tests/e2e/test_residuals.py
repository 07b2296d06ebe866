"""Each factorisation passes the residual ratios of LAPACK's own tests, taken in long double."""

import numpy as np
import pytest

from support.checks import assert_error, refusal
from support.matrices import with_eigenvalues, with_singular_values
from support.messages import one_step

THRESHOLD = 30  # LAPACK's.
# The lane kernels stop at 32.
ORDERS = [1, 2, 7, 32, 33, 70]
SHAPES = [(n, n) for n in ORDERS] + [(9, 4), (4, 9), (32, 20), (70, 33), (33, 70)]
INVERTIBLE = ["well conditioned", "graded spectrum", "graded rows", "tiny", "huge"]
KINDS = [*INVERTIBLE, "rank deficient"]


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param


def spectrum(kind, count, dtype):
    limits = np.finfo(dtype)
    small = float(limits.tiny) / float(limits.eps)
    values = np.geomspace(1, 100 * float(limits.eps) if kind == "graded spectrum" else 0.5, count)
    if kind == "rank deficient":
        values[count // 2 :] = 0
    return values * {"tiny": small, "huge": 1 / small}.get(kind, 1)


def grades(kind, count):
    return np.geomspace(1e-6 if kind == "graded rows" else 1, 1, count)[:, None]


def general(rng, m, n, dtype, kinds):
    """A stack with a matrix of each kind."""
    return np.array(
        [
            grades(kind, m) * with_singular_values(rng, m, n, spectrum(kind, min(m, n), dtype))
            for kind in kinds
        ],
        dtype,
    )


def symmetric(rng, n, dtype, kinds, signs=1):
    return np.array(
        [
            grades(kind, n)
            * grades(kind, n).T
            * with_eigenvalues(rng, signs * spectrum(kind, n, dtype))
            for kind in kinds
        ],
        dtype,
    )


def wide(x):
    return x.astype(np.longdouble)


def norm(x):
    return abs(wide(x)).sum(-2).max(-1)


def assert_small(residual, scale, dtype):
    """The norm of each matrix's residual is within THRESHOLD of its scale times epsilon."""
    ratios = norm(residual) / (np.maximum(scale, np.finfo(dtype).tiny) * np.finfo(dtype).eps)
    assert (ratios < THRESHOLD).all(), (residual.shape, ratios)


def assert_orthonormal(q):
    assert_small(wide(q).mT @ q - np.eye(q.shape[-1]), q.shape[-2], q.dtype)


def assert_solves(a, b, x):
    assert_small(wide(a) @ x - b, norm(a) * norm(x), a.dtype)


def assert_factors(factor, a, lower):
    left = wide(factor if lower else factor.mT)
    assert not np.triu(left, 1).any() and (left.diagonal(0, -2, -1) > 0).all()
    assert_small(left @ left.mT - a, a.shape[-1] * norm(a), factor.dtype)


def right_hand_sides(rng, a):
    return (wide(a) @ rng.standard_normal((a.shape[-1], 3))).astype(a.dtype)


@pytest.fixture
def run(stub):
    def run(op, *inputs, outputs=1, **attributes):
        results = stub.run(one_step(op, inputs, outputs, **attributes))
        return results if outputs > 1 else results[0]

    return run


@pytest.mark.parametrize("lower", [False, True])
def test_cholesky_and_its_solve(run, rng, dtype, lower):
    for n in ORDERS:
        a = symmetric(rng, n, dtype, INVERTIBLE)
        factor, b = run("cholesky", a, lower=lower), right_hand_sides(rng, a)
        assert_factors(factor, a, lower)
        assert_solves(a, b, run("cho_solve", factor, b, lower=lower))


@pytest.mark.parametrize("lower", [False, True])
def test_cholesky_update_and_downdate(run, rng, dtype, lower):
    for n in ORDERS:
        factor = run("cholesky", symmetric(rng, n, dtype, INVERTIBLE), lower=lower)
        left = wide(factor if lower else factor.mT)
        direction = rng.standard_normal((n, 1))
        direction /= np.linalg.norm(direction)
        # A downdate keeps the matrix definite as long as the length is under 1.
        for length, sign in [(0.1, 1), (3, 1), (0.1, -1), (0.9, -1)]:
            v = (left @ (length * direction)).astype(dtype)
            changed = run("cholesky_update", factor, v[..., 0], lower=lower, downdate=sign < 0)
            assert_factors(changed, left @ left.mT + sign * wide(v) @ v.mT, lower)


@pytest.mark.parametrize("lower", [False, True])
def test_a_factor_grown_from_nothing_by_appending(run, rng, dtype, lower):
    a = symmetric(rng, max(ORDERS), dtype, INVERTIBLE)
    factor = a[:, :0, :0]
    for n in range(1, max(ORDERS) + 1):
        factor = run("cholesky_append", factor, a[:, n - 1, :n], lower=lower)
        if n in ORDERS:
            assert_factors(factor, a[:, :n, :n], lower)


def test_lu(run, rng, dtype):
    for m, n in SHAPES:
        a = general(rng, m, n, dtype, KINDS)
        lu, pivots = run("lu_factor", a, outputs=2)
        left = np.tril(wide(lu), -1)[..., : min(m, n)] + np.eye(m, min(m, n))
        for matrix, exchanges in zip(a, pivots, strict=True):
            for row, pivot in enumerate(exchanges):
                matrix[[row, pivot]] = matrix[[pivot, row]]
        assert abs(left).max() <= 1, "a pivot was not its column's largest"
        assert_small(left @ np.triu(lu)[:, : min(m, n)] - a, n * norm(a), dtype)


def test_solve_lu_solve_and_inv(run, rng, dtype):
    for n in ORDERS:
        a = general(rng, n, n, dtype, INVERTIBLE)
        b, factors = right_hand_sides(rng, a), run("lu_factor", a, outputs=2)
        assert_solves(a, b, run("solve", a, b))
        assert_solves(a, b, run("lu_solve", *factors, b))
        assert_solves(a.mT, b, run("lu_solve", *factors, b, trans=True))
        inverse = run("inv", a)
        assert_small(wide(a) @ inverse - np.eye(n), n * norm(a) * norm(inverse), dtype)


def test_slogdet_of_determinants_beyond_the_dtype(run, rng, dtype):
    for n in ORDERS:
        a = general(rng, n, n, dtype, ["well conditioned", "tiny", "huge"])
        sign, logarithm = run("slogdet", a, outputs=2)
        expected = np.linalg.slogdet(a.astype("float64"))
        assert sign.tolist() == expected.sign.tolist()
        tolerance = THRESHOLD * np.finfo(dtype).eps
        np.testing.assert_allclose(logarithm, expected.logabsdet, tolerance, n * tolerance)


def test_a_zero_row_and_column_stop_cholesky_and_the_solves_there(stub, rng, dtype):
    for n in ORDERS:
        for at in {0, n // 2, n - 1}:
            (a,) = symmetric(rng, n, dtype, ["well conditioned"])
            a[at] = a[:, at] = 0
            for request, reason in [
                (one_step("cholesky", [a], lower=True), "NOT_POSITIVE_DEFINITE"),
                (one_step("solve", [a, a]), "SINGULAR"),
                (one_step("inv", [a]), "SINGULAR"),
            ]:
                error = refusal(stub.Execute, request)
                assert_error(error, reason)
                assert error.index == at


@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr(run, rng, dtype, mode):
    for m, n in SHAPES:
        a = general(rng, m, n, dtype, KINDS)
        q, r = run("qr", a, outputs=2, mode=mode)
        assert not np.tril(r, -1).any()
        assert_orthonormal(q)
        assert_small(wide(q) @ r - a, m * norm(a), dtype)
        assert_small(run("qr", a, mode="r") - wide(r[:, : min(m, n)]), m * norm(a), dtype)


def test_lstsq(run, rng, dtype):
    for m, n in SHAPES:
        a, size = general(rng, m, n, dtype, KINDS), max(m, n)
        b = right_hand_sides(rng, a)
        x, ranks, _ = run("lstsq", a, b, outputs=3)
        assert_small(wide(a) @ x - b, size * norm(a) * norm(x), dtype)
        assert (ranks[0], ranks[-1]) == (min(m, n), min(m, n) // 2)
        # The x of least norm has no part in the null space.
        null_space = np.linalg.svd(a[-1].astype("float64")).Vh[ranks[-1] :]
        assert_small(null_space.T @ null_space @ x[-1], size * norm(x[-1]), dtype)

        b = (norm(a)[:, None, None] * rng.standard_normal((m, 3))).astype(dtype)
        x, _, _ = run("lstsq", a, b, outputs=3)
        scale = size * norm(a) * (norm(a) * norm(x) + norm(b))
        assert_small(a.mT @ (wide(a) @ x - b), scale, dtype)


@pytest.mark.parametrize("lower", [False, True])
def test_eigh(run, rng, dtype, lower):
    for n in ORDERS:
        a = symmetric(rng, n, dtype, KINDS, signs=rng.choice([-1, 1], n))
        w, v = run("eigh", a, outputs=2, lower=lower)
        assert (np.diff(w) >= 0).all()
        assert_orthonormal(v)
        assert_small(wide(v) * w[:, None] @ v.mT - a, n * norm(a), dtype)
        alone = run("eigh", a, lower=lower, vectors=False)
        assert_small(wide(alone - w)[:, None], n * norm(a), dtype)


@pytest.mark.parametrize("full_matrices", [False, True])
def test_svd(run, rng, dtype, full_matrices):
    for m, n in SHAPES:
        a, size, r = general(rng, m, n, dtype, KINDS), max(m, n), min(m, n)
        u, s, vh = run("svd", a, outputs=3, full_matrices=full_matrices)
        assert (np.diff(s) <= 0).all() and (s >= 0).all()
        assert_orthonormal(u)
        assert_orthonormal(vh.mT)
        assert_small(wide(u[..., :r]) * s[:, None] @ vh[:, :r] - a, size * norm(a), dtype)
        assert_small(wide(run("svd", a, vectors=False) - s)[:, None], size * norm(a), dtype)
