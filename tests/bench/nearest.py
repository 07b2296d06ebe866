"""Nearest neighbours against Faiss's flat index."""

import itertools
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

import linalgd
from bench import blas
from bench.results import MemoryUse, Suite
from bench.timing import Side, compare, timed
from support.checks import memory_bytes
from support.server import Server

QUERIES, POINTS, DIMENSIONS = 1000, 100_000, 128
THREADS, KS = [1, 2], [1, 10]

METHOD = f"""\
{QUERIES:,} queries among {POINTS:,} points of {DIMENSIONS} float32 dimensions, by squared distance.
Our time is the caller's, through the Python SDK, to a server with resident inputs. Faiss's
IndexFlatL2 is timed in process, with the fastest of its BLAS kernels and of several block sizes.
Memory is the server's peak resident size, uploads included, less its idle size, its inputs and its
outputs."""

# Queries and points in each of Faiss's matrix products. The first pair is its default.
FAISS_BLOCKS = [(4096, 1024), (4096, 256), (4096, 4096), (256, 1024), (256, 256)]
# Long enough for the other side's idle threads to stop spinning.
SETTLE_SECONDS = 0.05


class Judge:
    """A brute force in float64. It allows other neighbours only where they tie within rounding."""

    def __init__(self, queries, points):
        self._queries, self._points = queries.astype("float64"), points.astype("float64")
        norms = np.square(self._points).sum(1)
        best = []
        for block in np.array_split(self._queries, 20):
            table = norms - 2 * block @ self._points.T + np.square(block).sum(1, keepdims=True)
            best.append(np.sort(np.partition(table, max(KS))[:, : max(KS)]))
        self._best = np.vstack(best)

    def accepts(self, answer, k):
        indices, scores = answer
        best = self._best[:, :k]
        if not indices.shape == scores.shape == best.shape:
            return False
        distances = np.square(self._queries[:, None] - self._points[indices]).sum(2)
        distinct = np.diff(np.sort(indices)).all()
        return distinct and all(np.allclose(d, best, rtol=1e-5) for d in (distances, scores))


def side(name, search, judge, k):
    def turn():
        time.sleep(SETTLE_SECONDS)
        return timed(lambda: search(k=k))

    return Side(name, turn, lambda answer: judge.accepts(answer, k))


def faiss_seconds(core):
    blas.use_core(core)
    import faiss

    faiss.omp_set_num_threads(1)
    x = faiss.randn((10 * QUERIES, DIMENSIONS))
    return min(timeit.repeat(lambda: faiss.knn(x[:QUERIES], x, 1), number=1, repeat=5))


class Faiss:
    def __init__(self, queries, points):
        blas.use_core(blas.fastest(blas.OpenBlas.choices(), faiss_seconds))
        import faiss

        self._faiss, self._queries = faiss, queries
        self._index = faiss.IndexFlatL2(DIMENSIONS)
        self._index.add(points)

    def __str__(self):
        (its_blas,) = (
            library
            for library in threadpool_info()
            if library["user_api"] == "blas" and "faiss" in Path(library["filepath"]).parent.name
        )
        return "{}, with {internal_api} {version} and its {architecture} kernels".format(
            self._faiss.__version__, **its_blas
        )

    def search(self, k):
        scores, indices = self._index.search(self._queries, k)
        return indices, scores

    def tune(self, threads, k):
        """Sets the threads, its BLAS's too, and leaves it with the fastest blocks for this k."""
        self._faiss.omp_set_num_threads(threads)

        def seconds(blocks):
            self._use(blocks)
            return timed(lambda: self.search(k))[0]

        _, best = min((seconds(blocks), blocks) for blocks in FAISS_BLOCKS * 2)
        self._use(best)
        return best

    def _use(self, blocks):
        settings = self._faiss.cvar
        settings.distance_compute_blas_query_bs, settings.distance_compute_blas_database_bs = blocks


def run(rounds):
    rng = np.random.default_rng(0)
    queries, points = (rng.standard_normal((n, DIMENSIONS), "float32") for n in (QUERIES, POINTS))
    judge, faiss = Judge(queries, points), Faiss(queries, points)
    suite = Suite(METHOD, {"Faiss": str(faiss)})
    for threads, k in itertools.product(THREADS, KS):
        work = f"k = {k}, threads = {threads}"
        suite.settings[f"Faiss's blocks for {work}"] = "{} x {}".format(*faiss.tune(threads, k))
        server = Server("--device", "cpu", "--threads", threads)
        with server, linalgd.connect(server.address) as client:
            suite.settings["linalgd's SIMD target"] = client.info().cpu_target
            idle_bytes = memory_bytes(server, "VmRSS")
            handles = client.put(queries), client.put(points)
            ours = side("linalgd", partial(client.nearest, *handles), judge, k)
            peer = side("Faiss", faiss.search, judge, k)
            suite.comparisons.append(compare(work, ours, peer, rounds, target=1.2))
            data_bytes = queries.nbytes + points.nbytes + QUERIES * k * (8 + 4)
            extra_bytes = memory_bytes(server, "VmHWM") - idle_bytes - data_bytes
            suite.memory.append(MemoryUse(work, extra_bytes / 2**20, target=64))
    return suite
