"""Many clients of one server, against the same cores solving in process."""

from tempfile import TemporaryDirectory

from bench.clients import column, sdk_client
from bench.local_mkl import load_mkl, looping
from bench.results import Comparison, Suite
from bench.timing import take_turns
from bench.workload import CLIENTS, make_workload
from support.server import Server

METHOD = """\
{clients} clients each send one float32 right-hand side at a time against a resident packed matrix
of order {n}, for {seconds} s a turn: `linalgctl bench`, and a server with default flags on the same
cores. The peer is two threads that each loop MKL's tpsv over one shared matrix, with no socket.
Times are the inverse of the throughput."""


def run(rounds, n=4096, seconds=1):
    mkl = load_mkl(n)
    suite = Suite(METHOD.format(clients=CLIENTS, n=n, seconds=seconds), {"MKL": str(mkl)})
    peer = looping(mkl, make_workload(n), threads=2, seconds=seconds)
    load = {"n": n, "clients": CLIENTS, "seconds": seconds}
    with (
        TemporaryDirectory() as folder,
        Server() as tcp,
        Server("--listen", f"unix:{folder}/socket") as unix,
    ):
        targets = {
            sdk_client("TCP, one connection", tcp.address, **load): 2,
            sdk_client("Unix socket, one connection", unix.address, **load): None,
            sdk_client("TCP, a connection each", tcp.address, connections=CLIENTS, **load): None,
        }
        local, *remote = take_turns("remote", [peer, *targets], rounds)
    for (side, target), turns in zip(targets.items(), remote, strict=True):
        ours = column(turns, "per_job")
        suite.comparisons.append(Comparison(side.name, peer.name, ours, local, target))
    return suite
