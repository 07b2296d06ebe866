"""Seeded shapes and values that reach a kernel's edges."""

import math

import ml_dtypes
import numpy as np

from support.dtypes import FLOATS, INTEGERS, numpy_dtype


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def flip(rng, chance=0.5):
    return bool(rng.random() < chance)


def some_of(rng, **choices):
    """Attributes, each left to its default or given one of its values."""
    return {name: pick(rng, values) for name, values in choices.items() if flip(rng)}


def random_length(rng, most):
    """From 1 to `most`, and often small or beside a multiple of a vector's width."""
    beside = pick(rng, [2, 3]) * 2 ** rng.integers(most.bit_length()) + rng.integers(-1, 2)
    spread = most ** rng.random()
    length = pick(rng, [rng.integers(1, 10), beside, beside, spread, rng.integers(1, 300)])
    return int(length) % most or most


def size_or_zero(rng, most):
    return 0 if flip(rng, 0.04) else random_length(rng, most)


def random_shape(rng, least_rank=0, most=5000):
    """Of about `most` elements or fewer, with one long axis, and now and then an empty one."""
    rank = pick(rng, [r for r in (0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 8) if r >= least_rank])
    sizes = []
    for axis in range(rank):
        room = max(1, most // math.prod(sizes))
        sizes.append(random_length(rng, min(room, 3 if rank == 8 else 40 if axis > 1 else room)))
    if rank and rng.random() < 0.05:
        sizes[rng.integers(rank)] = 0
    return sizes[::-1] if rng.random() < 0.5 else rng.permutation(sizes).tolist()


def shape_within(rng, shape):
    """A shape that broadcasts to `shape`."""
    if rng.random() < 0.5:
        return shape
    return [1 if rng.random() < 0.3 else size for size in shape[rng.integers(len(shape) + 1) :]]


def random_bits(rng, shape, dtype):
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    dtype = numpy_dtype(dtype)
    return np.frombuffer(rng.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def nonzero_numbers(rng, shape, dtype):
    if dtype in INTEGERS:
        return np.asarray(random_bits(rng, shape, dtype) | 1)
    return np.asarray(rng.uniform(0.1, 9, shape) * rng.choice([-1, 1], shape)).astype(dtype)


def _sprinkled(rng, x, special):
    share = pick(rng, [1.5 / max(x.size, 1), 0.02, 0.5])
    return np.where(rng.random(x.shape) < share, rng.choice(special, x.shape), x)


def moderate_floats(rng, shape, dtype):
    """Ordinary numbers, ties, zeros, subnormals, NaNs or infinities, whose sums do not overflow."""
    limits = ml_dtypes.finfo(numpy_dtype(dtype))
    x = np.asarray(rng.standard_normal(shape))
    match rng.integers(8):
        case 0 | 1:
            x = np.rint(2 * x)
        case 2:
            x = x * float(limits.tiny)
        case 3:
            x = _sprinkled(rng, x, [0.0, -0.0, float(limits.smallest_subnormal)])
        case 4:
            x = _sprinkled(rng, x, pick(rng, [[np.nan], [np.inf], [np.nan, np.inf, -np.inf, 0]]))
    return np.asarray(x).astype(dtype)


def random_values(rng, shape, dtype):
    """Anything that the dtype can hold."""
    x = random_bits(rng, shape, dtype)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        edges = np.array([limits.min, limits.max, 0, 1, -1 if limits.min else 2], dtype)
        shifted = np.asarray(x >> rng.integers(0, limits.bits, shape, dtype))
        ties = np.asarray(rng.integers(-3, 4, shape)).astype(dtype)
        return pick(rng, [x, shifted, ties, _sprinkled(rng, shifted, edges)])
    if dtype in FLOATS and rng.random() < 0.8:
        return moderate_floats(rng, shape, dtype)
    return x
