"""The Python SDK on small jobs, against a bare generated stub."""

import asyncio
from contextlib import closing
from functools import partial

import grpc
import numpy as np

import linalgd
from bench.results import Suite
from bench.timing import Side, compare, timed
from bench.workload import CLIENTS, is_close, make_workload
from support.protos import pb
from support.server import Server

METHOD = """\
{calls} float32 solves a turn, against a resident packed matrix of order {n}, over loopback TCP. The
peer calls SolveTriangular as generated code does, with no deadline: it builds the request from a
NumPy array, and makes an array of the reply. Times are for each job."""


class BareStub:
    def __init__(self, channel, matrix_id):
        self._matrix_id = matrix_id
        self._solve = channel.unary_unary(
            "/linalgd.v1.Linalg/SolveTriangular",
            pb.SolveTriangularRequest.SerializeToString,
            pb.SolveTriangularResponse.FromString,
            _registered_method=True,
        )

    def solve(self, b):
        return self._decode(self._solve(self._encode(b)))

    async def solve_async(self, b):
        return self._decode(await self._solve(self._encode(b)))

    def _encode(self, b):
        tensor = pb.Tensor(dtype=pb.DTYPE_FLOAT32, shape=b.shape, data=b.tobytes())
        return pb.SolveTriangularRequest(
            a=pb.Input(id=self._matrix_id), b=pb.Input(tensor=tensor), triangle=pb.TRIANGLE_LOWER
        )

    @staticmethod
    def _decode(reply):
        return np.frombuffer(reply.x.data, np.float32).reshape(reply.x.shape)


def one_caller(solve, right_sides):
    return [solve(b) for b in right_sides]


def in_tasks(loop, tasks, solve, right_sides):
    async def task(share):
        return [await solve(b) for b in share]

    async def all_tasks():
        return await asyncio.gather(*map(task, np.array_split(right_sides, tasks)))

    return [x for share in loop.run_until_complete(all_tasks()) for x in share]


def run(rounds, n=32, calls=3200):
    suite = Suite(METHOD.format(calls=calls, n=n), {"grpcio": grpc.__version__})
    workload = make_workload(n)
    b, x = (np.resize(rows, (calls, n)) for rows in (workload.b, workload.x))

    def add_row(work, drive, sdk_solve, stub_solve):
        def side(name, solve):
            def turn():
                seconds, answers = timed(partial(drive, solve, b))
                return seconds / calls, answers

            return Side(name, turn, partial(is_close, expected=x))

        ours = side("the SDK", lambda b: sdk_solve(matrix, b, lower=True))
        suite.comparisons.append(compare(work, ours, side("bare stub", stub_solve), rounds, 0.8))

    with Server() as server, closing(asyncio.new_event_loop()) as loop:
        address = server.address
        with linalgd.connect(address) as client, grpc.insecure_channel(address) as channel:
            matrix = client.put(workload.packed)
            stub = BareStub(channel, matrix.id)
            add_row("blocking, one caller", one_caller, client.solve_triangular, stub.solve)

        asyncio.set_event_loop(loop)
        client, channel = linalgd.aio.connect(address), grpc.aio.insecure_channel(address)
        solvers = client.solve_triangular, BareStub(channel, matrix.id).solve_async
        add_row("asyncio, one task", partial(in_tasks, loop, 1), *solvers)
        add_row(f"asyncio, {CLIENTS} tasks", partial(in_tasks, loop, CLIENTS), *solvers)
        loop.run_until_complete(asyncio.gather(client.close(), channel.close()))
    return suite
