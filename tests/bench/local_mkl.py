"""What a caller has without a server: MKL's tpsv, looping in its own process."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bench import blas
from bench.native import Variant, time_tpsv
from bench.timing import Side
from bench.workload import CLIENTS, is_close, make_workload

# Solves in each visit to C, so that Python's share of the time is too small to see.
REPEATS = 16


def load_mkl(n):
    return blas.load(blas.Mkl, partial(_probe, n))


def _probe(n, mkl):
    side = looping(mkl, make_workload(n), threads=2, seconds=0.2)
    side.turn()
    return side.turn()[0]


def looping(mkl, workload, threads, seconds):
    """A turn gives the inverse of the threads' joint throughput. They share one matrix."""

    def loop(case):
        x, spent, visits, right = np.empty_like(workload.x[0]), 0, 0, True
        end = time.perf_counter() + seconds
        while not visits or time.perf_counter() < end:
            case = (case + threads) % CLIENTS
            spent += time_tpsv(mkl, Variant(), workload.packed, workload.b[case], x, REPEATS)
            right &= is_close(x, workload.x[case])
            visits += 1
        return visits / spent, right

    def turn():
        with ThreadPoolExecutor(threads) as pool:
            rates, right = zip(*pool.map(loop, range(threads)), strict=True)
        return 1 / sum(rates), right

    return Side(f"MKL tpsv on {threads} thread{'s' * (threads > 1)}", turn, all)
