"""Operations that reduce an axis to one number or to its best few positions."""

from typing import Any, Literal, TypeAlias, overload

from numpy.typing import DTypeLike

from linalgd._attributes import (
    bad_attribute,
    changed_flag,
    to_dtype_name,
    to_flag,
    to_integer,
    to_text,
)
from linalgd._graph import AttributeValue, Node, Output, Step, dtype_of, fixed_shape
from linalgd._operands import Operand, to_float_nodes, to_node, to_nodes
from linalgd._operations.base import Family, Many, One
from linalgd._tensor import Payload

Metric: TypeAlias = Literal["l2", "inner_product", "cosine"]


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

    def sum(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        keepdims: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Adds up an axis. **The default is the last axis, unlike NumPy's**; None is all of `x`.

        Floats keep their dtype. Integers add up in int64 or uint64, which wraps, as in NumPy.
        `keepdims` leaves the axis in place with a size of 1, and does not go with `axis=None`.

        >>> client.sum([[1, 2, 3], [4, 5, 6]])
        array([ 6, 15])
        """
        node = to_node(x)
        dtype = dtype_of(node)
        if dtype and dtype.startswith(("int", "uint")):
            dtype = "uint64" if dtype.startswith("uint") else "int64"
        return self._one(_reduce("sum", node, axis, keepdims, dtype), timeout)

    def mean(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        keepdims: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Averages an axis, **by default the last**, as `sum` adds it up. Integers give float64.

        >>> client.mean([[1, 2], [4, 6]], keepdims=True)
        array([[1.5],
               [5. ]])
        """
        node = to_node(x)
        dtype = dtype_of(node)
        if dtype and dtype.startswith(("int", "uint")):
            dtype = "float64"
        return self._one(_reduce("mean", node, axis, keepdims, dtype), timeout)

    def min(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        keepdims: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Gives the element that `argmin` finds, **by default along the last axis**.

        >>> client.min([[3, 1], [0, 5]])
        array([1, 0])
        """
        node = to_node(x)
        return self._one(_reduce("min", node, axis, keepdims, dtype_of(node)), timeout)

    def max(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        keepdims: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Gives the element that `argmax` finds, **by default along the last axis**.

        >>> client.max([[3, 1], [0, 5]], axis=None)
        array(5)
        """
        node = to_node(x)
        return self._one(_reduce("max", node, axis, keepdims, dtype_of(node)), timeout)

    def logsumexp(
        self,
        x: Operand,
        axis: int | None = -1,
        *,
        keepdims: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Computes `log(sum(exp(x)))` of floats without overflow, **by default on the last axis**.

        >>> client.logsumexp([[1000, 1000]]).round(3)
        array([1000.693])
        """
        node = to_node(x, "float64")
        return self._one(_reduce("logsumexp", node, axis, keepdims, dtype_of(node)), timeout)

    def top_k(
        self,
        x: Operand,
        k: int,
        axis: int | None = -1,
        *,
        largest: bool = True,
        timeout: float | None = None,
    ) -> Many:
        """Finds the k largest, or smallest, elements of an axis. Returns `(indices, values)`.

        They come best first, with ties and NaNs ranked as by `argmax` or `argmin`.

        >>> client.top_k([4, 9, 1, 9], 3)
        (array([1, 3, 0]), array([9, 9, 4]))
        """
        steps, node, axis = _along(to_node(x), axis)
        attributes = {"k": to_integer("k", k), "axis": axis, "largest": to_flag("largest", largest)}
        step = Step("top_k", [node], attributes, ["int64", dtype_of(node)])
        return self._many([*steps, step], timeout)

    def cdist(
        self, a: Operand, b: Operand, metric: Metric = "l2", *, timeout: float | None = None
    ) -> One:
        """Scores every row of `a`, `(..., m, d)`, against every row of `b`, `(..., p, d)`.

        The result is `(..., m, p)`, in float32 or float64. The metrics are those of `nearest`:
        unlike in SciPy, "l2" is the **squared** distance and "cosine" is the similarity.

        >>> client.cdist([[0, 0]], [[3, 4], [1, 0]])
        array([[25.,  1.]])
        """
        nodes = to_float_nodes((a, b))
        return self._same_dtype("cdist", nodes, timeout, metric=to_text("metric", metric))

    def nearest(
        self,
        queries: Operand,
        points: Operand,
        k: int = 1,
        *,
        metric: Metric = "l2",
        mask: Operand | None = None,
        timeout: float | None = None,
    ) -> Many:
        """Finds the k best points for each query, exactly. Returns `(indices, scores)`.

        Both are `(m, k)`, int64 and float32, best first. Ties go to the lowest index, and a NaN
        score ranks last. SciPy's `KDTree.query` returns the other order, and unsquared distances.

        Args:
            queries: `(m, d)` float32, float16 or bfloat16. Two lists are float32. One query
                `(d,)` gives results of shape `(k,)`.
            points: `(p, d)`, of the same dtype, or of 16 bits against float32 queries. With a
                handle, callers share one pass over it.
            k: 1 to p.
            metric: "l2" is the **squared** distance. The others are similarities, so the largest
                is best. A zero vector's cosine is 0.
            mask: `(p,)` bool: only the points where it is true compete. Places left over have
                the index -1 and an infinite score.

        >>> client.nearest([[3, 3]], [[0, 0], [3, 4], [5, 3]], k=2)
        (array([[1, 2]]), array([[1., 4.]], dtype=float32))
        """
        attributes: dict[str, AttributeValue] = {
            "k": to_integer("k", k),
            "metric": to_text("metric", metric),
        }
        nodes = to_nodes((queries, points), "float32")
        if mask is not None:
            nodes.append(to_node(mask, "bool"))
        return self._many([Step("nearest", nodes, attributes, ["int64", "float32"])], timeout)


def _arg_extreme(
    op: str, x: Operand, axis: int | None, index_dtype: Any, values: bool
) -> list[Step]:
    steps, node, axis = _along(to_node(x), axis)
    index_name = to_dtype_name("index_dtype", index_dtype)
    attributes: dict[str, AttributeValue] = {
        "axis": axis,
        "index_dtype": index_name,
        "values": to_flag("values", values),
    }
    dtypes = [index_name, dtype_of(node)] if values else [index_name]
    return [*steps, Step(op, [node], attributes, dtypes)]


def _reduce(op: str, node: Node, axis: int | None, keepdims: bool, dtype: str | None) -> list[Step]:
    attributes = changed_flag("keepdims", keepdims, default=False)
    if keepdims and axis is None:
        raise bad_attribute("axis", axis, "an integer, since keepdims is set")
    steps, node, attributes["axis"] = _along(node, axis)
    return [*steps, Step(op, [node], attributes, [dtype])]


def _along(node: Node, axis: int | None) -> tuple[list[Step], Node, int]:
    """Returns the steps that must come first, and the node and the axis to reduce."""
    if axis is not None:
        return [], node, to_integer("axis", axis)
    if isinstance(node, Payload):
        return [], Payload(node.dtype, node.array.reshape(-1)), -1
    if len(fixed_shape(node) or ()) == 1:
        return [], node, -1
    flatten = Step("reshape", [node], {"shape": (-1,)}, [dtype_of(node)])
    return [flatten], Output(flatten, 0), -1
