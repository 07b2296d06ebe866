"""One address: its connection, and whether it takes its turn at calls.

A late call may mean a frozen server or only a slow job. A probe, which is a GetServerInfo call in
the background, tells which: the replica sits out until it answers one.

A probe opens a new channel, which replaces the old one if it is answered. That is the only way to
have gRPC drop a frozen one among a DNS name's addresses (its new connection never gets ready), look
a name up without its own backoff of up to 120 s, or use new TLS files.
"""

import math
import threading
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from linalgd import _errors, _wire
from linalgd._credentials import CredentialFiles
from linalgd._errors import Error
from linalgd._plan import Reply
from linalgd._spread import Spread
from linalgd._stream import Exchange
from linalgd._transport import Connection, Transport

T = TypeVar("T")

_PROBE_TIMEOUT = 5.0
_PROBE_PAUSE = 0.25  # After a failure. A late call is followed by a probe at once.
# Between new channels, and between looks at the TLS files. Probes meanwhile use the old channel.
_RENEWAL_PAUSE = 1.0
# Unless a job was cancelled by its id, CANCELLED means a shutdown.
_DOWN = ("UNREACHABLE", "DRAINING", "CANCELLED")


def is_down(error: Error) -> bool:
    return error.reason in _DOWN and not _errors.is_cancelled_job(error)


class Replica:
    def __init__(
        self,
        address: str,
        transport: Transport,
        files: CredentialFiles,
        alone: bool,
        authority: str | None = None,
    ) -> None:
        """`authority` is the DNS name and port that `address` was found under."""
        self.address = address
        self.message_limit = _wire.SMALLEST_MESSAGE_LIMIT
        self.spread = Spread()
        self.avoided_since: float | None = None
        self.probing_since: float | None = None
        self._transport = transport
        self._files = files
        self._alone = alone
        self._authority = authority
        self._retired = False
        self._calls: dict[str, int] = {}  # In flight, by route.
        self._lock = threading.RLock()  # Collecting a coroutine runs its `finally` at any time.
        self._connection: Connection | None = None
        self._credentials = files.latest  # What the next channel gets.
        self._wants_channel = False
        self._next_probe = self._next_channel = -math.inf
        self._next_read = time.monotonic() + _RENEWAL_PAUSE

    def unary(
        self, method: str, encode: Callable[[], bytes], deadline: float, route: str | None = None
    ) -> Awaitable[bytes]:
        return self._attempt(self._transport.unary, route, method, encode, deadline)

    def stream(self, exchange: Exchange, deadline: float, route: str | None) -> Awaitable[Reply]:
        return self._attempt(self._transport.stream, route, exchange, deadline)

    def calls_in_flight(self, route: str) -> int:
        return self._calls.get(route, 0)

    def retire(self) -> None:
        """Closes its connection once the calls on it have ended."""
        self._retired = True
        self._replace(self._connection, None)

    def is_ready(self, now: float) -> bool:
        """Also starts a probe, if one is due. So an idle client does nothing."""
        if now >= self._next_read:
            self._next_read = now + _RENEWAL_PAUSE
            self._read_files()
        if self._wants_channel or self.avoided_since is not None:
            self._start_probe(now)
        return self.avoided_since is None and self.probing_since is None

    async def _attempt(
        self, send: Callable[..., Awaitable[T]], route: str | None, *arguments: Any
    ) -> T:
        connection = self._acquire()
        if route:
            self._count(route, 1)
        try:
            return await send(connection, *arguments, route)
        except Error as error:
            if error.reason == "EXPIRED":
                self._avoid(pause=0)
            elif is_down(error):
                self._avoid(_PROBE_PAUSE)
            if error.reason == "UNREACHABLE" and self._read_files(connection):
                # The old files may be the cause, which would be reported as beyond cure.
                raise _errors.unreachable(f"{connection.label}: the TLS files changed") from None
            raise
        except BaseException:
            self._avoid(pause=0)  # The caller's own timer, such as `asyncio.wait_for`, ran out.
            raise
        finally:
            if route:
                self._count(route, -1)
            self._release(connection)

    def _count(self, route: str, change: int) -> None:
        with self._lock:
            self._calls[route] = self._calls.get(route, 0) + change
            if not self._calls[route]:
                del self._calls[route]

    def _avoid(self, pause: float) -> None:
        with self._lock:
            self._wants_channel = True
            if self.avoided_since is None and not self._alone:
                self.avoided_since = time.monotonic()
                self._next_probe = self.avoided_since + pause

    def _read_files(self, broken: Connection | None = None) -> bool:
        """Returns whether `broken` had other contents. If so, it goes without a probe."""
        credentials = self._files.read()
        with self._lock:
            if credentials != self._credentials:
                self._credentials, self._wants_channel = credentials, True
        if broken is None or broken.credentials == credentials:
            return False
        self._replace(broken, None)
        return True

    def _start_probe(self, now: float) -> None:
        with self._lock:
            if self.probing_since is not None or now < self._next_probe:
                return
            renewing = now >= self._next_channel
            if not renewing and self.avoided_since is None:
                return
            self._wants_channel &= not renewing
            self.probing_since = now
        try:
            self._transport.spawn(partial(self._probe, renewing))
        except BaseException:
            self.probing_since = None  # Or it would never be ready again.
            raise

    async def _probe(self, renewing: bool) -> None:
        answered = False
        try:
            connection = self._connect() if renewing else self._acquire()
            try:
                answered = await self._answers(connection)
                if answered and renewing:
                    self._replace(self._connection, connection)
            finally:
                self._release(connection)
        except Error:
            pass  # The client is closed, or its calls report the same.
        finally:
            with self._lock:
                now = time.monotonic()
                if renewing:
                    self._next_channel = now + _RENEWAL_PAUSE
                if answered:
                    self.avoided_since = None
                else:
                    self._next_probe = now + _PROBE_PAUSE
                self.probing_since = None

    async def _answers(self, connection: Connection) -> bool:
        deadline = time.monotonic() + _PROBE_TIMEOUT
        try:
            await self._transport.unary(connection, "GetServerInfo", bytes, deadline, None)
        except Error as error:
            return not is_down(error) and error.reason != "EXPIRED"
        return True

    # A connection's users are its calls, and the replica while it is the current one. The last of
    # them closes it, so replacing a connection ends no call.

    def _connect(self) -> Connection:
        connection = self._transport.connect(self.address, self._credentials, self._authority)
        connection.users = 1
        return connection

    def _acquire(self) -> Connection:
        with self._lock:
            connection = self._connection = self._connection or self._connect()
            connection.users += 1
        return connection

    def _release(self, connection: Connection) -> None:
        with self._lock:
            connection.users -= 1
            if self._retired and connection is self._connection:  # A late retry or probe made it.
                self._connection = None
                connection.users -= 1
            if connection.users:
                return
        # Closing may wait for a frozen server.
        self._transport.spawn(partial(self._transport.disconnect, connection))

    def _replace(self, old: Connection | None, new: Connection | None) -> None:
        with self._lock:
            if self._connection is not old:
                return
            self._connection = new
            if new:
                new.users += 1
        if old:
            self._release(old)
