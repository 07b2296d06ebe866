"""What the kernel counts for a running server, and a way to pause one."""

import os
import signal
from collections import Counter
from contextlib import contextmanager, suppress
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


@contextmanager
def frozen(server):
    """The server's connections stay open, and what is sent meanwhile reaches it all at once."""
    os.kill(server.pid, signal.SIGSTOP)
    try:
        # The signal takes a moment to reach every thread, and this returns once it has.
        os.waitid(os.P_PID, server.pid, os.WSTOPPED)
        yield
    finally:
        os.kill(server.pid, signal.SIGCONT)
