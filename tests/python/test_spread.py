"""A lone caller's tensors reach every replica behind a balancer that takes strict turns."""

import numpy as np
import pytest

from support.checks import metric_sum
from support.haproxy import haproxy
from support.sdk import bytes_received, jobs_done

MATRIX = np.eye(40) / 2


def misses(replicas):
    return sum(metric_sum(replica, "jobs_total", code="NOT_FOUND") for replica in replicas)


@pytest.mark.parametrize(
    "count", [3, *(pytest.param(n, marks=pytest.mark.full) for n in (2, 4, 8))]
)
def test_the_misses_end_and_every_replica_takes_its_turn(serve, connect, tmp_path, count):
    replicas = [serve() for _ in range(count)]
    with haproxy(tmp_path, replicas, balance="roundrobin") as address:
        client = connect(address)
        job = client.job()
        computed = job.keep(job.solve_triangular(client.put(MATRIX * 4), np.eye(40)))
        job.run()
        for matrix in (client.put(MATRIX), computed):

            def solve(times, matrix=matrix):
                for value in range(times):
                    assert (client.solve_triangular(matrix, [value] * 40) == 2 * value).all()

            solve(12 * count)
            missed, done = misses(replicas), np.array([jobs_done(each) for each in replicas])
            received = sum(map(bytes_received, replicas))
            solve(3 * count)
            assert misses(replicas) == missed > 0
            assert ([jobs_done(each) for each in replicas] - done == 3).all()
            assert sum(map(bytes_received, replicas)) - received < MATRIX.nbytes


def test_a_server_that_keeps_losing_a_tensor_costs_few_early_uploads(serve, connect):
    server = serve()
    client, losses = connect(server), 10
    matrix = client.put(MATRIX)
    for _ in range(losses):
        client.delete(matrix)
        for _ in range(12):
            assert client.argmin(matrix)[0] == 1
    assert bytes_received(server) <= (1 + 3 * losses) * MATRIX.nbytes


def test_losses_far_apart_cost_none(serve, connect):
    server = serve()
    client = connect(server)
    matrix = client.put(MATRIX)
    for _ in range(2):
        client.delete(matrix)
        for _ in range(70):
            assert client.argmin(matrix)[0] == 1
    assert bytes_received(server) == 3 * MATRIX.nbytes
