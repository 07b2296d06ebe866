"""When the server stops reading, the client waits instead of buffering."""

import numpy as np
import pytest

from support.process import frozen
from support.relay import Relay
from support.sdk import KIB, MIB, raises, run_python

PRELUDE = """
import asyncio, os, re, sys
import numpy as np
import linalgd

def peak_mib():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024

def report(errors):
    print(*{error.reason for error in errors}, peak_mib() - before, flush=True)
    os._exit(0)  # Closing would wait for the stalled connection to time out.

async def gather(array, count):
    # Nothing is sent until all the calls have started, which is slow on a busy machine.
    client = linalgd.aio.connect(sys.argv[1], timeout=1 + count / 500)
    calls = [client.argmin(array) for _ in range(count)]
    report(await asyncio.gather(*calls, return_exceptions=True))

def blocking(array):
    try:
        linalgd.connect(sys.argv[1], timeout=1).argmin(array)
    except linalgd.Error as error:
        report([error])

huge = np.broadcast_to(np.float32(1), (128 << 20,))
before = peak_mib()
"""


@pytest.mark.parametrize(
    "calls",
    ["blocking(huge)", "asyncio.run(gather(huge, 1))", "asyncio.run(gather(huge[:15000], 4000))"],
)
def test_hundreds_of_mib_wait_outside_the_clients_buffers(serve, calls):
    with Relay(serve("--memory-bytes", "4GiB")) as relay:
        relay.stall_after = 50 * KIB  # Less than any of these requests.
        reason, growth = run_python(PRELUDE + calls, relay.address).split()
        assert relay.bytes_to_server > relay.stall_after
    assert reason == "EXPIRED"
    assert int(growth) < 100


@pytest.mark.parametrize("size", [10, 10 * MIB], ids=["one message", "chunks"])
def test_a_frozen_server_costs_only_the_timeout(serve, connect, size):
    server = serve()
    client, x = connect(server), np.arange(size, dtype="int32")
    client.info()
    with frozen(server), raises("EXPIRED") as raised:
        client.argmax(x, timeout=0.3)
    assert raised.value.code == "DEADLINE_EXCEEDED"
    assert client.argmax(x) == size - 1
