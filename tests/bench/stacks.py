"""Stacks of small matrices, solves against a resident LU factor, and exp and log."""

from functools import partial

import numpy as np

import linalgd
from bench import blas, tensor
from bench.lu_callers import compare_callers
from bench.mkl_compact import LAYOUTS, CompactSolver
from bench.native import aligned
from bench.results import Suite, mean_case
from bench.timing import Side, checked_turn, compare, compare_all, mean_of, repeated, timed
from support.server import Server

METHOD = """\
Cholesky and solve: {count:,} matrices with one right-hand side each, on one thread. Our time is the
kernel time of a job of `cholesky` and `cho_solve`, with resident inputs in the ordinary layout. MKL
packs both inputs, factors, solves twice and unpacks x, by rows or by columns, whichever is faster.
"In blocks" does so for {block} KiB of matrices at a time, which stay in the cache. NumPy has no
triangular solve, so it calls `cholesky` and `solve`.

From Python: the caller's time, in float64, from a server with default flags and resident matrices,
against the same formula in NumPy. The right-hand sides, or the bandit's context, travel each time.

lu_solve: a bare C++ client's callers each send one float32 right-hand side at a time, on one
stream, from the cores that the server uses. Times are the inverse of the throughput.

exp and log: {size:,} elements on one thread, timed as in the suite `tensor`."""

DTYPES = ["float32", "float64"]
ORDERS = [4, 8, 16, 32]
BLOCK_KIB = 256
CALLS_A_TURN = 30


def is_near(expected, found):
    tolerance = 200 * np.finfo(expected.dtype).eps
    return found.shape == expected.shape and np.allclose(found, expected, tolerance, tolerance)


def definite_systems(count, n, dtype):
    """a, b and x."""
    rng = np.random.default_rng(n)
    roots, x = rng.standard_normal((count, n, n), dtype), rng.standard_normal((count, n, 1), dtype)
    a = roots @ roots.mT / n + np.eye(n, dtype=dtype)
    a = (a + a.mT) / 2
    return aligned(a), aligned(a @ x), x


def calling(name, call, expected, calls=1):
    """The mean of that many calls, after an untimed one."""

    def turn():
        call()
        seconds, answers = timed(lambda: [call() for _ in range(calls)])
        return seconds / calls, answers

    return Side(name, turn, lambda answers: all(is_near(expected, x) for x in answers))


def our_kernels(client, a, b, x):
    a, b = client.put(a), client.put(b)

    def turn():
        job = client.job()
        solution = job.cho_solve(job.cholesky(a, lower=True), b, lower=True)
        job.run()
        answer = job.run(solution)
        return job.report.kernel_seconds, answer

    return Side("linalgd", turn, partial(is_near, x))


def compact(name, mkl, a, b, x, block):
    solvers = [CompactSolver(mkl, a, b, layout, block) for layout in LAYOUTS]
    sides = [repeated(name, mean_of(each), each.x, partial(is_near, x)) for each in solvers]
    return min(sides * 2, key=partial(checked_turn, "a trial"))


def probe(mkl):
    return compact("MKL", mkl, *definite_systems(2000, 16, "float64"), 2000).turn()[0]


def compare_cholesky(client, mkl, count, n, dtype, rounds):
    a, b, x = definite_systems(count, n, dtype)
    block = BLOCK_KIB * 1024 // a[0].nbytes
    targets = {
        compact("MKL compact", mkl, a, b, x, count): 1,
        compact("MKL compact, in blocks", mkl, a, b, x, block): None,
        calling("NumPy", lambda: (np.linalg.cholesky(a), np.linalg.solve(a, b))[1], x): None,
    }
    work = f"{dtype} Cholesky and solve, n = {n}"
    return compare_all(work, our_kernels(client, a, b, x), targets, rounds)


def cholesky_rows(client, mkl, count, rounds):
    for dtype in DTYPES:
        table = [compare_cholesky(client, mkl, count, n, dtype, rounds) for n in ORDERS]
        for cases, target in zip(zip(*table, strict=True), (1, None, 8), strict=True):
            yield from cases
            yield mean_case(f"{dtype} Cholesky and solve, geometric mean", cases, target)


def function_rows(client, size, rounds):
    rng = np.random.default_rng(0)
    for dtype in DTYPES:
        exponents = rng.uniform(-20, 20, size).astype(dtype)
        for op, x in {"exp": exponents, "log": np.exp(exponents)}.items():
            function = getattr(np, op)
            expected = function(x.astype("float64")).astype(dtype)
            sides = [
                tensor.on_server(client, op, [x], [expected]),
                tensor.in_process("NumPy", partial(function, x), expected),
            ]
            ours, peer = (
                side._replace(is_right=partial(is_within_ulps, expected)) for side in sides
            )
            yield compare(f"{dtype} {op}", ours, peer, rounds, 1)


def is_within_ulps(expected, outputs):
    """NumPy's own float32 functions may be 4 ulps out."""
    return (abs(outputs[0] - expected) <= 5 * np.spacing(abs(expected))).all()


def compare_solve(client, count, rounds, n=16):
    rng = np.random.default_rng(0)
    a, _, x = definite_systems(count, n, "float64")
    a = a[np.arange(count)[:, None], rng.random((count, n)).argsort()]  # So that it must pivot.
    b, resident = a @ x, client.put(a)
    ours = calling("linalgd", lambda: client.solve(resident, b), x, CALLS_A_TURN)
    peer = calling("NumPy", lambda: np.linalg.solve(a, b), x, CALLS_A_TURN)
    return compare(f"solve of {count:,} matrices, n = {n}, from Python", ours, peer, rounds, 2)


def compare_bandit(client, arms, rounds, n=16):
    """LinUCB's upper confidence bound for each arm."""
    a, rewards, x = definite_systems(arms, n, "float64")
    rewards, context = rewards[..., 0], x[0, :, 0]
    resident_a, resident_rewards = client.put(a), client.put(rewards)

    def on_server():
        job = client.job()
        z = job.solve(resident_a, context)
        return job.run(job.sum(z * resident_rewards) + job.sqrt(z @ context))

    def in_numpy():
        z = np.linalg.solve(a, context)
        return (z * rewards).sum(-1) + np.sqrt(z @ context)

    inverses = np.linalg.inv(a)
    scores = np.einsum("ki,kij,j->k", rewards, inverses, context) + np.sqrt(
        context @ inverses @ context
    )
    ours = calling("linalgd", on_server, scores, CALLS_A_TURN)
    peer = calling("NumPy", in_numpy, scores, CALLS_A_TURN)
    return compare(f"a bandit's scores, {arms} arms, n = {n}, from Python", ours, peer, rounds, 1)


def run(rounds, count=10_000, size=4_000_000, lu_order=4096, seconds=1):
    mkl = blas.load(blas.Mkl, probe)
    suite = Suite(METHOD.format(count=count, block=BLOCK_KIB, size=size))
    with (
        Server("--device", "cpu", "--threads", 1) as server,
        linalgd.connect(server.address) as client,
    ):
        suite.settings = {
            "linalgd's SIMD target": client.info().cpu_target,
            "MKL": str(mkl),
            "NumPy": np.__version__,
        }
        suite.comparisons += cholesky_rows(client, mkl, count, rounds)
        suite.comparisons += function_rows(client, size, rounds)
    with Server() as server, linalgd.connect(server.address) as client:
        suite.comparisons.append(compare_solve(client, 2000, rounds))
        suite.comparisons.append(compare_bandit(client, 200, rounds))
        suite.comparisons.append(compare_callers(mkl, server.address, rounds, lu_order, seconds))
    return suite
