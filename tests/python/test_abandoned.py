"""A long job that nobody waits for any more gives its worker back."""

import numpy as np
import pytest

import linalgd
from support.server import Server

ZERO = np.float32(0)


def endless_search(job):
    points = job.fill(ZERO, [200_000, 1])
    return job.nearest(points, points)[0]


def endless_chain(job):
    x = job.fill(ZERO, [6000, 6000])
    for _ in range(60):
        x = job.matmul(x, x)
    return job.sum(x)


@pytest.mark.parametrize("build", [endless_search, endless_chain])
def test_the_only_worker_is_free_soon_after_the_deadline(build):
    with Server("--threads", "1") as server, linalgd.connect(server.address) as client:
        job = client.job()
        with pytest.raises(linalgd.Error) as failure:
            job.run(build(job), timeout=0.3)
        assert failure.value.code == "DEADLINE_EXCEEDED"
        # Either job would take several minutes.
        assert client.add([1], [1], timeout=30) == 2
