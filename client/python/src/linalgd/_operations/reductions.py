"""Operations that reduce an axis to its sum or to its best few positions."""

from typing import Any, Literal, overload

from numpy.typing import DTypeLike

from linalgd._attributes import to_dtype_name, to_flag, to_integer, to_text
from linalgd._graph import AttributeValue, Handle, Node, Step, Value, dtype_of
from linalgd._operands import Operand, to_node, to_nodes
from linalgd._operations.base import Family, Many, One
from linalgd._tensor import Payload


class Reductions(Family[One, Many]):
    @overload
    def argmin(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        index_dtype: DTypeLike = "int64",
        values: Literal[False] = False,
        timeout: float | None = None,
    ) -> One: ...

    @overload
    def argmin(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        index_dtype: DTypeLike = "int64",
        values: Literal[True],
        timeout: float | None = None,
    ) -> Many: ...

    def argmin(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        index_dtype: DTypeLike = "int64",
        values: bool = False,
        timeout: float | None = None,
    ) -> One | Many:
        """Finds the position of the least element along an axis.

        **The default is the last axis, unlike NumPy's.** Ties go to the lowest index and the
        first NaN beats every number, as in NumPy. A vector gives a 0-d array, not a scalar.

        Args:
            x: float16, bfloat16, float32, float64 or integers.
            axis: None flattens `x`.
            index_dtype: uint16, int32, uint32 or int64.
            values: Return `(indices, values)`, with the element at each index.

        >>> client.argmin([[3, 1, 1], [0, 5, 4]], values=True)
        (array([1, 0]), array([1, 0]))
        """
        return self._apply(_arg_extreme("argmin", x, axis, index_dtype, values), timeout)

    @overload
    def argmax(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        index_dtype: DTypeLike = "int64",
        values: Literal[False] = False,
        timeout: float | None = None,
    ) -> One: ...

    @overload
    def argmax(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        index_dtype: DTypeLike = "int64",
        values: Literal[True],
        timeout: float | None = None,
    ) -> Many: ...

    def argmax(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        index_dtype: DTypeLike = "int64",
        values: bool = False,
        timeout: float | None = None,
    ) -> One | Many:
        """Finds the position of the greatest element along an axis; otherwise as `argmin`.

        **The default is the last axis, unlike NumPy's.**

        >>> client.argmax([[3, 1, 1], [0, 5, 4]], axis=None)
        array(4)
        """
        return self._apply(_arg_extreme("argmax", x, axis, index_dtype, values), timeout)

    def sum(self, x: Operand, axis: int | None = -1, *, timeout: float | None = None) -> One:
        """Adds up an axis. **The default is the last axis, unlike NumPy's**; None is all of `x`.

        Floats keep their dtype. Integers add up in int64 or uint64, which wraps, as in NumPy.

        >>> client.sum([[1, 2, 3], [4, 5, 6]])
        array([ 6, 15])
        """
        steps, node, axis = _along(x, axis)
        dtype = dtype_of(node)
        if dtype and dtype.startswith(("int", "uint")):
            dtype = "uint64" if dtype.startswith("uint") else "int64"
        return self._one([*steps, Step("sum", [node], {"axis": axis}, [dtype])], timeout)

    def nearest(
        self,
        queries: Operand,
        points: Operand,
        k: int = 1,
        *,
        metric: Literal["l2", "inner_product", "cosine"] = "l2",
        timeout: float | None = None,
    ) -> Many:
        """Finds the k best points for each query, exactly. Returns `(indices, scores)`.

        Both are `(m, k)`, int64 and float32, best first. Ties go to the lowest index, and a NaN
        score ranks last. SciPy's `KDTree.query` returns the other order, and unsquared distances.

        Args:
            queries: `(m, d)` float32, float16 or bfloat16. Two lists are float32.
            points: `(p, d)`, of the same dtype. With a handle, callers share one pass over it.
            k: 1 to p.
            metric: "l2" is the **squared** distance. The others are similarities, so the largest
                is best. A zero vector's cosine is 0.

        >>> client.nearest([[3, 3]], [[0, 0], [3, 4], [5, 3]], k=2)
        (array([[1, 2]]), array([[1., 4.]], dtype=float32))
        """
        attributes: dict[str, AttributeValue] = {
            "k": to_integer("k", k),
            "metric": to_text("metric", metric),
        }
        nodes = to_nodes((queries, points), "float32")
        return self._many([Step("nearest", nodes, attributes, ["int64", "float32"])], timeout)


def _arg_extreme(
    op: str, x: Operand, axis: int | None, index_dtype: Any, values: bool
) -> list[Step]:
    steps, node, axis = _along(x, axis)
    index_name = to_dtype_name("index_dtype", index_dtype)
    attributes: dict[str, AttributeValue] = {
        "axis": axis,
        "index_dtype": index_name,
        "values": to_flag("values", values),
    }
    dtypes = [index_name, dtype_of(node)] if values else [index_name]
    return [*steps, Step(op, [node], attributes, dtypes)]


def _along(x: Operand, axis: int | None) -> tuple[list[Step], Node, int]:
    """Returns the steps that must come first, and the node and the axis to reduce."""
    node = to_node(x)
    if axis is not None:
        return [], node, to_integer("axis", axis)
    if isinstance(node, Payload):
        return [], Payload(node.dtype, node.array.reshape(-1)), -1
    if isinstance(node, Handle) and node._resident and len(node.shape) == 1:
        return [], node, -1
    flatten = Step("reshape", [node], {"shape": (-1,)}, [dtype_of(node)])
    return [flatten], Value(flatten, 0), -1
