"""Seeded matrices with known properties, in float64."""

import math

import numpy as np

from support.triangles import well_conditioned


def stack_of(shape, make):
    """A stack of that shape, with a new `make()` in each place."""
    count = math.prod(shape)
    matrices = np.array([make() for _ in range(max(count, 1))])
    return matrices[:count].reshape(*shape, *matrices.shape[1:])


def positive_definite(rng, n):
    root = np.tril(well_conditioned(rng, n))
    return root @ root.T


def dominant(rng, m, n):
    """Its diagonal has both signs and outweighs the rest, so rounding decides no sign or pivot."""
    a = rng.uniform(-0.5, 0.5, (m, n)) / max(m, n, 1)
    np.fill_diagonal(a, rng.uniform(1, 2, min(m, n)) * rng.choice([-1, 1], min(m, n)))
    return a


def shuffled(rng, m, n):
    """Well conditioned, but it cannot be solved without exchanging rows."""
    return dominant(rng, m, n)[rng.permutation(m)]


def orthonormal(rng, m, n):
    return np.linalg.qr(rng.standard_normal((m, n)))[0]


def with_singular_values(rng, m, n, values):
    return orthonormal(rng, m, len(values)) * values @ orthonormal(rng, n, len(values)).T


def with_eigenvalues(rng, values):
    vectors = orthonormal(rng, len(values), len(values))
    a = vectors * values @ vectors.T
    return (a + a.T) / 2
