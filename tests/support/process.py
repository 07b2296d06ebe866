"""What the kernel counts for a running server."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path


def thread_count(server):
    return len(os.listdir(f"/proc/{server.pid}/task"))


def descriptor_count(server):
    return len(os.listdir(f"/proc/{server.pid}/fd"))


def cpu_seconds(server):
    return _cpu_seconds(Path(f"/proc/{server.pid}"))


def cpu_seconds_by_thread(server):
    used = Counter()
    for thread in Path(f"/proc/{server.pid}/task").iterdir():
        with suppress(OSError):  # It has just ended.
            used[thread.name] = _cpu_seconds(thread)
    return used


def _cpu_seconds(folder):
    user, system = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
