"""The two C++ load generators, as sides. Each checks every answer and counts the wrong ones."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import linalgd
from bench.results import Comparison
from bench.timing import Side
from support.messages import solve_job
from support.protos import pb
from support.server import BIN_DIR, HANG_SECONDS, environment


class Figures(NamedTuple):
    """What a turn gives in place of its seconds. All three are in seconds."""

    per_job: float  # The inverse of the throughput.
    p50: float
    p99: float


class Calls(NamedTuple):
    """What bench_load sends."""

    method: str
    cases: Path
    stream: bool = False


def write_calls(folder, method, requests, answers, stream=False):
    cases = Path(tempfile.mkdtemp(dir=folder))
    for index, (request, answer) in enumerate(zip(requests, answers, strict=True)):
        (cases / f"{index}.request").write_bytes(request.SerializeToString())
        answer.tofile(cases / f"{index}.answer")
    return Calls(method, cases, stream)


def resident_id(address, workload):
    with linalgd.connect(address) as client:
        return client.put(workload.packed).id


def linalgd_calls(folder, matrix_id, right_sides, answers, stream):
    jobs = [solve_job(matrix_id, b, lower=True) for b in right_sides]
    if not stream:
        return write_calls(folder, "/linalgd.v1.Linalg/Execute", jobs, answers)
    frames = [pb.StreamRequest(tag=tag, job=job) for tag, job in enumerate(jobs, 1)]
    return write_calls(folder, "/linalgd.v1.Linalg/ExecuteStream", frames, answers, stream)


def bare_client(name, address, calls, **flags):
    command = ["bench_load", "--server", address, "--method", calls.method, "--cases", calls.cases]
    return _side(name, command + ["--stream"] * calls.stream, flags)


def sdk_client(name, address, **flags):
    command = ["linalgctl", "--server", address, "bench", "solve_triangular", "--json"]
    return _side(name, command, flags)


def _side(name, command, flags):
    program, *arguments = command + [f"--{flag}={value}" for flag, value in flags.items()]

    def turn():
        done = subprocess.run(
            [BIN_DIR / program, *arguments],
            env=environment(),
            stdout=subprocess.PIPE,
            timeout=flags["seconds"] + HANG_SECONDS,
        )
        if not done.stdout:
            raise RuntimeError(f"{program} exited with {done.returncode} against {name}")
        report = json.loads(done.stdout)
        if report["errors"] or not report["jobs"]:
            print(f"{name}: {report}", file=sys.stderr)
            return None, False
        p50, p99 = report["p50_us"] / 1e6, report["p99_us"] / 1e6
        return Figures(1 / report["jobs_per_second"], p50, p99), True

    return Side(name, turn, bool)


def column(turns, figure):
    return [getattr(figures, figure) for figures in turns]


def compare_figure(figure, work, peer, our_turns, peer_turns, target=None):
    title = f"{work}: {'time for each job' if figure == 'per_job' else figure}"
    return Comparison(title, peer, column(our_turns, figure), column(peer_turns, figure), target)
