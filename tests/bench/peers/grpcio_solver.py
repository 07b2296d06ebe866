"""The service that users write for themselves: grpcio around a BLAS call."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from bench.peers.launch import announce
from bench.peers.solver import make_solver


def serve(address, processes, threads, **solver):
    solve = make_solver(**solver)
    all_listening = multiprocessing.Barrier(processes)
    # Forked before gRPC starts, the processes share the matrix. They also share the port.
    for _ in range(processes - 1):
        if os.fork() == 0:
            break
    vector = grpc.protos("bench/peers/peers.proto").Vector

    def answer(request, context):
        return vector(data=solve(np.frombuffer(request.data, "float32")[None]).tobytes())

    server = grpc.server(ThreadPoolExecutor(threads), options=[("grpc.so_reuseport", 1)])
    handler = grpc.unary_unary_rpc_method_handler(
        answer, vector.FromString, vector.SerializeToString
    )
    server.add_registered_method_handlers("peers.Solver", {"Solve": handler})
    server.add_insecure_port(address)
    server.start()
    all_listening.wait()
    announce()
    server.wait_for_termination()
