"""The Go and Java examples, built and run by the commands in docs/languages.md."""

import re
import select
import shlex
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import solve_triangular

from deploy.programs import attempt, run
from support.checks import metric_sum
from support.sdk import DOCUMENTED_ADDRESS
from support.server import HANG_SECONDS, ROOT

pytestmark = pytest.mark.full

BUILD_SECONDS = 900
ORDER = 40
INTRODUCTION, *SECTIONS = (ROOT / "docs/languages.md").read_text().split("\n## ")


def blocks(text):
    return re.findall(r"^```\w+\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def shell(script, folder, **options):
    return run("env", "-C", folder, "bash", "-e", "-o", "pipefail", "-c", script, **options)


@pytest.fixture(scope="module", params=["Go", "Java"])
def example(request, tmp_path_factory):
    (section,) = (text for text in SECTIONS if text.startswith(f"{request.param}\n"))
    install, build, session, output = blocks(section)
    root = tmp_path_factory.mktemp(request.param)
    for name in ("client", "proto"):
        (root / name).symlink_to(ROOT / name)
    shell(build, root, env={"GOCACHE": str(root / "cache")}, timeout=BUILD_SECONDS)
    program = shlex.split(re.search(rf"\| (.*) {DOCUMENTED_ADDRESS}", session)[1])
    command = ["env", "-C", root, *program]
    return SimpleNamespace(
        install=install, root=root, session=session, output=output, command=command
    )


@pytest.fixture
def a(rng):
    """Its upper triangle is not zero, so reading the wrong one would show."""
    return rng.normal(size=(ORDER, ORDER)) + ORDER * np.eye(ORDER)


@contextmanager
def conversation(example, server, a):
    """Yields a function that gives the running program one right-hand side, for its answer."""
    np.savetxt(example.root / "matrix.csv", a, delimiter=",")
    command = [*example.command, server.address, "matrix.csv"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:

        def ask(b):
            print(*b, sep=",", file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], HANG_SECONDS)[0], "no answer"
            return process.stdout.readline()

        try:
            yield ask
            process.stdin.close()
            assert process.wait(HANG_SECONDS) == 0
        finally:
            process.kill()


def assert_solves(ask, a, rng):
    b = rng.normal(size=len(a))
    x = np.array(re.findall(r"[^][,\s]+", ask(b)), float)
    np.testing.assert_allclose(x, solve_triangular(a, b, lower=True), atol=1e-14, strict=True)


def test_the_page_shows_what_it_prints(example, server):
    (write_matrix,) = blocks(INTRODUCTION)
    session = example.session.replace(DOCUMENTED_ADDRESS, server.address)
    assert shell(write_matrix + session, example.root) == example.output


def test_the_page_names_packages_that_set_up_installs(example):
    listed = re.findall(
        r"^(?:build|full) (\S+)$", (ROOT / "scripts/packages.txt").read_text(), re.M
    )
    assert set(example.install.split()) - set(listed) == {"apt-get", "install", "\\"}


@pytest.mark.parametrize("loss", ["deletion", "restart"])
def test_a_lost_matrix_is_sent_again_once_in_the_same_job(example, serve, a, rng, loss):
    server, stub = serve()

    def counts():
        return np.array(
            [
                metric_sum(server, "store_lookups_total", result="miss"),
                metric_sum(server, "store_lookups_total", result="hit"),
                metric_sum(server, "jobs_total"),
                metric_sum(server, "payload_bytes_total", direction="in") // a.nbytes,
            ]
        )

    def cost_of_a_solve():
        before = counts()
        assert_solves(ask, a, rng)
        return dict(zip(("misses", "hits", "jobs", "matrices"), counts() - before, strict=True))

    by_id = {"misses": 0, "hits": 1, "jobs": 1, "matrices": 0}
    with conversation(example, server, a) as ask:
        assert_solves(ask, a, rng)
        (resident,) = stub.resident_ids()
        assert cost_of_a_solve() == by_id
        if loss == "restart":
            server.restart()
        else:
            stub.delete(resident)
        assert cost_of_a_solve() == {"misses": 1, "hits": 0, "jobs": 2, "matrices": 1}
        assert cost_of_a_solve() == by_id


def test_another_refusal_shows_its_reason_and_is_not_sent_again(example, serve, a):
    server, stub = serve()
    a[7, 7] = 0
    with conversation(example, server, a) as ask:
        assert re.match(r"SINGULAR: .*\b7\b", ask(np.ones(ORDER)))
        assert ask(np.ones(ORDER + 1)).startswith("BAD_SHAPE: ")
        assert metric_sum(server, "jobs_total") == 1 + 2  # The upload, and those.
        stub.empty_memory()
        assert ask(np.ones(ORDER)).startswith("SINGULAR: ")  # From the repair.


def test_a_failure_with_no_reason_ends_the_program(example, serve, a):
    server, _ = serve("--max-message-bytes", 65536)
    np.savetxt(example.root / "matrix.csv", a, delimiter=",")
    too_long = ",".join(["1"] * 10_000)  # gRPC itself refuses it.
    done = attempt(*example.command, server.address, "matrix.csv", stdin=f"{too_long}\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search("RESOURCE_?EXHAUSTED", done.stderr, re.IGNORECASE)


@pytest.mark.parametrize(
    ("matrix", "b", "cause"), [("1,0\n1\n", "1,2", "not square"), ("1,0\n1,1\n", "1,two", "two")]
)
def test_bad_text_is_refused(example, server, matrix, b, cause):
    (example.root / "matrix.csv").write_text(matrix)
    done = attempt(*example.command, server.address, "matrix.csv", stdin=f"{b}\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
