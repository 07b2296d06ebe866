"""Load from the C++ SDK: `linalgctl bench`, which checks every answer, in the background."""

import json
import subprocess

from support.server import BIN_DIR, HANG_SECONDS, environment


class CliBench:
    def __init__(self, address, *flags):
        command = ["--server", address, "bench", "solve_triangular", "--n", 128, "--json", *flags]
        self._process = subprocess.Popen(
            [BIN_DIR / "linalgctl", *map(str, command)],
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.communicate()

    def finish(self):
        """Waits for the end, requires that no job failed, and returns the figures."""
        output, errors = self._process.communicate(timeout=2 * HANG_SECONDS)
        assert self._process.returncode == 0, errors
        figures = json.loads(output)
        assert figures["errors"] == 0 < figures["jobs"], figures
        return figures
