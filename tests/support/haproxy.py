"""Debian's HAProxy, on the sample configuration, in front of a test's replicas."""

import re
import socket
from contextlib import contextmanager

from deploy.programs import DEPLOY, daemon, free_port
from support.server import wait_until


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _server_lines(first_line, replicas):
    """A line like the sample's first for each replica."""
    return "".join(
        first_line.replace("port 9464", f"port {replica.http_address.rpartition(':')[2]}")
        .replace("192.0.2.1:50051", replica.address)
        .replace("replica-1", f"replica-{number}")
        for number, replica in enumerate(replicas, 1)
    )


@contextmanager
def haproxy(folder, replicas, balance=None):
    """Yields its address once it listens. `balance` replaces the choice for calls with no route."""
    port = free_port()
    address = f"127.0.0.1:{port}"
    sample = (DEPLOY / "haproxy.cfg").read_text().replace("127.0.0.1:50051", address)
    servers = r"(?m)^(  server .*\n)(?:  server .*\n)*"
    config = re.sub(servers, lambda lines: _server_lines(lines[1], replicas), sample)
    assert "192.0.2." not in config
    if balance:
        config = config.replace("  balance random(1)", f"  balance {balance}")
    (folder / "haproxy.cfg").write_text(config)
    with daemon(folder / "haproxy.log", "haproxy", "-db", "-f", folder / "haproxy.cfg"):
        wait_until(lambda: _is_listening(port), "HAProxy to listen")
        yield address
