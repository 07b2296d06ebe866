"""Reads, checks and promotes arguments as SciPy does."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from linalgd import _errors
from linalgd._array_like import to_array
from linalgd._graph import Handle
from linalgd._linalg.resident import ResidentFactor
from linalgd._tensor import Array
from linalgd._value import Value

if TYPE_CHECKING:
    from linalgd._client import Client, Job

Argument: TypeAlias = ArrayLike | Handle | ResidentFactor
# What an argument is once it has been read. Both kinds have a shape and a dtype.
Source: TypeAlias = Array | Handle
DType: TypeAlias = np.dtype[Any]

# The id that each handle had when it was found finite. Tensors never change, so once is enough.
_finite: WeakKeyDictionary[Handle, str] = WeakKeyDictionary()


class Functions:
    """What each group of functions builds on."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def _read(self, name: str, argument: Argument, check_finite: bool) -> Source:
        source = to_source(argument)
        if isinstance(source, Handle) and source._name is not None:
            # The steps depend on its shape and dtype, which any job that uses it brings up to date.
            self._client.put(source)
        dtype = dtype_of(source)
        if dtype.kind == "c":
            raise NotImplementedError(f"{name} is {dtype}; linalgd solves only real problems")
        if dtype.kind == "O":
            raise _errors.invalid("BAD_DTYPE", f"{name} holds objects; expected numbers")
        is_float = dtype.kind == "f" or "float" in dtype.name
        if check_finite and is_float and not self._is_finite(source):
            raise _errors.invalid("BAD_REQUEST", f"{name}: the array must not contain infs or NaNs")
        return source

    def _is_finite(self, source: Source) -> bool:
        if not isinstance(source, Handle):
            return bool(np.isfinite(source).all())
        if _finite.get(source) != source.id:
            job = self._client.job()
            x = to_value(job, source, lapack_dtype(source))
            if np.isnan(job.run(job.sum(x - x, axis=None))):
                return False
            note_finite(source)
        return True


def note_finite(handle: Handle) -> None:
    _finite[handle] = handle.id


def to_source(argument: Argument) -> Source:
    if isinstance(argument, ResidentFactor):
        return argument.handle
    return argument if isinstance(argument, Handle) else to_array(argument)


def dtype_of(source: Source) -> DType:
    if isinstance(source.dtype, str):
        raise _errors.invalid("BAD_DTYPE", f"NumPy has no {source.dtype}; cast the handle first")
    return source.dtype


def lapack_dtype(*sources: Source) -> DType:
    """float32 if that holds each argument's dtype exactly. Most of SciPy's functions choose so."""
    narrow = all(np.can_cast(dtype_of(source), np.float32) for source in sources)
    return np.dtype(np.float32 if narrow else np.float64)


def to_value(job: Job, source: Source, dtype: DType, shape: tuple[int, ...] | None = None) -> Value:
    """Adds the argument to the job in that dtype, and if need be in another shape."""
    shape = source.shape if shape is None else shape
    if not isinstance(source, Handle):
        return job.input(source.astype(dtype, copy=False).reshape(shape))
    value = job.input(source) if source.dtype == dtype else job.cast(source, dtype)
    return value if source.shape == shape else job.reshape(value, shape)


def at_least(rank: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) * (rank - len(shape)) + shape


def check_matrices(name: str, shape: tuple[int, ...], *, square: bool) -> None:
    """The server would take a vector for a packed triangle."""
    if len(shape) < 2:
        raise bad_shape(f"{name} has shape {shape}; it must be at least two-dimensional")
    if square and shape[-1] != shape[-2]:
        raise bad_shape(f"{name} has shape {shape}. Last 2 dimensions must be equal")


def check_rows(a: tuple[int, ...], b: tuple[int, ...]) -> None:
    if not b or b[-2 if len(b) > 1 else 0] != a[-2]:
        raise bad_shape(f"b has shape {b}; expected {a[-2]} rows, for a matrix of shape {a}")


def stack_of(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(shape[:-2] for shape in shapes))


def check_stack(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """SciPy takes a stack of no matrices only in `solve`, `inv` and `det`."""
    stack = stack_of(*shapes)
    if not math.prod(stack):
        raise bad_shape(f"the stack has shape {stack}; as in SciPy, zero-size batches are refused")
    return stack


def bad_shape(message: str) -> _errors.Error:
    return _errors.invalid("BAD_SHAPE", message)
