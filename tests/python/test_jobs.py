"""Jobs of several steps."""

import numpy as np
import scipy.linalg

from support.checks import assert_same_bits
from support.sdk import bytes_received, jobs_done, raises
from support.triangles import well_conditioned


def test_two_solves_are_one_job_and_send_their_matrix_once(serve, connect, rng):
    server = serve()
    factor, b = np.tril(well_conditioned(rng, 30)), rng.normal(size=30)
    job = connect(server).job()
    y = job.solve_triangular(factor, b, lower=True)
    x = job.run(job.solve_triangular(factor, y, lower=True, trans=True))
    np.testing.assert_allclose(x, scipy.linalg.cho_solve((factor, True), b))
    assert jobs_done(server) == jobs_done(server, op="chain") == 1
    assert bytes_received(server) == factor.nbytes + b.nbytes
    assert (job.report.device, job.report.batch_size, job.report.fallback) == ("cpu", 1, False)


def test_run_returns_nothing_an_array_or_a_tuple(client):
    job = client.job()
    index, value = job.argmin([5.0, 3.0], values=True)
    assert job.run() is None
    assert_same_bits(job.run(index), 1)
    assert job.run(value, index, value) == (3.0, 1, 3.0)


def test_a_step_reads_an_array_as_it_was_when_added(client):
    job, buffer, values = client.job(), np.empty(1), []
    for number in (0.0, -0.0, 2.0):
        buffer[0] = number
        values.append(job.solve_triangular([[1.0]], buffer))
    buffer[0] = 9
    assert_same_bits(np.concatenate(job.run(*values)), [0.0, -0.0, 2.0])


def test_a_list_takes_the_dtype_of_an_earlier_steps_output(client):
    job = client.job()
    a = job.solve_triangular(np.eye(2, dtype="float32"), [[2, 0], [0, 4]])
    assert_same_bits(job.run(job.solve_triangular(a, [2, 8])), np.array([1, 2], "float32"))


def test_a_kept_value_is_usable_after_run_and_not_before(client):
    job = client.job()
    y = job.solve_triangular([[2.0]], [[6.0, 2.0]])
    kept, again = job.keep(y), job.keep(y)
    index = job.argmin(kept)
    for too_early in (lambda: kept.id, lambda: client.get(kept), lambda: client.delete(kept)):
        with raises("BAD_REQUEST", "after job.run"):
            too_early()
    assert job.run(index).tolist() == [1]
    assert (kept.id, kept.shape, kept.dtype) == (client.put([[3.0, 1.0]]).id, (1, 2), np.float64)
    assert again.id == kept.id


def test_a_failed_job_keeps_nothing_and_names_its_step(serve, connect):
    client = connect(serve())
    job = client.job()
    y = job.solve_triangular([[2.0]], [6.0])
    kept = job.keep(y)
    with raises("SINGULAR") as raised:
        job.run(job.solve_triangular([[0.0]], y))
    assert raised.value.step == 1
    assert client.tensors() == []
    assert "not run" in repr(kept)


def test_a_value_stays_in_its_job(client):
    value = client.job().argmin([1, 2])
    for misuse in (client.job().argmin, client.job().run, client.argmin, client.put):
        with raises("BAD_REQUEST", "belongs to"):
            misuse(value)


def test_a_step_takes_no_timeout(client):
    with raises("BAD_REQUEST", "job.run"):
        client.job().argmin([1], timeout=1)


def test_the_step_limit_is_reported(client):
    job, x = client.job(), [1.0]
    for _ in range(257):
        x = job.solve_triangular([[1.0]], x)
    with raises("TOO_LARGE", "256"):
        job.run(x)
