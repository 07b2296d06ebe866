"""Each family of tensor operations through the server: alone, in batches and in chains.

The kernels' own tests go through every edge of the numbers. These follow a job's whole path.
"""

import re
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache

import grpc
import ml_dtypes
import numpy as np
import pytest

from e2e.test_batching import batches_of, run_together
from support.ascend import AscendServer
from support.checks import (
    assert_error,
    assert_same_bits,
    assert_serving,
    memory_bytes,
    metric_sum,
    refusal,
)
from support.messages import FLOAT_DTYPES, INTEGER_DTYPES, MIB, job, step, tensor, to_array
from support.protos import pb
from support.server import Server
from support.stub import Stub
from support.triangles import pack, poison_unused, well_conditioned

pytestmark = pytest.mark.every_device

BATCH = 3
ARITHMETIC_DTYPES = FLOAT_DTYPES + INTEGER_DTYPES
# Every dtype, under the unsigned type of its width, since NumPy lacks some.
STORED_AS = {
    "uint8": "bool int8 uint8 float8_e4m3fn float8_e5m2 float8_e8m0fnu hifloat8"
    " float4_e2m1fn_x2 float4_e1m2_x2",
    "uint16": "int16 uint16 float16 bfloat16",
    "uint32": "int32 uint32 float32 complex32",
    "uint64": "int64 uint64 float64 complex64",
}


def any_step(op, inputs, outputs, **attributes):
    """As `step`, but an attribute may also be a list of integers."""
    lists = {name: value for name, value in attributes.items() if isinstance(value, list)}
    made = step(op, inputs, outputs, **{k: v for k, v in attributes.items() if k not in lists})
    for name, values in lists.items():
        made.attributes[name].integers.CopyFrom(pb.IntegerList(values=values))
    return made


def message(value):
    return value if isinstance(value, pb.Tensor) else tensor(value)


def one_step(op, inputs, outputs=1, **attributes):
    named = {f"in{k}": value for k, value in enumerate(inputs)}
    results = " ".join(f"out{k}" for k in range(outputs))
    return job(named, any_step(op, " ".join(named), results, **attributes), returns=results)


@dataclass
class Case:
    op: str
    inputs: list
    outputs: list
    attributes: dict = field(default_factory=dict)
    tolerance: float = 0  # As a share of the largest output; 0 asks for the same bits.

    def __str__(self):
        inputs = [(x.dtype, list(x.shape)) for x in map(message, self.inputs)]
        return f"{self.op} {inputs} {self.attributes}"

    def job(self):
        return one_step(self.op, self.inputs, len(self.outputs), **self.attributes)

    def check(self, result):
        for actual, expected in zip(result.tensors, self.outputs, strict=True):
            wanted = message(expected)
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), str(self)
            if self.tolerance:
                exact = expected.astype("float64")
                error = np.abs(to_array(actual).astype("float64") - exact).max(initial=0)
                assert error <= self.tolerance * np.abs(exact).max(initial=0), str(self)
            else:
                assert actual.data == wanted.data, str(self)


# The families. Each gives the same operations, dtypes and attributes whatever its arguments, so
# the cases of two calls share batches. `rows` varies the amount of work.


def random_bits(rng, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(rng.bytes(size), dtype).reshape(shape)


def nonzero_numbers(rng, shape, dtype):
    if dtype in INTEGER_DTYPES:
        return np.asarray(random_bits(rng, shape, dtype) | 1)
    return np.asarray(rng.uniform(0.1, 9, shape) * rng.choice([-1, 1], shape)).astype(dtype)


def quotient(a, b):
    """Integer division truncates, where NumPy's floors."""
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": quotient,
    "minimum": np.minimum,
    "maximum": np.maximum,
}


def broadcast_arithmetic(rng, rows):
    forms = [((rows, 37), (rows, 37)), ((rows, 1, 5), (4, 1)), ((rows, 37), ()), ((), (rows, 37))]
    for dtype in ARITHMETIC_DTYPES:
        for op, reference in BINARY.items():
            for shapes in forms:
                a, b = (nonzero_numbers(rng, shape, dtype) for shape in shapes)
                yield Case(op, [a, b], [reference(a, b)])
    for dtype in FLOAT_DTYPES:
        a, b = nonzero_numbers(rng, (rows, 37), dtype), nonzero_numbers(rng, (), dtype)
        yield Case("divide", [a, b], [a * (np.ones_like(b) / b)], {"reciprocal": True})


def pair_arithmetic(rng, rows):
    for dtype in ARITHMETIC_DTYPES:
        for op, reference in BINARY.items():
            for lengths in [(1, 37), (37, 20)]:
                a, b = (nonzero_numbers(rng, (rows, length), dtype) for length in lengths)
                both = min(lengths)
                merged = np.hstack([reference(a[:, :both], b[:, :both]), a[:, both:], b[:, both:]])
                yield Case(op, [a, b], [merged], {"pair": True})


def moves_of(x, y, mask, value):
    """Cases for unsigned x and y of shape [rows, 19], a mask of one row, and a scalar."""
    woven, joined = np.stack([x, y], -1).reshape(len(x), 38), np.hstack([x, y])
    patched = np.hstack([x[:, :3], y[:, :5], x[:, 8:]])
    cube = joined.reshape(len(x), 2, 19)
    return [
        Case("fill", [value], [np.full((3, 19), value)], {"shape": [3, 19]}),
        Case("masked_fill", [x, mask, value], [np.where(mask, value, x)]),
        Case("masked_fill", [x, mask, y], [y * mask], {"mode": "zero"}),
        Case("broadcast_lane", [x], [x[:, :1].repeat(19, 1)]),
        Case("broadcast_lane", [x], [x[:, -1:].repeat(19, 1)], {"lane": "highest"}),
        Case("interleave", [x, y], np.hsplit(woven, 2)),
        Case("deinterleave", [x, y], [joined[:, ::2], joined[:, 1::2]]),
        Case("slice", [x.T], [x.T[2:11]], {"start": 2, "stop": 11}),
        Case("slice", [x], [x[:, 2:11]], {"axis": -1, "start": 2, "stop": 11}),
        Case("update_slice", [x, y[:, :5]], [patched], {"axis": 1, "start": 3}),
        Case("reshape", [x], [x.reshape(19, len(x))], {"shape": [19, -1]}),
        Case("transpose", [x], [x.T]),
        Case("transpose", [cube], [cube.transpose(1, 2, 0)], {"axes": [1, -1, 0]}),
    ]


def relabelled(array, dtype):
    """The same bits as another dtype. A mask stays as it is."""
    made = tensor(array)
    if array.dtype != bool:
        made.dtype = getattr(pb, f"DTYPE_{dtype.upper()}")
    return made


def moves(rng, rows):
    for storage, dtypes in STORED_AS.items():
        for dtype in dtypes.split():
            x, y, value = (random_bits(rng, s, storage) for s in [(rows, 19), (rows, 19), ()])
            for case in moves_of(x, y, rng.random(19) < 0.5, value):
                case.inputs = [relabelled(array, dtype) for array in case.inputs]
                case.outputs = [relabelled(array, dtype) for array in case.outputs]
                yield case


def casts(rng, rows):
    x = rng.uniform(-300, 300, (rows, 38)).astype("float32")
    for dtype in [*FLOAT_DTYPES, "float8_e4m3fn", "float8_e5m2"]:
        rounded = x.astype(dtype)
        yield Case("cast", [x], [rounded], {"dtype": dtype})
        yield Case("cast", [rounded], [rounded.astype("float32")], {"dtype": "float32"})

    halves = np.rint(2 * x) / 2
    integers = {
        "nearest_even": np.rint(halves),
        "nearest_away": np.trunc(halves + np.copysign(0.5, halves)),
        "floor": np.floor(halves),
        "ceil": np.ceil(halves),
        "trunc": np.trunc(halves),
        "odd": np.where(np.floor(halves) % 2 == 1, np.floor(halves), np.ceil(halves)),
    }
    for rounding, rounded in integers.items():
        attributes = {"dtype": "int32", "rounding": rounding}
        yield Case("cast", [halves], [rounded.astype("int32")], attributes)

    whole = x.astype("int32")
    yield Case("cast", [whole], [whole.clip(-128, 127).astype("int8")], {"dtype": "int8"})
    yield Case("cast", [whole], [whole.astype("int8")], {"dtype": "int8", "saturate": False})
    yield Case("cast", [whole // 100], [whole // 100 != 0], {"dtype": "bool"})
    capped = (1000 * x).clip(-65504, 65504).astype("float16")
    yield Case("cast", [1000 * x], [capped], {"dtype": "float16", "saturate": True})

    nibbles = (x / 50).astype(ml_dtypes.float4_e2m1fn)
    codes = nibbles.view("uint8")
    packed = relabelled(codes[:, ::2] | codes[:, 1::2] << 4, "float4_e2m1fn_x2")
    yield Case("cast", [x / 50], [packed], {"dtype": "float4_e2m1fn_x2"})
    yield Case("cast", [packed], [nibbles.astype("float32")], {"dtype": "float32"})


# Each reads a number's binary digits, the most significant first.
BIT_COUNTS = {
    "count_ones": lambda digits: digits.count("1"),
    "count_zeros": lambda digits: digits.count("0"),
    "leading_zeros": lambda digits: (digits + "1").find("1"),
    "sign_run": lambda digits: digits[1:].find("0" if digits[0] == "1" else "1"),
    "first_one": lambda digits: digits[::-1].find("1"),
    "first_zero": lambda digits: digits[::-1].find("0"),
}


def bit_operations(rng, rows):
    for dtype in INTEGER_DTYPES:
        width = np.iinfo(dtype).bits
        x = random_bits(rng, (rows, 19), dtype) >> rng.integers(0, width + 1, (rows, 19), dtype)
        digits = [np.binary_repr(number, width) for number in x.ravel().tolist()]
        for op, count in BIT_COUNTS.items():
            yield Case(op, [x], [np.int8([count(d) for d in digits]).reshape(x.shape)])
    for width, dtype in [(32, "uint32"), (64, "uint64")]:
        divisors = rng.integers(1, 2 ** (width - 1), 7 * rows, dtype)
        shifts = [(d - 1).bit_length() for d in divisors.tolist()]
        pairs = zip(divisors.tolist(), shifts, strict=True)
        magics = [(2**shift - d) * 2**width // d + 1 for d, shift in pairs]
        yield Case("division_magic", [divisors], [np.array(magics, dtype), np.array(shifts, dtype)])


def linear_algebra(rng, rows):
    n = 21
    for dtype in ["float32", "float64"]:
        tolerance = n * float(np.finfo(dtype).eps)
        exact = np.tril(well_conditioned(rng, n, dtype)).astype("float64")
        a, b = exact @ exact.T, rng.standard_normal((n, rows), dtype)
        x = np.linalg.solve(a, b).astype(dtype)
        for lower in [False, True]:
            side = {"lower": lower}
            factor = (exact if lower else exact.T).astype(dtype)
            full = poison_unused(a.astype(dtype), lower=lower, unit_diagonal=False)
            packed = pack(factor, lower)
            yield Case("cholesky", [full], [factor], side, tolerance)
            yield Case("cholesky", [full], [packed], side | {"packed": True}, tolerance)
            yield Case("cholesky", [pack(full, lower)], [packed], side, tolerance)
            yield Case(
                "cholesky", [pack(full, lower)], [factor], side | {"packed": False}, tolerance
            )
            yield Case("cho_solve", [factor, b], [x], side, tolerance)
            yield Case("cho_solve", [packed, b], [x], side, tolerance)
            yield Case("diagonal", [packed], [factor.diagonal()], side)
        yield Case("diagonal", [b], [b.diagonal()])

        # Small integers, whose products and sums are exact in any order.
        left, right = (rng.integers(1, 9, shape).astype(dtype) for shape in [(rows, n), (n, 6)])
        for u, v in [(left, right), (left, right[:, 0]), (right[:, 1], right), (right[:, 0],) * 2]:
            yield Case("matmul", [u, v], [u @ v])
        yield Case("matmul", [left.T, right], [left @ right], {"trans_a": True})
        yield Case("matmul", [left, right.T], [left @ right], {"trans_b": True})


def sums_and_functions(rng, rows):
    for dtype in ARITHMETIC_DTYPES:
        x = rng.integers(0, 7, (rows, 3, 37)).astype(dtype)
        total = dtype if dtype in FLOAT_DTYPES else None
        yield Case("sum", [x], [x.sum(-1, total)])
        for axis in (0, 1):
            yield Case("sum", [x], [x.sum(axis, total)], {"axis": axis})
    for dtype in FLOAT_DTYPES:
        x = np.abs(nonzero_numbers(rng, (rows, 37), dtype))
        yield Case("sqrt", [x], [np.sqrt(x)])
        yield Case("log", [x], [np.log(x)], tolerance=4 * float(ml_dtypes.finfo(dtype).eps))


def neighbours(rng, rows):
    # Vectors of ±1 have exact scores under each metric, and many ties.
    queries, points = (rng.choice([-1.0, 1.0], (count, 16)) for count in (rows, 70))
    products = queries @ points.T + 0.0
    metrics = {"l2": 32 - 2 * products, "inner_product": products, "cosine": products / 16}
    for dtype in ["float32", "float16", "bfloat16"]:
        for metric, scores in metrics.items():
            order = np.argsort(scores if metric == "l2" else -scores, axis=1, kind="stable")
            for k in (1, 7):
                best = np.take_along_axis(scores, order[:, :k], 1).astype("float32")
                inputs = [queries.astype(dtype), points.astype(dtype)]
                yield Case("nearest", inputs, [order[:, :k], best], {"k": k, "metric": metric})


FAMILIES = [broadcast_arithmetic, pair_arithmetic, moves, casts, bit_operations]
FAMILIES += [linear_algebra, sums_and_functions, neighbours]


@pytest.fixture(scope="module")
def batching_stubs():
    with ExitStack() as stack:

        @cache
        def start(device):
            kind = AscendServer if device == "ascend" else Server
            return stack.enter_context(Stub(stack.enter_context(kind(*batches_of(BATCH))).address))

        yield start


@pytest.fixture
def batching(batching_stubs, device):
    """A stub whose server launches batches of exactly BATCH jobs."""
    return batching_stubs(device)


def npu_kernels(stub):
    return {
        (op.name, dtype)
        for op in stub.info().operations
        for support in op.support
        if support.device != "cpu"
        for dtype in support.dtypes
    }


def assert_placed(report, device, on_npu, what="the chain"):
    if device == "ascend" and on_npu:
        assert re.fullmatch("ascend:[01]", report.device) and not report.fallback, str(what)
    else:
        assert (report.device, report.fallback) == ("cpu", device == "ascend"), str(what)


def suits_npu(case, kernels):
    """By the catalog, less the exceptions that docs/operations.md lists."""
    dtype, given = message(case.inputs[0]).dtype, case.attributes
    if (case.op, dtype) not in kernels or "reciprocal" in given or given.get("metric") == "cosine":
        return False
    if case.op != "cast":
        return True
    targets = ["float32", "float16", "int32"] if dtype == pb.DTYPE_FLOAT32 else ["float32"]
    return given["dtype"] in targets and "saturate" not in given and given.get("rounding") != "odd"


def test_the_families_cover_the_catalog(stub, rng):
    covered = {case.op for family in FAMILIES for case in family(rng, 1)}
    tested_elsewhere = {"solve_triangular", "argmin", "argmax"}
    assert covered | tested_elsewhere == {op.name for op in stub.info().operations}


@pytest.mark.parametrize("family", FAMILIES)
def test_alone(stub, device, rng, family):
    kernels = npu_kernels(stub)
    for case in family(rng, 5):
        result = stub.Execute(case.job())
        case.check(result)
        assert_placed(result.report, device, suits_npu(case, kernels), case)


@pytest.mark.parametrize("family", FAMILIES)
def test_in_batches_of_unequal_jobs_with_a_bad_one_among_them(batching, device, rng, family):
    kernels = npu_kernels(batching)
    with batching.stream() as stream:
        for cases in zip(*(family(rng, rows) for rows in (4, 0, 1)), strict=True):
            jobs = [case.job() for case in cases]
            jobs.insert(1, cases[0].job())
            jobs[1].steps[0].attributes["unheard_of"].flag = True
            for tag, request in enumerate(jobs):
                stream.send_job(tag, request)
            answers = stream.answers(len(jobs))
            assert_error(answers.pop(1).error, "BAD_ATTRIBUTE", "unheard_of")
            for case, tag in zip(cases, sorted(answers), strict=True):
                assert answers[tag].error is None, str(case)
                case.check(answers[tag].result)
                report = answers[tag].result.report
                assert report.batch_size == BATCH, str(case)
                assert_placed(report, device, suits_npu(case, kernels), case)


def f32(*shape):
    return np.ones(shape, "float32")


# A good case, inputs of the same shapes that fail only once they are read, and the failure.
DIVISION = Case("divide", [np.int32([7, -7, 9]), np.int32([2, 2, -3])], [np.int32([3, -3, -3])])
MAGIC = Case("division_magic", [np.uint32([8, 7])], [np.uint32([1, 0x24924925]), np.uint32([3, 3])])
FACTOR, LOWER = np.float32([2, 1, 4]), {"lower": True}
CHOLESKY = Case("cholesky", [np.float32([4, 2, 17])], [FACTOR], LOWER)
CHO_SOLVE = Case("cho_solve", [FACTOR, np.float32([8, 36])], [np.float32([1, 2])], LOWER)
BAD_DATA = [
    (DIVISION, [np.int32([1, 2, 3]), np.int32([1, 0, 0])], "DIVIDE_BY_ZERO", 1),
    (MAGIC, [np.uint32([5, 0])], "DIVIDE_BY_ZERO", 1),
    (MAGIC, [np.uint32([2**31, 5])], "BAD_REQUEST", 0),
    (CHOLESKY, [np.float32([1, 2, 1])], "NOT_POSITIVE_DEFINITE", 1),
    (CHOLESKY, [np.float32([np.nan, 0, 1])], "NOT_POSITIVE_DEFINITE", 0),
    (CHO_SOLVE, [np.float32([2, 1, 0]), f32(2)], "SINGULAR", 1),
]


def test_bad_data_fails_only_its_own_job_in_a_batch(batching):
    for good, inputs, reason, index in BAD_DATA:
        bad = one_step(good.op, inputs, len(good.outputs), **good.attributes)
        for position in range(BATCH):
            answers = run_together(
                batching, [bad if k == position else good.job() for k in range(BATCH)]
            )
            error = answers.pop(position).error
            assert (error.reason, error.step, error.index) == (reason, 0, index), error
            assert error.code == grpc.StatusCode.INVALID_ARGUMENT.value[0]
            assert error.HasField("index")
            for answer in answers:
                good.check(answer.result)
                assert answer.result.report.batch_size == BATCH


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
        any_step("reshape", "columns", "flat", shape=[-1]),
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


def test_updating_a_resident_tensor_leaves_the_old_one_as_it_was(stub):
    old = stub.put(np.float32([1, 2, 3, 4]))
    update = step("update_slice", "x part", "new", start=2)
    (new,) = stub.Execute(job({"x": old, "part": np.float32([9])}, update, keeps="new")).kept
    assert stub.run(one_step("slice", [new.id], start=1, stop=3))[0].tolist() == [2, 9]
    assert stub.get(old).tolist() == [1, 2, 3, 4]
    assert new.id == stub.put(np.float32([1, 2, 9, 4]))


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


# A job, its reason, and what its message must name.
REFUSALS = [
    (one_step("add", [f32(2, 3), f32(4)]), "BAD_SHAPE", "[2,3]", "[4]"),
    (one_step("add", [f32(2, 3), f32(1, 3)], pair=True), "BAD_SHAPE", "[2,3]", "[1,3]"),
    (one_step("add", [f32(2), np.ones(2)]), "BAD_DTYPE", "float32", "float64"),
    (one_step("maximum", [np.ones(2, bool)] * 2), "BAD_DTYPE", "bool"),
    (one_step("divide", [np.int32([4])] * 2, reciprocal=True), "BAD_ATTRIBUTE", "reciprocal"),
    (one_step("fill", [f32()]), "BAD_ATTRIBUTE", "shape"),
    (one_step("fill", [f32(2)], shape=[2]), "BAD_SHAPE", "value"),
    (one_step("masked_fill", [f32(2), f32(2), f32()]), "BAD_DTYPE", "mask", "bool"),
    (one_step("masked_fill", [f32(2), np.ones((3, 2), bool), f32()]), "BAD_SHAPE", "[3,2]"),
    (one_step("broadcast_lane", [f32(2, 0)]), "BAD_SHAPE", "[2,0]"),
    (one_step("broadcast_lane", [f32(2)], lane="middle"), "BAD_ATTRIBUTE", "middle", "highest"),
    (one_step("interleave", [f32(2), f32(3)], 2), "BAD_SHAPE", "[2]", "[3]"),
    (one_step("slice", [f32(4)], start=2, stop=5), "BAD_ATTRIBUTE", 5, 4),
    (one_step("slice", [f32(4)], start=-1, stop=4), "BAD_ATTRIBUTE", "start", -1),
    (one_step("slice", [f32(4)], start=0, stop=1, axis=1), "BAD_ATTRIBUTE", "axis"),
    (one_step("update_slice", [f32(4), f32(2)], start=2**63 - 1), "BAD_ATTRIBUTE", "start"),
    (one_step("update_slice", [f32(4, 2), f32(1, 3)], start=0), "BAD_SHAPE", "[1,3]"),
    (one_step("reshape", [f32(6)], shape=[4, -1]), "BAD_SHAPE", "[4,-1]"),
    (one_step("transpose", [f32(2, 3)], axes=[0, 0]), "BAD_ATTRIBUTE", "axes"),
    (one_step("cast", [f32(2)], dtype="int8", rounding="up"), "BAD_ATTRIBUTE", "up", "ceil"),
    (one_step("cast", [f32(2)], dtype="complex64"), "BAD_ATTRIBUTE", "complex64"),
    (one_step("cast", [f32(3)], dtype="float4_e1m2_x2"), "BAD_SHAPE", "[3]"),
    (one_step("count_ones", [f32(2)]), "BAD_DTYPE", "float32"),
    (one_step("division_magic", [np.int32([3])], 2), "BAD_DTYPE", "int32", "uint32"),
    (one_step("cholesky", [f32(2, 2)]), "BAD_ATTRIBUTE", "lower"),
    (one_step("cholesky", [f32(2, 3)], lower=True), "BAD_SHAPE", "[2,3]"),
    (one_step("cho_solve", [f32(3), f32(3)], lower=True), "BAD_SHAPE", 3),
    (one_step("matmul", [f32(2, 3), f32(2, 3)]), "BAD_SHAPE", "[2,3]"),
    (one_step("diagonal", [f32(3)]), "BAD_ATTRIBUTE", "lower"),
    (one_step("nearest", [f32(1, 3), f32(4, 2)], 2), "BAD_SHAPE", "[1,3]", "[4,2]"),
    (one_step("nearest", [f32(1, 2), f32(4, 2)], 2, k=5), "BAD_ATTRIBUTE", "k", 5, 4),
    (one_step("nearest", [f32(1, 2), f32(4, 2)], 2, k=0), "BAD_ATTRIBUTE", "k", 0),
    (one_step("sum", [f32(2)], axis=1), "BAD_ATTRIBUTE", "axis"),
    (one_step("log", [np.int32([1])]), "BAD_DTYPE", "int32"),
]


def test_bad_requests_name_their_cause(stub):
    for request, reason, *fragments in REFUSALS:
        assert_error(refusal(stub.Execute, request), reason, *fragments)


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
