"""What holds across the families of operations: chains, batches and limits."""

import numpy as np
import pytest

from e2e.test_batching import run_together
from e2e.test_bits import bit_operations
from e2e.test_casts import casts
from e2e.test_elementwise import broadcast_arithmetic, functions, others
from e2e.test_linear_algebra import factors, products
from e2e.test_movement import moves
from e2e.test_nearest import neighbours, variants
from e2e.test_stacks import small_stacks
from e2e.test_sums import reductions, sums
from support.checks import (
    assert_error,
    assert_same_bits,
    assert_serving,
    memory_bytes,
    metric_sum,
    refusal,
)
from support.families import BATCH, assert_placed, f32
from support.messages import MIB, job, one_step, step, to_array
from support.triangles import well_conditioned

pytestmark = pytest.mark.every_device


def test_the_families_cover_the_catalog(stub, rng):
    families = [bit_operations, casts, broadcast_arithmetic, functions, factors, products, moves]
    families += [neighbours, variants, sums, reductions, others, small_stacks]
    covered = {case.op for family in families for case in family(rng, 1)}
    tested_elsewhere = {"solve_triangular", "argmin", "argmax"}
    assert covered | tested_elsewhere == {op.name for op in stub.info().operations}


def test_a_chain_that_fails_midway_keeps_nothing(stub):
    steps = [step("subtract", "x y", "gaps"), step("divide", "x gaps", "ratios")]
    inputs = {"x": np.int32([4, 5, 6]), "y": np.int32([1, 2, 6])}
    before = stub.resident_ids()
    error = refusal(stub.Execute, job(inputs, *steps, keeps="gaps ratios"))
    assert (error.reason, error.step, error.index) == ("DIVIDE_BY_ZERO", 1, 2)
    assert stub.resident_ids() == before


def spectrum_peaks(rng):
    """Rows of (real, imaginary) pairs in two halves, to the strongest bin that is not muted."""
    signal, muted = rng.standard_normal((6, 80), "float32"), rng.random(40) < 0.3
    steps = [
        step("slice", "signal", "front", axis=1, start=0, stop=40),
        step("slice", "signal", "back", axis=1, start=40, stop=80),
        step("deinterleave", "front back", "re im"),
        step("multiply", "re re", "re2"),
        step("multiply", "im im", "im2"),
        step("add", "re2 im2", "power"),
        step("masked_fill", "power muted zero", "heard"),
        step("argmax", "heard", "bins peaks", values=True),
    ]
    heard = np.where(muted, 0, signal[:, ::2] ** 2 + signal[:, 1::2] ** 2)
    inputs = {"signal": signal, "muted": muted, "zero": np.float32(0)}
    return job(inputs, *steps, returns="bins peaks"), [heard.argmax(1), heard.max(1)]


def quantised_bits(rng):
    x = rng.standard_normal((6, 10), "float32")
    steps = [
        step("multiply", "x scale", "scaled"),
        step("cast", "scaled", "codes", dtype="int8"),
        step("transpose", "codes", "columns"),
        step("reshape", "columns", "flat", shape=[-1]),
        step("count_ones", "flat", "ones"),
    ]
    flat = np.rint(x * 100).clip(-128, 127).astype("int8").T.ravel()
    ones = np.bitwise_count(flat.view("uint8")).astype("int8")
    return job({"x": x, "scale": np.float32(100)}, *steps, returns="flat ones"), [flat, ones]


def total_distortion(rng):
    x, codebook = (rng.integers(0, 9, (rows, 8)).astype("float32") for rows in (11, 5))
    steps = [step("nearest", "x codebook", "codes errors"), step("sum", "errors", "all", axis=0)]
    errors = ((x[:, None] - codebook) ** 2).sum(2).min(1, keepdims=True)
    return job({"x": x, "codebook": codebook}, *steps, returns="all"), [errors.sum(0)]


# Each chain, and whether an NPU has all its steps.
CHAINS = [(spectrum_peaks, True), (quantised_bits, False)]
CHAINS += [(total_distortion, True)]


@pytest.mark.parametrize(("chain", "on_npu"), CHAINS)
def test_chains_alone_and_in_a_batch(stub, batching, device, rng, chain, on_npu):
    jobs, expected = zip(*(chain(rng) for _ in range(BATCH)), strict=True)
    alone = [stub.Execute(request) for request in jobs]
    together = [answer.result for answer in run_together(batching, jobs)]
    for size, results in [(1, alone), (BATCH, together)]:
        for result, arrays in zip(results, expected, strict=True):
            for actual, array in zip(result.tensors, arrays, strict=True):
                assert_same_bits(to_array(actual), array)
            assert result.report.batch_size == size
            assert_placed(result.report, device, on_npu)


@pytest.mark.parametrize("op", ["cho_solve", "nearest", "sum"])
def test_rounded_results_have_the_same_bits_alone_and_in_a_batch(stub, batching, rng, op):
    shared = well_conditioned(rng, 70, "float32")

    def request(matrix, x):
        return {
            "cho_solve": one_step(op, [matrix, x.T], lower=True),
            "nearest": one_step(op, [x, matrix], 2, k=3),
            "sum": one_step(op, [x]),
        }[op]

    inputs = [rng.standard_normal((rows, 70), "float32") for rows in (9, 1, 4)]
    resident = batching.put(shared)
    answers = run_together(batching, [request(resident, x) for x in inputs])
    for x, answer in zip(inputs, answers, strict=True):
        assert answer.result.tensors == stub.Execute(request(shared, x)).tensors
        assert answer.result.report.batch_size == BATCH


def test_small_requests_for_huge_outputs_take_no_memory(serve):
    server, stub = serve("--max-job-bytes", "64MiB")
    requests = []
    # The system would grant 256 MiB, so only the plan can refuse it. It would not grant 1 TiB.
    for side in (1 << 13, 1 << 19):
        column, row = stub.put(f32(side, 1)), stub.put(f32(1, side))
        requests += [one_step("fill", [f32()], shape=[side, side]), one_step("add", [column, row])]
        requests += [
            one_step("matmul", [column, row]),
            one_step("matmul", [f32(side, 0), f32(0, side)]),
            one_step("nearest", [f32(1 << 13, 1), column], 2, k=side),
            one_step("sum", [f32(side, side, 0)]),
        ]
    before = memory_bytes(server, "VmHWM")
    for request in requests:
        # With nothing to send back, the limit on replies cannot be what refuses it.
        request.ClearField("returns")
        assert_error(refusal(stub.Execute, request), "TOO_LARGE", "--max-job-bytes")
    uncountable = one_step("fill", [f32()], shape=[1 << 40, 1 << 40])
    assert refusal(stub.Execute, uncountable).reason in ("TOO_LARGE", "BAD_SHAPE")
    assert memory_bytes(server, "VmHWM") - before < 16 * MIB
    assert metric_sum(server, "rejected_total", reason="TOO_LARGE") >= len(requests)
    assert_serving(stub)
