"""The systemd unit's filters allow what the server asks of the kernel."""

import re
import signal

import numpy as np
import pytest

import linalgd
from deploy.programs import DEPLOY, run
from support.server import HANG_SECONDS, Server, wait_until

pytestmark = pytest.mark.full

UNIT = (DEPLOY / "debian/linalgd.service").read_text()


def values_of(key):
    return re.findall(rf"^{key}=(.*)", UNIT, re.MULTILINE)


def calls_in(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", run("systemd-analyze", "syscall-filter", name), re.M)
    return set().union(*map(calls_in, members))


def allowed_calls():
    allowed = set()
    for value in values_of("SystemCallFilter"):
        calls = set().union(*map(calls_in, value.removeprefix("~").split()))
        allowed = allowed - calls if value.startswith("~") else allowed | calls
    return allowed


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """Of a server's whole life, with BLAS, a durable write, a scrape and a reload."""
    log = tmp_path_factory.mktemp("trace") / "log"
    folders = [tmp_path_factory.mktemp(name) for name in ("data", "preload")]
    flags = ("--data-dir", folders[0], "--preload", folders[1], "--listen", "localhost:0")
    with Server(*flags, launcher=["strace", "-D", "-f", "-o", log]) as server:
        with linalgd.connect(server.address, timeout=HANG_SECONDS) as client:
            a = client.put(np.random.default_rng(0).random((600, 600)), durable=True)
            client.inv(client.matmul(a, a))
            client.delete(a, durable=True)
        server.metrics()
        server.terminate(signal.SIGHUP)
        assert server.stop() == 0
    wait_until(lambda: "exit_group" in log.read_text(), "the end of the trace")
    return log.read_text()


def test_every_system_call_is_allowed(trace):
    made = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    assert {"accept4", "fsync"} <= made
    assert made - allowed_calls() == set()


def test_every_address_family_is_allowed(trace):
    used = set(re.findall(r"socket(?:pair)?\((AF_\w+)", trace))
    assert "AF_INET" in used
    assert used <= set(values_of("RestrictAddressFamilies")[0].split())


def test_no_memory_is_both_written_and_run(trace):
    assert "PROT_READ|PROT_EXEC" in trace
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)
