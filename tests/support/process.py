"""What the kernel counts for a running server."""

import os
from pathlib import Path


def thread_count(server):
    return len(os.listdir(f"/proc/{server.pid}/task"))


def descriptor_count(server):
    return len(os.listdir(f"/proc/{server.pid}/fd"))


def cpu_seconds(server):
    fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
    user, system = map(int, fields[11:13])
    return (user + system) / os.sysconf("SC_CLK_TCK")
