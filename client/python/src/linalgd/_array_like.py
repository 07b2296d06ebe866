"""Reads other libraries' arrays, alone or in lists, and refuses those that NumPy would misread."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np

from linalgd import _errors
from linalgd._dlpack import from_dlpack
from linalgd._tensor import Array, Payload, has_numpy_type

_PLAIN = frozenset((bool, int, float, complex, np.ndarray))
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_MAX_DEPTH = 64  # NumPy's limit on rank. It ends the walk of a list that holds itself.


def to_array(operand: Any) -> Array:
    return stack(unwrap(operand))


def to_payload(operand: Any) -> Payload:
    array = to_array(operand) if _is_sequence(operand) else _read(operand)
    if isinstance(array, Payload):
        return array
    try:
        return Payload.of_array(array)
    except _errors.Error as error:
        raise _unreadable(operand, error.message) from None


def unwrap(operand: Any, depth: int = 0) -> Any:
    """Returns the operand as nested lists of numbers and plain arrays."""
    if type(operand) in _PLAIN or isinstance(operand, Number | np.generic | range):
        return operand
    if _is_sequence(operand):
        if depth == _MAX_DEPTH:
            raise _unreadable(operand, "it is nested too deeply", "BAD_SHAPE")
        if _PLAIN.issuperset(map(type, operand)):
            return operand
        return [unwrap(item, depth + 1) for item in operand]
    array = _read(operand)
    if not isinstance(array, Payload):
        return array
    if not has_numpy_type(array.dtype):
        raise _unreadable(operand, f"NumPy has no {array.dtype}")
    return array.array


def stack(unwrapped: Any) -> Array:
    try:
        return np.asarray(unwrapped)
    except (TypeError, ValueError) as cause:
        raise _unreadable(unwrapped, cause, "BAD_SHAPE") from cause


def _is_sequence(operand: Any) -> bool:
    """Whether NumPy would read it item by item, and so drop what the items know of themselves."""
    kind = type(operand)
    if kind is list or kind is tuple:
        return True
    if isinstance(operand, str | Mapping) or _is_sparse(operand) or _offers_array(operand):
        return False
    return hasattr(kind, "__len__") and hasattr(kind, "__getitem__") and not _offers_dlpack(operand)


def _read(operand: Any) -> Array | Payload:
    """A payload, if it came by DLPack."""
    if _is_sparse(operand):
        raise _unreadable(operand, "it is sparse; use its toarray()")
    if not _offers_dlpack(operand):
        return _convert(operand)
    if not _offers_array(operand):
        return from_dlpack(operand)
    # DLPack exports memory, without a pending change such as PyTorch's lazy negation. The object's
    # own conversion applies that or refuses, so DLPack is only for the dtypes that it cannot give.
    try:
        array = _convert(operand)
    except _errors.Error as error:
        if isinstance(error.__cause__, TypeError):
            return from_dlpack(operand)
        raise
    if array.dtype.kind == "u" and "float" in str(getattr(operand, "dtype", "")).lower():
        return from_dlpack(operand)  # Paddle gives NumPy the bare bits of a bfloat16.
    return array


def _convert(operand: Any) -> Array:
    try:
        array = np.asanyarray(operand)
        masked, missing = np.ma.is_masked(array), _has_nulls(operand)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise _unreadable(operand, cause) from cause
    if masked:
        raise _unreadable(operand, "it has masked elements; use its filled()", "BAD_REQUEST")
    if missing:
        raise _unreadable(operand, "it has missing values; fill or drop them", "BAD_REQUEST")
    if array.dtype.kind == "O" and not isinstance(operand, np.ndarray):
        raise _unreadable(operand, "NumPy finds objects in it, not numbers of one dtype")
    return np.asarray(array)


def _has_nulls(operand: Any) -> bool:
    """Data frames and their columns hand NumPy a NaN for a value that is not there."""
    kind = type(operand)
    if hasattr(kind, "null_count"):  # Arrow's arrays, and Polars.
        count = operand.null_count
        return bool(np.asarray(count() if callable(count) else count).any())
    if hasattr(kind, "column_names"):  # Arrow's tables.
        return any(map(_has_nulls, operand.columns))
    if hasattr(kind, "isna"):  # pandas, where a NaN in a column of NumPy's dtype is a number.
        dtypes = operand.dtypes if operand.ndim == 2 else [operand.dtype]
        nullable = [not isinstance(dtype, np.dtype) for dtype in dtypes]
        return any(nullable) and bool((np.asarray(operand.isna()) & nullable).any())
    return False


def _is_sparse(operand: Any) -> bool:
    return hasattr(type(operand), "toarray") and not _offers_array(operand)


def _offers_array(operand: Any) -> bool:
    if any(hasattr(type(operand), name) or hasattr(operand, name) for name in _ARRAY_PROTOCOLS):
        return True
    try:
        memoryview(operand)
    except TypeError:
        return False
    return True


def _offers_dlpack(operand: Any) -> bool:
    return hasattr(operand, "__dlpack__") and not isinstance(operand, np.ndarray | np.generic)


def _unreadable(operand: Any, why: object, reason: str = "BAD_DTYPE") -> _errors.Error:
    return _errors.invalid(reason, f"cannot read a {type(operand).__name__} as an array: {why}")
