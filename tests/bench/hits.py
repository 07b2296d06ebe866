"""How often replicas that each have room for half of the matrices find the one asked for."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import linalgd
from bench.results import Figure
from bench.timing import WrongAnswer
from bench.workload import is_close, make_workload
from support.checks import metric_sum
from support.haproxy import haproxy
from support.server import Server

REPLICAS, MATRICES, CALLERS, ORDER = 4, 64, 8, 256


def lookups(replicas):
    """The hits and the misses so far."""
    return np.array(
        [
            sum(metric_sum(replica, "store_lookups_total", result=result) for replica in replicas)
            for result in ("hit", "miss")
        ]
    )


def hit_rate(client, replicas, workload, scales, calls):
    """The matrices are the workload's, times each of `scales`."""
    handles = [client.put(workload.packed * scale) for scale in scales]

    def solve(which):
        x = client.solve_triangular(handles[which], workload.b[0], lower=True)
        if not is_close(x * scales[which], workload.x[0]):
            raise WrongAnswer("counting hits: linalgd gave a wrong answer")

    before = lookups(replicas)
    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(solve, np.random.default_rng(0).integers(MATRICES, size=calls)))
    hits, misses = lookups(replicas) - before
    return float(hits / (hits + misses))


def hit_rates(calls=4000):
    workload, figures = make_workload(ORDER), []
    flags = "--device", "cpu", "--store-bytes", MATRICES // 2 * workload.packed.nbytes
    with ExitStack() as stack:
        replicas = [stack.enter_context(Server(*flags)) for _ in range(REPLICAS)]
        folder = Path(stack.enter_context(TemporaryDirectory()))
        direct = ",".join(replica.address for replica in replicas)
        ways = [
            ("directly", direct, True),
            ("through HAProxy", stack.enter_context(haproxy(folder, replicas)), True),
            ("directly, without affinity", direct, False),
        ]
        # Each way has matrices of its own, so that it finds none that another has left.
        all_scales = np.linspace(1, 2, len(ways) * MATRICES, dtype="float32").reshape(-1, MATRICES)
        for (way, address, affinity), scales in zip(ways, all_scales, strict=True):
            with linalgd.connect(address, affinity=affinity) as client:
                rate = hit_rate(client, replicas, workload, scales, calls)
            figures.append(Figure(f"the share of hits, {way}", rate, 0.95 if affinity else None))
    return figures
