"""The operations that move bits agree with NumPy's indexing, for every dtype."""

import numpy as np
import pytest

import linalgd
from python.helpers import MIB, raises
from python.tensors import (
    DTYPES,
    assert_has_bits,
    from_bits,
    random_bits,
    random_shape,
    shape_within,
)
from support.checks import memory_bytes

ROUNDS = 8

every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def random_span(rng, shape):
    """An axis, which may be negative, a span of it, and NumPy's index for that."""
    axis = int(rng.integers(-len(shape), len(shape)))
    start, stop = sorted(rng.integers(0, shape[axis] + 1, 2))
    return axis, start, stop, (slice(None),) * (axis % len(shape)) + (slice(start, stop),)


def test_the_dtypes_tested_are_all_that_the_server_has(blocking_client):
    (fill,) = [op for op in blocking_client.info().operations if op.name == "fill"]
    assert sorted(fill.support["cpu"]) == sorted(DTYPES)
    assert len(DTYPES) == 21


@every_dtype
def test_fills(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        shape = random_shape(rng)
        scalar, x = random_bits(rng, dtype, ()), random_bits(rng, dtype, shape)
        mask = np.asarray(rng.random(shape_within(rng, shape)) < 0.5)
        value = random_bits(rng, dtype, shape_within(rng, shape))
        operands = from_bits(dtype, x), mask, from_bits(dtype, value)
        job = blocking_client.job()
        filled, merged, zeroed = job.run(
            job.fill(from_bits(dtype, scalar), shape),
            job.masked_fill(*operands),
            job.masked_fill(*operands, mode="zero"),
        )
        assert_has_bits(filled, dtype, np.full(shape, scalar))
        assert_has_bits(merged, dtype, np.where(mask, value, x))
        assert_has_bits(zeroed, dtype, np.where(mask, value, np.zeros_like(x)))


@every_dtype
def test_lanes(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        x = random_bits(rng, dtype, (*random_shape(rng)[:2], rng.choice([1, 2, 31, 130])))
        job, operand = blocking_client.job(), from_bits(dtype, x)
        first, last = job.run(job.broadcast_lane(operand), job.broadcast_lane(operand, "highest"))
        assert_has_bits(first, dtype, np.broadcast_to(x[..., :1], x.shape))
        assert_has_bits(last, dtype, np.broadcast_to(x[..., -1:], x.shape))


@every_dtype
def test_interleaving_and_back(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        shape = random_shape(rng, least_rank=1)
        a, b = random_bits(rng, dtype, shape), random_bits(rng, dtype, shape)
        job = blocking_client.job()
        halves = job.interleave(from_bits(dtype, a), from_bits(dtype, b))
        results = job.run(*halves, *job.deinterleave(*halves))
        zipped = np.stack([a, b], axis=-1).reshape(*shape[:-1], 2 * shape[-1])
        for result, expected in zip(results, [*np.split(zipped, 2, axis=-1), a, b], strict=True):
            assert_has_bits(result, dtype, expected)


@every_dtype
def test_slices_and_updates(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        x = random_bits(rng, dtype, random_shape(rng, least_rank=1))
        axis, start, stop, span = random_span(rng, x.shape)
        expected = x.copy()
        expected[span] = update = random_bits(rng, dtype, x[span].shape)
        job, operand = blocking_client.job(), from_bits(dtype, x)
        part = job.slice(operand, start, stop, axis)
        updated = job.update_slice(operand, from_bits(dtype, update), start, axis)
        results = job.run(part, updated, job.update_slice(updated, part, start, axis))
        for result, bits in zip(results, [x[span], expected, x], strict=True):
            assert_has_bits(result, dtype, bits)


@every_dtype
def test_transposing_and_reshaping_and_back(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        x = random_bits(rng, dtype, random_shape(rng))
        axes, job, operand = rng.permutation(x.ndim), blocking_client.job(), from_bits(dtype, x)
        permuted = job.transpose(operand, axes - x.ndim * rng.integers(0, 2, x.ndim))
        flat = job.reshape(permuted, -1)
        back = job.transpose(job.reshape(flat, x.transpose(axes).shape), np.argsort(axes))
        results = job.run(job.transpose(operand), permuted, flat, back)
        expected = [x.T, x.transpose(axes), x.transpose(axes).ravel(), x]
        for result, bits in zip(results, expected, strict=True):
            assert_has_bits(result, dtype, bits)


@pytest.mark.parametrize("dtype", ["hifloat8", "complex32"])
def test_tensors_large_enough_for_threads_and_chunks(blocking_client, rng, dtype):
    x = random_bits(rng, dtype, (1031, 1033))
    job, operand = blocking_client.job(), from_bits(dtype, x)
    transposed, even, _ = job.run(job.transpose(operand), *job.deinterleave(operand, operand))
    assert_has_bits(transposed, dtype, x.T)
    assert_has_bits(even, dtype, np.hstack([x, x])[:, ::2])


def test_an_update_leaves_the_resident_tensor_as_it_was(client):
    old, job = client.put([1, 2, 3, 4]), client.job()
    new = job.keep(job.update_slice(old, [9], start=2))
    job.run()
    assert client.slice(new.id, 1, 3).tolist() == [2, 9]
    assert client.get(old.id).tolist() == [1, 2, 3, 4]


def test_bad_arguments_are_refused(client):
    x, mask = np.ones((2, 3), "float32"), np.ones(3, bool)
    for reason, match, method, *arguments in [
        ("BAD_SHAPE", "value", client.fill, [1, 2], (2,)),
        ("BAD_SHAPE", "negative", client.fill, 1, (2, -1)),
        ("BAD_ATTRIBUTE", "shape", client.fill, 1, (2.5,)),
        ("BAD_DTYPE", "mask", client.masked_fill, x, np.ones(3, "uint8"), 0),
        ("BAD_DTYPE", "2 does not fit bool", client.masked_fill, x, [0, 1, 2], 0),
        ("BAD_DTYPE", "float64", client.masked_fill, x, mask, np.float64(0)),
        ("BAD_SHAPE", "mask", client.masked_fill, x, [True, False], 0),
        ("BAD_SHAPE", "value", client.masked_fill, x[0], mask, x),
        ("BAD_ATTRIBUTE", "middle", client.broadcast_lane, x, "middle"),
        ("BAD_SHAPE", None, client.broadcast_lane, x[:, :0]),
        ("BAD_SHAPE", None, client.broadcast_lane, 1.0),
        ("BAD_SHAPE", None, client.interleave, x, x[0]),
        ("BAD_DTYPE", "int32", client.deinterleave, x, x.view("int32")),
        ("BAD_ATTRIBUTE", "stop", client.slice, x, 0, 3),
        ("BAD_ATTRIBUTE", "start", client.slice, x, -1, 2),
        ("BAD_ATTRIBUTE", "start|stop", client.slice, x, 2, 1),
        ("BAD_ATTRIBUTE", "axis", client.slice, x, 0, 1, 2),
        ("BAD_ATTRIBUTE", "start", client.update_slice, x, x, 1),
        ("BAD_ATTRIBUTE", "start", client.update_slice, x, x, 2**63 - 1),
        ("BAD_SHAPE", "update", client.update_slice, x, x[:, :1], 0),
        ("BAD_SHAPE", None, client.reshape, x, (4, -1)),
        ("BAD_ATTRIBUTE", "shape", client.reshape, x, (-1, -1)),
        ("BAD_ATTRIBUTE", "axes", client.transpose, x, (0, 0)),
        ("BAD_ATTRIBUTE", "axes", client.transpose, x, (0,)),
    ]:
        with raises(reason, match):
            method(*arguments)
    with raises("BAD_ATTRIBUTE", "blend"):
        client.masked_fill(x, mask, 0, mode="blend")


def test_a_huge_fill_is_refused_before_any_allocation(serve):
    server = serve("--max-job-bytes", "256MiB")
    with linalgd.connect(server.address) as client:
        assert client.fill(1, 2).tolist() == [1, 1]
        before = memory_bytes(server, "VmHWM")
        for shape in [(40 * MIB,), (1 << 40,), (1 << 30, (1 << 30) - 1)]:
            with raises("TOO_LARGE"):
                client.fill(1.0, shape)
        for shape in [(1 << 31, 1 << 31), (1 << 62, 1 << 62)]:
            with raises("BAD_SHAPE", "overflows"):
                client.fill(1.0, shape)
        assert memory_bytes(server, "VmHWM") - before < 64 * MIB
