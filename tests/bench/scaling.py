"""A server's time and peak memory at the usual size and at ten times it."""

from contextlib import ExitStack
from functools import partial

import numpy as np

import linalgd
from bench import hard_points, one_caller
from bench.native import Variant
from bench.results import Growth, Suite
from bench.systems import Systems
from bench.timing import Side, take_turns, timed, warm_up
from support.checks import memory_bytes
from support.cli_bench import CliBench
from support.server import Server

FACTOR = 10
# Work that is exactly linear sits at 1, and would miss that half of the time.
TARGET = 1.05
COLUMNS = 32
TENSOR_SHAPE = (32, 32)
SAMPLE = 50  # Tensors that one turn puts, or runs jobs on.
LOAD_SECONDS = 0.3

METHOD = f"""\
Two servers, one at the usual size and one at {FACTOR} times it, take turns. Times are the caller's.
Memory is the server's peak resident size, uploads included, less its idle size. A ratio is the
cost's growth over the work's, so 1 is linear and less is better; the target allows for noise.
Clients solve with n = 128; their time is that of one answer for all.
A put, or a job, is the same work however many tensors are resident."""


def solves(server, client, n, sides=1):
    systems, variant = Systems(n, sides, "float32"), Variant(lower=True)
    a, b = client.put(systems.packed(lower=True)), systems.b[variant]

    def turn():
        return timed(lambda: client.solve_triangular(a, b, lower=True))

    warm_up(turn)
    return Side("linalgd", turn, systems.is_right)


def searches(server, client, points, queries, shape=lambda x, _is_points: x):
    return hard_points.searching(client, "linalgd", shape, queries, points)


def factorisations(server, client, n):
    a = np.full((n, n), 0.5, "float32") + np.eye(n, dtype="float32")
    handle = client.put(a)

    def last_row():
        job = client.job()
        return job.run(job.cholesky(handle, lower=True)[-1])

    return Side("linalgd", partial(timed, last_row), lambda row: np.isclose(row @ row, 1.5))


def chains(server, client, size):
    inputs = np.random.default_rng(0).standard_normal((3, size), "float32")
    expected = one_caller.chain_in_place(*inputs, np.empty(size, "float64"))
    call = partial(one_caller.chain_on_server, client, *map(client.put, inputs))
    return Side("linalgd", partial(timed, call), partial(np.isclose, expected))


def argmins(server, client, rows):
    x = np.random.default_rng(0).standard_normal((rows, COLUMNS), "float32")
    handle, expected = client.put(x), x.argmin(1)

    def turn():
        return timed(lambda: client.argmin(handle, axis=1))

    return Side("linalgd", turn, lambda answer: np.array_equal(answer, expected))


def callers(server, client, count, share=False):
    flags = "--clients", count, "--connections", 1 if share else count, "--seconds", LOAD_SECONDS

    def turn():
        with CliBench(server.address, *flags) as load:
            figures = load.finish()
        return count / figures["jobs_per_second"], figures["errors"]

    return Side("linalgd", turn, lambda errors: errors == 0)


def fill_store(client, count):
    """Returns the tensors, their handles, and the generator, whose next tensors are new."""
    rng = np.random.default_rng(0)
    tensors = rng.standard_normal((count, *TENSOR_SHAPE), "float32")
    return tensors, [client.put(tensor) for tensor in tensors], rng


def puts(server, client, count):
    *_, rng = fill_store(client, count)

    def turn():
        tensors = rng.standard_normal((SAMPLE, *TENSOR_SHAPE), "float32")
        seconds, handles = timed(lambda: [client.put(tensor) for tensor in tensors])
        stored = [client.get(handle) for handle in handles]
        for handle in handles:
            client.delete(handle)
        return seconds / SAMPLE, (stored, tensors)

    return Side("linalgd", turn, lambda pair: np.array_equal(*pair))


def jobs(server, client, count):
    tensors, handles, rng = fill_store(client, count)

    def turn():
        chosen = rng.integers(count, size=SAMPLE)
        seconds, found = timed(lambda: [client.argmin(handles[i], axis=1) for i in chosen])
        return seconds / SAMPLE, (found, tensors[chosen].argmin(2))

    return Side("linalgd", turn, lambda pair: np.array_equal(*pair))


# A title, what makes the Side, the usual size, and how the work and the data should grow.
WORKLOADS = [
    ("solve, n = {}", solves, 1000, FACTOR**2, FACTOR**2),
    ("32 right-hand sides, n = {}", partial(solves, sides=32), 1000, FACTOR**2, FACTOR**2),
    ("one query, {} points", partial(searches, queries=1), 50_000, FACTOR, FACTOR),
    (
        "200 queries, {} points in distant clusters",
        partial(searches, queries=200, shape=hard_points.clusters(4, in_order=True)),
        50_000,
        FACTOR,
        FACTOR,
    ),
    ("cholesky, n = {}", factorisations, 400, FACTOR**3, FACTOR**2),
    ("a fused chain, {} elements", chains, 2_000_000, FACTOR, FACTOR),
    (f"argmin, {{}} rows of {COLUMNS}", argmins, 400_000, FACTOR, FACTOR),
    ("{} clients, one connection", partial(callers, share=True), 32, FACTOR, FACTOR),
    ("{} clients, a connection each", callers, 32, FACTOR, FACTOR),
    ("a put among {} tensors", puts, 1000, 1, FACTOR),
    ("a job among {} tensors", jobs, 1000, 1, FACTOR),
]


def measure(work, make_side, sizes, rounds):
    """For each size, the seconds of each round, and the bytes at the peak."""
    with ExitStack() as stack:
        servers = [stack.enter_context(Server("--device", "cpu")) for _ in sizes]
        idle = [memory_bytes(server, "VmRSS") for server in servers]
        sides = [
            make_side(server, stack.enter_context(linalgd.connect(server.address)), size)
            for server, size in zip(servers, sizes, strict=True)
        ]
        seconds = take_turns(work, sides, rounds)
        peaks = [memory_bytes(server, "VmHWM") for server in servers]
        return seconds, [[peak - base] for peak, base in zip(peaks, idle, strict=True)]


def run(rounds, shrink=1):
    suite = Suite(METHOD)
    for title, make_side, usual, work_growth, data_growth in WORKLOADS:
        size = max(1, usual // shrink)
        work = title.format(f"{size:,} to {FACTOR * size:,}")
        seconds, peaks = measure(work, make_side, [size, FACTOR * size], rounds)
        suite.growth.append(Growth(f"{work}: time", "seconds", *seconds, work_growth, TARGET))
        suite.growth.append(Growth(f"{work}: memory", "bytes", *peaks, data_growth, TARGET))
    return suite
