"""Solves with many right-hand sides: our packed matrix against trsm on a full one."""

import os
from ctypes import c_float, c_void_p
from dataclasses import replace
from functools import lru_cache, partial

from bench import native
from bench.solve_contest import Contest, run_contests
from bench.systems import VARIANTS, Systems, padded
from bench.timing import checked_turn, mean_in_place, repeated

SIZES = [512, 1024, 2048, 4096, 8192]
RIGHT_HAND_SIDES = 32

METHOD = f"""\
{RIGHT_HAND_SIDES} right-hand sides, for each triangle and transpose. We read the tiled copy that
the server makes of a resident matrix. trsm has the full matrix, and b by rows or by columns,
whichever is faster for the case; both are padded, so that no stride is a power of two. It is called
from Python, and its copying of b is not timed. A turn starts once the other sides' idle threads
have stopped spinning."""

# The first of each pair in CBLAS: RowMajor, NoTrans, Upper, NonUnit and Left.
ROW_MAJOR, NO_TRANS, UPPER, NON_UNIT, LEFT = 101, 111, 121, 131, 141

full_matrix = lru_cache(maxsize=1)(Systems.full)


def resident(case):
    tiled = replace(case, packed=native.tiled_copy(case.variant, case.packed, len(case.b)))
    return tiled.side("linalgd", partial(native.time_solve, name="time_solve_tiled"), case.threads)


def trsm_side(library, case, by_rows):
    a, (lower, trans, unit) = full_matrix(case.systems), case.variant
    x = padded(case.b) if by_rows else padded(case.b.T).T
    # Read by rows, the matrix is its own transpose.
    flags = ROW_MAJOR + (not by_rows), LEFT, UPPER + (lower ^ by_rows), NO_TRANS + (trans ^ by_rows)
    arguments = [*flags, NON_UNIT + unit, *x.shape, c_float(1)]
    for array in (a, x):
        arguments += [c_void_p(array.ctypes.data), max(array.strides) // array.itemsize]
    solve = partial(library.routine("trsm", "float32"), *arguments)
    mean_seconds = mean_in_place(solve, x, case.b)
    return repeated(library.name, mean_seconds, x, case.systems.is_right, case.threads)


def trsm(library, case):
    layouts = [trsm_side(library, case, by_rows) for by_rows in (False, True)]
    return min(layouts * 2, key=partial(checked_turn, case.work))


def run(rounds):
    # MKL's threads then spin for 5 ms, not 200: still through any gap within a turn.
    os.environ["KMP_BLOCKTIME"] = "5"
    contests = [
        Contest(
            "float32",
            threads,
            SIZES,
            trial_sizes=[1024],
            ours=resident,
            peer=trsm,
            variants=[variant for variant in VARIANTS if not variant.unit],
            right_hand_sides=RIGHT_HAND_SIDES,
        )
        for threads in (1, 2)
    ]
    return run_contests(METHOD, contests, rounds, {"MKL": (1.3, 1), "OpenBLAS": (1.5, 1.5)})
