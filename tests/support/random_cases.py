"""A random case of each operation: `GENERATORS[op](rng, op, dtype)`."""

import math

import numpy as np

from support.cases import Case
from support.dtypes import DTYPES, FLOATS, INTEGERS
from support.random_tensors import (
    moderate_floats,
    pick,
    random_bits,
    random_length,
    random_shape,
    random_values,
    shape_within,
)
from support.references import bits, cast, elementwise
from support.triangles import pack, poison_unused, well_conditioned


def flip(rng, chance=0.5):
    return bool(rng.random() < chance)


def some_of(rng, **choices):
    """Attributes, each left to its default or given one of its values."""
    return {name: pick(rng, values) for name, values in choices.items() if flip(rng)}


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


def division_magic(rng, op, dtype):
    return Case(op, [np.maximum(random_values(rng, random_shape(rng, most=300), dtype) >> 1, 1)])


def total(rng, op, dtype):
    shape = any_shape(rng, 1)
    x = (moderate_floats if dtype in FLOATS else random_values)(rng, shape, dtype)
    return Case(op, [x], some_of(rng, axis=[any_axis(rng, shape)]))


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
        case "transpose":
            return Case(op, [x], some_of(rng, axes=[rng.permutation(len(shape)).tolist()]))
    axis = any_axis(rng, shape)
    start, stop = sorted(rng.integers(shape[axis] + 1, size=2).tolist())
    if op == "slice":
        return Case(op, [x], {"axis": axis, "start": start, "stop": stop})
    update = random_bits(rng, resized(shape, axis, stop - start), dtype)
    return Case(op, [x, update], {"axis": axis, "start": start})


def arg_extreme(rng, op, dtype):
    shape = any_shape(rng, 1)
    axis = pick(rng, [-1, any_axis(rng, shape)])
    shape[axis] = max(shape[axis], 1)
    index_dtypes = ["int32", "uint32", "int64"] + ["uint16"] * (shape[axis] <= 1 << 16)
    attributes = some_of(rng, index_dtype=index_dtypes, values=[True])
    return Case(op, [random_values(rng, shape, dtype)], {"axis": axis} | attributes)


def size_or_zero(rng, most):
    return 0 if flip(rng, 0.04) else random_length(rng, most)


def nearest(rng, op, dtype):
    m, d = size_or_zero(rng, 70), random_length(rng, 140)
    p = random_length(rng, min(3000, 300_000 // max(m * d, 1)))
    queries, points = (moderate_floats(rng, [rows, d], dtype) for rows in (m, p))
    attributes = some_of(rng, k=[random_length(rng, p)])
    metric = pick(rng, ["l2", "inner_product", "cosine"])
    return Case(op, [queries, points], attributes | {"metric": metric})


def stored(rng, a, lower, unit_diagonal=False):
    a = poison_unused(a, lower=lower, unit_diagonal=unit_diagonal)
    return pack(a, lower) if flip(rng) else a


def solve(rng, op, dtype):
    n, attributes = size_or_zero(rng, 270), {"lower": flip(rng)}
    if op == "solve_triangular":
        attributes |= some_of(rng, trans=[True], unit_diagonal=[True], check_singular=[False])
    a = well_conditioned(rng, n, dtype)
    a = stored(rng, a, attributes["lower"], "unit_diagonal" in attributes)
    b = moderate_floats(rng, [n] if flip(rng, 0.3) else [n, size_or_zero(rng, 70)], dtype)
    return Case(op, [a, b], attributes)


def cholesky(rng, op, dtype):
    root, lower = np.tril(well_conditioned(rng, size_or_zero(rng, 270))), flip(rng)
    a = stored(rng, (root @ root.T * 10.0 ** rng.integers(-9, 9)).astype(dtype), lower)
    return Case(op, [a], {"lower": lower} | some_of(rng, packed=[False, True]))


def matmul(rng, op, dtype):
    m, k, n = (size_or_zero(rng, 140) for _ in range(3))
    attributes = some_of(rng, trans_a=[True], trans_b=[True])
    shapes = [[k, m] if "trans_a" in attributes else [m, k]]
    shapes += [[n, k] if "trans_b" in attributes else [k, n]]
    inputs = [moderate_floats(rng, [k] if flip(rng, 0.25) else shape, dtype) for shape in shapes]
    return Case(op, inputs, attributes)


def diagonal(rng, op, dtype):
    m, n = size_or_zero(rng, 70), size_or_zero(rng, 70)
    if flip(rng):
        return Case(op, [random_bits(rng, [m, n], dtype)])
    return Case(op, [random_bits(rng, [n * (n + 1) // 2], dtype)], {"lower": flip(rng)})


_MOVES = (
    "fill masked_fill broadcast_lane interleave deinterleave slice update_slice reshape transpose"
)
GENERATORS = {
    **dict.fromkeys(elementwise.BINARY, binary),
    **dict.fromkeys([*elementwise.UNARY, *bits.BIT_COUNTS], unary),
    **dict.fromkeys(_MOVES.split(), move),
    **dict.fromkeys(["argmin", "argmax"], arg_extreme),
    **dict.fromkeys(["solve_triangular", "cho_solve"], solve),
    "division_magic": division_magic,
    "sum": total,
    "cast": any_cast,
    "nearest": nearest,
    "cholesky": cholesky,
    "matmul": matmul,
    "diagonal": diagonal,
}
