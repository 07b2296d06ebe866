"""A poller does not work through one stream's backlog before all else.

The server is paused while the requests are sent, so only the order of its work decides.
"""

import gzip
import os
import signal
from contextlib import contextmanager

from support.http2 import Http2Client, framed
from support.messages import KIB, argmin_job
from support.protos import pb

ONE_POLLER = ("--threads", 2)
ROW = [3.0, 1, 2]


@contextmanager
def paused(server):
    os.kill(server.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, server.pid, os.WSTOPPED)
    yield
    os.kill(server.pid, signal.SIGCONT)


def frame(**fields):
    return framed(pb.StreamRequest(**fields).SerializeToString())


def test_another_connection_overtakes_a_backlog(serve):
    server, stub = serve(*ONE_POLLER)
    resident = stub.put(ROW)
    backlog = frame(tag=1, cancel=pb.Cancel()) * 800 + frame(tag=2, job=argmin_job(resident))
    with Http2Client(server.address) as busy, Http2Client(server.address) as other:
        stream = busy.start("ExecuteStream")
        for client in (busy, other) * 2:  # The second time, acknowledgements are through as well.
            client.ping()
        with paused(server):
            busy.send(stream, backlog)
            other.ask("DeleteTensor", pb.DeleteTensorRequest(id=resident))
        busy.read_until(lambda: busy.replying[stream])
        (reply,) = busy.receive(stream, 0)
    assert pb.StreamResponse.FromString(reply).error.reason == "TENSOR_MISSING"


def test_another_connection_overtakes_a_slow_parse(serve):
    server, stub = serve(*ONE_POLLER)
    resident = stub.put(ROW)
    job = argmin_job(resident)
    count = 12_000_000
    listed = pb.Tensor(dtype=pb.DTYPE_INT8, shape=[count], ints=bytes(count))
    job.inputs.add(name="listed", tensor=listed)
    packed = gzip.compress(pb.StreamRequest(tag=1, job=job).SerializeToString())
    with Http2Client(server.address) as slow, Http2Client(server.address) as other:
        stream = slow.start("ExecuteStream")
        for client in (slow, other) * 2:
            client.ping()
        with paused(server):
            slow.send(stream, framed(packed))
            other.ask("DeleteTensor", pb.DeleteTensorRequest(id=resident))
        slow.read_until(lambda: slow.replying[stream])
        (reply,) = slow.receive(stream, 0)
    assert pb.StreamResponse.FromString(reply).error.reason == "TENSOR_MISSING"


def test_replies_leave_before_the_backlog_ends(serve):
    server, _ = serve(*ONE_POLLER, "--max-message-bytes", 64 * KIB)
    jobs = b"".join(frame(tag=tag, job=argmin_job(ROW)) for tag in range(400))
    with Http2Client(server.address) as client:
        stream = client.start("ExecuteStream")
        client.ping()
        with paused(server):
            # The oversized frame ends the stream, and with it every reply that was held back.
            client.send(stream, jobs + framed(bytes(65 * KIB)))
        client.read_until(lambda: stream in client.ended)
        assert len(client.receive(stream, 0)) > 100
