"""Streams whose frames reach the server at the same moment."""

import time
from contextlib import ExitStack

from support.checks import wait_for_idle
from support.http2 import Http2Client, framed
from support.messages import argmin_job, to_array
from support.process import frozen
from support.protos import pb
from support.server import HANG_SECONDS


def job_frame(tag, x, *, compressed=False):
    request = pb.StreamRequest(tag=tag, job=argmin_job(x))
    return framed(request.SerializeToString(), compressed=compressed)


def answers(client, call, count):
    """The index that each tag gets, for as many as come."""
    found, deadline = {}, time.monotonic() + HANG_SECONDS
    while len(found) < count and time.monotonic() < deadline:
        for frame in map(pb.StreamResponse.FromString, client.receive(call, 1)):
            found[frame.tag] = to_array(frame.result.tensors[0])
    return found


def test_compressed_job_behind_plain_ones_needs_no_other_traffic(serve):
    server, _ = serve()
    # The first job wakes the poller, so that the second finds it busy. The third is small enough
    # to be the poller's too, but is still being parsed when the poller has run the second.
    listed = pb.Tensor(dtype=pb.DTYPE_INT8, shape=[30_000], ints=[1] * 29_999 + [0])
    frames = job_frame(1, [3.0, 1]) + job_frame(2, [1.0, 3]) + job_frame(3, listed, compressed=True)
    with Http2Client(server.address) as client:
        call = client.start("ExecuteStream", {"grpc-encoding": "gzip"})
        for _ in range(50):
            client.send(call, frames)
            assert answers(client, call, 3) == {1: 1, 2: 0, 3: 29_999}


def streams_admitted(server, connections, streams_each):
    frame = job_frame(1, [1.0])
    with ExitStack() as stack:
        clients = [stack.enter_context(Http2Client(server.address)) for _ in range(connections)]
        for client in clients:
            client.ping()
        with frozen(server):
            calls = [(client, client.start("ExecuteStream")) for client in clients * streams_each]
            for client, call in calls:
                client.send(call, frame)
        for client, call in calls:
            client.read_until(lambda c=client, n=call: c.replying[n] or n in c.ended)
        return sum(call not in client.ended for client, call in calls)


def test_streams_that_open_at_once_keep_to_the_limit(serve):
    # By the time that this many are open, several pollers are at work.
    server, _ = serve("--max-open-streams", 64, "--threads", 16)
    for _ in range(40):
        assert streams_admitted(server, 4, 32) == 64
        wait_for_idle(server)
