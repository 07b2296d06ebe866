"""What this machine allows: its peak of multiply-adds, and how fast it reads so many bytes."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np

from bench import native
from bench.results import Limit, Suite, Table

TRIALS = 9
TRIAL_BYTES = 400 << 20
MEBIBYTES = [8, 32, 128, 512]

METHOD = f"""\
The best of {TRIALS} trials. Multiply-adds are float32, in registers. Threads read their own parts
of one array again and again, in one stream or in several, whichever is faster."""


def _least_seconds(timers):
    """Of the slowest of the timers, which run at once."""
    with ThreadPoolExecutor(len(timers)) as pool:
        return min(max(pool.map(lambda timer: timer(), timers)) for _ in range(TRIALS))


@cache
def multiply_adds_a_second(threads):
    count = 10**8
    return (
        threads * count / _least_seconds([partial(native.time_multiply_adds, count, 5)] * threads)
    )


@cache
def bytes_a_second(size, threads):
    parts = [native.aligned(np.ones(size // threads // 4, "float32")) for _ in range(threads)]
    repeats = 2 + TRIAL_BYTES // size
    return size / min(
        _least_seconds([partial(native.time_read, part, repeats, in_streams) for part in parts])
        for in_streams in (False, True)
    )


def limit(threads, size, multiply_adds=0, dtype="float32"):
    """Whichever binds, for work that must read `size` bytes."""
    arithmetic = multiply_adds * np.dtype(dtype).itemsize / 4 / multiply_adds_a_second(threads)
    memory = size / bytes_a_second(size, threads)
    return Limit("arithmetic", arithmetic) if arithmetic > memory else Limit("memory", memory)


def run(_rounds):
    reads = [f"GB/s from {size} MiB" for size in MEBIBYTES]
    table = Table(["Threads", "Billion multiply-adds a second", *reads])
    for threads in (1, 2):
        rates = [multiply_adds_a_second(threads)]
        rates += [bytes_a_second(size << 20, threads) for size in MEBIBYTES]
        table.rows.append([str(threads), *(f"{rate / 1e9:.1f}" for rate in rates)])
    return Suite(METHOD, {"linalgd's SIMD target": native.simd_target()}, tables=[table])
