"""Each linalgctl command, its output and its failures."""

import re
import socket

import numpy as np
import pytest
import scipy.linalg

from support.checks import assert_mentions, assert_same_bits, metric_sum
from support.cli import Linalgctl
from support.messages import MIB
from support.npy import npy_bytes
from support.triangles import VARIANTS, variant_name, well_conditioned

COMMANDS = ["solve", "argmin", "run", "put", "append", "get", "ls", "rm", "info", "health", "bench"]
FILES = {
    "L": "2 0 0\n1 3 0\n4 5 8\n",
    "packed": "2 1 4 3 5 8\n",
    "b": "2\n7\n38\n",
    "B": "2 4\n7 14\n38 76\n",
    "X": "3 1.5 2\n-4 5 0.1\n",
    "singular": "1 1\n0 0\n",
    "ones": "1 1\n",
}
UNKNOWN_ID = "sha256:" + "0" * 64


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


@pytest.fixture
def dead_address():
    """A port that is ours but on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("solve --lower L b", "1\n2\n3\n"),
        ("solve packed b --lower", "1\n2\n3\n"),
        ("solve --lower L B", "1 2\n2 4\n3 6\n"),
        ("solve --upper --no-check-singular singular ones", "-inf\ninf\n"),
        ("argmin X", "1\n0\n"),
        ("argmin b", "0\n"),
        ("argmin --axis 0 X", "1\n0\n1\n"),
        ("argmin --axis -2 X", "1\n0\n1\n"),
        ("argmin --values X", "1\n0\n\n1.5\n-4\n"),
        ("argmin --values --axis 0 --dtype float32 X", "1\n0\n1\n\n-4\n1.5\n0.1\n"),
        ("run argmax X", "0\n1\n"),
        ("run argmax X axis=0 values=true", "0\n1\n0\n\n3\n5\n2\n"),
        ("run solve_triangular L b lower=true trans=false", "1\n2\n3\n"),
        ("health", "SERVING\n"),
        ("--timeout 20s health", "SERVING\n"),
        ("health --timeout 20s", "SERVING\n"),
    ],
)
def test_printed_results(ctl, command, expected):
    assert ctl.output(command) == expected


@pytest.mark.parametrize(
    ("command", "mentions"),
    [
        ("solve --upper singular ones", ["linalgctl: SINGULAR: ", 1]),
        ("solve --lower L ones", ["linalgctl: BAD_SHAPE: ", 3, 2]),
        ("argmin --axis 5 X", ["linalgctl: BAD_ATTRIBUTE: ", 5]),
        ("argmin absent.csv", ["absent.csv", "No such file or directory"]),
        ("argmin .", ["directory"]),
        ("argmin @absent", ["linalgctl: TENSOR_MISSING: ", "absent"]),
        (f"get {UNKNOWN_ID}", ["linalgctl: TENSOR_MISSING: "]),
        (f"rm {UNKNOWN_ID}", ["linalgctl: TENSOR_MISSING: "]),
        ("argmin X -o absent/out.npy", ["absent/out.npy"]),
        ("argmin X -o /dev/full", ["/dev/full"]),
    ],
)
def test_failures(ctl, command, mentions):
    assert_mentions(ctl.failure(command), *mentions)


@pytest.mark.parametrize(
    ("command", "mentions"),
    [
        ("run eigen X", ["eigen", "argmin"]),
        ("run argmin X keepdims=true", ["keepdims", "axis"]),
        ("run argmin X axis=last", ["axis", "last"]),
        ("run argmin X axis=1.5", ["axis", "1.5"]),
        ("run argmin X values=maybe", ["values", "maybe"]),
        ("run argmin X axis=0 axis=1", ["axis", "twice"]),
        ("run argmin X X", ["argmin"]),
        ("run solve_triangular L b", ["lower"]),
        ("argmin --index-dtype int8 X", ["int8"]),
        ("argmin --values X -o only-one.npy", ["-o"]),
        ("bench eigen", ["eigen"]),
    ],
)
def test_mistakes_that_only_the_catalog_reveals(ctl, command, mentions):
    status, stdout, stderr = ctl.run(command)
    assert status in (1, 2) and stdout == ""
    assert_mentions(stderr, *mentions)


@pytest.mark.parametrize(
    ("command", "mention"),
    [
        ("", "--help"),
        ("frobnicate", "frobnicate"),
        ("slove --lower L b", "slove"),
        ("solve L b", "--lower"),
        ("solve --lower --upper L b", "--upper"),
        ("solve --lower L", "required"),
        ("argmin --axis last X", "--axis"),
        ("argmin --dtype float65 X", "float65"),
        ("argmin --decimal dot X", "--decimal"),
        ("argmin --skip-rows -1 X", "--skip-rows"),
        ("--timeout soon health", "--timeout"),
        ("bench argmin --clients 2 --rate 10", "--rate"),
        ("bench argmin --clients 0", "--clients"),
    ],
)
def test_usage_errors(ctl, command, mention):
    assert_mentions(ctl.failure(command, status=2), mention)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(ctl, command):
    example = rf"^\s*(\$ )?linalgctl {command}\b(?! \[OPTIONS)"
    assert re.search(example, ctl.output("--help"), re.MULTILINE)
    assert re.search(example, ctl.output(f"{command} --help"), re.MULTILINE)


@pytest.mark.parametrize("command", ["health", "info", "ls", "argmin X", "put X", "bench argmin"])
def test_no_server_fails_at_once_and_says_how_to_start_one(ctl, dead_address, command):
    stderr = ctl.failure(f"--server {dead_address} --timeout 10m {command}")
    assert_mentions(stderr, dead_address, "linalgd")
    assert "start" in stderr.lower()


def test_one_live_address_among_several_is_enough(ctl, server, dead_address):
    assert ctl.output(f"--server {dead_address},{server.address} argmin b") == "0\n"


def test_timeout(serve, tmp_path):
    server, _ = serve("--max-batch-wait", "10m")
    assert "EXPIRED" in Linalgctl(server.address, tmp_path).failure("--timeout 300ms argmin X")


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_name)
def test_solve_agrees_with_scipy(ctl, tmp_path, rng, variant):
    a, b = well_conditioned(rng, 30), rng.standard_normal((30, 3))
    np.save(tmp_path / "a.npy", a)
    np.savetxt(tmp_path / "b.txt", b)
    flags = "--lower" if variant["lower"] else "--upper"
    flags += " --trans" * variant["trans"] + " --unit-diagonal" * variant["unit_diagonal"]
    assert ctl.output(f"solve {flags} a.npy b.txt -o x.npy") == ""
    expected = scipy.linalg.solve_triangular(a, b, **variant)
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), expected, atol=1e-13)


@pytest.mark.parametrize("command", ["solve --lower L.npy b", "solve --lower L b.npy"])
def test_text_takes_the_dtype_of_the_npy_operand(ctl, tmp_path, command):
    for name in ("L", "b"):
        np.save(tmp_path / f"{name}.npy", np.loadtxt(tmp_path / name, "float32"))
    assert ctl.json(command)["outputs"][0]["dtype"] == "float32"


def test_text_takes_the_dtype_of_a_resident_operand(ctl):
    resident = ctl.output("put L --dtype float32").strip()
    assert ctl.output(f"solve --lower {resident} b") == "1\n2\n3\n"


@pytest.mark.parametrize("content", [b"3,1,2\n", npy_bytes([3, 1, 2])], ids=["text", "npy"])
def test_standard_input(ctl, content):
    assert ctl.output("argmin -", stdin=content) == "1\n"


@pytest.mark.parametrize(("name", "separator"), [("x.csv", ","), ("x.tsv", "\t"), ("x.txt", " ")])
def test_text_output_files(ctl, tmp_path, name, separator):
    ctl.output(f"solve --lower L B -o {name}")
    assert (tmp_path / name).read_text() == "1 2\n2 4\n3 6\n".replace(" ", separator)


def test_one_file_for_each_output(ctl, tmp_path):
    ctl.output("argmin X --values --index-dtype uint16 -o i.npy -o v.npy")
    assert_same_bits(np.load(tmp_path / "i.npy"), np.uint16([1, 0]))
    assert_same_bits(np.load(tmp_path / "v.npy"), [1.5, -4])


def test_failed_job_leaves_an_existing_output_file_alone(ctl, tmp_path):
    ctl.failure("solve --upper singular ones -o b")
    assert (tmp_path / "b").read_text() == FILES["b"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "uint64"])
def test_printed_numbers_read_back_exactly(ctl, stub, rng, dtype):
    x = np.frombuffer(rng.bytes(8000), dtype)
    x = x[np.isfinite(x)]
    printed = ctl.output(f"get {stub.put(x)}")
    assert_same_bits(np.array(printed.split(), dtype), x)
    assert ctl.output(f"put - --dtype {dtype}", stdin=printed.encode()).strip() == stub.put(x)


STAGES = ["queue", "transfer", "kernel", "paused"]


def test_json_result(ctl):
    reply = ctl.json("argmin X --values")
    assert reply["outputs"] == [
        {"name": "indices", "dtype": "int64", "shape": [2], "values": [1, 0]},
        {"name": "values", "dtype": "float64", "shape": [2], "values": [1.5, -4]},
    ]
    times = [reply["report"].pop(f"{part}_seconds") for part in STAGES]
    assert min(times + reply["report"].pop("step_seconds")) >= 0
    assert len(reply["report"].pop("job_id")) == 12
    assert reply["report"] == {"device": "cpu", "fallback": False, "batch_size": 1}


@pytest.mark.parametrize(
    ("x", "values"),
    [
        (np.array([np.nan, np.inf, -np.inf]), ["NaN", "Infinity", "-Infinity"]),
        (np.uint64([[2**64 - 1], [0]]), [2**64 - 1, 0]),
    ],
)
def test_json_values_lose_nothing(ctl, stub, x, values):
    assert ctl.json(f"get {stub.put(x)}")["outputs"][0]["values"] == values


def test_put_ls_get_rm(serve, tmp_path):
    (tmp_path / "preload").mkdir()
    np.save(tmp_path / "preload/w.npy", np.int8([5, 4]))
    server, stub = serve("--preload", tmp_path / "preload")
    ctl = Linalgctl(server.address, tmp_path)
    (preloaded,) = stub.resident_ids()

    factor, side = ctl.json("put L"), ctl.output("put b").strip()
    factor_id = stub.put(np.loadtxt(tmp_path / "L"))
    described = {"id": factor_id, "dtype": "float64", "shape": [3, 3], "bytes": 72}
    listed = {entry["id"]: entry for entry in ctl.json("ls")}
    assert listed.keys() == {factor_id, side, preloaded}
    assert listed[factor_id] == factor == described | {"preloaded_names": [], "durable": False}
    assert listed[preloaded]["preloaded_names"] == ["w"]
    assert_mentions(ctl.output("ls"), *listed, "int8", "w")

    assert ctl.output(f"get {factor_id}") == FILES["L"]
    assert ctl.output(f"solve --lower {factor_id} {side}") == "1\n2\n3\n"
    assert ctl.output("argmin @w") == "1\n"
    ctl.output(f"rm {factor_id} {side}")
    assert stub.resident_ids() == [preloaded]


def test_tensor_above_the_message_limit(serve, tmp_path, rng):
    server, _ = serve("--max-message-bytes", "64KiB")
    ctl = Linalgctl(server.address, tmp_path)
    x = rng.random((5, MIB), "float32")
    np.save(tmp_path / "x.npy", x)
    ctl.output(f"get {ctl.output('put x.npy')} -o back.npy")
    assert_same_bits(np.load(tmp_path / "back.npy"), x)
    assert ctl.json("argmin x.npy")["outputs"][0]["values"] == x.argmin(1).tolist()


def test_info(ctl, stub):
    expected, info = stub.info(), ctl.json("info")
    assert info.keys() == set(expected.DESCRIPTOR.fields_by_name)
    assert (info["instance_id"], info["limits"]) == (expected.instance_id, dict(expected.limits))
    operations = [operation.name for operation in expected.operations]
    assert [operation["name"] for operation in info["operations"]] == operations
    assert_mentions(ctl.output("info"), expected.version, expected.cpu_target, "cpu", *operations)


@pytest.mark.parametrize("op", ["solve_triangular", "argmin", "argmax"])
@pytest.mark.parametrize("mode", ["--clients 4", "--rate 100"])
def test_bench_reports_jobs_that_the_server_ran(serve, tmp_path, op, mode):
    server, _ = serve()
    report = Linalgctl(server.address, tmp_path).json(f"bench {op} --n 64 --seconds 0.3 {mode}")
    assert report["errors"] == 0
    assert 0 < report["p50_us"] <= report["p99_us"]
    assert report["mean_batch"] >= 1
    assert 0 < report["jobs_per_second"] * 0.25 <= metric_sum(server, "jobs_total", op=op)


def test_bench_measures_the_batches_and_the_wait(serve, tmp_path):
    server, _ = serve("--max-batch-wait", "100ms")
    ctl = Linalgctl(server.address, tmp_path)
    report = ctl.json("bench solve_triangular --n 16 --seconds 0.4 --clients 4")
    assert 1 < report["mean_batch"] <= 4
    assert report["p99_us"] >= 100_000


def test_fixed_rate_bench_keeps_sending_while_answers_are_late(serve, tmp_path):
    server, _ = serve("--max-batch-wait", "200ms")
    ctl = Linalgctl(server.address, tmp_path)
    assert ctl.json("bench solve_triangular --n 16 --seconds 0.5 --rate 100")["mean_batch"] > 1
    assert 50 <= metric_sum(server, "jobs_total", op="solve_triangular") < 100
