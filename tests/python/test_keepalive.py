"""The client's pings never make the server hang up."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import linalgd
from support.relay import Relay


# A server with gRPC's default policy hangs up at the fourth ping, after two minutes.
@pytest.mark.parametrize("seconds", [1, pytest.param(130, marks=pytest.mark.full)])
def test_one_connection_survives_an_idle_spell_and_a_long_job(serve, seconds):
    server = serve("--max-batch-wait", f"{seconds}s")
    with (
        Relay(server) as idle_relay,
        Relay(server) as busy_relay,
        linalgd.connect(idle_relay.address) as idle,
        linalgd.connect(busy_relay.address, timeout=seconds + 30) as busy,
        ThreadPoolExecutor(1) as pool,
    ):
        idle.info()
        long_job = pool.submit(busy.argmin, [[2, 1]])
        time.sleep(0.5)
        before = idle_relay.bytes_to_server
        assert long_job.result().tolist() == [1]
        ping_frame_bytes = 17
        assert idle_relay.bytes_to_server - before >= seconds // 31 * ping_frame_bytes
        idle.info()
        assert (idle_relay.connections, busy_relay.connections) == (1, 1)
