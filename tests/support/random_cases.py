"""A random case of each operation: `GENERATORS[op](rng, op, dtype)`."""

import math

import numpy as np

from support import random_matrices
from support.cases import Case
from support.dtypes import DTYPES, FLOATS, INTEGERS
from support.random_tensors import (
    flip,
    moderate_floats,
    pick,
    random_bits,
    random_length,
    random_shape,
    random_values,
    shape_within,
    size_or_zero,
    some_of,
)
from support.references import bits, cast, elementwise


def any_axis(rng, shape):
    return int(rng.integers(-len(shape), len(shape)))


def resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


def any_shape(rng, least_rank=0):
    """A few are large enough to be shared among threads."""
    return random_shape(rng, least_rank, 300_000 if flip(rng, 0.04) else 5000)


def binary(rng, op, dtype):
    attributes = {"pair": True} if flip(rng, 0.2) else {}
    shape = any_shape(rng, least_rank=len(attributes))
    if attributes:
        shapes = [shape, resized(shape, -1, int(rng.integers(shape[-1] + 3)))]
    else:
        shapes = [shape_within(rng, shape), shape_within(rng, shape)]
    a, b = (random_values(rng, each, dtype) for each in shapes[:: pick(rng, [1, -1])])
    if op == "divide" and dtype in INTEGERS:
        b = np.where(b == 0, 3, b)
    elif op == "divide":
        attributes |= some_of(rng, reciprocal=[True])
    return Case(op, [a, b], attributes)


def unary(rng, op, dtype):
    x = random_values(rng, random_shape(rng, most=1100), dtype)
    return Case(op, [abs(x) if dtype in FLOATS and flip(rng) else x])


def broadcasting(rng, op, dtype):
    shape = random_shape(rng, most=1100) if op == "power" else any_shape(rng)
    a, b = (random_values(rng, shape_within(rng, shape), dtype) for _ in range(2))
    return Case(op, [abs(a) if op == "power" and flip(rng) else a, b])


def division_magic(rng, op, dtype):
    return Case(op, [np.maximum(random_values(rng, random_shape(rng, most=300), dtype) >> 1, 1)])


def total(rng, op, dtype):
    shape = any_shape(rng, 1)
    x = (moderate_floats if dtype in FLOATS else random_values)(rng, shape, dtype)
    return Case(op, [x], some_of(rng, axis=[any_axis(rng, shape)], keepdims=[True]))


def extreme(rng, op, dtype):
    shape = any_shape(rng, 1)
    axis = any_axis(rng, shape)
    x = random_values(rng, resized(shape, axis, max(shape[axis], 1)), dtype)
    return Case(op, [x], {"axis": axis} | some_of(rng, keepdims=[True]))


def any_cast(rng, op, dtype):
    target = pick(rng, [name for name in DTYPES if not name.startswith("complex")])
    attributes = some_of(rng, rounding=list(cast.ROUNDINGS), saturate=[False, True])
    if target in cast.BY_LIBRARY:
        if dtype.endswith(("int32", "64")):  # The library would round these twice.
            return any_cast(rng, op, dtype)
        attributes = {"rounding": cast.BY_LIBRARY[target][1]}
    shape = random_shape(rng, int(dtype in cast.NIBBLES or target in cast.NIBBLES), 1100)
    if target in cast.NIBBLES:
        shape[-1] += shape[-1] % 2
    x = random_values(rng, shape, dtype)
    if dtype in FLOATS and flip(rng):
        ties = rng.integers(-600, 600, shape) * 2.0 ** rng.integers(-12, 6, shape)
        x = np.asarray(ties).astype(dtype)
    return Case(op, [x], {"dtype": target} | attributes)


def move(rng, op, dtype):
    shape = any_shape(rng, 0 if op in ("fill", "masked_fill", "reshape", "transpose") else 1)
    if op == "broadcast_lane":
        shape[-1] = max(shape[-1], 1)
    x = random_bits(rng, shape, dtype)
    match op:
        case "fill":
            return Case(op, [random_bits(rng, [], dtype)], {"shape": shape})
        case "masked_fill":
            others = [random_bits(rng, shape_within(rng, shape), name) for name in ("bool", dtype)]
            return Case(op, [x, *others], some_of(rng, mode=["merge", "zero"]))
        case "broadcast_lane":
            return Case(op, [x], some_of(rng, lane=["lowest", "highest"]))
        case "interleave" | "deinterleave":
            return Case(op, [x, random_bits(rng, shape, dtype)])
        case "reshape":
            cut = rng.integers(len(shape) + 1)
            rest = -1 if x.size and flip(rng) else math.prod(shape[cut:])
            return Case(op, [x], {"shape": [rest, math.prod(shape[:cut])]})
        case "expand_dims":
            x = random_bits(rng, shape[:7], dtype)
            return Case(op, [x], {"axis": int(rng.integers(-x.ndim - 1, x.ndim + 1))})
        case "transpose":
            return Case(op, [x], some_of(rng, axes=[rng.permutation(len(shape)).tolist()]))
    axis = any_axis(rng, shape)
    start, stop = sorted(rng.integers(shape[axis] + 1, size=2).tolist())
    if op == "slice":
        return Case(op, [x], {"axis": axis, "start": start, "stop": stop})
    update = random_bits(rng, resized(shape, axis, stop - start), dtype)
    return Case(op, [x, update], {"axis": axis, "start": start})


def where(rng, op, mask_dtype):
    shape, dtype = any_shape(rng), pick(rng, DTYPES)
    dtypes = [mask_dtype, dtype, dtype]
    return Case(op, [random_bits(rng, shape_within(rng, shape), name) for name in dtypes])


def concatenate(rng, op, dtype):
    shape = any_shape(rng, 1)
    axis = any_axis(rng, shape)
    cuts = np.sort(rng.integers(shape[axis] + 1, size=pick(rng, [0, 1, 1, 2, 5, 40])))
    return Case(op, np.split(random_bits(rng, shape, dtype), cuts, axis), {"axis": axis})


def take(rng, op, dtype):
    shape = random_shape(rng, 1, 1100)
    axis = any_axis(rng, shape)
    picks = random_shape(rng, most=70)[: 9 - len(shape)] if shape[axis] else [0]
    index_dtype = pick(rng, INTEGERS)
    stop = min(shape[axis], np.iinfo(index_dtype).max + 1)
    indices = rng.integers(max(stop, 1), size=picks).astype(index_dtype)
    return Case(op, [random_bits(rng, shape, dtype), indices], {"axis": axis})


def eye(rng, op, dtype):
    return Case(op, [], {"n": size_or_zero(rng, 270), "dtype": dtype})


def arg_extreme(rng, op, dtype):
    shape = any_shape(rng, 1)
    axis = pick(rng, [-1, any_axis(rng, shape)])
    shape[axis] = max(shape[axis], 1)
    index_dtypes = ["int32", "uint32", "int64"] + ["uint16"] * (shape[axis] <= 1 << 16)
    attributes = some_of(rng, index_dtype=index_dtypes, values=[True])
    return Case(op, [random_values(rng, shape, dtype)], {"axis": axis} | attributes)


def top_k(rng, op, dtype):
    shape = any_shape(rng, 1)
    axis = any_axis(rng, shape)
    k = pick(rng, [shape[axis], min(shape[axis], size_or_zero(rng, 300))])
    attributes = {"k": k, "axis": axis} | some_of(rng, largest=[False])
    return Case(op, [random_values(rng, shape, dtype)], attributes)


def nearest(rng, op, dtype):
    m, d = size_or_zero(rng, 70), random_length(rng, 140)
    p = random_length(rng, min(3000, 300_000 // max(m * d, 1)))
    queries = moderate_floats(rng, [d] if flip(rng, 0.15) else [m, d], dtype)
    stored = pick(rng, ["float16", "bfloat16"]) if dtype == "float32" and flip(rng, 0.3) else dtype
    inputs = [queries, moderate_floats(rng, [p, d], stored)]
    if flip(rng, 0.3):
        inputs.append(rng.random(p) < pick(rng, [0, 0.02, 0.5, 0.5, 1]))
    attributes = some_of(rng, k=[random_length(rng, p)])
    metric = pick(rng, ["l2", "inner_product", "cosine"])
    return Case(op, inputs, attributes | {"metric": metric})


_MOVES = (
    "fill masked_fill broadcast_lane interleave deinterleave slice update_slice reshape transpose"
    " expand_dims"
)
GENERATORS = {
    **dict.fromkeys(elementwise.BINARY, binary),
    **dict.fromkeys([*elementwise.UNARY, *bits.BIT_COUNTS], unary),
    **{op: unary if row.operands == 1 else broadcasting for op, row in elementwise.OTHERS.items()},
    **dict.fromkeys(_MOVES.split(), move),
    **dict.fromkeys(["argmin", "argmax"], arg_extreme),
    **dict.fromkeys(["sum", "mean", "logsumexp"], total),
    **dict.fromkeys(["min", "max"], extreme),
    **random_matrices.GENERATORS,
    "division_magic": division_magic,
    "cast": any_cast,
    "nearest": nearest,
    "top_k": top_k,
    "where": where,
    "concatenate": concatenate,
    "take": take,
    "eye": eye,
}
