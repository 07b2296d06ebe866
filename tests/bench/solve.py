"""Packed solves with one right-hand side, on one thread."""

from dataclasses import replace
from functools import partial
from statistics import median

from bench import native
from bench.results import mean_case
from bench.solve_contest import Contest, run_contests

SIZES = [33, 64, 128, 256, 512, 1024, 2048, 4096, 8192]
# Matrices that fit in the first, the second and the last cache.
TRIAL_SIZES = [64, 256, 2048]
LAUNCH = "our launch"

METHOD = """\
Packed solves with one right-hand side, in all 8 variants. Every side is called from a C loop on the
same bytes, copies b and solves in place. Our launch is the same kernel through the device
interface, which adds look-ups, clock readings and the check of the pivots. Each timed turn follows
an untimed one of the same side, so a matrix that fits in a cache is there."""


def plain_read(case):
    return native.plain_read(case.packed)


def launch(case):
    return case.side(LAUNCH, partial(native.time_solve, name="time_solve_launch"), case.threads)


def add_launch_cost(suite):
    launches, mkl = ([c for c in suite.cases if c.peer == peer] for peer in (LAUNCH, "MKL"))
    pairs = zip(launches, mkl, strict=True)
    against_mkl = [replace(theirs, our_seconds=ours.peer_seconds) for ours, theirs in pairs]
    suite.comparisons.append(mean_case(f"geometric mean for {LAUNCH}", against_mkl))
    smallest = [case for case in launches if f"n = {SIZES[0]}," in case.work]
    extra = median(median(case.peer_seconds) - median(case.our_seconds) for case in smallest)
    suite.settings[f"What {LAUNCH} adds at n = {SIZES[0]}"] = f"{1e9 * extra:.0f} ns"


def run(rounds):
    contests = [
        Contest(dtype, 1, SIZES, TRIAL_SIZES, other_peers=[plain_read, launch])
        for dtype in ("float32", "float64")
    ]
    targets = {"MKL": (1.1, 0.9), "OpenBLAS": (1.3, None), "plain read": (None, None)}
    suite = run_contests(METHOD, contests, rounds, targets)
    add_launch_cost(suite)
    return suite
