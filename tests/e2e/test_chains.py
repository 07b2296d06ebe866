"""Jobs of several steps."""

import numpy as np
import pytest
import scipy.linalg

from support.ascend import assert_ran_on
from support.checks import assert_error, assert_same_bits, memory_bytes, refusal
from support.messages import MIB, job, solve_job, step, to_array
from support.protos import pb
from support.triangles import well_conditioned

pytestmark = pytest.mark.every_device

FORWARD = step("solve_triangular", "L b", "y", lower=True)
BACKWARD = step("solve_triangular", "L y", "x", lower=True, trans=True)


def test_two_solves_and_a_search_agree_with_scipy(stub, device, real, rng):
    factor, b = np.tril(well_conditioned(rng, 50, real)), rng.standard_normal((50, 4), real)
    search = step("argmax", "x", "row peak", axis=0, values=True)
    result = stub.Execute(
        job({"L": stub.put(factor), "b": b}, FORWARD, BACKWARD, search, returns="x row peak")
    )
    assert_ran_on(device, result.report, "solve_triangular", real)
    x, row, peak = map(to_array, result.tensors)
    expected = scipy.linalg.cho_solve((factor, True), b)
    np.testing.assert_allclose(x, expected, atol=400 * np.finfo(real).eps)
    assert_same_bits(row, x.argmax(0))
    assert_same_bits(peak, x.max(0))


def test_chain_has_the_bits_of_its_steps_run_apart(stub, real, rng):
    factor, b = well_conditioned(rng, 70, real), rng.standard_normal(70, real)
    (y,) = stub.run(solve_job(factor, b, lower=True))
    (x,) = stub.run(solve_job(factor, y, lower=True, trans=True))
    returned = stub.run(job({"L": factor, "b": b}, FORWARD, BACKWARD, returns="x b y x"))
    for actual, expected in zip(returned, [x, b, y, x], strict=True):
        assert_same_bits(actual, expected)


def test_intermediates_can_be_kept_and_used_later(stub, real):
    inputs = {"L": real([2, 1, 4]), "b": real([8, 36])}
    result = stub.Execute(job(inputs, FORWARD, BACKWARD, returns="x", keeps="y L"))
    y, factor = (kept.id for kept in result.kept)
    assert stub.get(y).tolist() == [4, 8]
    (x,) = stub.run(job({"L": factor, "y": y}, BACKWARD, returns="x"))
    assert x.tolist() == to_array(result.tensors[0]).tolist() == [1, 2]


def test_one_tensor_can_be_both_operands(stub, real):
    solve = step("solve_triangular", "a a", "x", lower=True)
    (x,) = stub.run(job({"a": real([[2, 0], [1, 4]])}, solve, returns="x"))
    assert_same_bits(x, np.eye(2, dtype=real))


def test_failed_step_is_named_and_nothing_is_kept(serve, real):
    _, stub = serve()
    # y is [[1, 0], [0, 0]], so the zero pivot shows only once the first step has run.
    inputs = {"L": np.eye(2, dtype=real), "b": np.diag(real([1, 0]))}
    second = step("solve_triangular", "y b", "x", lower=True)
    error = refusal(stub.Execute, job(inputs, FORWARD, second, returns="x", keeps="L y"))
    assert_error(error, "SINGULAR")
    assert (error.step, error.index) == (1, 1)
    assert stub.resident_ids() == []


def test_shape_error_in_a_later_step_is_named(stub):
    steps = [step("argmin", "x", "i"), step("argmin", "i", "j")]
    error = refusal(stub.Execute, job({"x": [1.0, 2]}, *steps, returns="j"))
    assert_error(error, "BAD_SHAPE")
    assert error.step == 1


@pytest.mark.slow_on_ascend
def test_longest_chain_frees_intermediates_as_it_goes(serve):
    server, stub = serve()
    b = np.ones((1, 3 * MIB // 8))
    halvings = [step("solve_triangular", f"a x{k}", f"x{k + 1}", lower=True) for k in range(256)]
    before = memory_bytes(server, "VmHWM")
    (x,) = stub.run(job({"a": [2.0], "x0": b}, *halvings, returns="x256"))
    assert_same_bits(x, b / 2.0**256)
    assert memory_bytes(server, "VmHWM") - before < 24 * b.nbytes


def test_job_that_asks_for_nothing_succeeds(stub, real):
    result = stub.Execute(job({"L": real([2]), "b": real([1])}, FORWARD))
    assert result == pb.Result(report=result.report)


def test_one_step_that_the_device_lacks_moves_the_whole_chain(stub, device):
    steps = [step("argmin", "x", "wide"), step("argmax", "wide", "i")]
    result = stub.Execute(job({"x": np.float32([[1, 2], [4, 3]])}, *steps, returns="i"))
    assert to_array(result.tensors[0]) == 1
    assert_ran_on(device, result.report, "argmax", "int64")
