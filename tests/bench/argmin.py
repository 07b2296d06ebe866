"""argmin of each row against NumPy and a plain read."""

from functools import partial

import numpy as np

from bench import limits, native
from bench.results import Suite
from bench.timing import compare, mean_of, repeated

IN_CACHE, IN_MEMORY = 2**22, 2**24  # Elements, for a last cache of some tens of MiB.
ONE_ROW = None
# Widths that just spill into another vector are the hardest.
NARROW = [8, 9, 12, 16, 17, 24, 32, 33, 48, 64]
WIDE = [1024, 4096, 65536, ONE_ROW]

METHOD = """\
The least of each row of normal random numbers, on one thread. Ours is called from a C loop, through
the device interface. NumPy writes to an array that it already has. Each timed turn follows an
untimed one of the same side."""


def contests():
    """Each is a dtype, a count of elements, the widths, whether the peer is NumPy, and a target."""
    yield "float32", IN_CACHE, NARROW, True, 5
    yield "float16", IN_CACHE, [2, 4, *NARROW, 65, 100, 256, *WIDE], True, 20
    for dtype in ("float32", "float16"):
        for size in (IN_CACHE, IN_MEMORY):
            yield dtype, size, WIDE, False, 0.8


def sides(x):
    """Ours and NumPy's."""
    wide = x.astype("float32")
    expected = (wide == wide.min(1, keepdims=True)).argmax(1)
    out, is_right = native.aligned(expected), partial(np.array_equal, expected)
    return (
        repeated("linalgd", partial(native.time_argmin, x, out), out, is_right),
        repeated("NumPy", mean_of(partial(x.argmin, 1, out)), out, is_right),
    )


def run(rounds):
    suite = Suite(METHOD, {"linalgd's SIMD target": native.simd_target(), "NumPy": np.__version__})
    numbers = np.random.default_rng(0).standard_normal(IN_MEMORY, "float32")
    for dtype, size, widths, against_numpy, target in contests():
        elements = native.aligned(numbers[:size].astype(dtype))
        for width in widths:
            columns = width or size
            x = elements[: size - size % columns].reshape(-1, columns)
            ours, numpy = sides(x)
            peer = numpy if against_numpy else native.plain_read(x)
            work = f"{dtype}, {len(x):,} x {columns:,}"
            row = compare(work, ours, peer, rounds, target)
            suite.comparisons.append(row.within(limits.limit(1, elements.nbytes)))
    return suite
