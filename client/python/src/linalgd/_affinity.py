"""Routes, which send the jobs on one tensor to one replica. The C++ SDK works out the same."""

import hashlib
import math
from functools import lru_cache

from linalgd._graph import Handle, Node, Output, Request
from linalgd._origins import is_append


def job_key(request: Request) -> str | None:
    """The id or name that the job's route is made from: its largest resident input's."""
    if request.route_key:
        return request.route_key
    handles = request.handles()
    return handle_key(max(handles, key=_size)) if handles else None


def handle_key(handle: Handle) -> str | None:
    return handle._route_key or handle._name or handle._id


def inherited_key(node: Node, of_job: str | None) -> str | None:
    """The key of a kept value, so that it is looked for where it was made."""
    while isinstance(node, Output) and is_append(node._step):
        node = node._step.inputs[0]
    return handle_key(node) if isinstance(node, Handle) else of_job


@lru_cache(maxsize=1024)
def route_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:4]


@lru_cache(maxsize=4096)
def preference(route: str, address: str) -> bytes:
    """The greatest comes first. Adding or removing an address moves only its own routes."""
    return hashlib.sha256(f"{route} {address}".encode()).digest()


def _size(handle: Handle) -> float:
    """A bare id has no known size, and no repair could bring it to another replica."""
    return handle._resident.nbytes if handle._resident else math.inf
