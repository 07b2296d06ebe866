"""Many callers of `lu_solve` on one resident factor, against the same cores looping MKL's getrs."""

import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_void_p
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import scipy.linalg

import linalgd
from bench.clients import bare_client, column, write_calls
from bench.results import Comparison
from bench.systems import Systems, padded
from bench.timing import Side, checked_turn, take_turns, timed
from bench.workload import CLIENTS, is_close
from support.messages import one_step
from support.protos import pb

THREADS = 2


def looping_getrs(mkl, a, b, x, trans, seconds):
    """A turn gives the inverse of the threads' joint throughput. With `trans` it factors aᵀ."""
    lu, pivots = scipy.linalg.lu_factor(a.T if trans else a)
    columns, pivots = padded(lu.T), pivots + 1
    n, stride = (byref(c_int(size)) for size in (len(a), columns.strides[0] // a.itemsize))

    def getrs(out):
        matrix, rows, side = (c_void_p(y.ctypes.data) for y in (columns, pivots, out))
        flag, one, info = b"T" if trans else b"N", byref(c_int(1)), byref(c_int())
        mkl.function("sgetrs")(flag, n, one, matrix, stride, rows, side, n, info)

    def loop(case):
        spent, solves, right = 0, 0, True
        end = time.perf_counter() + seconds
        while not solves or time.perf_counter() < end:
            case = (case + THREADS) % CLIENTS
            out = b[case].copy()
            spent += timed(partial(getrs, out))[0]
            right &= is_close(out, x[case])
            solves += 1
        return solves / spent, right

    def turn():
        with ThreadPoolExecutor(THREADS) as pool:
            rates, right = zip(*pool.map(loop, range(THREADS)), strict=True)
        return 1 / sum(rates), right

    return Side(f"MKL getrs on {THREADS} threads, by {'rows' if trans else 'columns'}", turn, all)


def compare_callers(mkl, address, rounds, n, seconds):
    systems = Systems(n, CLIENTS, "float32")
    a, x = systems.full()[np.random.default_rng(0).permutation(n)], systems.solution.T.copy()
    b = x @ a.T
    with linalgd.connect(address) as client:
        job = client.job()
        factors = [job.keep(output) for output in job.lu_factor(a)]
        job.run()
    jobs = [one_step("lu_solve", [*(handle.id for handle in factors), side]) for side in b]
    frames = [pb.StreamRequest(tag=tag, job=job) for tag, job in enumerate(jobs, 1)]
    peers = [looping_getrs(mkl, a, b, x, trans, seconds) for trans in (False, True)]
    peer = min(peers * 2, key=partial(checked_turn, "a trial"))
    work = f"{CLIENTS} callers of lu_solve, n = {n}"
    with TemporaryDirectory() as folder:
        calls = write_calls(folder, "/linalgd.v1.Linalg/ExecuteStream", frames, x, stream=True)
        ours = bare_client("linalgd", address, calls, clients=CLIENTS, seconds=seconds)
        remote, local = take_turns(work, [ours, peer], rounds)
    return Comparison(work, peer.name, column(remote, "per_job"), local, 2)
