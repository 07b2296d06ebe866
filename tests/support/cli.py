"""Runs the real linalgctl binary."""

import json
import subprocess

from support.server import BIN_DIR, HANG_SECONDS, environment


class Linalgctl:
    """Commands are words separated by spaces, and run in `folder`."""

    def __init__(self, address, folder, env=None):
        self._env = environment({"LINALGD_SERVER": address} | (env or {}))
        self._folder = folder

    def run(self, command, stdin=b""):
        done = subprocess.run(
            [BIN_DIR / "linalgctl", *command.split()],
            input=stdin,
            capture_output=True,
            cwd=self._folder,
            env=self._env,
            timeout=HANG_SECONDS,
        )
        return done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace")

    def output(self, command, stdin=b""):
        """The stdout of a command that must succeed."""
        status, stdout, stderr = self.run(command, stdin)
        assert status == 0, stderr
        return stdout

    def json(self, command):
        def refuse(constant):
            raise ValueError(f"{constant} is not JSON")

        return json.loads(self.output(f"{command} --json"), parse_constant=refuse)

    def failure(self, command, status=1):
        """The stderr of a command that must fail and print no result."""
        actual_status, stdout, stderr = self.run(command)
        assert (actual_status, stdout) == (status, ""), stderr
        assert stderr
        return stderr
