"""A server process that cannot outlive this one, on a socket that only this user can reach."""

import logging
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import weakref
from collections.abc import Sequence

from linalgd._errors import Error, unreachable

# A shell stands between us and the server, and cleans up when its standard input ends, which the
# kernel sees to however we die. A parent-death signal would remove no file, and would come as soon
# as the calling thread ended. SIGKILL loses nothing: a durable write is on disk before its reply.
_GUARD = """
folder=$1
shift
command -p mkdir -m 700 "$folder" || exit
exec 3<&0
"$@" 3<&- &
server=$!
trap '' HUP INT TERM
{ read -r _ <&3; kill -KILL "$server"; } &
reader=$!
wait "$server"
status=$?
kill -TERM 0  # The program may be a script that started the server.
kill -KILL "$reader" 2>/dev/null
wait
command -p rm -rf "$folder"
exit "$status"
"""

# Short enough for a socket's path, and with nothing that an address would have to escape.
_USABLE_FOLDER = re.compile(r"/[\w./-]{0,70}", re.ASCII)
_POLL_SECONDS = 0.005
_QUOTED_LOG_BYTES = 4096

_log = logging.getLogger("linalgd")
# Our ends of the guards' inputs.
_lifelines: weakref.WeakSet[socket.socket] = weakref.WeakSet()


class PrivateServer:
    def __init__(self, program: str, flags: Sequence[str], start_timeout: float) -> None:
        self._folder = _unused_folder()
        self.address = f"unix:{self._folder}/socket"
        # The last of a repeated flag wins, so the caller may move only the HTTP port.
        command = [program, "--http-listen=127.0.0.1:0", *flags]
        command += ["--log-level=info", f"--listen={self.address}"]
        self._owner = os.getpid()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - It has no name to leave behind.
        self._lifeline, guard_input = socket.socketpair()
        _lifelines.add(self._lifeline)
        with guard_input:
            guard_input.setblocking(True)  # Whatever socket.setdefaulttimeout says.
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "linalgd-guard", self._folder, *command],
                stdin=guard_input.fileno(),
                stdout=self._output,
                stderr=self._output,
                # Settings meant for a shared server, such as its data folder, are not for this one.
                env={k: v for k, v in os.environ.items() if not k.startswith("LINALGD_")},
                # Ctrl-C, or a notebook's interrupt, is for the caller's code alone.
                start_new_session=True,
            )
        try:
            self._await_serving(program, start_timeout)
        except BaseException:
            self._end()
            raise

    def stop(self) -> None:
        """Returns once the process and its folder are gone. In a forked child it does nothing."""
        if os.getpid() != self._owner:
            return
        if (status := self._guard.poll()) is not None:
            _log.warning("the local server had exited with status %d:\n%s", status, self._said())
        self._end()

    def check_running(self) -> None:
        if (status := self._guard.poll()) is not None:
            how = (
                "was stopped"
                if self._output.closed
                else f"exited with status {status}:\n{self._said()}"
            )
            raise unreachable(f"the local server {how}")

    def _await_serving(self, program: str, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while "serving gRPC on" not in self._said():
            if (status := self._guard.poll()) is not None:
                raise self._start_failure(f"{program} exited with status {status}")
            if time.monotonic() > deadline:
                raise self._start_failure(f"{program} was not serving after {seconds:g} s")
            time.sleep(_POLL_SECONDS)

    def _start_failure(self, what: str) -> Error:
        return Error("FAILED_PRECONDITION", "START_FAILED", f"{what}:\n{self._said()}")

    def _said(self) -> str:
        """The end of its output, read without moving the position at which it writes."""
        file = self._output.fileno()
        start = max(0, os.fstat(file).st_size - _QUOTED_LOG_BYTES)
        return os.pread(file, _QUOTED_LOG_BYTES, start).decode(errors="replace").strip()

    def _end(self) -> None:
        with self._output, self._lifeline:
            self._lifeline.shutdown(socket.SHUT_WR)
            guard_was_killed = self._guard.wait() < 0
        if guard_was_killed:
            shutil.rmtree(self._folder, ignore_errors=True)


def _unused_folder() -> str:
    """The guard makes it, so that it never exists without someone to remove it."""
    parent = tempfile.gettempdir()
    if not _USABLE_FOLDER.fullmatch(parent):
        parent = "/tmp"
    return f"{parent}/linalgd-{secrets.token_hex(8)}"


def _drop_lifelines() -> None:
    """A forked child's copies would keep the servers alive after their owner's death."""
    for lifeline in _lifelines:
        lifeline.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_lifelines)
