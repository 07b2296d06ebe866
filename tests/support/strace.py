"""Watches, fails, holds or kills a test's own server at the system calls of some of its threads."""

import re
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from support.server import HANG_SECONDS

WRITER, READERS = "data-writer", "data-reader"

_CHANGES = "(p?write|rename|unlink|mkdir|rmdir|link|creat|ftruncate|fallocate)"


class Call(NamedTuple):
    name: str
    number: int  # Among the calls of this name, from 1, as strace's `when` counts.
    line: str

    @property
    def changes_a_file(self):
        return bool(re.match(_CHANGES, self.name)) or "O_CREAT" in self.line

    @property
    def syncs(self):
        return self.name in ("fsync", "fdatasync")

    def injection(self, fault):
        """The option that strikes this call with a fault such as "signal=KILL"."""
        return f"--inject={self.name}:{fault}:when={self.number}"


def _thread_ids(server, name):
    ids = []
    for thread in Path(f"/proc/{server.pid}/task").iterdir():
        with suppress(OSError):  # It has just ended.
            if (thread / "comm").read_text().strip() == name:
                ids.append(thread.name)
    assert ids, f"the server has no thread named {name}"
    return ids


def _calls(log, under):
    counts, calls = Counter(), []
    for match in re.finditer(r"^(?:\d+ +)?((\w+)\(.*)", log.read_text(), re.MULTILINE):
        line, name = match.groups()
        counts[name] += 1
        if str(under) in line:
            calls.append(Call(name, counts[name], line))
    return calls


@contextmanager
def traced(server, thread_name, under, *options):
    """Yields a function that lists the threads' calls so far on the paths at or below `under`."""
    attachments = [f"--attach={thread}" for thread in _thread_ids(server, thread_name)]
    with tempfile.NamedTemporaryFile() as log:
        command = ["strace", "--decode-fds=path", "--trace=%file,%desc", f"--output={log.name}"]
        with subprocess.Popen(
            [*command, *options, *attachments], stderr=subprocess.PIPE, text=True
        ) as tracer:
            try:
                for _ in attachments:
                    said = tracer.stderr.readline()
                    assert said.endswith(" attached\n"), said
                yield lambda: _calls(Path(log.name), under)
            finally:
                tracer.terminate()
                tracer.wait(HANG_SECONDS)


def holding(server, thread_name, path, calls="all"):
    """Like `traced`, but a thread that makes such a call on `path` waits until the block ends."""
    delay = f"--inject={calls}:delay_enter={10 * HANG_SECONDS}s"
    return traced(server, thread_name, path, f"--trace-path={path}", delay)
