"""Stacks of matrices and the dense factorisations, along a job's whole path."""

import numpy as np
import pytest

from e2e.test_batching import batches_of, run_together
from support.cases import Case
from support.checks import assert_same_bits
from support.families import BATCH, check_alone, check_in_batches
from support.matrices import dominant, positive_definite, shuffled, stack_of
from support.messages import one_step
from support.triangles import well_conditioned

LOWER = {"lower": True}


def matrix_cases(rng, stack, n, dtype):
    """One of each operation on matrices."""
    factor = stack_of(stack, lambda: well_conditioned(rng, n, dtype))
    definite = stack_of(stack, lambda: positive_definite(rng, n)).astype(dtype)
    a = stack_of(stack, lambda: shuffled(rng, n, n)).astype(dtype)
    tall = stack_of(stack, lambda: dominant(rng, n + 2, n)).astype(dtype)
    b = rng.standard_normal((*stack, n, 3), dtype)
    column = np.concatenate([b[..., 0] / (9 * n + 1), np.ones((*stack, 1), dtype)], -1)
    pivots = rng.integers(max(n, 1), size=(*stack, n), dtype="int32")
    return [
        Case("solve_triangular", [factor, b], LOWER),
        Case("cho_solve", [factor, b], LOWER),
        Case("cholesky", [definite], LOWER),
        Case("cholesky_update", [factor, b[..., 0]], LOWER),
        Case("cholesky_append", [factor, column], LOWER),
        Case("matmul", [a, b]),
        Case("diagonal", [a]),
        Case("solve", [a, b]),
        Case("inv", [a]),
        Case("slogdet", [a]),
        Case("lu_factor", [a]),
        Case("lu_solve", [factor, pivots, b]),
        Case("qr", [tall]),
        Case("lstsq", [tall.mT, b]),
        Case("eigh", [definite], LOWER),
        Case("svd", [tall]),
    ]


def small_stacks(rng, rows):
    return matrix_cases(rng, [rows], 5, "float32")


def stacks(rng, rows):
    yield from small_stacks(rng, rows)
    yield from matrix_cases(rng, [rows], 34, "float64")


@pytest.mark.every_device
def test_alone(stub, device, rng):
    check_alone(stub, device, rng, stacks)


@pytest.mark.every_device
def test_in_batches(batching, device, rng):
    """Larger stacks of unequal lengths would be in different size classes."""
    check_in_batches(batching, device, rng, small_stacks)


@pytest.mark.parametrize(("stack", "n"), [([], 0), ([3], 0), ([0], 0), ([0], 4), ([2, 0], 40)])
def test_empty_stacks_and_matrices(stub, rng, stack, n):
    for case in matrix_cases(rng, stack, n, "float64"):
        case.check(stub.run(case.job()))


def test_leading_axes_broadcast_and_a_vector_serves_every_matrix(stub, rng):
    a = stack_of([3, 1], lambda: shuffled(rng, 4, 4))
    for b in (rng.standard_normal((5, 4, 2)), rng.standard_normal(4)):
        np.testing.assert_allclose(stub.run(one_step("solve", [a, b]))[0], np.linalg.solve(a, b))
        np.testing.assert_allclose(stub.run(one_step("matmul", [a, b]))[0], a @ b)


def rerun(stub, case, inputs, **attributes):
    return stub.run(one_step(case.op, inputs, len(case.outputs), **case.attributes, **attributes))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [1, 3, 16, 32, 33])
def test_a_matrix_has_the_same_bits_alone_and_anywhere_in_a_stack(stub, rng, n, dtype):
    # More than the widest vector has lanes, and a multiple of no vector's.
    count = 19
    for case in matrix_cases(rng, [count], n, dtype):
        together, order = rerun(stub, case, case.inputs), rng.permutation(count)[1:]
        for places in (order, 0, count - 1):
            outputs = rerun(stub, case, [x[places] for x in case.inputs])
            for actual, expected in zip(outputs, together, strict=True):
                assert_same_bits(actual, expected[places])


CHECKING = ["solve_triangular", "cho_solve", "cholesky", "solve", "inv", "lu_solve"]


@pytest.mark.parametrize("n", [3, 32, 33])
@pytest.mark.parametrize("poison", [0, np.nan])
def test_an_unchecked_bad_matrix_spoils_only_its_own_result(stub, rng, n, poison):
    bad = np.arange(11) % 4 == 1
    for case in matrix_cases(rng, [len(bad)], n, "float32"):
        if case.op in CHECKING:
            (clean,) = rerun(stub, case, case.inputs)
            a, *others = case.inputs
            a = np.where(bad[:, None, None], np.float32(poison), a)
            (spoiled,) = rerun(stub, case, [a, *others], check_singular=False)
            assert_same_bits(spoiled[~bad], clean[~bad])
            assert not np.isfinite(spoiled[bad]).all((1, 2)).any(), str(case)


@pytest.mark.parametrize("n", [3, 32])
def test_single_matrices_of_different_jobs_share_a_launch_and_keep_their_bits(
    stub, batching, rng, n
):
    for case in matrix_cases(rng, [BATCH], n, "float32"):
        together = rerun(stub, case, case.inputs)
        jobs = [
            Case(case.op, [x[at] for x in case.inputs], case.attributes).job()
            for at in range(BATCH)
        ]
        for at, answer in enumerate(run_together(batching, jobs)):
            assert answer.result.report.batch_size == BATCH, str(case)
            for actual, expected in zip(answer.arrays, together, strict=True):
                assert_same_bits(actual, expected[at])


def test_a_stack_has_the_same_bits_on_any_number_of_threads(serve, rng):
    (_, one), (_, five) = serve("--threads", 1), serve("--threads", 5)
    a, b = rng.standard_normal((1001, 12, 12)), rng.standard_normal((1001, 12, 2))
    for request in (one_step("solve", [a, b]), one_step("matmul", [a, b]), one_step("qr", [a], 2)):
        for actual, expected in zip(five.run(request), one.run(request), strict=True):
            assert_same_bits(actual, expected)


@pytest.mark.parametrize("n", [20, 300])
def test_solves_against_a_resident_lu_factor_share_a_batch(serve, stub, rng, n):
    _, batching = serve(*batches_of(5))
    a = shuffled(rng, n, n).astype("float32")
    factors = stub.run(one_step("lu_factor", [a], 2))
    resident = [batching.put(x) for x in factors]
    sides = [rng.standard_normal(shape, "float32") for shape in [n, (n, 1), (n, 9), (n, 0), n]]
    for trans in (False, True):
        jobs = [one_step("lu_solve", [*resident, b], trans=trans) for b in sides]
        for b, answer in zip(sides, run_together(batching, jobs), strict=True):
            assert answer.result.report.batch_size == len(sides)
            Case("solve", [a.T if trans else a, b]).check(answer.arrays)
            (alone,) = stub.run(one_step("lu_solve", [*factors, b], trans=trans))
            assert_same_bits(answer.arrays[0], alone)


def test_callers_of_one_resident_factor_keep_their_own_pivots(serve, rng):
    _, stub = serve("--max-batch-wait", "50ms")
    lu, b = well_conditioned(rng, 50), rng.standard_normal(50)
    resident, each = stub.put(lu), rng.integers(50, size=(4, 50), dtype="int32")
    jobs = [one_step("lu_solve", [resident, pivots, b]) for pivots in each]
    for pivots, answer in zip(each, run_together(stub, jobs), strict=True):
        Case("lu_solve", [lu, pivots, b]).check(answer.arrays)
