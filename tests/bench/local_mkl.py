"""What a caller has without a server: MKL's tpsv, looping in its own process."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bench import blas
from bench.native import Variant, aligned, time_tpsv
from bench.timing import Side, checked_turn
from bench.workload import CLIENTS, is_close, make_workload

# Solves in each visit to C, so that Python's share of the time is too small to see.
REPEATS = 16
# Packed by rows, a lower triangle is to BLAS the transpose of an upper one.
BY_COLUMNS, BY_ROWS = Variant(lower=True), Variant(lower=False, trans=True)


def load_mkl(n):
    return blas.load(blas.Mkl, partial(_probe, n))


def _probe(n, mkl):
    return looping(mkl, make_workload(n), threads=2, seconds=0.1).turn()[0]


def looping(mkl, workload, threads, seconds):
    """A turn gives the inverse of the threads' joint throughput.

    They share one matrix, packed by columns or by rows, whichever is faster.
    """
    sides = [_looping(mkl, workload, order, threads, seconds) for order in (BY_COLUMNS, BY_ROWS)]
    return min(sides * 2, key=partial(checked_turn, "a trial"))


def _looping(mkl, workload, order, threads, seconds):
    packed = workload.packed
    if order == BY_ROWS:
        packed = aligned(workload.full[np.tri(len(workload.full), dtype=bool)])

    def loop(case):
        x, spent, visits, right = np.empty_like(workload.x[0]), 0, 0, True
        end = time.perf_counter() + seconds
        while not visits or time.perf_counter() < end:
            case = (case + threads) % CLIENTS
            spent += time_tpsv(mkl, order, packed, workload.b[case], x, REPEATS)
            right &= is_close(x, workload.x[case])
            visits += 1
        return visits / spent, right

    def turn():
        with ThreadPoolExecutor(threads) as pool:
            rates, right = zip(*pool.map(loop, range(threads)), strict=True)
        return 1 / sum(rates), right

    name = f"MKL tpsv on {threads} thread{'s' * (threads > 1)}"
    return Side(f"{name}, by {'rows' if order == BY_ROWS else 'columns'}", turn, all)
