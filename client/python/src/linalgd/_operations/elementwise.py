"""Arithmetic on each element."""

from linalgd._attributes import to_flag
from linalgd._operands import Operand, to_node, to_nodes
from linalgd._operations.base import Family, Many, One


class Elementwise(Family[One, Many]):
    def add(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Computes `a + b`, broadcasting as NumPy does. Integers wrap.

        Args:
            a: float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. A Python scalar or list, on
                either side, takes the other operand's dtype and must fit it.
            pair: Do not broadcast. The shapes may differ on the last axis only, and the tail of
                the longer operand is copied unchanged.

        >>> client.add(np.array([1, 2], np.float32), 0.5)
        array([1.5, 2.5], dtype=float32)
        >>> client.add([10, 20], [1, 2, 3, 4], pair=True)
        array([11, 22,  3,  4])
        """
        return self._same_dtype("add", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def subtract(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Computes `a - b`; otherwise as `add`.

        >>> client.subtract(8, [1, 2, 4])
        array([7, 6, 4])
        """
        return self._same_dtype("subtract", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def multiply(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Computes `a * b`; otherwise as `add`.

        >>> client.multiply([[1], [2]], [10, 20])
        array([[10, 20],
               [20, 40]])
        """
        return self._same_dtype("multiply", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def divide(
        self,
        a: Operand,
        b: Operand,
        *,
        pair: bool = False,
        reciprocal: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Computes `a / b`; otherwise as `add`.

        **Integers stay integers and truncate toward zero**, unlike both NumPy's `/` and its `//`.
        A zero integer divisor is DIVIDE_BY_ZERO, with its flat position in `b` as the `index`.

        `reciprocal`, for floats, multiplies by `1 / b` rounded to the dtype, as Ascend's scalar
        division does. The dtype's largest finite value stands in for `1 / 0`.

        >>> client.divide([7, -7], 2), client.divide([7, -7], 2.0)
        (array([ 3, -3]), array([ 3.5, -3.5]))
        """
        return self._same_dtype(
            "divide",
            to_nodes((a, b)),
            timeout,
            pair=to_flag("pair", pair),
            reciprocal=to_flag("reciprocal", reciprocal),
        )

    def minimum(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Takes the lesser of each pair; otherwise as `add`.

        A NaN on either side gives NaN. Unlike in NumPy, -0 is always less than +0.

        >>> client.minimum([1, 5, np.nan], 3)
        array([ 1.,  3., nan])
        """
        return self._same_dtype("minimum", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def maximum(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Takes the greater of each pair; otherwise as `minimum`.

        >>> client.maximum([-2, 5], 0)
        array([0, 5])
        """
        return self._same_dtype("maximum", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def log(self, x: Operand, *, timeout: float | None = None) -> One:
        """Takes natural logarithms of float16, bfloat16, float32 or float64. A list is float64.

        Zero gives -inf and a negative number NaN. Unlike NumPy, it refuses integer arrays.

        >>> client.log([1, 0])
        array([  0., -inf])
        """
        return self._same_dtype("log", [to_node(x, "float64")], timeout)

    def sqrt(self, x: Operand, *, timeout: float | None = None) -> One:
        """Takes square roots, with the dtypes of `log`. A negative number gives NaN.

        >>> client.sqrt([4, 9])
        array([2., 3.])
        """
        return self._same_dtype("sqrt", [to_node(x, "float64")], timeout)
