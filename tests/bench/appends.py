"""What it costs to add a row to a corpus, or an observation to a factor."""

import itertools
from contextlib import ExitStack, contextmanager

import numpy as np
from scipy.linalg import solve_triangular

import linalgd
from bench.results import Comparison, Figure, Growth
from bench.scaling import FACTOR, TARGET
from bench.timing import Side, checked_turn, compare, take_turns, timed
from bench.workload import embeddings
from support.checks import metric_sum
from support.server import Server
from support.triangles import pack, well_conditioned

APPENDS, OBSERVATIONS = 200, 20  # In a turn.


@contextmanager
def roomy_server(tensor_bytes):
    """Yields it and a client. A tensor and its first copy fit each limit together."""
    room = max(4 * tensor_bytes, 1 << 30)
    limits = [f"--{limit}-bytes={room}" for limit in ("store", "queue", "max-job")]
    server = Server("--device", "cpu", f"--memory-bytes={3 * room}", *limits)
    with server, linalgd.connect(server.address) as client:
        yield server, client


def appending(client, corpus, count):
    handle, seeds = client.put(corpus), itertools.count(1)

    def add(rows):
        nonlocal handle
        for row in rows:
            handle = client.append(handle, row)

    def turn():
        start, rows = handle.shape[0], embeddings(count, next(seeds))
        seconds, _ = timed(lambda: add(rows[:, None]))
        return seconds / count, (client.slice(handle, start, start + count), rows)

    return Side("linalgd", turn, lambda pair: np.array_equal(*pair))


def doing_nothing(client, count):
    number = client.put(np.float32(7))

    def turn():
        seconds, answers = timed(lambda: [client.get(number) for _ in range(count)])
        return seconds / count, answers

    return Side("a job that does nothing", turn, lambda answers: answers == [7] * count)


def time_appends(corpus, rounds, count=APPENDS):
    """A Comparison with a round trip, and the Growth of the time with the rows."""
    work = f"appending one row to {len(corpus):,}"
    with ExitStack() as stack:
        _, client = stack.enter_context(roomy_server(corpus.nbytes))
        _, other = stack.enter_context(roomy_server(FACTOR * corpus.nbytes))
        idle = doing_nothing(client, count)
        sides = [
            appending(client, corpus, count),
            appending(other, np.tile(corpus, (FACTOR, 1)), count),
            idle,
        ]
        usual, larger, round_trips = take_turns(work, sides, rounds)
    return (
        Comparison(work, idle.name, usual, round_trips, target=1 / 4),
        Growth(f"{work}, and to {FACTOR} times as many", "seconds", usual, larger, 1, TARGET),
    )


def store_after_appends(corpus, count=1000):
    with roomy_server(corpus.nbytes) as (server, client):
        checked_turn("filling the store", appending(client, corpus, count))
        ratio = metric_sum(server, "store_bytes") / corpus.nbytes
    return Figure(f"the store over the corpus, after {count:,} appends", ratio, 1.6, at_most=True)


def observing(client, factor, a, order, count):
    handle, starts = client.put(pack(factor[:order, :order], False)), itertools.count(order, count)

    def observe(orders):
        nonlocal handle
        for n in orders:
            job = client.job()
            handle = job.keep(job.cholesky_append(handle, a[n, : n + 1], lower=False))
            job.run()

    def turn():
        start, size = next(starts), handle.shape[0]
        orders = range(start, start + count)
        seconds, _ = timed(lambda: observe(orders))
        expected = np.concatenate([factor[: n + 1, n] for n in orders])
        return seconds / count, (client.slice(handle, size, size + len(expected)), expected)

    return Side("linalgd", turn, lambda pair: np.allclose(*pair))


def solving(factor, a, order, count):
    middles = itertools.count(order + count // 2, count)

    def turn():
        n = next(middles)
        triangle, column = np.asfortranarray(factor[:n, :n]), a[n, :n]

        def solve():
            return solve_triangular(triangle, column, trans="T", check_finite=False)

        seconds, answers = timed(lambda: [solve() for _ in range(count)])
        return seconds / count, (answers, factor[:n, n])

    return Side("SciPy solve_triangular", turn, lambda pair: np.allclose(*pair))


def compare_observations(order, rounds, count=OBSERVATIONS):
    factor = np.triu(well_conditioned(np.random.default_rng(0), order + (1 + rounds) * count))
    problem = factor, factor.T @ factor, order, count
    with roomy_server(factor.nbytes) as (_, client):
        work = f"one more observation for a factor of order {order:,}"
        return compare(work, observing(client, *problem), solving(*problem), rounds, target=1 / 2)
