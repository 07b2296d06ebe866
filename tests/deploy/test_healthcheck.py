"""The image's health check, against the real server."""

import numpy as np

from deploy.programs import DEPLOY, attempt
from support.checks import wait_for_metrics
from support.messages import argmin_job, chunked
from support.server import Server, wait_until
from support.stub import Stub


def test_it_passes_only_while_the_server_is_ready():
    with Server("--drain-timeout=10min") as server, Stub(server.address) as stub:
        port = server.http_address.rpartition(":")[2]

        def check():
            done = attempt(DEPLOY / "healthcheck", env={"LINALGD_HTTP_LISTEN": f":{port}"})
            return done.returncode, done.stdout

        assert check() == (0, "/readyz answered 200\n")
        with stub.stream() as stream:
            # An unfinished upload keeps the server draining.
            stream.send_job(1, argmin_job(chunked(np.zeros(8))))
            wait_for_metrics(server, queue_jobs=1)
            server.terminate()
            wait_until(lambda: check() == (1, "/readyz answered 503\n"), "the check to fail")
        server.wait()
        assert check() == (1, "")
