"""Operations that move elements of any dtype and leave their bits alone."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from linalgd import _errors
from linalgd._attributes import changed_flag, to_dtype_name, to_integer, to_integers, to_text
from linalgd._graph import Node, Step, dtype_of, shared_dtype
from linalgd._operands import Operand, to_node, to_nodes
from linalgd._operations.base import Family, Many, One


class Movement(Family[One, Many]):
    def fill(
        self,
        value: Operand,
        shape: int | Sequence[int],
        dtype: DTypeLike | None = None,
        *,
        timeout: float | None = None,
    ) -> One:
        """Repeats a scalar, like `numpy.full` but with the value first.

        A number must fit `dtype`, which by default is the one that NumPy gives it.

        >>> client.fill(7, (1, 3), np.float32)
        array([[7., 7., 7.]], dtype=float32)
        """
        node = to_node(value) if dtype is None else _with_dtype(value, dtype)
        return self._same_dtype("fill", [node], timeout, shape=to_integers("shape", shape))

    def masked_fill(
        self,
        x: Operand,
        mask: Operand,
        value: Operand,
        *,
        mode: Literal["merge", "zero"] = "merge",
        timeout: float | None = None,
    ) -> One:
        """Puts `value` where the bool `mask` is true, like `numpy.where(mask, value, x)`.

        `mask` and `value` broadcast to the shape of `x`, which never grows. The other elements
        are those of `x`, or with `mode="zero"` have all their bits clear.

        >>> client.masked_fill([1, 2, 3, 4], [1, 0, 1, 0], 9)
        array([9, 2, 9, 4])
        """
        old, new = to_nodes((x, value))
        inputs = [old, to_node(mask, "bool"), new]
        attributes = {"mode": to_text("mode", mode)}
        step = Step("masked_fill", inputs, attributes, [shared_dtype((old, new))])
        return self._one([step], timeout)

    def where(self, mask: Operand, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Picks from `a` where the bool `mask` is true, and from `b` elsewhere. All broadcast.

        >>> client.where([True, False], [1, 2], 9)
        array([1, 9])
        """
        choices = to_nodes((a, b))
        step = Step("where", [to_node(mask, "bool"), *choices], {}, [shared_dtype(choices)])
        return self._one([step], timeout)

    def eye(self, n: int, dtype: DTypeLike = "float64", *, timeout: float | None = None) -> One:
        """Makes the identity matrix of order n. Unlike NumPy's, its second argument is the dtype.

        >>> client.eye(2, np.int32)
        array([[1, 0],
               [0, 1]], dtype=int32)
        """
        name = to_dtype_name("dtype", dtype)
        step = Step("eye", [], {"n": to_integer("n", n), "dtype": name}, [name])
        return self._one([step], timeout)

    def concatenate(
        self,
        inputs: Iterable[Operand],
        axis: int = 0,
        *,
        append: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Joins 1 to 256 tensors of one dtype along an axis that they have.

        With `append`, the axis must be 0, and a job that keeps the result appends to the first
        input, as `Client.append` does.

        >>> client.concatenate([[1, 2], [3]])
        array([1, 2, 3])
        """
        if isinstance(inputs, str) or not np.iterable(inputs):
            message = f"inputs is a {type(inputs).__name__}; expected a list of tensors"
            raise _errors.invalid("BAD_REQUEST", message)
        nodes = to_nodes(list(inputs))
        attributes = changed_flag("append", append, default=False)
        attributes["axis"] = to_integer("axis", axis)
        return self._same_dtype("concatenate", nodes, timeout, **attributes)

    def take(
        self, x: Operand, indices: Operand, axis: int = 0, *, timeout: float | None = None
    ) -> One:
        """Gathers positions of one axis, which gives way to the axes of `indices`.

        Unlike NumPy's, it takes the first axis by default, and refuses a negative index. The
        error's `index` is the flat position of the bad one.

        >>> client.take([[1, 2], [3, 4]], [1, 1, 0], axis=-1)
        array([[2, 2, 1],
               [4, 4, 3]])
        """
        inputs = [to_node(x), to_node(indices, "int64")]
        step = Step("take", inputs, {"axis": to_integer("axis", axis)}, [dtype_of(inputs[0])])
        return self._one([step], timeout)

    def broadcast_lane(
        self,
        x: Operand,
        lane: Literal["lowest", "highest"] = "lowest",
        *,
        timeout: float | None = None,
    ) -> One:
        """Fills each row of the last axis with its own first, or last, element.

        >>> client.broadcast_lane([5, 6, 7], lane="highest")
        array([7, 7, 7])
        """
        return self._same_dtype("broadcast_lane", [to_node(x)], timeout, lane=to_text("lane", lane))

    def interleave(self, a: Operand, b: Operand, *, timeout: float | None = None) -> Many:
        """Alternates the elements of `a` and `b` along the last axis. Returns the two halves.

        >>> client.interleave([1, 2, 3], [7, 8, 9])
        (array([1, 7, 2]), array([8, 3, 9]))
        """
        return self._shuffle("interleave", a, b, timeout)

    def deinterleave(self, a: Operand, b: Operand, *, timeout: float | None = None) -> Many:
        """Undoes `interleave`: returns the even and the odd elements of `a` followed by `b`.

        >>> client.deinterleave([1, 7, 2], [8, 3, 9])
        (array([1, 2, 3]), array([7, 8, 9]))
        """
        return self._shuffle("deinterleave", a, b, timeout)

    def slice(
        self,
        x: Operand,
        start: int,
        stop: int,
        axis: int = 0,
        *,
        clip: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Copies `start:stop` of one axis.

        It needs `0 <= start <= stop <= size`. With `clip`, it reads the two as NumPy does.

        >>> client.slice([[1, 2, 3]], 1, 3, axis=-1)
        array([[2, 3]])
        """
        return self._same_dtype(
            "slice",
            [to_node(x)],
            timeout,
            axis=to_integer("axis", axis),
            start=to_integer("start", start),
            stop=to_integer("stop", stop),
            **({"clip": True} if clip else {}),
        )

    def update_slice(
        self,
        x: Operand,
        update: Operand,
        start: int,
        axis: int = 0,
        *,
        timeout: float | None = None,
    ) -> One:
        """Returns a copy of `x` with `update` written into one axis, from `start`.

        Unlike in NumPy's assignment, `x` never changes and `update` does not broadcast: its
        other axes are those of `x`.

        >>> client.update_slice([1, 2, 3, 4], [9], start=2)
        array([1, 2, 9, 4])
        """
        return self._same_dtype(
            "update_slice",
            to_nodes((x, update)),
            timeout,
            axis=to_integer("axis", axis),
            start=to_integer("start", start),
        )

    def reshape(
        self, x: Operand, shape: int | Sequence[int], *, timeout: float | None = None
    ) -> One:
        """Gives the same elements, in row-major order, another shape. One size may be -1.

        >>> client.reshape([[1, 2], [3, 4]], (1, -1))
        array([[1, 2, 3, 4]])
        """
        return self._same_dtype("reshape", [to_node(x)], timeout, shape=to_integers("shape", shape))

    def expand_dims(self, x: Operand, axis: int = 0, *, timeout: float | None = None) -> One:
        """Inserts an axis of size 1, like `numpy.expand_dims`.

        >>> client.expand_dims([1, 2], -1).shape
        (2, 1)
        """
        return self._same_dtype("expand_dims", [to_node(x)], timeout, axis=to_integer("axis", axis))

    def transpose(
        self, x: Operand, axes: Sequence[int] | None = None, *, timeout: float | None = None
    ) -> One:
        """Permutes the axes, or by default reverses them, like `numpy.transpose`.

        >>> client.transpose([[1], [2]])
        array([[1, 2]])
        """
        attributes = {} if axes is None else {"axes": to_integers("axes", axes)}
        return self._same_dtype("transpose", [to_node(x)], timeout, **attributes)

    def _shuffle(self, op: str, a: Operand, b: Operand, timeout: float | None) -> Many:
        nodes = to_nodes((a, b))
        return self._many([Step(op, nodes, {}, [shared_dtype(nodes)] * 2)], timeout)


def _with_dtype(value: Operand, dtype: DTypeLike) -> Node:
    name = to_dtype_name("dtype", dtype)
    # Going through a Python number would lose the payload of a NaN that already has the dtype.
    if isinstance(value, np.generic) and value.dtype.name != name:
        value = value.item()
    node = to_node(value, name)
    if (actual := dtype_of(node)) != name:
        message = f"value is {actual or 'of a dtype that only the server knows'}; expected {name}"
        raise _errors.invalid("BAD_DTYPE", f"{message}, so cast it or leave dtype out")
    return node
