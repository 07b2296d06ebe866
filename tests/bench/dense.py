"""Products and Cholesky factorisations of large matrices, against MKL."""

from ctypes import c_char, c_float, c_void_p
from functools import partial

import numpy as np

import linalgd
from bench import blas, limits
from bench.results import Suite, mean_case
from bench.systems import padded
from bench.timing import (
    Side,
    checked_turn,
    compare,
    in_own_process,
    mean_in_place,
    mean_of,
    repeated,
    timed,
)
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
    mean_seconds = mean_in_place(factor, x, a)
    return repeated("MKL", mean_seconds, x, lambda x: is_right(np.tril(x if lower else x.T)))


def problem(n):
    """Two matrices, and a vector with which to check an answer."""
    rng = np.random.default_rng(n)
    return *rng.standard_normal((2, n, n), "float32"), rng.standard_normal(n)


def matmul(mkl, n):
    """Our inputs and attributes, the check, MKL's Side, and the multiply-adds."""
    a, b, v = problem(n)
    expected = a @ (b @ v)

    def is_right(c):
        return agrees(np.einsum("ij,j", c, v), expected)

    return [a, b], {}, is_right, gemm(mkl, a, b, is_right), n**3


def cholesky(mkl, n):
    a, _, v = problem(n)
    a = (a + a.T) / np.float32(np.sqrt(n)) + 4 * np.eye(n, dtype="float32")
    expected = a @ v

    def is_right(x):
        return agrees(np.einsum("ij,j", x, np.einsum("ji,j", x, v)), expected)

    peers = [potrf(mkl, a, is_right, lower) for lower in (False, True)]
    peer = min(peers * 3, key=partial(checked_turn, "a trial"))
    return [a], {"lower": True}, is_right, peer, n**3 / 6


def probe(op, mkl):
    peer = op(mkl, 1024)[3]
    return min(checked_turn("a trial", peer) for _ in range(3))


def measure(op, rounds):
    """It needs a process of its own, in which MKL gets the kernels that suit this operation."""
    mkl, rows = blas.load(blas.Mkl, partial(probe, op)), []
    server = Server("--device", "cpu", "--threads", 1)
    with server, linalgd.connect(server.address) as client:
        for n in SIZES:
            inputs, attributes, is_right, peer, work = op(mkl, n)
            ours = on_server(client, op.__name__, inputs, is_right, **attributes)
            row = compare(f"{op.__name__}, n = {n}", ours, peer, rounds, TARGET)
            rows.append(row.within(limits.limit(1, inputs[0].nbytes // 2, work)))
    return str(mkl), [*rows, mean_case(f"{op.__name__}, geometric mean", rows, TARGET)]


def run(rounds):
    suite = Suite(METHOD)
    for op in (matmul, cholesky):
        suite.settings[f"MKL for {op.__name__}"], rows = in_own_process(measure, op, rounds)
        suite.comparisons += rows
    return suite
