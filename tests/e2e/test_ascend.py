"""Choosing NPUs, testing their kernels, and losing them, all on the stand-in runtime."""

import http.client
import re
import shutil
import subprocess

import numpy as np
import pytest

import linalgd
from support.ascend import CLEAN_EXIT, NPU_DTYPES, STAND_IN_DIR, assert_ran_on, stand_in
from support.checks import (
    assert_error,
    assert_mentions,
    assert_same_bits,
    assert_serving,
    assert_solves,
    metric_sum,
    wait_for_idle,
)
from support.messages import (
    FLOAT_DTYPES,
    INTEGER_DTYPES,
    argmin_job,
    dtype_number,
    job,
    one_step,
    solve_job,
    step,
    to_array,
)
from support.protos import health_pb, pb
from support.server import HANG_SECONDS, ROOT, Server, environment, run_linalgd, wait_until
from support.stub import Stub
from support.triangles import VARIANTS, well_conditioned

CPU_DTYPES = {
    "solve_triangular": ["float32", "float64"],
    "argmin": FLOAT_DTYPES + INTEGER_DTYPES,
    "argmax": FLOAT_DTYPES + INTEGER_DTYPES,
}
ROW = np.float32([3, 1, 2])
SCRIPT = ROOT / "scripts/ascend-sim"

# Faults strike the Nth call of the runtime. Start-up makes under 24000 for each card.
DURING_FIRST_KERNEL = 50
AFTER_START_UP = 26000


@pytest.fixture
def device():
    return "ascend"


@pytest.fixture
def library_path(tmp_path):
    """An environment in which libraries come from `tmp_path`, even where CANN is installed."""
    return {"LD_LIBRARY_PATH": str(tmp_path), "ASCEND_HOME_PATH": str(tmp_path)}


def device_names(stub):
    return [device.name for device in stub.info().devices]


def devices_down(server):
    pattern = r'linalgd_device_up\{device="(.*)"\}'
    gauges = ((re.fullmatch(pattern, series), up) for series, up in server.metrics().items())
    return [match[1] for match, up in gauges if match and not up]


def probes(server):
    """The statuses of /healthz and /readyz."""
    statuses = []
    for path in ("/healthz", "/readyz"):
        connection = http.client.HTTPConnection(server.http_address, timeout=HANG_SECONDS)
        connection.request("GET", path)
        statuses.append(connection.getresponse().status)
        connection.close()
    return statuses


def health(stub):
    reply = stub.Check(health_pb.HealthCheckRequest())
    return reply.ServingStatus.Name(reply.status)


def refused_start(device, env):
    status, output = run_linalgd("--device", device, env=env)
    assert status == 1, output
    assert "serving gRPC" not in output and "ACL stand-in: violation" not in output
    return output


def table(output):
    """The self-test's results, by device, operation and dtype."""
    lines = [line for line in output.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert header == ["Device", "Operation", "Dtype", "Cases", "Declined", "Check", "Result"]
    assert all(int(row[3]) > 0 for row in rows)
    results = {}
    for device, op, dtype, *_, result in rows:
        # The CPU has a row for each SIMD target, and the first failure stands for them all.
        kernel = (device.split()[0], op, dtype)
        if results.get(kernel, "ok") == "ok":
            results[kernel] = result
    return results


def self_test_with_a_card(**settings):
    flags = ["--self-test", "--device", "ascend", "--cpu-target", "scalar"]
    return run_linalgd(*flags, env=stand_in(devices=1, **settings), timeout=600)


def all_ok(stub, *devices):
    """A row for each kernel that the catalog gives those devices."""
    names = pb.Tensor.DESCRIPTOR.fields_by_name["dtype"].enum_type.values_by_number
    return {
        (support.device, operation.name, names[dtype].name.removeprefix("DTYPE_").lower()): "ok"
        for operation in stub.info().operations
        for support in operation.support
        for dtype in support.dtypes
        if support.device in devices
    }


def load(stub, rng):
    """Runs jobs of both kinds at once, and returns the reports of those that were not lost."""
    a = well_conditioned(rng, 9, "float32")
    sides = rng.standard_normal((32, 9), "float32")
    with stub.stream() as stream:
        for tag, b in enumerate(sides):
            stream.send_job(tag, solve_job(a, b, lower=True) if tag % 2 else argmin_job(b))
        answers = stream.finish()
    reports = []
    for tag, b in enumerate(sides):
        if answers[tag].error is not None:
            assert_error(answers[tag].error, "DEVICE_LOST")
            continue
        if tag % 2:
            assert_solves(a, b, answers[tag].arrays[0], lower=True)
        else:
            assert answers[tag].arrays == [b.argmin()]
        reports.append(answers[tag].result.report)
    return reports


def load_until_a_card_dies(server, stub, rng):
    assert devices_down(server) == [], "the fault came during start-up"
    assert (probes(server), health(stub)) == ([200, 200], "SERVING")

    def loaded():
        load(stub, rng)
        return devices_down(server)

    return wait_until(loaded, "a card to die")


def test_auto_says_why_there_is_no_npu(library_path):
    for env, why in [(library_path, "libacl_rt.so"), (stand_in(devices=0), "reports no NPU")]:
        with Server("--device", "auto", env=env) as server, Stub(server.address) as stub:
            assert re.search(f"serving without an NPU: .*{why}", server.log())
            assert device_names(stub) == ["cpu"]
            assert_ran_on("cpu", stub.Execute(argmin_job(ROW)).report, "argmin", ROW.dtype)


def test_auto_takes_the_cards(serve):
    server, stub = serve("--device", "auto")
    assert device_names(stub) == ["ascend:0", "ascend:1", "cpu"]
    assert_mentions(server.log(), "device ascend:0: Ascend910B4", "device ascend:1: Ascend910B4")
    assert_ran_on("ascend", stub.Execute(argmin_job(ROW)).report, "argmin", ROW.dtype)


def test_catalog_says_what_each_card_runs(stub):
    operations = {operation.name: operation for operation in stub.info().operations}
    for operation in map(operations.get, NPU_DTYPES):
        on_card, on_cpu = (
            set(map(dtype_number, dtypes[operation.name])) for dtypes in (NPU_DTYPES, CPU_DTYPES)
        )
        support = {entry.device: set(entry.dtypes) for entry in operation.support}
        assert support == {"ascend:0": on_card, "ascend:1": on_card, "cpu": on_cpu}


def test_missing_runtime_is_named(library_path):
    assert_mentions(refused_start("ascend", library_path), "libacl_rt.so", "CANN")


def test_missing_kernel_library_is_named(library_path, tmp_path):
    shutil.copy(STAND_IN_DIR / "libacl_rt.so", tmp_path)
    assert_mentions(refused_start("ascend", library_path), "liblinalgd_kernels_a2a3.so")


@pytest.mark.parametrize(
    ("choice", "settings", "mention"),
    [
        ("ascend", {"devices": 0}, "reports no NPU"),
        ("ascend", {"chip": "Ascend310P3"}, "Ascend310P3"),
        ("ascend:7", {}, "no NPU 7; expected 0 to 1"),
    ],
    ids=["no card", "unknown chip", "no such card"],
)
def test_unusable_card_is_named(choice, settings, mention):
    output = refused_start(choice, stand_in(**settings))
    assert_mentions(output, mention)
    assert CLEAN_EXIT in output


def test_one_named_card(serve, rng):
    _, stub = serve("--device", "ascend:1")
    assert device_names(stub) == ["ascend:1", "cpu"]
    assert [report.device for report in load(stub, rng)] == ["ascend:1"] * 32


def test_a5_chip(serve, rng):
    _, stub = serve(env=stand_in(chip="Ascend950PR_9599", devices=1))
    assert "Ascend950PR_9599" in stub.info().devices[0].description
    a, b = well_conditioned(rng, 70, "float32"), rng.standard_normal((70, 3), "float32")
    for variant in VARIANTS:
        result = stub.Execute(solve_job(a, b, **variant))
        assert_ran_on("ascend", result.report, "solve_triangular", "float32")
        assert_solves(a, b, to_array(result.tensors[0]), **variant)
    for op in ("argmin", "argmax"):
        for dtype in NPU_DTYPES[op]:
            x = rng.integers(-100, 100, (5, 300)).astype(dtype)
            result = stub.Execute(argmin_job(x, op=op))
            assert_ran_on("ascend", result.report, op, dtype)
            assert_same_bits(to_array(result.tensors[0]), getattr(np, op)(x, -1))


@pytest.mark.parametrize("chip", ["Ascend910B4", "Ascend950PR_9599"])
def test_gaussian_process_runs_whole_on_the_card_and_passes_its_audits(serve, rng, chip):
    server, stub = serve("--audit-rate", 1, env=stand_in(chip=chip, devices=1))
    points = np.sort(rng.uniform(0, 30, 310))
    kernel = np.exp(-((points[:, None] - points) ** 2))
    covariance, cross = kernel[:300, :300] + np.eye(300), kernel[300:, :300]
    y = np.sin(points[:300])
    result = stub.Execute(
        job(
            {"K": np.float32(covariance), "cross": np.float32(cross), "y": np.float32(y)},
            step("cholesky", "K", "L", lower=True),
            step("cho_solve", "L y", "weights", lower=True),
            step("matmul", "cross weights", "mean"),
            step("diagonal", "L", "pivots"),
            step("log", "pivots", "logs"),
            step("sum", "logs", "half_log_det"),
            returns="mean half_log_det",
        )
    )
    assert (result.report.device, result.report.fallback) == ("ascend:0", False)
    mean, half_log_det = map(to_array, result.tensors)
    np.testing.assert_allclose(mean, cross @ np.linalg.solve(covariance, y), atol=1e-5)
    np.testing.assert_allclose(2 * half_log_det, np.linalg.slogdet(covariance)[1], rtol=1e-5)
    assert metric_sum(server, "audits_total", device="ascend:0", result="pass") == 1
    assert metric_sum(server, "audits_total") == 1


def test_counters_of_the_last_batch_are_printed(serve):
    server, stub = serve(env=stand_in(devices=1, counters=1))
    stub.run(one_step("matmul", [np.ones((5, 7), "float32"), np.ones((7, 3), "float32")]))
    assert server.stop() == 0
    *_, title, heading, row, _ = server.log().splitlines()
    assert title == "The last batch had 1 launches."
    counts = dict(zip(*(re.split(r"\s{2,}", line) for line in (heading, row)), strict=True))
    assert counts["core"] == "cube 0"
    assert (counts["multiply-adds"], counts["bytes stored"]) == (str(5 * 7 * 3), str(4 * 5 * 3))


@pytest.mark.full
def test_self_test_of_the_cpu_alone(stub):
    status, output = run_linalgd("--self-test", "--device", "cpu", timeout=600)
    assert status == 0
    assert table(output) == all_ok(stub, "cpu")
    assert output.endswith("Every kernel passed.\n")


def test_self_test_with_a_card(stub):
    status, output = self_test_with_a_card()
    assert status == 0
    assert table(output) == all_ok(stub, "cpu", "ascend:0")
    assert_mentions(output, "Ascend910B4", "Every kernel passed.", CLEAN_EXIT)


def test_self_test_fails_on_a_kernel_fault():
    status, output = self_test_with_a_card(fault=f"kernel:{DURING_FIRST_KERNEL}")
    assert status == 1
    failed = {kernel: result[:7] for kernel, result in table(output).items() if result != "ok"}
    assert failed == {("ascend:0", "solve_triangular", "float32"): "FAILED:"}
    assert_mentions(output, "Kernels that failed: 1.", CLEAN_EXIT)


def test_kernel_that_faults_at_start_up_is_switched_off():
    env = stand_in(devices=1, fault=f"kernel:{DURING_FIRST_KERNEL}")
    with Server("--device", "ascend", env=env) as server:
        (warning,) = (line for line in server.log().splitlines() if "switched off" in line)
        assert "warn" in warning.lower()
        assert_mentions(warning, "ascend:0", "solve_triangular", "float32")
        with Stub(server.address) as stub:
            result = stub.Execute(solve_job(np.float32([2, 1, 4]), np.float32([2, 9]), lower=True))
            assert to_array(result.tensors[0]).tolist() == [1, 2]
            assert (result.report.device, result.report.fallback) == ("cpu", True)
            assert stub.Execute(argmin_job(ROW)).report.device == "ascend:0"
        assert server.stop() == 0
        assert server.log().endswith(CLEAN_EXIT)


def test_fallbacks_are_counted_by_operation(serve):
    server, stub = serve()
    stub.get(stub.put(ROW.astype("float64")))
    stub.run(argmin_job(ROW))
    assert metric_sum(server, "fallback_jobs_total") == 0
    assert_serving(stub)
    for dtype in ("int8", "float64"):
        stub.run(argmin_job(ROW.astype(dtype)))
    assert metric_sum(server, "fallback_jobs_total", op="solve_triangular") == 1
    assert metric_sum(server, "fallback_jobs_total", op="argmin") == 2
    assert metric_sum(server, "fallback_jobs_total") == 3


def test_other_card_carries_on_when_one_dies(serve, rng):
    server, stub = serve(env=stand_in(fault=f"card:{2 * AFTER_START_UP}"))
    (dead,) = load_until_a_card_dies(server, stub, rng)
    (alive,) = {"ascend:0", "ascend:1"} - {dead}
    assert [report.device for report in load(stub, rng)] == [alive] * 32
    assert (probes(server), health(stub)) == ([200, 200], "SERVING")
    assert [device.name for device in stub.info().devices if not device.up] == [dead]
    assert f"device {dead} has left service" in server.log()
    wait_for_idle(server)


def test_probes_fail_when_the_only_card_dies(serve, rng):
    server, stub = serve(env=stand_in(devices=1, fault=f"card:{AFTER_START_UP}"))
    assert load_until_a_card_dies(server, stub, rng) == ["ascend:0"]
    assert probes(server) == [503, 503]
    wait_until(lambda: health(stub) == "NOT_SERVING", "gRPC health to fail")
    wait_for_idle(server)


def test_card_that_hangs_and_cannot_abort_leaves_service(rng):
    # Its stream has to be abandoned, so the stand-in will have complaints.
    env = stand_in(devices=1, no_abort=1, fault=f"hang:{AFTER_START_UP}")
    with Server("--device", "ascend", env=env) as server, Stub(server.address) as stub:
        assert load_until_a_card_dies(server, stub, rng) == ["ascend:0"]
        assert stub.Execute(argmin_job(ROW)).report.device == "cpu"


def test_sigterm_gives_everything_back(serve, rng):
    server, stub = serve()
    assert stub.run(argmin_job(stub.put(ROW))) == [1]
    assert len(load(stub, rng)) == 32
    assert server.stop() == 0
    assert server.log().endswith(CLEAN_EXIT)


def test_python_sdk_hides_one_lost_job(serve, rng):
    server, _ = serve(env=stand_in(devices=1, fault=f"kernel:{AFTER_START_UP}"))
    with linalgd.connect(server.address, timeout=HANG_SECONDS) as client:

        def faulted():
            x = rng.standard_normal(9, "float32")
            assert client.argmin(x) == x.argmin()
            return "failed a batch" in server.log()

        wait_until(faulted, "the fault")
    assert metric_sum(server, "jobs_total", op="argmin", code="UNAVAILABLE") == 1
    assert metric_sum(server, "fallback_jobs_total") == 0
    assert devices_down(server) == []


def run_script(*arguments, timeout=HANG_SECONDS):
    return subprocess.run(
        [SCRIPT, *arguments], env=environment(), capture_output=True, text=True, timeout=timeout
    )


def test_script_help():
    done = run_script("--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert_mentions(done.stdout, "Usage:", "scripts/ascend-sim linalgd --device ascend")


def test_script_without_a_command():
    done = run_script()
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Usage: scripts/ascend-sim [--counters] COMMAND")


@pytest.mark.full
def test_script_runs_the_self_test(stub):
    # It may have to build everything first.
    done = run_script("linalgd", "--self-test", "--device", "ascend:0", timeout=3600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("linalgd ")
    assert table(done.stdout) == all_ok(stub, "cpu", "ascend:0")
