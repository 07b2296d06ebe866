"""Calls that the server's gRPC resets for want of buffers are sent again."""

import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.sdk import MIB, raises

HEADERS, RESET, SETTINGS = 1, 3, 4
ENHANCE_YOUR_CALM = 11


def frame(kind, flags, call, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, call) + payload


def reset_every_call(listener, calls):
    """What gRPC does past its quota. The real server picks its victims by chance."""
    connection, _ = listener.accept()
    with connection, connection.makefile("rb") as incoming:
        incoming.read(24)  # The preface.
        connection.sendall(frame(SETTINGS, 0, 0) + frame(SETTINGS, 1, 0))
        while header := incoming.read(9):
            kind, _, call = struct.unpack(">BBI", header[3:])
            incoming.read(int.from_bytes(header[:3], "big"))
            if kind == HEADERS:
                calls.append(call)
                connection.sendall(frame(RESET, 0, call, struct.pack(">I", ENHANCE_YOUR_CALM)))


@pytest.mark.parametrize("size", [1, MIB], ids=["one message", "chunks"])
def test_a_reset_counts_as_a_full_queue(connect, size):
    calls = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=reset_every_call, args=(listener, calls), daemon=True).start()
        client = connect(f"127.0.0.1:{listener.getsockname()[1]}", timeout=0.3)
        with raises("QUEUE_FULL", "buffers"):
            client.argmin(np.zeros(size))
    assert len(calls) > 2


@pytest.mark.full
def test_uploads_that_overfill_the_buffers_all_succeed(serve, connect):
    server = serve("--memory-bytes", "64MiB", "--max-message-bytes", "1MiB")
    client, x = connect(server, timeout=120), np.eye(48, 2 * MIB, dtype="int8")
    with ThreadPoolExecutor(len(x)) as pool:
        assert list(pool.map(client.argmax, x)) == list(range(len(x)))
