"""A random case of each operation on matrices, alone or in a stack."""

import numpy as np

from support.cases import Case
from support.matrices import dominant, positive_definite, shuffled, stack_of
from support.random_tensors import (
    flip,
    moderate_floats,
    pick,
    random_bits,
    shape_within,
    size_or_zero,
    some_of,
)
from support.triangles import pack, poison_unused, well_conditioned

# Some fill no vector of lanes, and some fill several and leave a rest.
STACKS = [[0], [1], [2], [3], [9], [17], [35], [2, 3], [5, 4], [3, 0], [2, 1, 3]]


def any_stack(rng):
    return pick(rng, STACKS) if flip(rng, 0.4) else []


def any_size(rng, stack, most=270):
    """A stack's matrices are small, but fall on both sides of the lane kernels' limit of 32."""
    return size_or_zero(rng, 40 if stack else most)


def stored(rng, a, lower, unit_diagonal=False, may_pack=True):
    a = poison_unused(a, lower=lower, unit_diagonal=unit_diagonal)
    return pack(a, lower) if may_pack and a.ndim == 2 and flip(rng) else a


def sides_shape(rng, stack, n):
    if flip(rng, 0.3):
        return [n]
    return [*shape_within(rng, stack), n, size_or_zero(rng, 9 if stack else 70)]


def any_scale(rng):
    return 10.0 ** rng.integers(-9, 9)


def solve_with_triangle(rng, op, dtype):
    stack, attributes = any_stack(rng), {"lower": flip(rng)}
    attributes |= some_of(rng, check_singular=[False])
    if op == "solve_triangular":
        attributes |= some_of(rng, trans=[True], unit_diagonal=[True])
    n = any_size(rng, stack)
    a = stack_of(shape_within(rng, stack), lambda: well_conditioned(rng, n, dtype))
    a = stored(rng, a, attributes["lower"], "unit_diagonal" in attributes)
    return Case(op, [a, moderate_floats(rng, sides_shape(rng, stack, n), dtype)], attributes)


def cholesky(rng, op, dtype):
    stack, lower = any_stack(rng), flip(rng)
    n = any_size(rng, stack)
    a = stack_of(stack, lambda: positive_definite(rng, n) * any_scale(rng)).astype(dtype)
    attributes = some_of(rng, packed=[False] if stack else [False, True], check_singular=[False])
    return Case(op, [stored(rng, a, lower)], {"lower": lower} | attributes)


def change_factor(rng, op, dtype):
    stack, attributes = any_stack(rng), {"lower": flip(rng)}
    n = any_size(rng, stack)
    factor = stack_of(shape_within(rng, stack), lambda: well_conditioned(rng, n, dtype))
    factor = stored(rng, factor, attributes["lower"], may_pack=not stack)
    # It is short enough that the result stays far from singular.
    vector = rng.uniform(-0.4, 0.4, [*shape_within(rng, stack), n]) / np.sqrt(max(n, 1))
    if op == "cholesky_update":
        attributes |= some_of(rng, downdate=[True])
    else:
        vector = np.concatenate([vector, rng.uniform(1, 2, [*vector.shape[:-1], 1])], -1)
    return Case(op, [factor, vector.astype(dtype)], attributes)


def matmul(rng, op, dtype):
    stack = any_stack(rng)
    m, k, n = (any_size(rng, stack, 140) for _ in range(3))
    attributes = some_of(rng, trans_a=[True], trans_b=[True])
    shapes = [[k, m] if "trans_a" in attributes else [m, k]]
    shapes += [[n, k] if "trans_b" in attributes else [k, n]]
    shapes = [[k] if flip(rng, 0.25) else shape_within(rng, stack) + shape for shape in shapes]
    return Case(op, [moderate_floats(rng, shape, dtype) for shape in shapes], attributes)


def diagonal(rng, op, dtype):
    m, n = size_or_zero(rng, 70), size_or_zero(rng, 70)
    if flip(rng):
        return Case(op, [random_bits(rng, [*any_stack(rng), m, n], dtype)])
    return Case(op, [random_bits(rng, [n * (n + 1) // 2], dtype)], {"lower": flip(rng)})


def cdist(rng, op, dtype):
    stack, d = any_stack(rng), size_or_zero(rng, 70)
    shapes = [[*shape_within(rng, stack), any_size(rng, stack, 70), d] for _ in range(2)]
    # From float32, so that no square underflows in float64.
    inputs = [moderate_floats(rng, shape, "float32").astype(dtype) for shape in shapes]
    return Case(op, inputs, some_of(rng, metric=["l2", "inner_product", "cosine"]))


def by_lu(rng, op, dtype):
    stack = any_stack(rng)
    n = any_size(rng, stack, 100)
    m = any_size(rng, stack, 100) if op == "lu_factor" and flip(rng) else n
    own = shape_within(rng, stack) if op == "solve" else stack
    inputs = [stack_of(own, lambda: shuffled(rng, m, n) * any_scale(rng)).astype(dtype)]
    if op == "solve":
        inputs.append(rng.standard_normal(sides_shape(rng, stack, n), dtype))
    return Case(op, inputs, some_of(rng, check_singular=[False]) if op in ("solve", "inv") else {})


def lu_solve(rng, op, dtype):
    stack = any_stack(rng)
    n = any_size(rng, stack)
    lu = stack_of(shape_within(rng, stack), lambda: well_conditioned(rng, n, dtype))
    pivots = rng.integers(max(n, 1), size=[*shape_within(rng, stack), n], dtype="int32")
    b = moderate_floats(rng, sides_shape(rng, stack, n), dtype)
    return Case(op, [lu, pivots, b], some_of(rng, trans=[True], check_singular=[False]))


def qr(rng, op, dtype):
    stack = any_stack(rng)
    m, n = any_size(rng, stack, 70), any_size(rng, stack, 70)
    a = stack_of(stack, lambda: dominant(rng, m, n) * any_scale(rng)).astype(dtype)
    return Case(op, [a], some_of(rng, mode=["reduced", "complete", "r"]))


def lstsq(rng, op, dtype):
    stack, attributes = any_stack(rng), some_of(rng, rcond=[0.001])
    m, n = any_size(rng, stack, 70), any_size(rng, stack, 70)
    a = stack_of(shape_within(rng, stack), lambda: shuffled(rng, m, n) * any_scale(rng))
    if attributes and m >= n > 1:
        a[..., 0] = a[..., 1]
    b = rng.standard_normal(sides_shape(rng, stack, m), dtype)
    return Case(op, [a.astype(dtype), b], attributes)


def spectrum(rng, op, dtype):
    stack, attributes = any_stack(rng), some_of(rng, vectors=[False])
    n = any_size(rng, stack, 70)
    shape = [*stack, n if op == "eigh" else any_size(rng, stack, 70), n]
    # Rounding makes some of the small ones singular, or gives them equal values.
    a = pick(rng, [np.rint, np.asarray])(rng.standard_normal(shape)) * any_scale(rng)
    if op == "svd":
        return Case(op, [a.astype(dtype)], attributes | some_of(rng, full_matrices=[True]))
    lower = flip(rng)
    a = stored(rng, a.astype(dtype), lower, may_pack=False)
    return Case(op, [a], attributes | {"lower": lower})


GENERATORS = {
    **dict.fromkeys(["solve_triangular", "cho_solve"], solve_with_triangle),
    **dict.fromkeys(["cholesky_update", "cholesky_append"], change_factor),
    **dict.fromkeys(["solve", "inv", "slogdet", "lu_factor"], by_lu),
    **dict.fromkeys(["eigh", "svd"], spectrum),
    "cholesky": cholesky,
    "matmul": matmul,
    "diagonal": diagonal,
    "cdist": cdist,
    "lu_solve": lu_solve,
    "qr": qr,
    "lstsq": lstsq,
}
