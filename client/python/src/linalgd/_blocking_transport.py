"""Single attempts over gRPC's blocking API. Nothing here ever suspends."""

import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent import futures
from typing import Any, TypeVar

import grpc

from linalgd import _errors, _fork
from linalgd._call import traceparent
from linalgd._credentials import Credentials
from linalgd._plan import Reply
from linalgd._settings import Settings
from linalgd._stream import Exchange, unanswered
from linalgd._transport import Connection, time_left

T = TypeVar("T")

_CLOSING_SECONDS = 1.0  # How long `close` waits for the background threads.


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that awaits only this transport."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking call was suspended")


class BlockingTransport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._connections: set[Connection] = set()
        self._threads: set[threading.Thread] = set()
        self._closed = threading.Event()

    def check_usable(self) -> None:
        _fork.check()
        if self._closed.is_set():
            raise _errors.closed()

    def connect(self, address: str, credentials: Credentials, authority: str | None) -> Connection:
        with self._lock:
            self.check_usable()
            connection = Connection(grpc, address, credentials, authority)
            self._connections.add(connection)
        return connection

    async def disconnect(self, connection: Connection) -> None:
        with self._lock:
            if connection not in self._connections:
                return
            self._connections.remove(connection)
        _close(connection)

    async def unary(
        self,
        connection: Connection,
        method: str,
        encode: Callable[[], bytes],
        deadline: float,
        route: str | None,
    ) -> bytes:
        invoke = connection.unary[method]
        request, metadata = encode(), self._settings.metadata(route, traceparent.get())
        try:
            answer: bytes = invoke(request, time_left(deadline), metadata)
        except grpc.RpcError as failure:
            raise _errors.from_rpc(failure, connection.label) from None
        except ValueError:
            self.check_usable()  # Another thread may have closed the channel.
            raise
        return answer

    async def stream(
        self, connection: Connection, exchange: Exchange, deadline: float, route: str | None
    ) -> Reply:
        invoke = connection.stream
        has_headers = threading.Event()

        def frames() -> Iterator[bytes]:  # Runs on a thread of gRPC's.
            has_headers.wait()
            yield from exchange.frames()

        call = None
        try:
            call = invoke(frames(), time_left(deadline), self._settings.metadata(route))
            exchange.read_headers(call.initial_metadata())
            has_headers.set()
            for frame in call:
                if reply := exchange.receive(frame):
                    return reply
        except grpc.RpcError as failure:
            raise _errors.from_rpc(failure, connection.label) from None
        except ValueError:
            self.check_usable()
            raise
        finally:
            if call is not None:
                call.cancel()
            has_headers.set()
        raise unanswered(connection.label)

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        def run() -> None:
            self._threads.add(threading.current_thread())
            try:
                complete(work())
            finally:
                self._threads.remove(threading.current_thread())

        threading.Thread(target=run, name="linalgd", daemon=True).start()

    async def offload(self, work: Callable[[], T]) -> T:
        return work()

    async def sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    async def wait(self, future: futures.Future[None], seconds: float) -> None:
        futures.wait([future], seconds)

    def close(self) -> None:
        if _fork.in_forked_child():
            return  # The connections are the parent's.
        with self._lock:
            self._closed.set()
            connections, self._connections = self._connections, set()
        for connection in connections:
            _close(connection)
        # A fork may come next, and one of them may still be closing an older connection.
        end = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads.copy():
            thread.join(max(end - time.monotonic(), 0))


def _close(connection: Connection) -> None:
    connection.channel.close()
    _fork.note_closed()
