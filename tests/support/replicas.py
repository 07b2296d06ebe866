"""Replicas behind one address, and a count of the calls that a frozen one makes late."""

from contextlib import ExitStack, contextmanager

import linalgd
from support.name_server import NameServer
from support.sdk import port_of
from support.server import Server

LATE = 1.5  # Long enough for a healthy replica on a busy machine.
ADDRESS_KINDS = ["commas", "one name"]


@contextmanager
def three_replicas(address_kind):
    """Yields the servers, and the address of them all."""
    hosts = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
    with ExitStack() as stack:
        servers = [stack.enter_context(Server())]
        port = port_of(servers[0])
        servers += [stack.enter_context(Server("--listen", f"{host}:{port}")) for host in hosts[1:]]
        if address_kind == "commas":
            yield servers, ",".join(server.address for server in servers)
        else:
            yield servers, stack.enter_context(NameServer(*hosts)).address(port)


def late_calls(client, x, calls=12):
    """The largest element of `x` is its last."""
    late = 0
    for _ in range(calls):
        try:
            assert client.call("argmax", x, timeout=LATE) == len(x) - 1
        except linalgd.Error as error:
            assert error.reason == "EXPIRED", error
            late += 1
    return late
