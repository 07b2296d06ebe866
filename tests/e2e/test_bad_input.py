"""Each bad request gets its code, reason and text, and the server keeps serving."""

from dataclasses import dataclass

import numpy as np
import pytest

from support.checks import assert_error, assert_serving, refusal, wait_for_idle
from support.messages import argmin_job, get_job, job, solve_job, source, step
from support.protos import pb

pytestmark = pytest.mark.every_device

A = np.array([2.0, 1, 4, 3, 5, 8])
B = np.array([2.0, 7, 38])
UNKNOWN_ID = "sha256:" + "0" * 64
FIELD_127 = b"\xf8\x07\x01"
LONG_TEXT = "é" * 50_000


@dataclass
class Case:
    request: object
    reason: str
    mentions: tuple = ()
    step: int | None = None
    index: int | None = None

    def check(self, error):
        assert_error(error, self.reason, *self.mentions)
        assert (error.step if error.HasField("step") else None) == self.step
        assert (error.index if error.HasField("index") else None) == self.index


def with_tensor(dtype=pb.DTYPE_FLOAT32, **fields):
    return job({"scores": pb.Tensor(dtype=dtype, **fields)}, returns="scores")


def with_steps(*steps, returns="i", **fields):
    return job({"x": B}, *steps, returns=returns, **fields)


def with_unknown_field(locate, request=None):
    request = solve_job(A, B, lower=True) if request is None else request
    locate(request).MergeFromString(FIELD_127)
    return request


ARGMIN = step("argmin", "x", "i")

TENSORS = {
    "too few bytes": Case(with_tensor(shape=[3], data=bytes(11)), "BAD_SHAPE", ("scores", 11, 12)),
    "too many bytes": Case(with_tensor(shape=[3], data=bytes(16)), "BAD_SHAPE", ("scores", 16, 12)),
    "no elements": Case(with_tensor(shape=[3]), "BAD_SHAPE", ("scores",)),
    "short list": Case(with_tensor(shape=[3], floats=[1, 2]), "BAD_SHAPE", ("scores", 2, 3)),
    "negative size": Case(with_tensor(shape=[2, -3]), "BAD_SHAPE", ("scores", -3)),
    "count overflows": Case(with_tensor(shape=[2**32, 2**32]), "BAD_SHAPE", ("scores", 2**32)),
    "bytes overflow": Case(with_tensor(shape=[2**62]), "BAD_SHAPE", ("scores", 2**62)),
    "rank 9": Case(with_tensor(shape=[1] * 9, floats=[1]), "BAD_SHAPE", ("scores", 9, 8)),
    "no dtype": Case(with_tensor(0, data=bytes(4)), "BAD_DTYPE", ("scores", "dtype")),
    "unknown dtype": Case(with_tensor(99, data=bytes(4)), "UNKNOWN_FIELD", (99,)),
    "bytes and a list": Case(with_tensor(data=bytes(4), floats=[1]), "BAD_REQUEST", ("scores",)),
    "floats for integers": Case(with_tensor(pb.DTYPE_INT8, floats=[1]), "BAD_DTYPE", ("int8",)),
    "ints for floats": Case(with_tensor(ints=[1]), "BAD_DTYPE", ("float32",)),
    "int8 of 128": Case(with_tensor(pb.DTYPE_INT8, ints=[128]), "BAD_DTYPE", (128, "int8")),
    "uint64 of -1": Case(with_tensor(pb.DTYPE_UINT64, ints=[-1]), "BAD_DTYPE", (-1, "uint64")),
    "int64 of 2^63": Case(with_tensor(pb.DTYPE_INT64, uints=[2**63]), "BAD_DTYPE", (2**63,)),
    "float16 of 65520": Case(with_tensor(pb.DTYPE_FLOAT16, floats=[65520]), "BAD_DTYPE", (65520,)),
    "float32 of 1e39": Case(with_tensor(floats=[1e39]), "BAD_DTYPE", ("float32",)),
}

OPERANDS = {
    "packed length": Case(solve_job(A[:5], B, lower=True), "BAD_SHAPE", ("a", 5, 6), step=0),
    "not square": Case(solve_job(np.ones((3, 4)), B, lower=True), "BAD_SHAPE", ("a", 3, 4), step=0),
    "b too short": Case(solve_job(np.eye(4), B, lower=True), "BAD_SHAPE", ("b", 3, 4), step=0),
    "b of rank 0": Case(solve_job([1.0], 1.0, lower=True), "BAD_SHAPE", ("b",), step=0),
    "short stack": Case(solve_job(A, np.ones((3, 1, 1)), lower=True), "BAD_SHAPE", ("b",), step=0),
    "mixed dtypes": Case(
        solve_job(A, np.float32(B), lower=True), "BAD_DTYPE", ("b", "float32", "float64"), step=0
    ),
    "integer solve": Case(
        solve_job(np.int32(A), np.int32(B), lower=True), "BAD_DTYPE", ("int32", "float32"), step=0
    ),
    "first pivot zero": Case(solve_job([0.0], [1.0], lower=True), "SINGULAR", step=0, index=0),
    "two zero pivots in float32": Case(
        solve_job(np.diag(np.float32([1, 1, -0.0, 0])), np.ones(4, "float32"), lower=False),
        "SINGULAR",
        (2,),
        step=0,
        index=2,
    ),
    "two zero pivots": Case(
        solve_job(np.diag([1.0, 1, -0.0, 0]), np.ones(4), lower=False),
        "SINGULAR",
        (2,),
        step=0,
        index=2,
    ),
    "empty axis": Case(argmin_job(np.ones((3, 0))), "BAD_SHAPE", ("axis",), step=0),
    "argmin of rank 0": Case(argmin_job(1.0), "BAD_SHAPE", ("x",), step=0),
    "argmin of bool": Case(argmin_job([True]), "BAD_DTYPE", ("x", "bool"), step=0),
}

ATTRIBUTES = {
    "missing": Case(solve_job(A, B), "BAD_ATTRIBUTE", ("lower",), step=0),
    "unknown": Case(argmin_job(B, keepdims=True), "BAD_ATTRIBUTE", ("keepdims", "axis"), step=0),
    "wrong type": Case(solve_job(A, B, lower="yes"), "BAD_ATTRIBUTE", ("lower",), step=0),
    "axis too high": Case(argmin_job(B, axis=7), "BAD_ATTRIBUTE", ("axis", 7), step=0),
    "axis too low": Case(argmin_job(B, axis=-(2**63)), "BAD_ATTRIBUTE", ("axis",), step=0),
    "unknown choice": Case(
        argmin_job(B, index_dtype="int8"), "BAD_ATTRIBUTE", ("index_dtype", "int8", "int64"), step=0
    ),
    "index dtype too narrow": Case(
        argmin_job(np.zeros(65537, "int8"), index_dtype="uint16"),
        "BAD_SHAPE",
        ("uint16", 65537),
        step=0,
    ),
    "no value": Case(
        with_steps(pb.Step(op="argmin", inputs=["x"], outputs=["i"], attributes={"axis": {}})),
        "BAD_ATTRIBUTE",
        ("axis",),
        step=0,
    ),
}

STRUCTURE = {
    "unknown operation": Case(
        with_steps(ARGMIN, step("eigen", "x", "e")), "UNKNOWN_OP", ("eigen",), step=1
    ),
    "forward reference": Case(
        with_steps(step("argmin", "later", "i"), step("argmin", "x", "later")),
        "BAD_REQUEST",
        ("later",),
        step=0,
    ),
    "own output as input": Case(with_steps(step("argmin", "i", "i")), "BAD_REQUEST", step=0),
    "output named twice": Case(with_steps(ARGMIN, ARGMIN), "BAD_REQUEST", ("i",), step=1),
    "too many operands": Case(with_steps(step("argmin", "x x", "i")), "BAD_REQUEST", (1, 2), 0),
    "too many outputs": Case(with_steps(step("argmin", "x", "i v")), "BAD_REQUEST", (1, 2), 0),
    "unknown return": Case(with_steps(ARGMIN, returns="nope"), "BAD_REQUEST", ("nope",)),
    "unknown keep": Case(with_steps(ARGMIN, keeps="nope"), "BAD_REQUEST", ("nope",)),
    "input named twice": Case(pb.Job(inputs=[source(B, "twin")] * 2), "BAD_REQUEST", ("twin",)),
    "input with no name": Case(pb.Job(inputs=[source(B)]), "BAD_REQUEST", ("name",)),
    "input with no source": Case(pb.Job(inputs=[{"name": "bare"}]), "BAD_REQUEST", ("bare",)),
    "name too long": Case(job({"n" * 65: B}), "BAD_REQUEST", (64,)),
    "257 steps": Case(
        with_steps(*(step("argmin", "x", f"i{k}") for k in range(257)), returns="i0"),
        "TOO_LARGE",
        (256,),
    ),
    "257 inputs": Case(job({f"x{k}": B for k in range(257)}), "TOO_LARGE", (257, 256)),
    "257 returns": Case(with_steps(ARGMIN, returns="i " * 257), "TOO_LARGE", (257, 256)),
    "negative timeout": Case(argmin_job(B, timeout_seconds=-1), "BAD_REQUEST", (-1,)),
    "NaN timeout": Case(argmin_job(B, timeout_seconds=np.nan), "BAD_REQUEST"),
    "unknown id": Case(get_job(UNKNOWN_ID), "TENSOR_MISSING"),
    "unknown preloaded name": Case(get_job("@nope"), "TENSOR_MISSING", ("nope",)),
}

UNKNOWN_FIELDS = {
    "encoding": Case(with_steps(ARGMIN, encoding=7), "UNKNOWN_FIELD", (7,)),
    **{
        f"in {name}": Case(with_unknown_field(locate), "UNKNOWN_FIELD", (127,))
        for name, locate in {
            "job": lambda request: request,
            "input": lambda request: request.inputs[1],
            "tensor": lambda request: request.inputs[1].tensor,
            "step": lambda request: request.steps[0],
            "attribute": lambda request: request.steps[0].attributes["lower"],
        }.items()
    },
}

# Quoted whole, or cut inside a character, these would make an error undeliverable.
LONG_TEXTS = {
    "long operation": Case(with_steps(step(LONG_TEXT, "x", "i")), "UNKNOWN_OP", step=0),
    "long attribute": Case(argmin_job(B, **{"x" + LONG_TEXT: 1}), "BAD_ATTRIBUTE", step=0),
    "long choice": Case(argmin_job(B, index_dtype=LONG_TEXT), "BAD_ATTRIBUTE", step=0),
    "long return": Case(with_steps(ARGMIN, returns=LONG_TEXT), "BAD_REQUEST"),
    "long preloaded name": Case(get_job(f"@{LONG_TEXT}"), "TENSOR_MISSING"),
    "256 unknown ids": Case(
        job({f"x{k}": f"sha256:{k:064x}" for k in range(256)}, returns="x0"), "TENSOR_MISSING"
    ),
}

JOBS = TENSORS | OPERANDS | ATTRIBUTES | STRUCTURE | UNKNOWN_FIELDS | LONG_TEXTS


def typed_solve(**fields):
    defaults = {"a": source(A), "b": source(B), "triangle": pb.TRIANGLE_LOWER}
    return "SolveTriangular", pb.SolveTriangularRequest(**defaults | fields)


def typed_argmin(**fields):
    return "ArgMin", pb.ArgMinRequest(**{"x": source(B)} | fields)


TYPED_CALLS = {
    "no triangle": (typed_solve(triangle=0), "BAD_ATTRIBUTE", "triangle"),
    "unknown triangle": (typed_solve(triangle=9), "UNKNOWN_FIELD", 9),
    "no b": (typed_solve(b=None), "BAD_REQUEST", "b"),
    "packed length": (typed_solve(a=source(A[:5])), "BAD_SHAPE", 5),
    "no x": (typed_argmin(x=None), "BAD_REQUEST", "x"),
    "float indices": (typed_argmin(index_dtype=pb.DTYPE_FLOAT32), "BAD_ATTRIBUTE", "float32"),
    "unknown index dtype": (typed_argmin(index_dtype=99), "UNKNOWN_FIELD", 99),
    "chunks without a stream": (
        ("Execute", with_tensor(shape=[3], chunked=True)),
        "BAD_REQUEST",
        "ExecuteStream",
    ),
    "negative page size": (("ListTensors", pb.ListTensorsRequest(page_size=-1)), "BAD_REQUEST", -1),
}

UNARY_METHODS = [
    method.name
    for method in pb.DESCRIPTOR.services_by_name["Linalg"].methods
    if not method.client_streaming
]


@pytest.mark.parametrize("name", JOBS)
def test_bad_job_in_a_unary_call(stub, name):
    JOBS[name].check(refusal(stub.Execute, JOBS[name].request))
    assert_serving(stub)


@pytest.mark.parametrize("name", JOBS)
def test_bad_job_leaves_its_stream_open(stub, real, name):
    with stub.stream() as stream:
        JOBS[name].check(stream.ask(1, JOBS[name].request).error)
        assert stream.ask(1, argmin_job(real(B))).arrays == [0]


@pytest.mark.parametrize("name", TYPED_CALLS)
def test_bad_typed_call(stub, name):
    (method, request), reason, mention = TYPED_CALLS[name]
    assert_error(refusal(getattr(stub, method), request), reason, mention)
    assert_serving(stub)


@pytest.mark.parametrize("method", UNARY_METHODS)
@pytest.mark.parametrize(
    ("request_bytes", "reason"),
    [
        (b"\xff\xff\xff", "BAD_REQUEST"),
        (b"\x7a\x05ab", "BAD_REQUEST"),
        (FIELD_127, "UNKNOWN_FIELD"),
    ],
    ids=["garbage", "truncated", "unknown field"],
)
def test_every_call_checks_its_bytes(stub, method, request_bytes, reason):
    assert_error(refusal(stub.raw_call, method, request_bytes), reason)
    assert_serving(stub)


def test_invalid_utf8_is_a_bad_request(stub):
    request = with_steps(ARGMIN).SerializeToString().replace(b"argmin", b"argm\xff\xfe")
    assert_error(refusal(stub.raw_call, "Execute", request), "BAD_REQUEST")


@pytest.mark.slow_on_ascend
def test_refused_jobs_hold_no_memory(serve):
    server, stub = serve()
    with stub.stream() as stream:
        for tag, case in enumerate(JOBS.values()):
            stream.send_job(tag, case.request)
        assert len(stream.finish()) == len(JOBS)
    wait_for_idle(server)
    assert server.metrics()["linalgd_store_bytes"] == 0
