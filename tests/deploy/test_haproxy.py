"""The sample HAProxy configuration, with only its addresses changed."""

from contextlib import ExitStack

import linalgd
from support.checks import metric_sum
from support.haproxy import haproxy
from support.server import HANG_SECONDS, Server, wait_until


def test_it_spreads_one_connections_calls_and_drops_a_stopped_replica(tmp_path):
    with ExitStack() as stack:
        replicas = [stack.enter_context(Server()) for _ in range(3)]
        address = stack.enter_context(haproxy(tmp_path, replicas))
        log = tmp_path / "haproxy.log"
        client = stack.enter_context(linalgd.connect(address, timeout=HANG_SECONDS))
        factor = client.put([2.0, 1, 4, 3, 5, 8])

        def solve_many():
            for _ in range(100):
                assert client.solve_triangular(factor, [2, 7, 38], lower=True).tolist() == [1, 2, 3]

        solve_many()
        for replica in replicas:
            assert metric_sum(replica, "jobs_total", op="solve_triangular", code="OK") >= 5
        assert replicas[0].stop() == 0
        solve_many()
        wait_until(lambda: "replica-1 is DOWN" in log.read_text(), "HAProxy's check")
        assert log.read_text().count("is DOWN") == 1
