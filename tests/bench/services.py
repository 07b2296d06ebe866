"""Many clients of linalgd, against the same clients of services that one might deploy instead."""

from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import grpc
import numpy as np

from bench import native
from bench.clients import (
    bare_client,
    column,
    compare_figure,
    linalgd_calls,
    resident_id,
    sdk_client,
    write_calls,
)
from bench.peers import triton
from bench.peers.launch import python_server
from bench.results import Suite, Table, duration
from bench.timing import checked_turn, take_turns
from bench.tuning import best_settings, describe, one_of
from bench.workload import CLIENTS, make_workload
from support.server import Server

METHOD = """\
{clients} clients each send one float32 right-hand side at a time against a resident matrix of order
{n}, for {seconds} s a turn, on the cores that the server uses. One bare C++ client drives every
service. linalgd has its default flags and one connection. Each peer has the settings that gave it
the most throughput in short trials, its choice of BLAS included. Triton runs its dynamic batcher
and its Python back end. The targets are for our stream, against the peer with the most throughput.
The peers get one call for each job, as in our unary row."""

wire = grpc.protos("bench/peers/peers.proto")

BLAS = [
    one_of(library=["MKL as on Intel", "MKL", "OpenBLAS", "SciPy"]),
    one_of(order=["columns", "rows"]),
]
SINGLE_SOLVES = [one_of(routine=["tpsv", "trsv"]), *BLAS]
CONNECTIONS = one_of(connections=[1, CLIENTS])
GRPCIO_OPTIONS = [
    *SINGLE_SOLVES,
    # Only separate connections can reach separate processes.
    one_of(
        processes=[1, 1, 1, 2, 2, 4],
        threads=[2, 4, CLIENTS, 1, 2, 1],
        connections=[1, 1, 1, CLIENTS, CLIENTS, CLIENTS],
    ),
]
FLIGHT_OPTIONS = [*SINGLE_SOLVES, one_of(solves_at_once=[2, 4, CLIENTS]), CONNECTIONS]
TRITON_OPTIONS = [
    one_of(routine=["trsm", "tpsv"]),
    *BLAS,
    one_of(instances=[2, 2, 1, 1, 1], blas_threads=[1, 1, 1, 1, 2], max_batch=[16, 32, 16, 32, 32]),
    one_of(delay_us=[8000, 2000, 0]),
    CONNECTIONS,
]


class Peer(NamedTuple):
    name: str
    version: str
    serve: Callable  # A context manager of the matrix's file and the settings; gives the address.
    method: str
    request: Callable
    options: list


def triton_request(b):
    inputs = [{"name": "b", "datatype": "FP32", "shape": [1, len(b)]}]
    return wire.TritonRequest(model_name="solve", inputs=inputs, raw_input_contents=[b.tobytes()])


def peers():
    yield Peer(
        "grpcio with SciPy",
        f"{version('grpcio')} and {version('scipy')}",
        partial(python_server, "grpcio_solver"),
        "/peers.Solver/Solve",
        lambda b: wire.Vector(data=b.tobytes()),
        GRPCIO_OPTIONS,
    )
    yield Peer(
        "Arrow Flight",
        version("pyarrow"),
        partial(python_server, "flight_solver"),
        "/arrow.flight.protocol.FlightService/DoAction",
        lambda b: wire.FlightAction(type="solve", body=b.tobytes()),
        FLIGHT_OPTIONS,
    )
    yield Peer(
        "Triton",
        f"from nvidia-pytriton {triton.version()}",
        triton.server,
        "/inference.GRPCInferenceService/ModelInfer",
        triton_request,
        TRITON_OPTIONS,
    )


@contextmanager
def peer_side(peer, matrix, calls, settings, seconds):
    settings = dict(settings)
    load = {"clients": CLIENTS, "connections": settings.pop("connections")}
    with peer.serve(matrix=str(matrix), **settings) as address:
        checked_turn("warm-up", bare_client(peer.name, address, calls, seconds=seconds / 4, **load))
        yield bare_client(peer.name, address, calls, seconds=seconds, **load)


def trial(start, settings):
    with start(settings) as side:
        return checked_turn(f"a trial of {settings}", side).per_job


def our_sides(address, folder, workload, seconds):
    calls = partial(linalgd_calls, folder, resident_id(address, workload), workload.b, workload.x)
    load = {"clients": CLIENTS, "seconds": seconds}
    return [
        bare_client("linalgd, stream", address, calls(stream=True), **load),
        bare_client("linalgd, unary", address, calls(stream=False), **load),
        sdk_client("linalgd, from our SDK", address, n=len(workload.full), **load),
    ]


def summarize(suite, ours, theirs):
    """Each maps a side's name to its turns. The first of ours has the targets."""
    table = Table(["Service", "Solves a second", "p50", "p99"])
    for name, turns in (ours | theirs).items():
        per_job, p50, p99 = np.median(turns, axis=0)
        table.rows.append([name, f"{1 / per_job:.0f}", duration(p50), duration(p99)])
    suite.tables.append(table)

    best, *rest = sorted(theirs, key=lambda name: median(column(theirs[name], "per_job")))
    first, *others = ours
    rows = [(first, best, 3 if native.simd_target() == "AVX3" else 2.5, 1)]
    rows += [(first, peer, None, None) for peer in rest]
    rows += [(name, best, None, None) for name in others]
    for name, peer, *targets in rows:
        for figure, target in zip(("per_job", "p99"), targets, strict=True):
            row = compare_figure(figure, name, peer, ours[name], theirs[peer], target)
            suite.comparisons.append(row)


def run(rounds, n=4096, seconds=1):
    suite, workload = Suite(METHOD.format(clients=CLIENTS, n=n, seconds=seconds)), make_workload(n)
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        matrix = Path(folder, "matrix.npy")
        np.save(matrix, workload.full)
        theirs = []
        for peer in peers():
            calls = write_calls(folder, peer.method, map(peer.request, workload.b), workload.x)
            start = partial(peer_side, peer, matrix, calls, seconds=seconds)
            settings = best_settings(peer.options, partial(trial, start))
            suite.settings[f"{peer.name} {peer.version}"] = describe(settings, peer.options)
            theirs.append(stack.enter_context(start(settings)))
        ours = our_sides(stack.enter_context(Server()).address, folder, workload, seconds)
        turns = iter(take_turns("services", ours + theirs, rounds))
    summarize(suite, *({side.name: next(turns) for side in sides} for sides in (ours, theirs)))
    return suite
