"""The frames of a job that is too large for one message. Each such job has a stream of its own."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from linalgd import _encoding, _errors, _wire
from linalgd._call import traceparent
from linalgd._plan import Plan, Reply, decode_inline
from linalgd._tensor import LAYOUTS, Payload, byte_view, dtype_name

_FRAME_OVERHEAD = 64


class Exchange:
    """Gives the frames to send and takes those received. It does no I/O."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._trace = b""
        self._reply: Reply | None = None
        self._unfilled: deque[memoryview] = deque()
        self.message_limit = _wire.SMALLEST_MESSAGE_LIMIT

    def read_headers(self, headers: Iterable[tuple[str, Any]] | None) -> None:
        for key, value in headers or ():
            if key == "linalgd-max-message-bytes":
                self.message_limit = min(int(value), _wire.LARGEST_MESSAGE)
            elif key == "linalgd-traces":  # An earlier server would refuse the field.
                self._trace = _wire.Job(traceparent=traceparent.get()).SerializeToString()

    def frames(self) -> Iterator[bytes]:
        """To be read after the headers, and only as fast as the connection takes them."""
        yield _encoding.job_frame(self._plan.encode(chunked=True) + self._trace)
        payloads = [payload for _, payload in self._plan.inline if payload.array.size]
        unsent = sum(payload.array.nbytes for payload in payloads)
        for payload in payloads:
            for piece in payload.pieces(self.message_limit - _FRAME_OVERHEAD):
                unsent -= len(piece)
                yield _encoding.chunk_frame(piece, last=not unsent)

    def receive(self, frame: bytes) -> Reply | None:
        """Returns the reply once it is complete."""
        response = _wire.StreamResponse.FromString(frame)
        kind = response.WhichOneof("frame")
        if kind == "error":
            raise _errors.from_message(response.error)
        if kind == "result":
            result = response.result
            self._reply = Reply(result, [self._allocate(tensor) for tensor in result.tensors])
        elif kind == "chunk":
            self._fill(memoryview(response.chunk.data))
            if response.chunk.last and self._unfilled:
                raise _errors.bad_reply("its chunks end early")
        # A drain notice needs no action: this job is still answered, and the next has a new stream.
        return None if self._unfilled else self._reply

    def _allocate(self, tensor: _wire.Message) -> Payload:
        if not tensor.chunked:
            return decode_inline(tensor)
        dtype = dtype_name(tensor.dtype)
        array = np.empty(tuple(tensor.shape), LAYOUTS[dtype])
        if array.size:
            self._unfilled.append(byte_view(array))
        return Payload(dtype, array)

    def _fill(self, data: memoryview) -> None:
        while data:
            if not self._unfilled:
                raise _errors.bad_reply("its chunks hold more than its tensors")
            target = self._unfilled.popleft()
            count = min(len(target), len(data))
            target[:count] = data[:count]
            data = data[count:]
            if count < len(target):
                self._unfilled.appendleft(target[count:])


def unanswered(address: str) -> _errors.Error:
    return _errors.unreachable(f"{address}: the stream ended before the job was answered")
