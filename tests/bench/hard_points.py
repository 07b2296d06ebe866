"""Searches among points that defeat a simple bound, against the same on ordinary ones."""

from functools import partial

import numpy as np

import linalgd
from bench.results import Suite
from bench.timing import Side, compare, timed, warm_up
from support.server import Server

METHOD = """\
The caller's time for the {k} nearest of {points:,} resident points of {d} float32 dimensions, by
squared distance, over its time on normal random points. Queries are drawn as the points are, but
are never zero. Clusters have a spread of 1, and lie about 10,000 apart in each dimension. A ratio
of 0.5 is twice the usual time."""

K, DIMENSIONS = 10, 128
JUDGED_QUERIES = 8


def clusters(count, in_order):
    def shape(x, _is_points):
        centres = np.random.default_rng(count).normal(0, 1e4, (count, x.shape[1]))
        rows = np.arange(len(x))
        return x + centres[rows * count // len(x) if in_order else rows % count]

    return shape


def mostly_zero(x, is_points):
    return x * (np.random.default_rng(1).random((len(x), 1)) < 0.1) + 0.0 if is_points else x


KINDS = {
    "2 distant clusters": clusters(2, in_order=False),
    "2 distant clusters, sorted": clusters(2, in_order=True),
    "10 distant clusters, sorted": clusters(10, in_order=True),
    "100 distant clusters": clusters(100, in_order=False),
    "nine rows in ten zero": mostly_zero,
    "scaled by 1e-20": lambda x, _is_points: x * 1e-20,
}


def searching(client, name, shape, queries, points):
    rng = np.random.default_rng(0)
    q, p = (
        np.float32(shape(rng.standard_normal((count, DIMENSIONS)), is_points))
        for count, is_points in ((queries, False), (points, True))
    )
    judged = slice(None, None, max(1, queries // JUDGED_QUERIES))
    distances = [np.square(p - row).sum(1) for row in np.float64(q[judged])]
    expected = np.argsort(distances, kind="stable")[:, :K]
    search, calls = partial(client.nearest, q, client.put(p), K), 1 + 20 // queries
    if calls > 1:
        warm_up(search)

    def turn():
        seconds, answers = timed(lambda: [search() for _ in range(calls)])
        return seconds / calls, answers[-1][0]

    return Side(name, turn, lambda indices: np.array_equal(indices[judged], expected))


def run(rounds, points=100_000, query_counts=(1000, 1)):
    suite = Suite(METHOD.format(k=K, points=points, d=DIMENSIONS))
    with Server("--device", "cpu") as server, linalgd.connect(server.address) as client:
        for queries in query_counts:
            usual = searching(client, "ordinary points", lambda x, _: x, queries, points)
            for kind, shape in KINDS.items():
                ours = searching(client, "linalgd", shape, queries, points)
                work = f"{kind}, queries = {queries:,}"
                suite.comparisons.append(compare(work, ours, usual, rounds, target=0.5))
    return suite
