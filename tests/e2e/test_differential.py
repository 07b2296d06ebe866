"""Random cases of every operation, on each SIMD target, against the NumPy references.

LINALGD_TEST_FULL=1 runs more of them, and LINALGD_TEST_SEED others.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from e2e.test_batching import run_together
from support.checks import assert_mentions, metric_sum
from support.dtypes import dtype_name
from support.messages import to_array
from support.protos import pb
from support.random_cases import GENERATORS
from support.server import run_linalgd
from support.stub import Stub

SEED = int(os.environ.get("LINALGD_TEST_SEED", "0"))
ROUNDS = 20 if os.environ.get("LINALGD_TEST_FULL") == "1" else 1
# A round's cases for each operation. Some have many more paths than the rest.
CASES = {"argmin": 150, "argmax": 150, "cast": 300, "nearest": 60, "solve_triangular": 60}
USUAL_CASES = 24

# From the kernel, so that a server that wrongly refuses a target does not pass for one without it.
FEATURES = set(re.findall(r"\w+", Path("/proc/cpuinfo").read_text()))
TARGET_FEATURES = {
    "avx3": {"avx512f", "avx512vl", "avx512dq", "avx512bw"},
    "avx2": {"avx2", "bmi2", "fma", "f16c", "aes"},
    "sse4": {"sse4_2", "aes", "pclmulqdq"},
    "neon": {"asimd", "aes"},
    "scalar": set(),
}
PRESENT = [target for target, needed in TARGET_FEATURES.items() if needed <= FEATURES]
ABSENT = [target for target in TARGET_FEATURES if target not in PRESENT]


@pytest.fixture(scope="module")
def catalog(server):
    """Each operation's dtypes."""
    with Stub(server.address) as stub:
        return {
            op.name: [
                dtype_name(to_array(pb.Tensor(dtype=dtype, shape=[0])).dtype)
                for dtype in op.support[0].dtypes
            ]
            for op in stub.info().operations
        }


@pytest.fixture(scope="module", params=range(ROUNDS))
def cases(request, catalog):
    """A list for each operation, which goes through its dtypes in turn."""
    lists = []
    for op, dtypes in catalog.items():
        rng = np.random.default_rng([SEED, request.param, *op.encode()])
        turns = np.resize(dtypes, CASES.get(op, USUAL_CASES)).tolist()
        lists.append([GENERATORS[op](rng, op, dtype) for dtype in turns])
    return lists


def test_every_operation_has_random_cases(catalog):
    assert GENERATORS.keys() == catalog.keys()


@pytest.mark.parametrize("target", PRESENT)
def test_agrees_with_numpy_and_passes_its_audits(serve, cases, target):
    server, stub = serve("--cpu-target", target, "--audit-rate", 1)
    faults = []
    for group in cases:
        answers = run_together(stub, [case.job() for case in group])
        for case, answer in zip(group, answers, strict=True):
            if fault := f"{case}: {answer.error}" if answer.error else case.fault(answer.arrays):
                faults.append(fault)
    assert not faults, "\n".join(faults)
    assert metric_sum(server, "audits_total", device="cpu", result="fail") == 0, server.log()
    assert metric_sum(server, "audits_total", device="cpu", result="pass") > 0
    assert stub.info().cpu_target.lower().replace("emu128", "scalar").startswith(target)


@pytest.mark.parametrize("target", ABSENT)
def test_target_that_the_processor_lacks_is_refused(target):
    status, output = run_linalgd("--cpu-target", target)
    assert status != 0
    assert_mentions(output.lower(), target)
    assert_mentions(run_linalgd("--help")[1], "--cpu-target")
