"""Element types, and tensors as the client holds them."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from linalgd import _errors, _wire

Array: TypeAlias = NDArray[Any]

# Types that NumPy and ml_dtypes lack travel in unsigned integers of their width.
_CARRIERS = {"hifloat8": "u1", "float4_e2m1fn_x2": "u1", "float4_e1m2_x2": "u1", "complex32": "u4"}
# The layout on the wire of each dtype.
LAYOUTS: dict[str, np.dtype[Any]] = {
    name: np.dtype(_CARRIERS.get(name) or getattr(ml_dtypes, name, name))
    for name in _wire.DTYPE_NUMBERS
}
_NAMES = {layout: name for name, layout in LAYOUTS.items() if name not in _CARRIERS}


def has_numpy_type(dtype: str) -> bool:
    return dtype not in _CARRIERS


def dtype_name(number: int) -> str:
    if number not in _wire.DTYPE_NAMES:
        raise _errors.bad_reply(f"dtype number {number} is unknown to this client")
    return _wire.DTYPE_NAMES[number]


@dataclass(frozen=True)
class Tensor:
    """A tensor as raw bytes, for the dtypes that NumPy and ml_dtypes lack.

    Those are hifloat8, float4_e2m1fn_x2, float4_e1m2_x2 and complex32. `data` is little-endian
    and row-major, and the shape of a 4-bit type counts bytes.

    >>> client.get(client.put(linalgd.Tensor("hifloat8", (2,), b"AJ"))).data
    b'AJ'
    """

    dtype: str
    shape: tuple[int, ...]
    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if self.dtype not in LAYOUTS:
            raise _unsupported(repr(self.dtype))
        shape = tuple(map(operator.index, self.shape))
        object.__setattr__(self, "shape", shape)
        if any(size < 0 for size in shape):
            raise _errors.invalid("BAD_SHAPE", f"shape {shape} has a negative size")
        expected = math.prod(shape) * LAYOUTS[self.dtype].itemsize
        if (actual := memoryview(self.data).nbytes) != expected:
            raise _errors.invalid(
                "BAD_SHAPE",
                f"data has {actual} bytes; {self.dtype} of shape {shape} takes {expected}",
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if not has_numpy_type(self.dtype):
            raise TypeError(f"NumPy has no {self.dtype}; convert the tensor with client.cast")
        array = np.asarray(Payload.of_bytes(self.dtype, self.shape, self.data).array, dtype)
        return array.copy() if copy else array


def _unsupported(dtype: str) -> _errors.Error:
    return _errors.invalid("BAD_DTYPE", f"dtype is {dtype}; expected one of {', '.join(LAYOUTS)}")


class Payload:
    """A tensor's elements in this process, in any strides and byte order."""

    __slots__ = ("array", "dtype")

    def __init__(self, dtype: str, array: Array) -> None:
        self.dtype = dtype
        self.array = array

    @staticmethod
    def of_array(array: Array) -> "Payload":
        layout = array.dtype
        name = _NAMES.get(layout if layout.isnative else layout.newbyteorder())
        if name is None:
            raise _unsupported(str(layout))
        return Payload(name, array)

    @staticmethod
    def of_bytes(dtype: str, shape: Sequence[int], data: bytes) -> "Payload":
        return Payload(dtype, np.ndarray(shape, LAYOUTS[dtype], data))

    def copy(self) -> "Payload":
        return Payload(self.dtype, self.array.astype(LAYOUTS[self.dtype], order="C"))

    def has_same_bits(self, other: "Payload") -> bool:
        bits = f"u{self.array.itemsize}"
        return self.array.dtype == other.array.dtype and np.array_equal(
            self.array.view(bits), other.array.view(bits)
        )

    def dense(self) -> Any:
        """A buffer of the wire's bytes, which is no copy if the array is already laid out so."""
        return np.ascontiguousarray(self.array, LAYOUTS[self.dtype])

    def pieces(self, limit: int) -> Iterator[memoryview]:
        """Yields the wire's bytes, `limit` at most at a time, gathering only that much at once."""
        for block in _blocks(self.array, limit):
            yield byte_view(np.ascontiguousarray(block, LAYOUTS[self.dtype]))

    def to_output(self) -> Any:
        if has_numpy_type(self.dtype):
            return self.array
        return Tensor(self.dtype, self.array.shape, self.array.tobytes())


def byte_view(dense: Array) -> memoryview:
    return dense.reshape(-1).view(np.uint8).data


def _blocks(array: Array, limit: int) -> Iterator[Array]:
    """Cuts an array into consecutive views of at most `limit` bytes."""
    if array.nbytes <= limit:
        yield array
    elif rows := limit // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield array[start : start + rows]
    else:
        for row in array:
            yield from _blocks(row, limit)
