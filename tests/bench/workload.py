"""The solves that the suites across a socket share: one matrix, and a b for each client."""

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
