"""A name that fails to resolve is looked up again soon, and costs no working connection."""

import math

from support.name_server import NameServer
from support.sdk import port_of, raises


def test_failed_look_ups_do_not_back_off(connect, server):
    # With gRPC's own backoff, the look-up after these comes some 43 s after the first.
    with NameServer("127.0.0.1", denials=7) as names:
        assert connect(names.address(port_of(server)), timeout=25).argmin([2, 1]) == 1
        assert names.denials == 0


def test_a_late_call_while_the_name_fails_keeps_the_connection(serve, connect):
    server = serve("--max-batch-wait", "300ms")
    with NameServer("127.0.0.1") as names:
        client = connect(names.address(port_of(server)))
        client.info()
        names.denials = math.inf
        with raises("EXPIRED"):
            client.argmin([[2, 1]], timeout=0.05)
        assert [client.argmin([2, 1]) for _ in range(2)] == [1, 1]
