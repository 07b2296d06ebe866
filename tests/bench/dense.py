"""Products and Cholesky factorisations of large matrices, against MKL."""

from ctypes import c_char, c_float, c_void_p
from functools import partial

import numpy as np

import linalgd
from bench import blas, limits
from bench.native import aligned
from bench.results import Suite, mean_case
from bench.systems import padded
from bench.timing import Side, checked_turn, compare, mean_of, repeated, timed
from support.server import Server

METHOD = """\
Square float32 matrices, on one thread. Our time is the kernel time in the job's report, from a
server with resident inputs. MKL is timed in process, on arrays that are padded so that no stride is
a power of two. Its potrf works in place on whichever triangle is faster, and the copying of its
input is not timed. Ours is. An answer is checked by its product with a random vector."""

SIZES = [256, 512, 1024, 2048, 4096]
TARGET = 0.9
ROW_MAJOR, COLUMN_MAJOR, NO_TRANS = 101, 102, 111


def on_server(client, op, inputs, is_right, **attributes):
    handles = [client.put(x) for x in inputs]
    calls = max(1, 1024 // len(inputs[0])) ** 2

    def turn():
        seconds = []
        for call in range(calls):
            job = client.job()
            output = job.call(op, *handles, **attributes)
            answer = job.run(output) if call == calls - 1 else job.run()
            seconds.append(job.report.kernel_seconds)
        return np.mean(seconds[calls // 2 :]), answer

    return Side("linalgd", turn, is_right)


def agrees(product, expected):
    return np.abs(product - expected).max() < 1e-4 * np.abs(expected).max()


def address(array):
    """Its start, and the distance between its rows. The pointer keeps it alive."""
    return array.ctypes.data_as(c_void_p), array.strides[0] // array.itemsize


def gemm(mkl, a, b, is_right):
    a, b, c = padded(a), padded(b), padded(a)
    arguments = ROW_MAJOR, NO_TRANS, NO_TRANS, *[len(a)] * 3, c_float(1), *address(a), *address(b)
    multiply = partial(mkl.routine("gemm", "float32"), *arguments, c_float(0), *address(c))

    if len(a) >= 2048:  # Long enough to need no warming up.
        return Side("MKL", lambda: (timed(multiply)[0], c), is_right)
    return repeated("MKL", mean_of(multiply), c, is_right)


def potrf(mkl, a, is_right, lower):
    """By columns, the upper triangle is our lower one."""
    x = padded(a)
    arguments = COLUMN_MAJOR, c_char(b"U" if lower else b"L"), len(a), *address(x)
    factor = partial(mkl.function("LAPACKE_spotrf_work"), *arguments)

    def mean_seconds(repeats):
        total = 0
        for _ in range(repeats):
            x[...] = a
            total += timed(factor)[0]
        return total / repeats

    return repeated("MKL", mean_seconds, x, lambda x: is_right(np.tril(x if lower else x.T)))


def probe(mkl):
    a = np.ones((1024, 1024), "float32")
    return gemm(mkl, a, a, None).turn()[0]


def compare_size(client, mkl, n, rounds):
    rng = np.random.default_rng(n)
    (a, b), v = rng.standard_normal((2, n, n), "float32"), rng.standard_normal(n)
    definite = aligned((a + a.T) / np.float32(np.sqrt(n)) + 4 * np.eye(n, dtype="float32"))
    of_product, of_definite = a @ (b @ v), definite @ v

    def is_product(c):
        return agrees(np.einsum("ij,j", c, v), of_product)

    def is_factor(x):
        return agrees(np.einsum("ij,j", x, np.einsum("ji,j", x, v)), of_definite)

    ours = on_server(client, "matmul", [a, b], is_product)
    product = compare(f"matmul, n = {n}", ours, gemm(mkl, a, b, is_product), rounds, TARGET)
    ours = on_server(client, "cholesky", [definite], is_factor, lower=True)
    peers = [potrf(mkl, definite, is_factor, lower) for lower in (False, True)]
    peer = min(peers, key=partial(checked_turn, "a trial"))
    factor = compare(f"cholesky, n = {n}", ours, peer, rounds, TARGET)
    return (
        product.within(limits.limit(1, a.nbytes, n**3)),
        factor.within(limits.limit(1, a.nbytes // 2, n**3 / 6)),
    )


def run(rounds):
    mkl = blas.load(blas.Mkl, probe)
    suite = Suite(METHOD, {"MKL": str(mkl)})
    server = Server("--device", "cpu", "--threads", 1)
    with server, linalgd.connect(server.address) as client:
        table = [compare_size(client, mkl, n, rounds) for n in SIZES]
    for op, cases in zip(("matmul", "cholesky"), zip(*table, strict=True), strict=True):
        suite.comparisons += [*cases, mean_case(f"{op}, geometric mean", cases, TARGET)]
    return suite
