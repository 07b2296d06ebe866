"""Single attempts over gRPC's blocking API. Nothing here ever suspends."""

import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent import futures
from typing import Any, TypeVar

import grpc

from linalgd import _errors, _fork
from linalgd._credentials import Credentials
from linalgd._plan import Reply
from linalgd._settings import Settings
from linalgd._stream import Exchange, unanswered
from linalgd._transport import Connection, time_left

T = TypeVar("T")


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
        self._closed = threading.Event()

    def check_usable(self) -> None:
        _fork.check()
        if self._closed.is_set():
            raise _errors.closed()

    def connect(self, address: str, credentials: Credentials) -> Connection:
        with self._lock:
            self.check_usable()
            connection = Connection(grpc, address, credentials)
            self._connections.add(connection)
        return connection

    async def disconnect(self, connection: Connection) -> None:
        with self._lock:
            if connection not in self._connections:
                return
            self._connections.remove(connection)
        connection.channel.close()

    async def unary(
        self, connection: Connection, method: str, encode: Callable[[], bytes], deadline: float
    ) -> bytes:
        invoke = connection.unary[method]
        request = encode()
        try:
            answer: bytes = invoke(request, time_left(deadline), self._settings.metadata)
        except grpc.RpcError as failure:
            raise _errors.from_rpc(failure, connection.route) from None
        except ValueError:
            self.check_usable()  # Another thread may have closed the channel.
            raise
        return answer

    async def stream(self, connection: Connection, exchange: Exchange, deadline: float) -> Reply:
        invoke = connection.stream
        has_headers = threading.Event()

        def frames() -> Iterator[bytes]:  # Runs on a thread of gRPC's.
            has_headers.wait()
            yield from exchange.frames()

        call = None
        try:
            call = invoke(frames(), time_left(deadline), self._settings.metadata)
            exchange.read_headers(call.initial_metadata())
            has_headers.set()
            for frame in call:
                if reply := exchange.receive(frame):
                    return reply
        except grpc.RpcError as failure:
            raise _errors.from_rpc(failure, connection.route) from None
        except ValueError:
            self.check_usable()
            raise
        finally:
            if call is not None:
                call.cancel()
            has_headers.set()
        raise unanswered(connection.route)

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        threading.Thread(target=lambda: complete(work()), name="linalgd", daemon=True).start()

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
            connection.channel.close()
