"""A scratch checkout in which the scripts run with stand-ins for the system's tools."""

import shutil
import subprocess

import pytest

from support.server import HANG_SECONDS, ROOT

# Nothing else is on PATH, so no test can reach the real apt-get, sudo or cmake.
HARMLESS_TOOLS = [
    *("bash", "cat", "cp", "dirname", "env", "git", "grep", "mkdir", "mktemp", "mv", "nice"),
    *("nproc", "realpath", "rm", "sed", "setsid", "sleep", "touch", "xargs"),
]


class Checkout:
    def __init__(self, folder):
        # The space shows up any path that a script fails to quote.
        self.root = folder / "a checkout"
        self.tools = folder / "tools"
        self._calls = folder / "calls"
        self.env = {"PATH": str(self.tools), "CALLS": str(self._calls)}
        for part in ("scripts", ".ci", "client/examples"):
            shutil.copytree(ROOT / part, self.root / part)
        self.tools.mkdir()
        self._calls.touch()
        for tool in HARMLESS_TOOLS:
            self.allow(tool)

    def allow(self, tool):
        """Puts the real `tool` on PATH."""
        real = shutil.which(tool)
        assert real, f"{tool} is not installed"
        (self.tools / tool).symlink_to(real)

    def fake(self, name, body=""):
        """Makes a program that records its call and then runs the shell code `body`.

        A name with a slash is a path in the checkout; any other goes on PATH.
        """
        path = (self.root if "/" in name else self.tools) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(f'#!/usr/bin/env bash\necho {path.name} "$@" >>"$CALLS"\n{body}\n')
        path.chmod(0o755)

    def calls(self, *programs):
        """The recorded command lines of these programs, oldest first."""
        return [
            line for line in self._calls.read_text().splitlines() if line.split()[0] in programs
        ]

    def start(self, script, *arguments):
        """Starts a script from outside the checkout, in a process group of its own."""
        # A test run started in the background ignores SIGINT, and a shell cannot undo that. A
        # preexec_fn could, but it forks this process, which gRPC's threads may not survive.
        return subprocess.Popen(
            ["/usr/bin/env", "--default-signal=INT", self.root / script, *arguments],
            cwd=self.tools,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, script, *arguments):
        process = self.start(script, *arguments)
        try:
            stdout, stderr = process.communicate(timeout=4 * HANG_SECONDS)
        finally:
            process.terminate()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)
