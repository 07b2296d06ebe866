"""A large input sent inline to an argmin, against Arrow Flight doing the same."""

from functools import partial
from statistics import median

import numpy as np
import pyarrow
from pyarrow import flight

import linalgd
from bench.peers.launch import python_server
from bench.results import Suite, Table
from bench.timing import Side, compare, take_turns, timed
from bench.tuning import best_settings, describe, one_of
from support.server import Server

METHOD = """\
{mebibytes} MiB of float32, in rows of {columns}, go from a NumPy array over loopback TCP, and each
row's argmin comes back. Ours is one call of the Python SDK to a server with default flags. The peer
is one call of pyarrow's client, which sends the array without copying it, to pyarrow's server,
which runs NumPy's argmin on each batch as it arrives."""

COLUMNS = 4096
OPTIONS = [
    one_of(batch_kib=[1024, 256, 512, 2048, 4096, 16384]),
    one_of(call=["do_put", "do_exchange"]),
]


def flight_argmin(client, x, batch_kib, call):
    row_type = pyarrow.list_(pyarrow.float32(), x.shape[1])
    rows = pyarrow.FixedSizeListArray.from_arrays(pyarrow.array(x.ravel()), type=row_type)
    table, descriptor = pyarrow.table({"x": rows}), flight.FlightDescriptor.for_command("argmin")
    if call == "do_put":
        writer, reader = client.do_put(descriptor, table.schema)
    else:
        writer, reader = client.do_exchange(descriptor)
        writer.begin(table.schema)
    with writer:
        writer.write_table(table, max_chunksize=(batch_kib << 10) // x[0].nbytes)
        writer.done_writing()
        reply = reader.read() if call == "do_put" else reader.read_chunk().app_metadata
    return np.frombuffer(reply, "int64")


def run(rounds, mebibytes=256):
    suite = Suite(METHOD.format(mebibytes=mebibytes, columns=COLUMNS))
    x = np.random.default_rng(0).random(mebibytes << 18, "float32").reshape(-1, COLUMNS)
    is_right = partial(np.array_equal, x.argmin(axis=1))
    with (
        Server() as server,
        linalgd.connect(server.address) as client,
        python_server("flight_argmin") as address,
        flight.connect(f"grpc://{address}") as flight_client,
    ):

        def flight_side(settings):
            call = partial(flight_argmin, flight_client, x, **settings)
            return Side("Arrow Flight", partial(timed, call), is_right)

        def trial(settings):
            return median(*take_turns("a trial", [flight_side(settings)], 5))

        settings = best_settings(OPTIONS, trial)
        suite.settings[f"Arrow Flight {pyarrow.__version__}"] = describe(settings, OPTIONS)
        ours = Side("linalgd", partial(timed, partial(client.argmin, x)), is_right)
        row = compare(f"argmin of {mebibytes} MiB", ours, flight_side(settings), rounds, 1)
    rates = [f"{mebibytes / median(s):.0f}" for s in (row.our_seconds, row.peer_seconds)]
    suite.tables.append(Table(["Our MiB a second", "Its MiB a second"], [rates]))
    suite.comparisons.append(row)
    return suite
