"""Solves as Arrow Flight actions: the lightest of its calls, with no schema to exchange."""

import threading

import numpy as np
import pyarrow
from pyarrow import flight

from bench.peers.launch import announce
from bench.peers.solver import make_solver


class Solver(flight.FlightServerBase):
    def __init__(self, address, solve, solves_at_once):
        self._solve = solve
        self._slots = threading.Semaphore(solves_at_once)  # Flight gives each call a thread.
        super().__init__(f"grpc://{address}")

    def do_action(self, context, action):
        with self._slots:
            return [pyarrow.py_buffer(self._solve(np.frombuffer(action.body, "float32")[None]))]


def serve(address, solves_at_once, **solver):
    server = Solver(address, make_solver(**solver), solves_at_once)
    announce()
    server.serve()
