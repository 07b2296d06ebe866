"""Starts the real linalgd binary on free loopback ports."""

import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("TEST_BIN_DIR", ROOT / "build/release/bin")).resolve()

# Only tells a hang from a slow machine; no test measures speed against it.
HANG_SECONDS = 30

_ANY_PORT = "127.0.0.1:0"


def environment(overrides=None):
    """This process's environment without the developer's own LINALGD_* settings."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("LINALGD_")}
    return inherited | (overrides or {})


def wait_until(condition, what):
    """Polls until `condition()` is true and returns its value."""
    deadline = time.monotonic() + HANG_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {HANG_SECONDS} s for {what}")
        time.sleep(0.005)
    return value


def run_linalgd(*flags, env=None, program="linalgd", timeout=HANG_SECONDS):
    """Runs a linalgd that is expected to exit by itself. Returns its status and its output."""
    done = subprocess.run(
        [BIN_DIR / program, *map(str, flags)],
        env=environment(_listen_on(_ANY_PORT, _ANY_PORT) | (env or {})),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
    )
    return done.returncode, done.stdout


def _listen_on(address, http_address):
    # Variables, so that a test's own --listen overrides them.
    return {"LINALGD_LISTEN": address, "LINALGD_HTTP_LISTEN": http_address}


class Server:
    """A linalgd process that serves from the start of a `with` block to its end.

    with Server("--max-batch", "1") as server:
        channel = grpc.insecure_channel(server.address)

    `open_files` is the soft and the hard limit on its descriptors. `launcher` is a command that
    ends by executing the server, such as `setpriv` and its options.
    """

    def __init__(self, *flags, env=None, open_files=None, launcher=(), program="linalgd"):
        self._program = BIN_DIR / program
        self._launcher = ["prlimit", "--nofile={}:{}".format(*open_files)] if open_files else []
        self._launcher += launcher
        self._flags = [str(flag) for flag in flags]
        self._env = env or {}
        self.address = _ANY_PORT
        self.http_address = _ANY_PORT

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="linalgd-")
        self._log_path = Path(self._folder.name, "stderr")
        self._start()
        return self

    def __exit__(self, error_type, error, traceback):
        unnoticed_exit = None if self._signalled else self._process.poll()
        self.kill()
        log = self.log()
        self._folder.cleanup()
        if unnoticed_exit is not None:
            raise AssertionError(f"linalgd died with status {unnoticed_exit}:\n{log}")

    @property
    def pid(self):
        return self._process.pid

    @property
    def http_url(self):
        return f"http://{self.http_address}"

    def log(self):
        """What the current process has written to stderr so far."""
        return self._log_path.read_text()

    def metrics(self):
        """One scrape, as {'name{labels}': value}."""
        with urllib.request.urlopen(f"{self.http_url}/metrics", timeout=HANG_SECONDS) as reply:
            lines = reply.read().decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {series: float(value) for series, value in samples}

    def terminate(self, stop_signal=signal.SIGTERM):
        """Asks the process to stop, without waiting."""
        self._signalled = True
        self._process.send_signal(stop_signal)

    def wait(self):
        """Returns the exit code once the process has ended."""
        return self._process.wait(2 * HANG_SECONDS)

    def stop(self):
        """Sends SIGTERM and returns the exit code."""
        self.terminate()
        return self.wait()

    def kill(self):
        self._signalled = True
        self._process.kill()
        self.wait()

    def restart(self):
        """Starts a new process on the same ports, killing the old one if it still runs."""
        self.kill()
        self._start()

    def _start(self):
        with self._log_path.open("w") as log:
            self._process = subprocess.Popen(
                [*self._launcher, self._program, *self._flags],
                env=environment(_listen_on(self.address, self.http_address) | self._env),
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        self._signalled = False
        try:
            self.address = wait_until(lambda: self._logged_address("gRPC"), "linalgd to start")
            self.http_address = self._logged_address("HTTP")
        except BaseException:
            self.kill()
            raise

    def _logged_address(self, protocol):
        if self._process.poll() is not None:
            raise RuntimeError(f"linalgd exited with {self._process.returncode}:\n{self.log()}")
        match = re.search(rf'serving {protocol} on ([^\s"]+)[\s"]', self.log())
        return match and match[1]
