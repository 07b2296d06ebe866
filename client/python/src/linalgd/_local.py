"""`local`: a client that comes with a server of its own."""

import os
import shutil
import weakref
from typing import Any

from linalgd._blocking_transport import BlockingTransport
from linalgd._client import Client
from linalgd._errors import Error
from linalgd._private_server import PrivateServer
from linalgd._settings import DEFAULT_TIMEOUT, Settings, to_seconds

_HOW_TO_GET_A_SERVER = (
    "The Python package is only the client, and the server runs on Linux. On Debian 12, install it "
    "with `sudo apt install ./linalgd_*.deb`; `scripts/package` builds that file in a checkout of "
    "linalgd, where docs/install.md covers other systems. If you have a server somewhere else, "
    "give its path as `program`."
)


def local(
    *flags: str | float | os.PathLike[str],
    program: str | os.PathLike[str] = "linalgd",
    timeout: float = DEFAULT_TIMEOUT,
    start_timeout: float = 60.0,
) -> "LocalClient":
    """Starts the installed server on a private socket, and returns a client of it.

    The server stops when the client is closed or no longer referred to, or when this process ends
    in any way.

    Args:
        flags: The server's flags, as in `local("--threads", 2)`. It ignores `LINALGD_*` variables.
        program: The server's path, or a name to look for on `PATH`.
        timeout: Each call's deadline in seconds, as for `connect`.
        start_timeout: How many seconds the server may take to start.

    Raises:
        Error: NO_SERVER if there is no such program, or START_FAILED with the server's message.

    >>> with linalgd.local() as client:
    ...     client.argmin([3, 1, 2])
    array(1)
    """
    timeout, start_timeout = to_seconds(timeout), to_seconds(start_timeout)
    arguments = [os.fspath(flag) if isinstance(flag, os.PathLike) else str(flag) for flag in flags]
    return LocalClient(PrivateServer(_find(os.fspath(program)), arguments, start_timeout), timeout)


class LocalClient(Client):
    """A client that owns its server. Made by `local`.

    A pickle of it is an ordinary client of the same server, which works while this one is open.

    Attributes:
        address: Where other clients of the same user can reach the server, as `unix:PATH`.
    """

    def __init__(self, server: PrivateServer, timeout: float) -> None:
        settings = Settings(server.address, timeout, None, None, None, None, False)
        super().__init__(settings, _LocalTransport(settings, server))
        self.address = server.address
        # Tied to the core, since a job can outlive the client that made it.
        self._stop_server = weakref.finalize(self._core, server.stop)

    def close(self) -> None:
        """Ends any calls in flight, and stops the server."""
        try:
            super().close()
        finally:
            self._stop_server()

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self._core.settings,)

    def __enter__(self) -> "LocalClient":
        return self


class _LocalTransport(BlockingTransport):
    """Does not wait to try again once the server has ended, since nothing restarts it."""

    def __init__(self, settings: Settings, server: PrivateServer) -> None:
        super().__init__(settings)
        self._server = server

    async def sleep(self, seconds: float) -> None:
        self._server.check_running()
        await super().sleep(seconds)


def _find(program: str) -> str:
    if found := shutil.which(program):
        return os.path.abspath(found)
    where = "an executable file" if os.sep in program else "on PATH"
    message = f"{program} is not {where}. {_HOW_TO_GET_A_SERVER}"
    raise Error("FAILED_PRECONDITION", "NO_SERVER", message)
