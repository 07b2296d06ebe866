"""Elementwise operations, moves and casts against memcpy, NumPy and ml_dtypes."""

import ctypes
from functools import partial

import ml_dtypes
import numpy as np

import linalgd
from bench.results import Suite
from bench.timing import Side, compare, timed
from support.server import Server

METHOD = """\
{size:,} elements on one thread. Our time is the kernel time in the job's report, from a server
with resident inputs. A peer is timed in process, and writes to an array that it already has.
memcpy moves as many bytes as the operation does, counting those read and those written on both
sides. Each timed call follows an untimed one of the same kind."""

ELEMENTWISE = ["add", "subtract", "multiply", "divide", "minimum", "maximum"]


def same_bits(expected, arrays):
    return all(
        (a.dtype, a.shape) == (b.dtype, b.shape) and a.tobytes() == b.tobytes()
        for a, b in zip(expected, arrays, strict=True)
    )


def on_server(client, op, inputs, expected, **attributes):
    handles = [client.put(x) for x in inputs]

    def turn():
        job = client.job()
        outputs = job.call(op, *handles, outputs=len(expected), **attributes)
        job.run()
        answer = job.run(*outputs) if len(expected) > 1 else [job.run(outputs)]
        return job.report.kernel_seconds, answer

    return Side("linalgd", turn, partial(same_bits, expected))


def in_process(name, write, expected):
    """`write(out)` is the peer."""
    out = np.empty_like(expected)

    def turn():
        out.view("uint8").fill(0)  # So that the last turn's answer cannot pass for this one's.
        write(out)
        seconds, _ = timed(lambda: write(out))
        return seconds, [out]

    return Side(name, turn, partial(same_bits, [expected]))


def memcpy(rng, bytes_moved):
    source = rng.integers(1, 256, bytes_moved // 2, "uint8")
    libc_memcpy = ctypes.CDLL(None).memcpy
    libc_memcpy.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
    return in_process(
        "memcpy", lambda out: libc_memcpy(out.ctypes.data, source.ctypes.data, out.nbytes), source
    )


def memory_bound_cases(a, b):
    """Each is a title, an operation, its inputs, its outputs and its attributes."""
    scalar = np.float32(1.5)
    for op in ELEMENTWISE:
        yield op, op, [a, b], [getattr(np, op)(a, b)], {}
    yield "multiply by a scalar", "multiply", [a, scalar], [a * scalar], {}
    table = a.reshape(-1, 1000)
    yield "add a row to each", "add", [table, b[:1000]], [table + b[:1000]], {}
    yield "fill", "fill", [scalar], [np.full_like(a, scalar)], {"shape": a.shape}
    yield "interleave", "interleave", [a, b], np.split(np.stack([a, b], -1).ravel(), 2), {}
    joined = np.concatenate([a, b])
    yield "deinterleave", "deinterleave", [a, b], [joined[::2], joined[1::2]], {}


def contests(client, size):
    """Each is a title, our side, the peer's, and the target."""
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, size), "float32")
    for title, op, inputs, outputs, attributes in memory_bound_cases(a, b):
        peer = memcpy(rng, sum(x.nbytes for x in inputs + outputs))
        yield f"float32 {title}", on_server(client, op, inputs, outputs, **attributes), peer, 0.85

    halves = [a.astype("float16"), b.astype("float16")]
    total = np.add(*halves, dtype="float64").astype("float16")
    peer = in_process("NumPy", lambda out: np.add(*halves, out=out), total)
    yield "float16 add", on_server(client, "add", halves, [total]), peer, 10

    casters = {"float16": "NumPy", "float8_e4m3fn": "ml_dtypes", "float8_e5m2": "ml_dtypes"}
    for dtype, name in casters.items():
        rounded = a.astype(dtype)
        peer = in_process(name, partial(np.copyto, src=a, casting="unsafe"), rounded)
        yield f"float32 to {dtype}", on_server(client, "cast", [a], [rounded], dtype=dtype), peer, 3


def run(rounds, size=4_000_000):
    suite = Suite(METHOD.format(size=size))
    with (
        Server("--device", "cpu", "--threads", 1) as server,
        linalgd.connect(server.address) as client,
    ):
        suite.settings = {
            "linalgd's SIMD target": client.info().cpu_target,
            "NumPy": np.__version__,
            "ml_dtypes": ml_dtypes.__version__,
        }
        for work, ours, peer, target in contests(client, size):
            suite.comparisons.append(compare(work, ours, peer, rounds, target))
    return suite
