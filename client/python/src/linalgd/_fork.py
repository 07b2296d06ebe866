"""Refuses calls in a child that was forked while gRPC was in use.

gRPC's threads are gone there, and its locks may be held. Once every channel is closed, gRPC stops,
and a child can start it again.
"""

import gc
import os
import threading

from linalgd._errors import Error

# For each open channel, the process that opened it. A list needs no lock for a child to inherit.
_openers: list[int] = []
_used_asyncio = False
_poller_running = False  # At this process's latest fork.
_poller_lost = False


def note_opened(for_asyncio: bool) -> None:
    global _used_asyncio
    _used_asyncio |= for_asyncio
    _openers.append(os.getpid())


def note_closed() -> None:
    _openers.pop()


def in_forked_child() -> bool:
    return _poller_lost or _openers[:1] not in ([], [os.getpid()])


def check() -> None:
    if in_forked_child():
        raise Error(
            "FAILED_PRECONDITION",
            "FORKED",
            "this process was forked from one that was still using gRPC, which does not survive "
            "that; close every client that has made a call before forking, or use "
            "multiprocessing's 'spawn' or 'forkserver' start method",
        )


def _has_poller() -> bool:
    """grpc.aio's thread runs until the last of its calls and channels has been freed."""
    return any("_poll_wrapper" in thread.name for thread in threading.enumerate())


def _before_fork() -> None:
    global _poller_running
    _poller_running = _used_asyncio and not _openers and _has_poller()
    if _poller_running:
        gc.collect()
        _poller_running = _has_poller()


def _in_child() -> None:
    global _poller_lost
    _poller_lost |= _poller_running


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
