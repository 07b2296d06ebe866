"""The operations that move bits agree with NumPy's indexing, for every dtype."""

import numpy as np
import pytest

import linalgd
from python.tensors import (
    assert_result,
    assert_same_tensor,
    check,
    random_array,
    random_shape,
    shape_within,
    to_operand,
)
from support.checks import memory_bytes
from support.dtypes import DTYPES
from support.sdk import MIB, raises

ROUNDS = 8

every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def test_the_dtypes_tested_are_all_that_the_server_has(blocking_client):
    (fill,) = [op for op in blocking_client.info().operations if op.name == "fill"]
    assert sorted(fill.support["cpu"]) == sorted(DTYPES)
    assert len(DTYPES) == 21


@every_dtype
def test_fills(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        shape = random_shape(rng)
        check(blocking_client, "fill", random_array(rng, dtype, ()), shape=shape)
        x = random_array(rng, dtype, shape)
        mask = random_array(rng, "bool", shape_within(rng, shape))
        value = random_array(rng, dtype, shape_within(rng, shape))
        check(blocking_client, "masked_fill", x, mask, value)
        check(blocking_client, "masked_fill", x, mask, value, mode="zero")


@every_dtype
def test_lanes(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        x = random_array(rng, dtype, (*random_shape(rng)[:2], rng.choice([1, 2, 31, 130])))
        check(blocking_client, "broadcast_lane", x)
        check(blocking_client, "broadcast_lane", x, lane="highest")


@every_dtype
def test_interleaving_and_back(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        shape = random_shape(rng, least_rank=1)
        a, b = random_array(rng, dtype, shape), random_array(rng, dtype, shape)
        job = blocking_client.job()
        halves = job.interleave(to_operand(a), to_operand(b))
        first, second, even, odd = job.run(*halves, *job.deinterleave(*halves))
        assert_result((first, second), "interleave", a, b)
        assert_same_tensor(even, a)
        assert_same_tensor(odd, b)


@every_dtype
def test_slices_and_updates(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        x = random_array(rng, dtype, random_shape(rng, least_rank=1))
        axis = int(rng.integers(-x.ndim, x.ndim))
        start, stop = sorted(rng.integers(0, x.shape[axis] + 1, 2))
        update = random_array(rng, dtype, x.take(range(start, stop), axis).shape)
        job, operand = blocking_client.job(), to_operand(x)
        part = job.slice(operand, start, stop, axis)
        updated = job.update_slice(operand, to_operand(update), start, axis)
        part, updated, back = job.run(part, updated, job.update_slice(updated, part, start, axis))
        assert_result(part, "slice", x, start=start, stop=stop, axis=axis)
        assert_result(updated, "update_slice", x, update, start=start, axis=axis)
        assert_same_tensor(back, x)


@every_dtype
def test_transposing_and_reshaping_and_back(blocking_client, rng, dtype):
    for _ in range(ROUNDS):
        x = random_array(rng, dtype, random_shape(rng))
        check(blocking_client, "transpose", x)
        axes, job = rng.permutation(x.ndim), blocking_client.job()
        permuted = job.transpose(to_operand(x), axes - x.ndim * rng.integers(0, 2, x.ndim))
        flat = job.reshape(permuted, -1)
        back = job.transpose(job.reshape(flat, x.transpose(axes).shape), np.argsort(axes))
        permuted, flat, back = job.run(permuted, flat, back)
        assert_result(permuted, "transpose", x, axes=axes.tolist())
        assert_result(flat, "reshape", x.transpose(axes), shape=-1)
        assert_same_tensor(back, x)


@pytest.mark.parametrize("dtype", ["hifloat8", "complex32"])
def test_tensors_large_enough_for_threads_and_chunks(blocking_client, rng, dtype):
    x = random_array(rng, dtype, (1031, 1033))
    check(blocking_client, "transpose", x)
    check(blocking_client, "deinterleave", x, x)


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
