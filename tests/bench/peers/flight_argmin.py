"""An Arrow Flight server that answers a stream of rows with the argmin of each."""

import numpy as np
import pyarrow
from pyarrow import flight

from bench.peers.launch import announce


def argmins(reader):
    found = []
    for batch, _ in reader:
        rows = batch.column(0).flatten().to_numpy().reshape(len(batch), -1)
        found.append(rows.argmin(axis=1))
    return pyarrow.py_buffer(np.concatenate(found))


class ArgMin(flight.FlightServerBase):
    def do_put(self, context, descriptor, reader, writer):
        writer.write(argmins(reader))

    def do_exchange(self, context, descriptor, reader, writer):
        writer.write_metadata(argmins(reader))


def serve(address):
    server = ArgMin(f"grpc://{address}")
    announce()
    server.serve()
