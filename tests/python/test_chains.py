"""The tensor operations compose in one job, and in company give what they give alone."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linalgd
from python.tensors import random_shape, shape_within
from support.checks import assert_same_bits
from support.sdk import bytes_received, jobs_done, raises


def random_step(rng, job, value, x):
    """Adds a step to the job. Returns its value, and NumPy's result from the same input."""
    other = rng.integers(1, 9, shape_within(rng, x.shape)).astype(x.dtype)
    mask = np.asarray(other > 4)
    axes, start = rng.permutation(x.ndim), rng.integers(len(x) // 4 + 1)
    choices = [
        lambda: (job.add(value, other), x + other),
        lambda: (job.subtract(3, value), 3 - x),
        lambda: (job.multiply(other, value), other * x),
        lambda: (job.minimum(value, value), x),
        lambda: (job.maximum(value, other), np.maximum(x, other)),
        lambda: (job.masked_fill(value, mask, 5), np.where(mask, 5, x)),
        lambda: (job.transpose(value, axes), x.transpose(axes)),
        lambda: (job.reshape(value, x.shape[::-1]), x.reshape(x.shape[::-1])),
        lambda: (job.slice(value, start, len(x)), x[start:]),
        lambda: (job.deinterleave(*job.interleave(job.fill(0, x.shape, x.dtype), value))[1], x),
        lambda: (job.cast(value, "int16", saturate=False), x.astype("int16")),
        lambda: (job.cast(value, "int64"), x.astype("int64")),
    ]
    return choices[rng.integers(len(choices))]()


def test_random_chains_agree_with_numpy_at_every_step_returned(blocking_client, rng):
    for _ in range(60):
        value = x = rng.integers(-99, 99, random_shape(rng, least_rank=1), "int32")
        job, trail = blocking_client.job(), []
        for _ in range(12):
            value, x = random_step(rng, job, value, x)
            trail.append((value, x))
        # Some intermediates are returned and some are not, which frees them early.
        asked = [trail[rng.integers(11)], trail[-1]]
        results = job.run(*(value for value, _ in asked))
        for result, (_, expected) in zip(results, asked, strict=True):
            assert_same_bits(result, expected)


def test_a_chain_on_a_resident_tensor_is_one_job_that_survives_a_restart(serve, connect, rng):
    server = serve()
    client, x = connect(server), rng.normal(size=(50, 40)).astype("float32")
    handle, job = client.put(x), client.job()
    kept = job.keep(job.cast(job.divide(job.maximum(handle, 0), 3), "float16"))
    job.run()
    expected = (np.maximum(x, 0) / 3).astype("float16")
    assert_same_bits(client.argmax(kept, axis=None), expected.argmax())
    assert jobs_done(server, op="chain") == 2
    assert bytes_received(server) == x.nbytes + 2 * x.itemsize
    server.restart()
    assert_same_bits(client.multiply(kept, 2), expected * 2)


def test_a_bad_divisor_met_midway_names_its_step_and_keeps_nothing(serve, connect):
    client = connect(serve())
    job = client.job()
    divisors = job.keep(job.subtract([3, 2, 1], 1))
    with raises("DIVIDE_BY_ZERO") as raised:
        job.run(job.add(job.divide(6, divisors), 1))
    assert (raised.value.step, raised.value.index, client.tensors()) == (1, 2, [])


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(lambda client, x, row: client.subtract(x, row), id="subtract"),
        pytest.param(lambda client, x, row: client.divide(row, x), id="divide"),
        pytest.param(lambda client, x, row: client.cast(x, "float8_e5m2"), id="cast"),
        pytest.param(lambda client, x, row: client.count_ones(x), id="count_ones"),
        pytest.param(lambda client, x, row: client.interleave(x, x)[1], id="interleave"),
        pytest.param(lambda client, x, row: client.update_slice(x, x[:1], 1), id="update_slice"),
        pytest.param(lambda client, x, row: client.transpose(x), id="transpose"),
    ],
)
def test_jobs_in_company_give_what_they_give_alone(blocking_client, batching_client, rng, case):
    row = batching_client.put(rng.integers(1, 1 << 20, 33, "int32"))
    xs = [rng.integers(1, 999, (2 + 8 * (i % 2), 33), "int32") for i in range(16)]
    xs[5][1, 7] = 0  # Fails a division, and must fail no other job.

    def outcome(client, x):
        try:
            result = case(client, x, row)
        except linalgd.Error as error:
            return error.reason, error.index
        return result.dtype, result.shape, result.tobytes()

    alone = [outcome(blocking_client, x) for x in xs]
    assert [result for result in alone if len(result) == 2] in ([], [("DIVIDE_BY_ZERO", 40)])
    with ThreadPoolExecutor(len(xs)) as pool:
        assert list(pool.map(lambda x: outcome(batching_client, x), xs)) == alone
