"""Single attempts over gRPC's asyncio API."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import grpc

from linalgd import _errors, _fork, _wire
from linalgd._plan import Reply
from linalgd._retry import time_left
from linalgd._settings import Settings
from linalgd._stream import Exchange, unanswered
from linalgd._watchdog import Watchdog

# Further calls to an address wait, unencoded, so that a slow server cannot fill our memory.
_MAX_CALLS_IN_FLIGHT = 128


class _Connection:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self.channel = channel
        self.unary: dict[str, Any] = {
            method: channel.unary_unary(_wire.SERVICE + method) for method in _wire.UNARY_METHODS
        }
        self.stream: Any = channel.stream_stream(_wire.SERVICE + "ExecuteStream")
        self.slots = asyncio.Semaphore(_MAX_CALLS_IN_FLIGHT)
        self.open_streams: set[Any] = set()


class AsyncioTransport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connections: dict[str, _Connection] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._watchdog = Watchdog()
        self._closed = False

    def check_usable(self) -> None:
        _fork.check()
        if self._closed:
            raise _errors.closed()

    async def unary(
        self, address: str, method: str, encode: Callable[[], bytes], deadline: float
    ) -> bytes:
        connection = await self._take_slot(address, deadline)
        call = None
        try:
            seconds = time_left(deadline)
            call = connection.unary[method](
                encode(), timeout=seconds, metadata=self._settings.metadata
            )
            self._watchdog.watch(call, deadline)
            answer: bytes = await call
        except grpc.RpcError as failure:
            raise _errors.from_rpc(failure, address) from None
        except asyncio.CancelledError:
            self.check_usable()  # gRPC reports a closed channel as if the task were cancelled.
            time_left(deadline)
            raise
        finally:
            if call is not None:
                self._watchdog.forget(call)
            connection.slots.release()
        return answer

    async def stream(self, address: str, exchange: Exchange, deadline: float) -> Reply:
        connection = await self._take_slot(address, deadline)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(connection.slots.release)
            call = connection.stream(timeout=time_left(deadline), metadata=self._settings.metadata)
            cleanup.callback(call.cancel)
            connection.open_streams.add(call)
            cleanup.callback(connection.open_streams.remove, call)
            try:
                exchange.read_headers(await call.initial_metadata())
                cleanup.callback(asyncio.create_task(_upload(call, exchange)).cancel)
                async for frame in call:
                    if reply := exchange.receive(frame):
                        return reply
            except grpc.RpcError as failure:
                if failure.code() == grpc.StatusCode.INTERNAL:
                    time_left(deadline)  # gRPC's code for a write that the deadline cut short.
                raise _errors.from_rpc(failure, address) from None
            except asyncio.CancelledError:
                self.check_usable()
                raise
        raise unanswered(address)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, future: Future[None], seconds: float) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)

    async def close(self) -> None:
        if _fork.in_forked_child():
            return  # The connections are the parent's.
        self._closed = True
        connections, self._connections = self._connections, {}
        for connection in connections.values():
            for call in connection.open_streams:
                call.cancel()  # Closing the channel does not end them in every gRPC release.
            await connection.channel.close(None)
        self._watchdog.stop()

    async def _take_slot(self, address: str, deadline: float) -> _Connection:
        self.check_usable()
        loop = asyncio.get_running_loop()
        self._loop = self._loop or loop
        if loop is not self._loop:
            message = "an asyncio client belongs to the event loop of its first call"
            raise _errors.invalid("BAD_REQUEST", message)
        if address not in self._connections:
            self._connections[address] = _Connection(self._settings.open_channel(grpc.aio, address))
        connection = self._connections[address]
        if not connection.slots.locked():
            await connection.slots.acquire()
            return connection
        try:
            seconds = time_left(deadline)
            await asyncio.wait_for(connection.slots.acquire(), seconds)
        except asyncio.TimeoutError:
            raise _errors.expired(f"{address} was busy with this client's other calls") from None
        if self._closed:
            connection.slots.release()
            raise _errors.closed()
        return connection


async def _upload(call: Any, exchange: Exchange) -> None:
    # If the stream breaks, its reader learns why.
    with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
        for frame in exchange.frames():
            await call.write(frame)
        await call.done_writing()
