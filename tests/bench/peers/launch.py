"""Runs a peer's server on loopback for the length of a `with` block."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from support.server import BIN_DIR, HANG_SECONDS, ROOT, environment, wait_until

_READY = "the peer is serving"


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def running(command, ready, env=None):
    """Waits for the text `ready` in its output. The processes that it starts end with it."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            command,
            env=environment({"PYTHONPATH": str(ROOT / "tests")} | (env or {})),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

        def is_ready():
            exited, output = process.poll() is not None, Path(log.name).read_text()
            if exited:
                raise RuntimeError(f"{command} exited with {process.returncode}:\n{output}")
            return ready in output

        try:
            wait_until(is_ready, f"{command} to start")
            yield
        finally:
            process.terminate()  # Triton must be asked, or it leaves shared memory behind.
            with suppress(subprocess.TimeoutExpired):
                process.wait(HANG_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def echo_server(address=None):
    address = address or free_address()
    with running([BIN_DIR / "bench_echo", address], ready="\n"):
        yield address


@contextmanager
def python_server(module, **settings):
    """Runs `serve(address, **settings)` from a module here. It calls `announce` when ready."""
    address = free_address()
    source = f"from bench.peers.{module} import serve; serve({address!r}, **{settings!r})"
    with running([sys.executable, "-c", source], ready=_READY):
        yield address


def announce():
    print(_READY, flush=True)
