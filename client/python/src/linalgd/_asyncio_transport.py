"""Single attempts over gRPC's asyncio API."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import grpc

from linalgd import _errors, _fork
from linalgd._call import traceparent
from linalgd._credentials import Credentials
from linalgd._plan import Reply
from linalgd._settings import Settings
from linalgd._stream import Exchange, unanswered
from linalgd._transport import Connection, time_left
from linalgd._watchdog import Watchdog

T = TypeVar("T")

# Further calls to an address wait, unencoded, so that a slow server cannot fill our memory.
_MAX_CALLS_IN_FLIGHT = 128


class AsyncioTransport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connections: set[Connection] = set()
        self._slots: defaultdict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_MAX_CALLS_IN_FLIGHT)
        )
        self._open_streams: set[Any] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._watchdog = Watchdog()
        self._closed = False

    def check_usable(self) -> None:
        _fork.check()
        if self._closed:
            raise _errors.closed()
        loop = asyncio.get_running_loop()
        self._loop = self._loop or loop
        if loop is not self._loop:
            message = "an asyncio client belongs to the event loop of its first call"
            raise _errors.invalid("BAD_REQUEST", message)

    def connect(self, address: str, credentials: Credentials, authority: str | None) -> Connection:
        self.check_usable()
        connection = Connection(grpc.aio, address, credentials, authority)
        self._connections.add(connection)
        return connection

    async def disconnect(self, connection: Connection) -> None:
        if connection not in self._connections:
            return
        self._connections.remove(connection)
        await connection.channel.close(None)
        # A fork needs grpc.aio to stop, which it does only when its channels are freed.
        del connection.channel, connection.unary, connection.stream
        _fork.note_closed()

    async def unary(
        self,
        connection: Connection,
        method: str,
        encode: Callable[[], bytes],
        deadline: float,
        route: str | None,
    ) -> bytes:
        slots = await self._take_slot(connection, deadline)
        call = None
        try:
            seconds = time_left(deadline)
            metadata = self._settings.metadata(route, traceparent.get())
            call = connection.unary[method](encode(), timeout=seconds, metadata=metadata)
            self._watchdog.watch(call, deadline)
            answer: bytes = await call
        except grpc.RpcError as failure:
            raise _errors.from_rpc(failure, connection.label) from None
        except asyncio.CancelledError:
            self.check_usable()  # gRPC reports a closed channel as if the task were cancelled.
            time_left(deadline)
            raise
        finally:
            if call is not None:
                self._watchdog.forget(call)
            slots.release()
        return answer

    async def stream(
        self, connection: Connection, exchange: Exchange, deadline: float, route: str | None
    ) -> Reply:
        slots = await self._take_slot(connection, deadline)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(slots.release)
            metadata = self._settings.metadata(route)
            call = connection.stream(timeout=time_left(deadline), metadata=metadata)
            cleanup.callback(call.cancel)
            self._open_streams.add(call)
            cleanup.callback(self._open_streams.remove, call)
            try:
                exchange.read_headers(await call.initial_metadata())
                cleanup.callback(asyncio.create_task(_upload(call, exchange)).cancel)
                async for frame in call:
                    if reply := exchange.receive(frame):
                        return reply
            except grpc.RpcError as failure:
                if failure.code() == grpc.StatusCode.INTERNAL:
                    time_left(deadline)  # gRPC's code for a write that the deadline cut short.
                raise _errors.from_rpc(failure, connection.label) from None
            except asyncio.CancelledError:
                self.check_usable()
                raise
        raise unanswered(connection.label)

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if not self._closed:
            task = asyncio.create_task(work())
            self._tasks.add(task)  # The loop holds tasks only weakly.
            task.add_done_callback(self._tasks.discard)

    async def offload(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, future: Future[None], seconds: float) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)

    async def close(self) -> None:
        if _fork.in_forked_child():
            return  # The connections are the parent's.
        self._closed = True
        for call in self._open_streams:
            call.cancel()  # Closing the channel does not end them in every gRPC release.
        for connection in list(self._connections):
            await self.disconnect(connection)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._watchdog.stop()

    async def _take_slot(self, connection: Connection, deadline: float) -> asyncio.Semaphore:
        slots = self._slots[connection.address]
        if not slots.locked():
            await slots.acquire()
        else:
            try:
                seconds = time_left(deadline)
                await asyncio.wait_for(slots.acquire(), seconds)
            except asyncio.TimeoutError:
                message = f"{connection.label} was busy with this client's other calls"
                raise _errors.expired(message) from None
        if self._closed:
            slots.release()
            raise _errors.closed()
        return slots


async def _upload(call: Any, exchange: Exchange) -> None:
    # If the stream breaks, its reader learns why.
    with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
        for frame in exchange.frames():
            await call.write(frame)
        await call.done_writing()
