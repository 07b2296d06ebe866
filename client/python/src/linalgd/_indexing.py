"""Turns NumPy's indexing of a job's value into steps."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from linalgd._graph import Remote, dtype_of

if TYPE_CHECKING:
    from linalgd._value import Value

_NEEDS_SHAPE = "needs a size that only the server knows; only a value from job.input has a shape"


def apply_index(value: Value, key: object) -> Value:
    items = [_read(item) for item in (key if isinstance(key, tuple) else (key,))]
    arrays = sum(isinstance(item, np.ndarray | Remote) for item in items)
    if (arrays and any(item is None or isinstance(item, int) for item in items)) or arrays > 1:
        raise IndexError("an array of indices goes only with slices; index in two steps")
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can have only one ellipsis")
    shape, result_shape = value._job._assume_shape(value._node), None
    if shape is not None:
        # NumPy checks the key against an array that takes no memory.
        basic = [slice(None) if isinstance(item, np.ndarray | Remote) else item for item in items]
        result_shape = np.broadcast_to(False, shape)[tuple(basic)].shape
    new_axes = any(item is None for item in items)
    if new_axes and result_shape is None:
        raise IndexError(f"None {_NEEDS_SHAPE}. Use job.reshape, or keepdims")
    for axis, item in _by_axis([item for item in items if item is not None]):
        value = _select(value, axis, item, None if shape is None else shape[axis])
    return value._job.reshape(value, result_shape) if new_axes and result_shape else value


def _read(item: Any) -> Any:
    """Returns None, Ellipsis, an int, a slice, or integers in an array or on the server."""
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, Remote):
        dtype = dtype_of(getattr(item, "_node", item)) or "int64"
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
    if not isinstance(item, slice):
        if isinstance(item, int | np.ndarray) and np.any(item < 0):
            if size is None:
                raise IndexError(f"a negative index {_NEEDS_SHAPE}")
            item = np.where(item < 0, np.int64(size) + item, item)
        return job.take(value, item, axis)
    if item == slice(None):
        return value
    if size is None:
        bounds = [item.start or 0, item.stop]
        if item.stop is None or min(bounds) < 0 or (item.step or 1) < 0:
            raise IndexError(f"{item} {_NEEDS_SHAPE}. Give a start and a stop from 0")
        size = max(bounds)
    positions = range(size)[item]
    if positions.step == 1:
        return job.slice(value, positions.start, positions.start + len(positions), axis)
    return job.take(value, np.arange(positions.start, positions.stop, positions.step), axis)
