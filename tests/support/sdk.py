"""What several of the SDKs' tests share."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import linalgd
from support.checks import metric_sum
from support.server import HANG_SECONDS

KIB, MIB = 1 << 10, 1 << 20
DOCUMENTED_ADDRESS = "127.0.0.1:50051"


@contextmanager
def raises(reason, match=None):
    with pytest.raises(linalgd.Error, match=match) as raised:
        yield raised
    assert raised.value.reason == reason, raised.value


@contextmanager
def refusing_address():
    """A port that is ours, so that nothing else answers there."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def port_of(server):
    return server.address.rpartition(":")[2]


def in_company(client, build, requests):
    """Runs the values of `build(job, request)` for all requests at once. Some must batch."""
    jobs = [client.job() for _ in requests]
    values = [build(job, request) for job, request in zip(jobs, requests, strict=True)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        results = list(pool.map(lambda job, wanted: job.run(*wanted), jobs, values))
    assert max(job.report.batch_size for job in jobs) > 1
    return results


def jobs_done(server, **labels):
    return metric_sum(server, "jobs_total", code="OK", **labels)


def bytes_received(server):
    return metric_sum(server, "payload_bytes_total", direction="in")


def run_python(source, *arguments, python=sys.executable, cwd=None):
    """Runs a program in a process of its own, and returns its standard output."""
    done = subprocess.run(
        [python, "-I", "-c", source, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=2 * HANG_SECONDS,
        cwd=cwd,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
