"""Small jobs, against a gRPC server that does nothing: the transport's ceiling."""

from contextlib import ExitStack
from tempfile import TemporaryDirectory

from bench.clients import bare_client, compare_figure, linalgd_calls, resident_id, sdk_client
from bench.peers.launch import echo_server
from bench.results import Suite
from bench.timing import take_turns
from bench.workload import CLIENTS, make_workload
from support.server import Server

METHOD = """\
Float32 solves against a resident packed matrix of order {n}, on one connection, for {seconds} s a
turn. The peer is a C++ gRPC server that sends each message back. Both get the same requests from
the same bare C++ client, except in the rows for our SDK, where linalgd's come from `linalgctl
bench`."""

ECHO = "do-nothing server"
# For each number of jobs in flight, the figure that matters and the paths' targets.
GOALS = {
    CLIENTS: ("per_job", {"stream": 0.8, "stream from our SDK": 0.7}),
    1: ("p50", {"stream from our SDK": 0.7}),
}


def run(rounds, n=32, seconds=0.4):
    suite, workload = Suite(METHOD.format(n=n, seconds=seconds)), make_workload(n)
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        tcp = stack.enter_context(Server()).address
        unix = stack.enter_context(Server("--listen", f"unix:{folder}/linalgd")).address
        tcp_echo = stack.enter_context(echo_server())
        unix_echo = stack.enter_context(echo_server(f"unix:{folder}/echo"))

        def bare_pair(address, echo_address, stream, load):
            matrix = resident_id(address, workload)
            solved = linalgd_calls(folder, matrix, workload.b, workload.x, stream)
            echoed = linalgd_calls(folder, matrix, workload.b, workload.b, stream)
            return (
                bare_client("linalgd", address, solved, **load),
                bare_client(ECHO, echo_address, echoed, **load),
            )

        for clients, (figure, targets) in GOALS.items():
            load = {"clients": clients, "seconds": seconds}
            ours, echo = bare_pair(tcp, tcp_echo, True, load)
            pairs = {
                "stream": (ours, echo),
                "stream from our SDK": (sdk_client("linalgd", tcp, n=n, **load), echo),
                "unary": bare_pair(tcp, tcp_echo, False, load),
                "stream, Unix socket": bare_pair(unix, unix_echo, True, load),
            }
            sides = list(dict.fromkeys(side for pair in pairs.values() for side in pair))
            turns = dict(zip(sides, take_turns("small", sides, rounds), strict=True))
            for path, pair in pairs.items():
                work, aim = f"{clients} in flight, {path}", targets.get(path)
                row = compare_figure(figure, work, ECHO, *map(turns.get, pair), aim)
                suite.comparisons.append(row)
    return suite
