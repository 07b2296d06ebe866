"""Debian's HAProxy, on the sample configuration, in front of a test's replicas."""

import re
import socket
from contextlib import contextmanager

from deploy.programs import DEPLOY, daemon, free_port
from support.server import wait_until


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def haproxy(folder, replicas, balance=None):
    """Yields its address once it listens. `balance` replaces the sample's choice of replica."""
    port = free_port()
    address = f"127.0.0.1:{port}"
    sample = (DEPLOY / "haproxy.cfg").read_text().replace("127.0.0.1:50051", address)
    config, _, servers = sample.partition("  server replica-1 192.0.2.1:50051 port 9464")
    options = servers.splitlines()[0]
    for number, replica in enumerate(replicas, 1):
        http_port = replica.http_address.rpartition(":")[2]
        config += f"  server replica-{number} {replica.address} port {http_port}{options}\n"
    if balance:
        config = re.sub(r"(?m)^  balance .*", f"  balance {balance}", config)
    (folder / "haproxy.cfg").write_text(config)
    with daemon(folder / "haproxy.log", "haproxy", "-db", "-f", folder / "haproxy.cfg"):
        wait_until(lambda: _is_listening(port), "HAProxy to listen")
        yield address
