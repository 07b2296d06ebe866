"""Sends a family's cases along a job's whole path: alone, in batches, and beside bad jobs.

A family is a function of a generator and a number of rows that yields cases. It gives the same
operations, dtypes and attributes whatever its arguments, so the cases of two calls share batches.
"""

import re

import grpc
import numpy as np

from support.checks import assert_error, refusal
from support.messages import dtype_number, one_step, to_array
from support.protos import pb

BATCH = 3
_ON_MATRICES = ["solve_triangular", "cho_solve", "cholesky", "matmul", "diagonal"]


def f32(*shape):
    return np.ones(shape, "float32")


def assert_placed(report, device, on_npu, what="the chain"):
    if device == "ascend" and on_npu:
        assert re.fullmatch("ascend:[01]", report.device) and not report.fallback, str(what)
    else:
        assert (report.device, report.fallback) == ("cpu", device == "ascend"), str(what)


def _npu_kernels(stub):
    return {
        (op.name, dtype)
        for op in stub.info().operations
        for support in op.support
        if support.device != "cpu"
        for dtype in support.dtypes
    }


def _suits_npu(case, kernels):
    """By the catalog, less the exceptions that docs/operations.md lists."""
    given = case.attributes
    dtype = dtype_number(case.inputs[0].dtype if case.inputs else case.outputs[0].value.dtype)
    if (case.op, dtype) not in kernels or given.get("metric") == "cosine":
        return False
    if case.op in _ON_MATRICES and any(x.ndim > 2 for x in case.inputs):
        return False
    if case.op == "cholesky":
        return given.get("check_singular", True)
    if case.op == "nearest":
        queries, points, *mask = case.inputs
        return not mask and queries.ndim == 2 and queries.dtype == points.dtype
    if case.op == "matmul":
        a = case.inputs[0]
        return a.shape[0 if given.get("trans_a") else -1] > 0
    if case.op != "cast":
        return True
    targets = ["float32", "float16", "int32"] if dtype == pb.DTYPE_FLOAT32 else ["float32"]
    return given["dtype"] in targets and "saturate" not in given


def check_alone(stub, device, rng, family):
    kernels = _npu_kernels(stub)
    for case in family(rng, 5):
        result = stub.Execute(case.job())
        case.check([to_array(tensor) for tensor in result.tensors])
        assert_placed(result.report, device, _suits_npu(case, kernels), case)


def check_in_batches(batching, device, rng, family):
    """Each batch has jobs of unequal sizes, and a bad request comes between them."""
    kernels = _npu_kernels(batching)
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
                case.check(answers[tag].arrays)
                report = answers[tag].result.report
                assert report.batch_size == BATCH, str(case)
                assert_placed(report, device, _suits_npu(case, kernels), case)


def check_fails_alone(batching, good, inputs, reason, index, matrix=None):
    """`inputs` have the shapes of the good case's, and fail only once they are read."""
    bad = one_step(good.op, inputs, len(good.outputs), **good.attributes)
    for position in range(BATCH):
        with batching.stream() as stream:
            for tag in range(BATCH):
                stream.send_job(tag, bad if tag == position else good.job())
            answers = stream.answers(BATCH)
        error = answers.pop(position).error
        assert (error.reason, error.step, error.index) == (reason, 0, index), error
        assert error.code == grpc.StatusCode.INVALID_ARGUMENT.value[0]
        assert error.HasField("index")
        assert (error.matrix if error.HasField("matrix") else None) == matrix, error
        for answer in answers.values():
            good.check(answer.arrays)
            assert answer.result.report.batch_size == BATCH


def check_refusals(stub, refusals):
    """Each is a job, its reason, and what its message must name."""
    for request, reason, *fragments in refusals:
        assert_error(refusal(stub.Execute, request), reason, *fragments)
