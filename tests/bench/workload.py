"""The data that the suites across a socket share: solves with one matrix, and embeddings."""

from typing import NamedTuple

import numpy as np

from bench.native import Variant
from bench.systems import Systems

CLIENTS = 32
TOLERANCE = 1e-3  # As in linalgctl bench and bench_load.


class Workload(NamedTuple):
    """Lower triangular and float32, as are those that linalgctl bench makes for itself."""

    full: np.ndarray
    packed: np.ndarray
    b: np.ndarray  # One in each row.
    x: np.ndarray


def make_workload(n):
    systems = Systems(n, CLIENTS, "float32")
    b, x = systems.b[Variant(lower=True)], systems.solution
    return Workload(systems.full(), systems.packed(lower=True), b.T.copy(), x.T.copy())


def is_close(found, expected):
    return np.shape(found) == expected.shape and np.allclose(found, expected, 0, TOLERANCE)


def embeddings(count, seed=0):
    """Random unit vectors, as wide as those of a small sentence encoder."""
    x = np.random.default_rng(seed).standard_normal((count, 384), "float32")
    return x / np.linalg.norm(x, axis=1, keepdims=True)
