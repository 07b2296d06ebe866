"""One caller in Python, against doing the same work in its own process."""

from functools import partial

import numpy as np

import linalgd
from bench import limits, masks
from bench.local_mkl import load_mkl, looping
from bench.results import Suite
from bench.timing import Side, compare, compare_all, timed, warm_up
from bench.workload import embeddings, is_close, make_workload
from support.server import Server

METHOD = """\
The caller's time for one blocking call after another, over TCP, to a server with default flags on
the same cores. Data is float32, and the large inputs are resident and have been in use.

A solve has one right-hand side. Its peer is one thread that loops MKL's tpsv in C. A search is for
the {k} nearest of {points:,} points of 384 dimensions, against Faiss's flat index on its better
number of threads. The chain is sum(sqrt(abs((a - b) * c + a))) on {size:,} elements. NumPy does it
as written, and in place. The limit is that of two cores reading the inputs."""

SOLVE_TARGETS = {4096: 1.15, 8192: 1.6}
POINTS, CHAIN_SIZE = 100_000, 4_000_000


def compare_solve(client, mkl, n, rounds):
    workload = make_workload(n)
    a = client.put(workload.packed)

    def turn():
        seconds, x = timed(lambda: [client.solve_triangular(a, b, lower=True) for b in workload.b])
        return seconds / len(x), x

    ours = Side("linalgd", turn, lambda x: is_close(x, workload.x))
    peer = looping(mkl, workload, threads=1, seconds=0.05)
    row = compare(f"a solve of order {n}", ours, peer, rounds, SOLVE_TARGETS[n])
    return row.within(limits.limit(2, workload.packed.nbytes))


def compare_search(client, rounds, settings):
    corpus = embeddings(POINTS)
    search = partial(client.nearest, points=client.put(corpus), k=masks.K)
    warm_up(partial(search, corpus[0]))
    ours = masks.searching("linalgd", search, corpus, np.ones(POINTS, bool))
    row = compare("one query", ours, masks.fastest_faiss(corpus, None, settings), rounds, 4)
    return row.within(limits.limit(2, corpus.size))  # The codes have a byte for each element.


def chain_on_server(client, a, b, c):
    job = client.job()
    return job.run(job.sum(job.sqrt(job.abs((job.input(a) - b) * c + a))))


def chain_in_place(a, b, c, room):
    np.subtract(a, b, out=room)
    room *= c
    room += a
    return np.sqrt(np.abs(room, out=room), out=room).sum()


def compare_chain(client, size, rounds):
    a, b, c = inputs = np.random.default_rng(0).standard_normal((3, size), "float32")
    expected = np.sqrt(np.abs((a - b) * c + a)).sum(dtype="float64")

    def side(name, call):
        def turn():
            call()
            seconds, totals = timed(lambda: [call() for _ in range(10)])
            return seconds / len(totals), totals

        return Side(name, turn, lambda totals: np.allclose(totals, expected, 1e-5))

    peers = [
        side("NumPy, as written", lambda: np.sqrt(np.abs((a - b) * c + a)).sum()),
        side("NumPy, in place", partial(chain_in_place, a, b, c, np.empty_like(a))),
    ]
    ours = side("linalgd", partial(chain_on_server, client, *map(client.put, inputs)))
    rows = compare_all("five elementwise steps and a sum", ours, dict.fromkeys(peers, 3), rounds)
    return [row.within(limits.limit(2, inputs.nbytes)) for row in rows]


def run(rounds):
    mkl = load_mkl(min(SOLVE_TARGETS))
    method = METHOD.format(k=masks.K, points=POINTS, size=CHAIN_SIZE)
    suite = Suite(method, {"MKL": str(mkl), "NumPy": np.__version__})
    with Server("--device", "cpu") as server, linalgd.connect(server.address) as client:
        suite.comparisons += [compare_solve(client, mkl, n, rounds) for n in SOLVE_TARGETS]
        suite.comparisons += compare_chain(client, CHAIN_SIZE, rounds)
        suite.comparisons.append(compare_search(client, rounds, suite.settings))
    return suite
