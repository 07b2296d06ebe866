"""Large packed solves with one right-hand side, on two threads."""

from bench.blas import Mkl
from bench.solve_contest import Contest, run_contests

SIZES = [4096, 8192]

METHOD = """\
As the suite solve, with two threads for each side. MKL decides whether its tpsv uses both. A turn
starts once the other side's idle threads have stopped spinning."""


def run(rounds):
    contests = [
        Contest(dtype, threads=2, sizes=SIZES, trial_sizes=[2048], libraries=[Mkl])
        for dtype in ("float32", "float64")
    ]
    return run_contests(METHOD, contests, rounds, {"MKL": (1.5, 1.5)})
