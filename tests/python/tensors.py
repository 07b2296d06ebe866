"""Random tensors of every dtype, and the check of a method against its reference."""

import numpy as np

import linalgd
from support.cases import Case
from support.dtypes import DTYPES, dtype_name, numpy_dtype
from support.random_tensors import random_bits

# The dtypes that travel as a linalgd.Tensor. The references hold them as records.
RAW = [name for name in DTYPES if numpy_dtype(name).names]


def random_shape(rng, least_rank=0):
    """Small, often with axes of 1 or 0, and often with one axis that spans several vectors."""
    shape = rng.choice([0, 1, 2, 3, 5], rng.integers(least_rank, 5), p=[0.06, 0.24, 0.3, 0.2, 0.2])
    if len(shape) and rng.random() < 0.5:
        shape[rng.choice([-1, rng.integers(len(shape))])] = rng.integers(6, 140)
    return tuple(shape.tolist())


def shape_within(rng, shape):
    """A shape that broadcasts to `shape`."""
    kept = shape[rng.integers(len(shape) + 1) :] if rng.random() < 0.5 else shape
    return tuple(1 if rng.random() < 0.3 else size for size in kept)


def random_array(rng, dtype, shape):
    return random_bits(rng, np.atleast_1d(shape).astype(int).tolist(), dtype).copy()


def to_operand(x):
    name = dtype_name(x.dtype)
    return linalgd.Tensor(name, x.shape, x.tobytes()) if name in RAW else x


def from_result(result):
    if not isinstance(result, linalgd.Tensor):
        return result
    return np.frombuffer(result.data, numpy_dtype(result.dtype)).reshape(result.shape)


def assert_result(results, op, *inputs, **attributes):
    """`results` is what a method gave: one tensor, or a tuple of them."""
    results = results if isinstance(results, tuple) else [results]
    Case(op, list(inputs), attributes).check([from_result(result) for result in results])


def check(client, op, *inputs, **attributes):
    """Calls the operation's method, holds it to the reference, and returns what it gave."""
    operands, keywords = list(map(to_operand, inputs)), dict(attributes)
    if op == "concatenate":
        operands = [operands]
    elif op == "nearest" and len(operands) == 3:
        keywords["mask"] = operands.pop()
    results = getattr(client, op)(*operands, **keywords)
    assert_result(results, op, *inputs, **attributes)
    return results


def assert_same_tensor(result, x):
    actual = from_result(result)
    assert (actual.dtype, actual.shape, actual.tobytes()) == (x.dtype, x.shape, x.tobytes())
