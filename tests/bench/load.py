"""Latency against load, with batching and without."""

import math
from contextlib import ExitStack
from statistics import median

import numpy as np

from bench.clients import Figures, sdk_client
from bench.latency_plot import draw
from bench.local_mkl import load_mkl, looping
from bench.results import Suite, Table, duration
from bench.timing import take_turns
from bench.workload import make_workload
from support.server import ROOT, Server

METHOD = """\
`linalgctl bench --rate` sends float32 solves against a resident packed matrix of order {n} at a
steady rate, for {seconds} s a turn, from the cores that the server uses. Latency counts from when a
job was due. The rates rise to what {clients} waiting clients get from that server. Figures are
medians of {rounds} turns. The plot is in build/latency.svg."""

SERVERS = {"default flags": [], "--max-batch 1": ["--max-batch", 1]}
SATURATING_CLIENTS = 64  # Enough to fill the largest batch.
SHARES_OF_CAPACITY = [0.05, 0.2, 0.4, 0.6, 0.8, 1]


def rising_rates(address, n, seconds):
    side = sdk_client("linalgd", address, n=n, clients=SATURATING_CLIENTS, seconds=seconds)
    [[saturated]] = take_turns("saturation", [side], 1)
    return [float(f"{share / saturated.per_job:.2g}") for share in SHARES_OF_CAPACITY]


def run(rounds, n=4096, seconds=0.75):
    rounds = math.ceil(rounds / 3)  # There are many sides.
    mkl, workload = load_mkl(n), make_workload(n)
    method = METHOD.format(n=n, seconds=seconds, clients=SATURATING_CLIENTS, rounds=rounds)
    suite = Suite(method, {"MKL": str(mkl)})
    with ExitStack() as stack:
        points = {}
        for name, flags in SERVERS.items():
            address = stack.enter_context(Server(*flags)).address
            for rate in rising_rates(address, n, seconds):
                points[name, rate] = sdk_client(name, address, n=n, rate=rate, seconds=seconds)
        local = [looping(mkl, workload, threads, seconds / 2) for threads in (1, 2)]
        one_core, two_cores, *turns = take_turns("load", [*local, *points.values()], rounds)

    curves = {name: [] for name in SERVERS}
    table = Table(["Server", "Solves offered a second", "Delivered", "p50", "p99"])
    for (name, rate), figures in zip(points, turns, strict=True):
        point = Figures(*np.median(figures, axis=0))
        curves[name].append(point)
        rates = f"{rate:.0f}", f"{1 / point.per_job:.0f}"
        table.rows.append([name, *rates, duration(point.p50), duration(point.p99)])
    mkl_seconds, mkl_rate = median(one_core), 1 / median(two_cores)
    header = ["One MKL solve in process", "Solves a second from two cores looping MKL"]
    suite.tables += [table, Table(header, [[duration(mkl_seconds), f"{mkl_rate:.0f}"]])]
    draw(ROOT / "build/latency.svg", n, curves, mkl_seconds, mkl_rate)
    return suite
