"""Turns NumPy's indexing of a job's value into steps."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from linalgd._graph import Remote, dtype_of

if TYPE_CHECKING:
    from linalgd._value import Value

_END = 2**63 - 1


def apply_index(value: Value, key: object) -> Value:
    items = [_read(item) for item in (key if isinstance(key, tuple) else (key,))]
    arrays = sum(isinstance(item, np.ndarray | Remote) for item in items)
    if (arrays and any(item is None or isinstance(item, int) for item in items)) or arrays > 1:
        raise IndexError("an array of indices goes only with slices; index in two steps")
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can have only one ellipsis")
    if (shape := value._job._assume_shape(value._node)) is not None:
        # NumPy checks the key against an array that takes no memory.
        basic = [slice(None) if isinstance(item, np.ndarray | Remote) else item for item in items]
        np.broadcast_to(False, shape)[tuple(basic)]
    for axis, item in _by_axis([item for item in items if item is not None]):
        value = _select(value, axis, item, None if shape is None else shape[axis])
    # The new axes go in from each end inwards, so each is at its place in the result.
    kept = [item for item in items if not isinstance(item, int)]
    for axis, item in reversed(_by_axis(kept)):
        if item is None:
            value = value._job.expand_dims(value, axis)
    return value


def _read(item: Any) -> Any:
    """Returns None, Ellipsis, an int, a slice, or integers in an array or on the server."""
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, Remote):
        node: Any = getattr(item, "_node", item)  # A handle is its own node.
        dtype = dtype_of(node) or "int64"
    else:
        array = np.asarray(item, None if np.size(item) else np.int64)
        item, dtype = array, array.dtype.name
    if not dtype.startswith(("int", "uint")):
        advice = "; for a mask, use job.where" if dtype == "bool" else ""
        raise IndexError(f"an index is {dtype}; expected integers, a slice, ... or None{advice}")
    return operator.index(item) if isinstance(item, np.ndarray) and not item.ndim else item


def _by_axis(items: list[Any]) -> list[tuple[int, Any]]:
    """In an order in which dropping an axis does not renumber those still to come."""
    split = next((i for i, item in enumerate(items) if item is ...), len(items))
    trailing = items[split + 1 :]
    return [*reversed(list(enumerate(items[:split]))), *enumerate(trailing, -len(trailing))]


def _select(value: Value, axis: int, item: Any, size: int | None) -> Value:
    job = value._job
    if isinstance(item, slice):
        return _slice(value, axis, item, size)
    if isinstance(item, int | np.ndarray) and np.any(item < 0):
        if size is not None:
            item = np.where(item < 0, np.int64(size) + item, item)
        elif isinstance(item, int):
            return job.take(job.slice(value, item, item + 1 or _END, axis, clip=True), 0, axis)
        else:
            raise _needs_size("an array with a negative index")
    return job.take(value, item, axis)


def _slice(value: Value, axis: int, item: slice, size: int | None) -> Value:
    if item == slice(None):
        return value
    if item.step in (None, 1):
        start, stop = item.start or 0, _END if item.stop is None else item.stop
        return value._job.slice(value, start, stop, axis, clip=True)
    if size is None:
        raise _needs_size("a slice with a step")
    return value._job.take(value, np.arange(*item.indices(size)), axis)


def _needs_size(what: str) -> IndexError:
    return IndexError(
        f"{what} needs a size that only the server knows; use it on a value from job.input, "
        "or give job.take the positions"
    )
