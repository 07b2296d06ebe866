"""One tenant's throughput, against that of an earlier build of linalgd."""

import os
from pathlib import Path

from bench.clients import compare_figure, sdk_client
from bench.known_jobs import SERVER_FLAGS
from bench.timing import Side, compare, take_turns, timed
from bench.workload import CLIENTS
from support.server import Server
from support.stub import Stub

VARIABLE = "BENCH_EARLIER_LINALGD"
OURS, PEER = "linalgd", "earlier build"
LOADS = {
    f"remote, {CLIENTS} in flight": {"n": 4096, "clients": CLIENTS, "seconds": 1},
    f"small, {CLIENTS} in flight": {"n": 32, "clients": CLIENTS, "seconds": 0.4},
    "small, 1 in flight": {"n": 32, "clients": 1, "seconds": 0.4},
}


def named_program():
    """The earlier linalgd, or None if none is named."""
    if not (name := os.environ.get(VARIABLE)):
        return None
    program = Path(name).resolve()
    if not (program.is_file() and os.access(program, os.X_OK)):
        raise SystemExit(f"bench: {VARIABLE} is '{name}'; expected the path of a linalgd program")
    return program


def at_once(name, stub, jobs):
    """A Side that sends all of `jobs`, and waits for all of their answers."""

    def send():
        with stub.stream() as stream:
            for tag, known in enumerate(jobs, 1):
                stream.send_job(tag, known.job)
            return stream.answers(len(jobs))

    def is_right(answers):
        return all(known.is_right(answers[tag]) for tag, known in enumerate(jobs, 1))

    return Side(name, lambda: timed(send), is_right)


def compare_long(program, recipes, rounds):
    with (
        Server(*SERVER_FLAGS) as server,
        Server(*SERVER_FLAGS, program=program) as earlier,
        Stub(server.address) as our_stub,
        Stub(earlier.address) as its_stub,
    ):
        ours, its = ([recipe.upload(stub) for recipe in recipes] for stub in (our_stub, its_stub))
        loads = {f"{a.name}, alone": ([a], [b]) for a, b in zip(ours, its, strict=True)}
        loads["one long job of each kind, at once"] = ours, its
        return [
            compare(work, at_once(OURS, our_stub, a), at_once(PEER, its_stub, b), rounds, 0.95)
            for work, (a, b) in loads.items()
        ]


def compare_solves(program, rounds):
    rows = []
    with Server() as server, Server(program=program) as earlier:
        addresses = {OURS: server.address, PEER: earlier.address}
        for work, load in LOADS.items():
            sides = [sdk_client(name, address, **load) for name, address in addresses.items()]
            rows.append(compare_figure("per_job", work, PEER, *take_turns(work, sides, rounds), 1))
    return rows
