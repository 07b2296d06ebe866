"""Chains of elementwise steps share a pass over memory, with the bits that they have one by one."""

import numpy as np
import pytest

import linalgd
from support.server import Server

UNARY = ["abs", "negative", "square"]
BINARY = ["add", "subtract", "multiply", "minimum", "maximum"]
SHAPES = [(40_000,), (131, 257), (9, 3, 1100), (11_000, 3)]


@pytest.fixture(scope="module")
def client():
    """An audited job is not fused."""
    with Server("--audit-rate", 0) as server, linalgd.connect(server.address) as connected:
        yield connected


def random_steps(rng, shape, inputs):
    """Each is an operation, the positions of its operands among the values, and attributes."""
    whole, steps = [0], []
    for position in range(inputs, inputs + rng.integers(2, 22)):
        recent, kind = whole[-1] if rng.random() < 0.8 else rng.choice(whole), rng.random()
        if kind < 0.15:
            along = {"axis": int(rng.integers(len(shape))), "keepdims": True}
            steps.append((rng.choice(["sum", "mean", "max"]), [recent], along))
            continue
        if kind < 0.4:
            steps.append((rng.choice(UNARY), [recent], {}))
        else:
            steps.append(
                (rng.choice(BINARY), rng.permutation([recent, rng.integers(position)]), {})
            )
        whole.append(position)
    return steps


def alone(client, op, operands, attributes):
    job = client.job()
    return job.run(job.call(op, *operands, **attributes))


@pytest.mark.parametrize("seed", range(48))
def test_a_random_chain_equals_its_steps_one_by_one(client, seed):
    rng = np.random.default_rng(seed)
    shape, dtype = SHAPES[seed % 4], ["float32", "float64", "float16"][seed % 3]
    shapes = [shape, shape, shape[-1:], (*shape[:-1], 1), ()]
    arrays = [np.asarray(rng.uniform(-1, 1, each), dtype) for each in shapes]
    job = client.job()
    values = [job.input(array) for array in arrays]
    for op, operands, attributes in random_steps(rng, shape, len(arrays)):
        values.append(job.call(str(op), *(values[i] for i in operands), **attributes))
        arrays.append(alone(client, str(op), [arrays[i] for i in operands], attributes))
    wanted = [len(values) - 1, *rng.integers(len(shapes), len(values), 1 + seed % 2)]
    for position, found in zip(wanted, job.run(*(values[i] for i in wanted)), strict=True):
        np.testing.assert_array_equal(found, arrays[position], strict=True)


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
def test_a_count_of_comparisons_is_numpys_and_its_steps_share_their_time(client, rng, dtype):
    a, b = rng.integers(-100, 100, (2, 300, 300)).astype(dtype)
    job = client.job()
    x, y = job.input(a), job.input(b)
    squares = job.multiply(x, x)
    flags = job.logical_and(squares > y, job.abs(x) < y)
    found = job.run(flags, job.sum(job.subtract(squares, y), axis=0))
    np.testing.assert_array_equal(found[0], (a * a > b) & (np.abs(a) < b))
    np.testing.assert_array_equal(found[1], (a * a - b).sum(axis=0))
    assert len(set(job.report.step_seconds)) == 1
