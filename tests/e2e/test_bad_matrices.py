"""A bad matrix is named by its place in the stack, and a bad request by its cause."""

import numpy as np
import pytest

from support.cases import Case
from support.checks import assert_error, assert_serving, refusal
from support.families import check_fails_alone, check_refusals, f32
from support.messages import job, one_step, step

# On both sides of the lane kernels' limit.
orders = pytest.mark.parametrize("n", [4, 32, 40])
STACK = (3, 7)
PLACE = 12  # Of the first bad matrix. Another comes later.


def identities(n):
    return np.tile(np.eye(n), (*STACK, 1, 1))


def spoiled(x, where, value):
    """A copy of the stack in which two matrices have `value` at `where`."""
    x = x.copy()
    for place in (PLACE, PLACE + 5):
        x[np.unravel_index(place, STACK)][where] = value
    return x


def assert_named(stub, op, inputs, outputs, reason, index, **attributes):
    """In the stack, and then in its bad matrix alone."""
    error = refusal(stub.Execute, one_step(op, inputs, outputs, **attributes))
    assert_error(error, reason, PLACE)
    assert (error.step, error.index, error.matrix) == (0, index, PLACE), error
    alone = [x[np.unravel_index(PLACE, STACK)] for x in inputs]
    error = refusal(stub.Execute, one_step(op, alone, outputs, **attributes))
    assert_error(error, reason)
    assert (error.index, error.HasField("matrix")) == (index, False), error


@orders
def test_singular(stub, n):
    a, b = spoiled(identities(n), (2, 2), 0), identities(n)
    pivots = np.tile(np.arange(n, dtype="int32"), (*STACK, 1))
    for op in ("solve_triangular", "cho_solve"):
        assert_named(stub, op, [a, b], 1, "SINGULAR", 2, lower=True)
    for op, inputs in {"solve": [a, b], "inv": [a], "lu_solve": [a, pivots, b]}.items():
        assert_named(stub, op, inputs, 1, "SINGULAR", 2)


@orders
def test_a_singular_matrix_still_has_factors_and_a_determinant(stub, n):
    a = spoiled(identities(n), (2, 2), 0)
    lu, pivots = stub.run(one_step("lu_factor", [a], 2))
    assert (lu == a).all() and (pivots == np.arange(n)).all()
    np.testing.assert_array_equal(stub.run(one_step("slogdet", [a], 2)), np.linalg.slogdet(a))


@orders
@pytest.mark.parametrize("lower", [False, True])
def test_not_positive_definite(stub, n, lower):
    def check(op, inputs, index, **attributes):
        assert_named(stub, op, inputs, 1, "NOT_POSITIVE_DEFINITE", index, lower=lower, **attributes)

    for value in (0, -1, np.nan):
        check("cholesky", [spoiled(identities(n), (2, 2), value)], 2)
        column = spoiled(identities(n + 1)[..., n], n, value)
        check("cholesky_append", [identities(n), column], n)
    for value in (1, -2, np.nan):
        v = spoiled(np.zeros((*STACK, n)), 2, value)
        check("cholesky_update", [identities(n), v], 2, downdate=True)


@orders
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_not_finite(stub, n, value):
    a, b = spoiled(identities(n), (3, 1), value), identities(n)
    assert_named(stub, "solve", [a, b], 1, "SINGULAR", 3)
    for op, outputs in {"inv": 1, "slogdet": 2, "lu_factor": 2}.items():
        assert_named(stub, op, [a], outputs, "SINGULAR", 3)
    for op, outputs in {"qr": 2, "svd": 3}.items():
        assert_named(stub, op, [a], outputs, "NOT_CONVERGED", 3)
    assert_named(stub, "eigh", [a], 2, "NOT_CONVERGED", 3, lower=True)
    for inputs in ([a, b], [b, a]):
        assert_named(stub, "lstsq", inputs, 3, "NOT_CONVERGED", 3)


@orders
def test_pivots_out_of_range(stub, n):
    for value in (-1, n, 2**31 - 1, -(2**31)):
        pivots = spoiled(np.zeros((*STACK, n), "int32"), 2, value)
        inputs = [identities(n), pivots, identities(n)]
        for check in (True, False):
            assert_named(stub, "lu_solve", inputs, 1, "BAD_REQUEST", 2, check_singular=check)


def test_the_place_is_counted_in_the_broadcast_stack(stub):
    a = np.float32([1, 1, 0]).reshape(3, 1, 1, 1)
    error = refusal(stub.Execute, one_step("solve", [a, f32(5, 1, 1)]))
    assert (error.reason, error.matrix) == ("SINGULAR", 10)


def test_a_bad_matrix_fails_only_its_own_job_in_a_batch(batching):
    a, b = np.float32([[[0, 2], [4, 1]]] * 3), np.float32([6, 7])
    singular, infinite = a.copy(), a.copy()
    singular[2, 0, 1], infinite[1, 1, 0] = 0, np.inf
    check_fails_alone(batching, Case("solve", [a, b]), [singular, b], "SINGULAR", 1, matrix=2)
    check_fails_alone(batching, Case("solve", [a[0], b]), [singular[2], b], "SINGULAR", 1)
    check_fails_alone(batching, Case("svd", [a]), [infinite], "NOT_CONVERGED", 1, matrix=1)


def test_the_largest_finite_matrices_do_not_hang_lapack(stub, rng):
    """Their results may overflow, so either an answer or NOT_CONVERGED will do."""
    a = rng.choice([-1, 1], (40, 40)).astype("float32") * np.finfo("float32").max
    jobs = [
        one_step("qr", [a], 2),
        one_step("lstsq", [a, a], 3),
        one_step("eigh", [a], 2, lower=True),
        one_step("svd", [a], 3),
    ]
    with stub.stream() as stream:
        assert {stream.ask(1, request).reason for request in jobs} <= {"OK", "NOT_CONVERGED"}
    assert_serving(stub)


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attributes"),
    [
        ("lu_factor", "a", "lu pivots", {}),
        ("inv", "a", "x", {}),
        ("qr", "a", "r", {"mode": "r"}),
        ("eigh", "a", "w", {"lower": True, "vectors": False}),
        ("svd", "a", "s", {"vectors": False}),
        ("lstsq", "a a", "x rank s", {}),
    ],
)
def test_one_call_to_lapack_has_a_limit_on_its_work(stub, op, inputs, outputs, attributes):
    # The job is refused as it is planned, so the matrix is never made.
    make = step("eye", "", "a", n=20_000, dtype="float32")
    error = refusal(stub.Execute, job({}, make, step(op, inputs, outputs, **attributes)))
    assert_error(error, "TOO_LARGE", "multiply-adds")
    assert error.step == 1


PIVOTS = np.zeros(2, "int32")
REFUSALS = [
    (one_step("solve", [f32(2, 3), f32(2)]), "BAD_SHAPE", "[2,3]"),
    (one_step("solve", [f32(3), f32(2)]), "BAD_SHAPE", "[3]"),
    (one_step("solve", [f32(5, 2, 2), f32(5, 2)]), "BAD_SHAPE", "b"),
    (one_step("solve", [f32(5, 2, 2), f32(4, 2, 1)]), "BAD_SHAPE", "stack", "[4]", "[5]"),
    (one_step("solve", [f32(2, 2), np.ones(2)]), "BAD_DTYPE", "float32", "float64"),
    (one_step("matmul", [f32(5, 2, 2), f32(4, 2, 2)]), "BAD_SHAPE", "stack", "[4]", "[5]"),
    (one_step("inv", [np.float16([[1]])]), "BAD_DTYPE", "float16"),
    (one_step("slogdet", [f32(2, 3)], 2), "BAD_SHAPE", "[2,3]"),
    (one_step("lu_solve", [f32(2, 2), np.int64(PIVOTS), f32(2)]), "BAD_DTYPE", "pivots", "int32"),
    (one_step("lu_solve", [f32(3, 3), PIVOTS, f32(3)]), "BAD_SHAPE", "pivots"),
    (one_step("cholesky", [f32(5, 2, 2)], lower=True, packed=True), "BAD_SHAPE", "packed"),
    (one_step("cholesky_update", [f32(3), f32(5, 2)], lower=True), "BAD_SHAPE", "packed"),
    (one_step("cholesky_update", [f32(2, 2), f32(3)], lower=True), "BAD_SHAPE", "v"),
    (one_step("cholesky_append", [f32(2, 2), f32(2)], lower=True), "BAD_SHAPE", "column"),
    (one_step("qr", [f32(2, 2)], 2, mode="raw"), "BAD_ATTRIBUTE", "raw", "complete"),
    (one_step("qr", [f32(2, 2)], 2, mode="r"), "BAD_REQUEST", 2, 1),
    (one_step("eigh", [f32(2, 2)], 2), "BAD_ATTRIBUTE", "lower"),
    (one_step("eigh", [f32(2, 3)], 2, lower=True), "BAD_SHAPE", "[2,3]"),
    (one_step("svd", [f32(2)], 3), "BAD_SHAPE", "[2]"),
    (one_step("lstsq", [f32(3, 2), f32(2)], 3), "BAD_SHAPE", "b"),
    *(
        (one_step("lstsq", [f32(3, 2), f32(3)], 3, rcond=rcond), "BAD_ATTRIBUTE", "rcond")
        for rcond in (-0.5, 1, float("nan"), float("inf"), "small", True)
    ),
    (one_step("top_k", [f32(2)], 2, k=1.0), "BAD_ATTRIBUTE", "k", "real"),
]


def test_bad_requests_name_their_cause(stub):
    check_refusals(stub, REFUSALS)


def test_jobs_with_nearly_equal_real_attributes_do_not_share_them(serve):
    _, stub = serve("--max-batch-wait", "50ms")
    a = np.diag([1, 0.5])
    with stub.stream() as stream:
        for tag, rcond in enumerate([0.5 - 2**-40, 0.5 + 2**-40]):
            stream.send_job(tag, one_step("lstsq", [a, a], 3, rcond=rcond))
        assert {tag: answer.arrays[1] for tag, answer in stream.answers(2).items()} == {0: 2, 1: 1}
