"""How much memory a server holds."""

import re
from pathlib import Path


def resident_bytes(server, field):
    """VmRSS for the size now, VmHWM for its peak."""
    status = Path(f"/proc/{server.pid}/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+) kB", status)[1])
