"""A job from each family of operations, with about `size` bytes of input, checked against NumPy.

The floats are small integers, so that every answer but the singular values is exact.
"""

import math

import numpy as np

from soak.findings import expect

_LARGEST_ORDER = 512  # Of the cubic operations, whose check would otherwise fill the run.
_LARGEST_SVD = 128


def same(actual, expected, what):
    expect(actual.dtype == expected.dtype and np.array_equal(actual, expected), what)


def numbers(rng, shape, dtype="float32"):
    return rng.integers(-8, 8, shape, "int8").astype(dtype)


def table(rng, size, dtype="float32"):
    count = size // np.dtype(dtype).itemsize
    width = int(rng.integers(2, math.isqrt(count) + 1))
    return numbers(rng, (count // width, width), dtype)


def triangle(rng, n, dtype="float32"):
    return np.tril(numbers(rng, (n, n), dtype), -1) + np.eye(n, dtype=dtype)


def solve(client, rng, size):
    a = triangle(rng, math.isqrt(size // 4))
    x = numbers(rng, (len(a), rng.integers(1, 9)))
    same(client.solve_triangular(a, a @ x, lower=True), x, "solve_triangular")


def factorise(client, rng, size):
    n = min(math.isqrt(size // 8), _LARGEST_ORDER)
    # A dominant diagonal keeps the factor well conditioned, and a power of two divides exactly.
    factor = np.tril(numbers(rng, (n, n), "float64"), -1) + 8192 * np.eye(n)
    a, x = factor @ factor.T, numbers(rng, n, "float64")
    job = client.job()
    computed = job.cholesky(a, lower=True)
    solution = job.cho_solve(computed, a @ x, lower=True)
    results = job.run(computed, solution, job.sqrt(job.diagonal(a)))
    for actual, expected in zip(results, [factor, x, np.sqrt(np.diag(a))], strict=True):
        same(actual, expected, "cholesky, cho_solve and diagonal")


def solve_stack(client, rng, size):
    n = int(rng.integers(1, 41))
    count = max(1, size // (8 * n * n))
    # Exchanged rows of a triangle with a diagonal of powers of two, which divide exactly.
    a = (np.triu(numbers(rng, (count, n, n), "float64"), 1) + 16 * np.eye(n))[:, rng.permutation(n)]
    x = numbers(rng, (count, n, 1), "float64")
    same(client.solve(a, a @ x), x, "solve of a stack")


def singular_values(client, rng, size):
    a = numbers(rng, (min(math.isqrt(size // 8), _LARGEST_SVD),) * 2, "float64")
    expected = np.linalg.svdvals(a)
    expect(np.allclose(client.svd(a, vectors=False), expected, 0, 1e-10 * expected[0]), "svd")


def matmul(client, rng, size):
    a = table(rng, size)
    b = numbers(rng, (a.shape[1], rng.integers(1, 17)))
    same(client.matmul(a, b), a @ b, "matmul")


def search(client, rng, size):
    x = table(rng, size, rng.choice(["float32", "float64", "int16"]))
    name, axis = str(rng.choice(["argmin", "argmax"])), int(rng.integers(2))
    same(getattr(client, name)(x, axis=axis), getattr(np, name)(x, axis), name)


def nearest(client, rng, size):
    points = table(rng, size)
    queries = numbers(rng, (3, points.shape[1]))
    distances = np.stack([((points - query) ** 2).sum(1) for query in queries])
    best = np.argsort(distances, kind="stable")[:, :2]
    indices, scores = client.nearest(queries, points, k=2)
    same(indices, best, "nearest's indices")
    same(scores, np.take_along_axis(distances, best, 1), "nearest's scores")


def arithmetic(client, rng, size):
    a = table(rng, size)
    b = numbers(rng, a.shape[1]) + 9
    name = str(rng.choice(["add", "subtract", "multiply", "divide", "minimum", "maximum"]))
    same(getattr(client, name)(a, b), getattr(np, name)(a, b), name)


def total(client, rng, size):
    x, axis = table(rng, size, "int32"), int(rng.integers(2))
    same(client.sum(x, axis=axis), x.sum(axis), "sum")


def move(client, rng, size):
    x = table(rng, size)
    job = client.job()
    filled = job.masked_fill(x, x[0] > 0, 9)
    updated = job.update_slice(filled, job.slice(x, start=0, stop=1), start=len(x) - 1)
    expected = np.where(x[0] > 0, np.float32(9), x)
    expected[-1] = x[0]
    same(job.run(job.transpose(updated)), expected.T, "masked_fill, the slices and transpose")


def interleave(client, rng, size):
    a = table(rng, size // 2)
    merged = np.stack([a, -a], -1).reshape(len(a), -1)
    same(np.hstack(client.interleave(a, -a)), merged, "interleave")


def cast(client, rng, size):
    x = table(rng, size) / 4
    same(client.cast(x, dtype="int8", rounding="floor"), np.floor(x).astype("int8"), "cast")


def bits(client, rng, size):
    x = np.frombuffer(rng.bytes(size // 4 * 4), "uint32")
    same(client.count_ones(x), np.bitwise_count(x).astype("int8"), "count_ones")


def keep(client, rng, size):
    """Fills the store, and so evicts what other callers need."""
    x = table(rng, size)
    job = client.job()
    negated = job.keep(job.multiply(client.put(x), -1))
    job.run()
    same(client.get(negated), -x, "a kept result")


FAMILIES = [
    solve,
    factorise,
    solve_stack,
    singular_values,
    matmul,
    search,
    nearest,
    arithmetic,
    total,
    move,
    interleave,
    cast,
    bits,
    keep,
]


class SharedMatrices:
    """Resident for the whole run, as far as their handles' owners can tell."""

    def __init__(self, client, rng):
        matrices = [triangle(rng, n) for n in (32, 100, 256, 500, 1000)]
        self._matrices = [(a, client.put(a)) for a in matrices]

    def solve(self, client, rng):
        a, handle = self._matrices[rng.integers(len(self._matrices))]
        x = numbers(rng, len(a))
        same(client.solve_triangular(handle, a @ x, lower=True), x, "a resident solve")
