"""What the shared code needs of gRPC's blocking and asyncio APIs."""

import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from linalgd import _errors, _proxy, _wire
from linalgd._credentials import Credentials
from linalgd._plan import Reply
from linalgd._settings import open_channel
from linalgd._stream import Exchange

T = TypeVar("T")


class Connection:
    """A channel of `api`, which is `grpc` or `grpc.aio`."""

    def __init__(
        self, api: Any, address: str, credentials: Credentials, authority: str | None
    ) -> None:
        self.address = address
        self.label = f"{address} ({authority})" if authority else _proxy.describe(address)
        self.credentials = credentials
        self.channel = channel = open_channel(api, address, credentials, authority)
        self.unary: dict[str, Any] = {
            method: channel.unary_unary(_wire.SERVICE + method) for method in _wire.UNARY_METHODS
        }
        self.stream: Any = channel.stream_stream(_wire.SERVICE + "ExecuteStream")
        self.users = 0


class Transport(Protocol):
    """Single attempts, which raise `Error`. Deadlines are in `time.monotonic`'s seconds.

    However an attempt ends, so does its call. No two jobs share one, so that cancels the job.
    """

    def check_usable(self) -> None: ...

    def connect(
        self, address: str, credentials: Credentials, authority: str | None
    ) -> Connection: ...

    async def disconnect(self, connection: Connection) -> None: ...

    async def unary(
        self,
        connection: Connection,
        method: str,
        encode: Callable[[], bytes],
        deadline: float,
        route: str | None,
    ) -> bytes: ...

    async def stream(
        self, connection: Connection, exchange: Exchange, deadline: float, route: str | None
    ) -> Reply: ...

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs it in the background."""

    async def offload(self, work: Callable[[], T]) -> T:
        """Lets spawned work make a call that blocks."""

    async def sleep(self, seconds: float) -> None: ...

    async def wait(self, future: Future[None], seconds: float) -> None:
        """Returns when the future is done or the time is up."""


def time_left(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise _errors.expired("the call's timeout has passed")
    return seconds
