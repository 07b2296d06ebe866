"""The sample HAProxy configuration, with only its addresses changed."""

from contextlib import ExitStack

import linalgd
from deploy.programs import DEPLOY, daemon, free_port
from support.checks import metric_sum
from support.server import HANG_SECONDS, Server, wait_until


def test_it_spreads_one_connections_calls_and_drops_a_stopped_replica(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    config = (DEPLOY / "haproxy.cfg").read_text().replace("127.0.0.1:50051", address)
    with ExitStack() as stack:
        replicas = [stack.enter_context(Server()) for _ in range(3)]
        for number, replica in enumerate(replicas, 1):
            ours = f"{replica.address} port {replica.http_address.rpartition(':')[2]}"
            config = config.replace(f"192.0.2.{number}:50051 port 9464", ours)
        assert "192.0.2." not in config
        (tmp_path / "haproxy.cfg").write_text(config)
        log = tmp_path / "log"
        stack.enter_context(daemon(log, "haproxy", "-db", "-f", tmp_path / "haproxy.cfg"))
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
