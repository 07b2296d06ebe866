"""`client.linalg` gives what `scipy.linalg` gives: results, dtypes, warnings and exceptions."""

import inspect
import itertools
import pickle
import warnings

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import linalgd
from python.scipy_exceptions import FUNCTIONS
from support.checks import assert_same_bits
from support.sdk import bytes_received, jobs_done, run_python

OF_ONE = ["cholesky", "lu_factor", "qr", "eigh", "svd", "inv", "det"]
OF_TWO = ["solve", "solve_triangular", "lstsq"]
SPD = np.array([[4, 2, 1], [2, 10, 3], [1, 3, 7]])


@pytest.fixture
def linalg(blocking_client):
    return blocking_client.linalg


def outcome(function, arguments, keywords):
    """The result or the kind of exception, and the kinds of warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments, **keywords)
        except (ValueError, TypeError, KeyError) as error:
            kinds = (np.linalg.LinAlgError, ValueError, TypeError, KeyError)
            result = next(kind for kind in kinds if isinstance(error, kind))
    return result, {warning.category for warning in caught}


def assert_alike(ours, theirs, signs=True):
    if isinstance(theirs, type) or theirs is None:
        assert ours is theirs
    elif isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair, signs)
    else:
        if isinstance(ours, linalgd.ResidentFactor):
            ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert type(ours) is type(theirs)
        tolerance = 2e-4 if np.asarray(theirs).dtype == np.float32 else 1e-9
        ours, theirs = (ours, theirs) if signs else (abs(ours), abs(theirs))
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


@pytest.fixture
def agree(linalg):
    def check(name, *arguments, **keywords):
        ours, our_warnings = outcome(getattr(linalg, name), arguments, keywords)
        theirs, their_warnings = outcome(getattr(scipy.linalg, name), arguments, keywords)
        assert_alike(ours, theirs, signs=name not in ("eigh", "svd"))
        assert our_warnings == their_warnings
        return ours

    return check


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signatures(linalg, name):
    def parameters(module):
        signature = inspect.signature(getattr(module, name))
        return [(each.name, each.kind, each.default) for each in signature.parameters.values()]

    assert parameters(linalg) == parameters(scipy.linalg)


def test_promotions(linalg, agree):
    dtypes = ["bool", "int8", "uint16", "int32", "int64", "float16", "float32", ">f8", "longdouble"]
    for name, dtype in itertools.product(OF_ONE, dtypes):
        if dtype == ">f8":  # SciPy's `inv` misreads the other byte order, and `det` refuses it.
            ours = getattr(linalg, name)
            assert_alike(ours(SPD.astype(dtype)), ours(SPD.astype("<f8")))
        else:
            agree(name, np.eye(3, dtype=bool) if dtype == "bool" else SPD.astype(dtype))
    for first, second in itertools.product(dtypes, dtypes):
        a, b = np.triu(SPD).astype(first), np.array([1, 0, 2]).astype(second)
        for name in ("solve", "solve_triangular"):
            agree(name, a, b)
        agree("cho_solve", (a, False), b)
        agree("lu_solve", (a, [2, 1, 2]), b)
    agree("lstsq", SPD.astype("int16"), np.float32([1, 2, 3]))
    agree("solve", SPD.astype("float32"), [1, 2, 3])


@pytest.mark.parametrize("stack", [(), (2, 3)], ids=str)
def test_results(agree, rng, stack):
    a = rng.normal(size=(*stack, 4, 4)) + 5 * np.eye(4)
    for name in OF_ONE:
        agree(name, a)
    for lower in (False, True):
        agree("cholesky", a, lower)
        agree("eigh", a, lower=lower, eigvals_only=True)
    for b in (rng.normal(size=shape) for shape in [(4,), (4, 2), (5, 1, 1, 4, 2)]):
        for trans in (0, 1, 2):
            agree("lu_solve", scipy.linalg.lu_factor(a), b, trans)
            agree("solve_triangular", a, b, trans, True, trans == 2)
        agree("cho_solve", scipy.linalg.cho_factor(a, True), b)
        agree("solve", a, b, transposed=True)
        for matrix in (a, a[..., :2], a[..., [0, 0, 1]], np.concatenate([a, a], -1)):
            agree("lstsq", matrix, b, cond=1e-9)
    for matrix in (a[..., :2], a[..., :2, :]):
        agree("lu_factor", matrix)
        agree("svd", matrix, full_matrices=False, lapack_driver="gesvd")
        agree("svd", matrix, compute_uv=False)
        for mode in ("full", "economic", "r"):
            agree("qr", matrix, mode=mode)


def test_assume_a(agree, rng):
    a, b = rng.normal(size=(2, 5, 5)) + 6 * np.eye(5), rng.normal(size=5)
    names = ["gen", "general", "sym", "symmetric", "her", "hermitian", "pos", "positive definite"]
    names += ["diagonal", "tridiagonal", "banded", "upper triangular", "lower triangular", "x"]
    for assume_a, lower in itertools.product(names, (False, True)):
        agree("solve", a, b, lower, assume_a=assume_a)
        # SciPy leaves what it was told to ignore in the inverse of a diagonal matrix.
        matrix = a * np.eye(5) if assume_a == "diagonal" else a
        agree("inv", matrix, assume_a=assume_a, lower=lower)


def test_eigh_subsets(agree):
    a = np.stack([np.diag([1.0, 2, 3, 4]), np.diag([2.5, 3, 9, 10])])
    for only, matrices in itertools.product((False, True), (a, a[0])):
        for subset in ([0, 0], [1, 3], [2, 1], [0, 4]):
            agree("eigh", matrices, eigvals_only=only, subset_by_index=subset)
        for subset in ([1, 3], [-np.inf, np.inf], [5, 6], [0, 2], [2, 2]):
            agree("eigh", matrices, eigvals_only=only, subset_by_value=subset)
    for driver in ("evd", "evx", "gv", "fast"):
        agree("eigh", a, subset_by_index=[0, 1], driver=driver)
    agree("eigh", a, subset_by_index=[0, 1], subset_by_value=[0, 1])


def test_lstsq_cutoffs_and_drivers(agree):
    a, b = np.diag([1, 1e-3, 1e-20, 0])[:, :3], np.ones(4)
    for cond in (None, 1e-2, -1, 0, 2):
        agree("lstsq", a, b, cond)
    for driver in ("gelsd", "gelss", "gelsy", "gels"):
        agree("lstsq", a[:, :2], b, lapack_driver=driver)
    agree("lstsq", np.stack([a[:, :2], a[:, ::2]]), b)


def test_empty_scalar_and_misshapen_arguments(agree):
    shapes = [(0, 0), (0, 2), (2, 0), (3, 0, 0), (0, 2, 2), (1, 1), (2, 3)]
    for name, shape in itertools.product(OF_ONE, shapes):
        agree(name, np.eye(*shape[-2:]) * np.ones(shape))
    for name, shape in itertools.product(OF_TWO, shapes):
        for b_shape in ((shape[-2],), (shape[-2], 0), (shape[-2], 2), (7,)):
            if name != "lstsq" or b_shape[-1] or not all(shape):  # LAPACK refuses the rest.
                agree(name, np.eye(*shape[-2:]) * np.ones(shape), np.ones(b_shape))
    for name in ("cholesky", "qr", "eigh", "svd", "inv", "det"):
        for a in (4, [4], [4, 2, 10]):
            agree(name, a)
    for b in (6, [2, 4], np.ones((2, 3, 4))):
        agree("solve", 2, b)
        agree("solve", [[0]], b)


def test_singular_and_indefinite_matrices(agree):
    hidden = np.array([[0.1, 0, 0], [0.7, 0, 0], [0.3, 0.9, 0.2]])
    for a in (np.ones((3, 3)), np.zeros((3, 3)), hidden, np.stack([SPD, -SPD, 0 * SPD])):
        for name in ("cholesky", "lu_factor", "inv", "det"):
            agree(name, a)
        for assume_a in (None, "pos", "upper triangular"):
            agree("solve", a, np.ones(3), assume_a=assume_a)
        agree("solve_triangular", a, np.ones(3))
    agree("lu_solve", (np.zeros((1, 1)), [0]), [1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_only_an_ill_conditioned_matrix_warns(linalg, rng, dtype):
    eps = np.finfo(dtype).eps
    for n in (2, 10, 60):
        q, b = np.linalg.qr(rng.normal(size=(n, n)))[0], np.ones(n, dtype)
        good, bad = ((q * np.geomspace(1, least, n)).astype(dtype) for least in (1e3 * eps, eps**2))
        for call in (linalg.inv, lambda a, b=b: linalg.solve(a, b)):
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                call(good)
            with pytest.warns(scipy.linalg.LinAlgWarning, match=r"in matrix 1 \(1 of 2") as caught:
                call(np.stack([good, bad]))
            assert caught[0].filename == __file__


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_check_finite(blocking_client, linalg, agree, bad):
    a = SPD.astype(float)
    a[2, 0] = bad
    job = blocking_client.job()
    kept = job.keep(job.input(a) + 0)
    job.run()
    for name, matrix in itertools.product(OF_ONE + OF_TWO, (a, kept)):
        with pytest.raises(ValueError, match="infs or NaNs"):
            getattr(linalg, name)(matrix, *[np.ones(3)] * (name in OF_TWO))
    for name in OF_TWO:
        assert agree(name, SPD, a[:, 0]) is ValueError
    # None of these reads the lower triangle.
    agree("cholesky", a, check_finite=False)
    agree("eigh", a, lower=False, check_finite=False)
    agree("solve_triangular", a, np.ones(3), check_finite=False)
    agree("solve", a, np.ones(3), check_finite=False, assume_a="sym")


def test_what_is_not_implemented(linalg):
    for call in (
        lambda: linalg.solve(SPD, [1j, 0, 0]),
        lambda: linalg.det(SPD * 1j),
        lambda: linalg.qr(SPD, pivoting=True),
        lambda: linalg.qr(SPD, mode="raw"),
        lambda: linalg.eigh(SPD, SPD),
        lambda: linalg.lstsq(SPD, SPD, cond=2, lapack_driver="gelss"),
    ):
        with pytest.raises(NotImplementedError):
            call()


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_a_handle_goes_wherever_an_array_does(blocking_client, linalg, dtype):
    a, b, put = SPD.astype(dtype), np.array([1, 2, 3]), blocking_client.put
    for name in OF_ONE:
        assert_alike(getattr(linalg, name)(put(a)), getattr(linalg, name)(a))
    for name in OF_TWO:
        assert_alike(getattr(linalg, name)(put(a), put(b)), getattr(linalg, name)(a, b))
    expected = scipy.linalg.solve(a, b)
    assert_allclose(linalg.solve(put(np.triu(a)), b, assume_a="sym"), expected)
    assert_allclose(linalg.lu_solve(map(put, scipy.linalg.lu_factor(a)), b), expected, rtol=1e-4)


def test_a_wide_pivot_does_not_wrap(linalg):
    with pytest.raises(ValueError, match="pivot"):
        linalg.lu_solve((np.eye(2), np.array([2**32, 1])), [1, 1])


@pytest.mark.parametrize("kind", ["cho", "lu"])
def test_a_factor_stays_on_the_server(serve, kind):
    server, a, b = serve(), np.eye(50) + 1, np.ones(50)
    with linalgd.connect(server.address) as client:
        factor, solve = (getattr(client.linalg, f"{kind}_{verb}") for verb in ("factor", "solve"))
        factored = factor(a)
        for _ in range(3):
            assert_allclose(solve(factored, b), b / 51)
        assert (jobs_done(server), bytes_received(server) < 1.2 * a.nbytes) == (4, True)
        client.delete(factored[0].handle)
        assert_allclose(solve(factored, b), b / 51)


def test_a_stack_of_resident_factors(linalg):
    a = np.arange(1, 7).reshape(2, 3, 1, 1) * SPD
    for lower in (False, True):
        c, flags = linalg.cho_factor(a, lower)
        assert_alike((c, flags), (scipy.linalg.cholesky(a, lower), np.full((2, 3), lower)))
        assert_alike(linalg.cho_solve((c, flags), SPD), scipy.linalg.solve(a, SPD))


def test_a_resident_factor_reads_as_an_array(linalg):
    c, lower = linalg.cho_factor(SPD, lower=True)
    expected = linalg.cholesky(SPD, lower=True)
    assert (c.shape, c.dtype, c.ndim, len(c), lower) == ((3, 3), np.float64, 2, 3, True)
    for read in (np.asarray, np.tril, np.diag, lambda x: x[1:, 0], lambda x: 2 * x @ x.T):
        assert_same_bits(read(c), read(expected))
    assert_allclose(scipy.linalg.cho_solve((c, lower), SPD), np.eye(3), atol=1e-14)
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(c)[0, 0] = 1
    np.array(c)[0, 0] = 1
    assert_same_bits(pickle.loads(pickle.dumps(c)), expected)


def test_scipy_is_not_needed(server):
    source = """
import sys, warnings
sys.modules["scipy"] = None
import linalgd
with linalgd.connect(sys.argv[1]) as client, warnings.catch_warnings(record=True) as caught:
    client.linalg.inv([[1, 0], [0, 1e-20]])
    print([each.category for each in caught] == [client.linalg.LinAlgWarning])
"""
    assert run_python(source, server.address) == "True\n"
